"""The metadata of answers, and the origin of uploads."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("answers", sa.Column("metadata", sa.Text()))
    op.add_column("uploads", sa.Column("origin", sa.JSON()))
