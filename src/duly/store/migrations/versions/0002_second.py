"""Adds columns to memories, keys and stances, and an index to outcomes. Drops a run's unused `provenance`."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("duly_statements", sa.Column("subject", sa.Text()))
    op.add_column("duly_statements", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.add_column("duly_statements", sa.Column("imported", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("duly_keys", sa.Column("revoked", sa.Boolean(), nullable=False, server_default=sa.false()))
    keys = sa.table(
        "duly_keys", sa.column("revoked", sa.Boolean()), sa.column("expires_at", sa.DateTime(timezone=True))
    )
    op.execute(keys.update().where(keys.c.expires_at <= datetime.now(UTC)).values(revoked=True))
    op.drop_column("duly_runs", "provenance")
    op.add_column("duly_stances", sa.Column("occasion", sa.Text()))
    in_review = sa.text("review_id IS NOT NULL")
    op.create_index(
        "duly_outcomes_by_review",
        "duly_outcomes",
        ["project_id", "review_id"],
        sqlite_where=in_review,
        postgresql_where=in_review,
    )
