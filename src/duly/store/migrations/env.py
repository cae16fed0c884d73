"""Runs migrations inside the transaction that the store has opened."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
