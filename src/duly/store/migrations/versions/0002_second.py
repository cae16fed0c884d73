"""Gives a memory its subject."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("duly_statements", sa.Column("subject", sa.Text()))
