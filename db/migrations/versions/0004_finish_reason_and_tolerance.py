"""An answer's finish reason and a question's numeric tolerance."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("answers", sa.Column("finish_reason", sa.Text()))
    op.add_column("questions", sa.Column("tolerance", sa.Text()))
