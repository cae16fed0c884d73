"""Adds three columns to memories and one to keys, and drops a run's `provenance`, which nothing read."""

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
