"""Edits of references, and the answer that a harness extracted."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("answers", sa.Column("reported_answer", sa.Text()))
    op.create_table(
        "reference_edits",
        sa.Column("audit_id", sa.Text(), sa.ForeignKey("audits.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("answer_id", row_id, primary_key=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
    )
