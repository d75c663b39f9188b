"""Whether a verdict is uncertain."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("uncertain", sa.Boolean(), nullable=False, server_default=sa.false()))
    # A stored verdict has no other sign of uncertainty than its probability and its reason.
    op.execute(
        "UPDATE verdicts SET uncertain = TRUE "
        "WHERE reason = 'undecided' OR (probability > 0.1 AND probability < 0.9)"
    )
