"""Score-range studies, their items and their log-probabilities."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("fraction_done", sa.Double(), nullable=False),
        sa.Column("seconds_left", sa.Double()),
        sa.Column("summary", sa.Text()),
        sa.UniqueConstraint("owner", "digest", name="uq_studies_digest"),
    )
    op.create_table(
        "study_items",
        sa.Column("study_id", sa.Text(), sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("item", sa.JSON(), nullable=False),
    )
    op.create_table(
        "study_readings",
        sa.Column("study_id", sa.Text(), sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("item", sa.Text(), primary_key=True),
        sa.Column("aspect", sa.Text(), primary_key=True),
        sa.Column("scale", sa.Text(), primary_key=True),
        sa.Column("main", sa.JSON(), nullable=False),
        sa.Column("assistant", sa.JSON(), nullable=False),
    )
