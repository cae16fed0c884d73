"""Adds columns and two indexes. Drops a run's unused `provenance`."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("duly_statements", sa.Column("subject", sa.Text()))
    op.add_column("duly_statements", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.add_column("duly_statements", sa.Column("imported", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("duly_statements", sa.Column("ends_at", sa.DateTime(timezone=True)))
    op.add_column("duly_statements", sa.Column("utc_offset", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("duly_owners", sa.Column("set_aside", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("duly_keys", sa.Column("revoked", sa.Boolean(), nullable=False, server_default=sa.false()))
    keys = sa.table(
        "duly_keys", sa.column("revoked", sa.Boolean()), sa.column("expires_at", sa.DateTime(timezone=True))
    )
    op.execute(keys.update().where(keys.c.expires_at <= datetime.now(UTC)).values(revoked=True))
    op.drop_column("duly_runs", "provenance")
    op.add_column("duly_runs", sa.Column("receipt_id", sa.Text()))
    op.add_column("duly_reviews", sa.Column("narrower", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("duly_stances", sa.Column("occasion", sa.Text()))
    op.add_column("duly_receipts", sa.Column("completion_id", sa.Text()))
    for table, name in (("duly_outcomes", "review"), ("duly_receipts", "completion")):
        is_set = sa.text(f"{name}_id IS NOT NULL")
        columns = ["project_id", f"{name}_id"]
        op.create_index(f"{table}_by_{name}", table, columns, sqlite_where=is_set, postgresql_where=is_set)
