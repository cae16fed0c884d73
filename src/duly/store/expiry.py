"""Removes rows that have outlived their window, in batches small enough not to hold up other writers."""

from datetime import datetime

import sqlalchemy as sa

from duly.store import tables as t
from duly.store.database import Database
from duly.store.rows import BATCH, Condition
from duly.store.session import Session


def _delete(database: Database, table: sa.Table, project_id: str, *conditions: Condition) -> int:
    key = (table.c.project_id, table.c.user_id, table.c.id)
    total = 0
    while True:
        with database.peek() as session:
            chosen = sa.select(*key).where(table.c.project_id == project_id, *conditions).limit(BATCH)
            rows = [dict(row) for row in session.connection.execute(chosen).mappings()]
        if not rows:
            return total
        with database.write() as session:
            session.connection.execute(
                table.delete().where(*(c == sa.bindparam(c.name) for c in key), *conditions), rows
            )
        total += len(rows)


def receipts(database: Database, project_id: str, before: datetime) -> int:
    """Those that no feedback cites."""
    cited = sa.exists().where(t.feedback.c.project_id == project_id, t.feedback.c.receipt_id == t.receipts.c.id)
    return _delete(database, t.receipts, project_id, t.receipts.c.created_at < before, ~cited)


def completed_runs(database: Database, project_id: str, before: datetime) -> int:
    return _delete(database, t.runs, project_id, t.runs.c.status == "completed", t.runs.c.updated_at < before)


def idempotency(database: Database, project_id: str, before: datetime) -> int:
    return _delete(database, t.idempotency, project_id, t.idempotency.c.created_at < before)


def failed_inputs(session: Session, before: datetime) -> int:
    """A failed run stays, with its reason, but can no longer be retried."""
    runs = t.runs.c
    old = (runs.project_id == session.project_id, runs.status == "failed", runs.updated_at < before)
    statement = t.runs.update().where(*old, sa.cast(runs.steps, sa.Text) != "[]").values(items=[], steps=[])
    return session.connection.execute(statement).rowcount
