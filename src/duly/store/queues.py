"""Queries on the queues of runs and of webhooks, across all projects."""

from datetime import datetime

import sqlalchemy as sa

from duly.schema.records import ReviewRecord, RunRecord
from duly.store.rows import field_names
from duly.store.session import Session
from duly.store.tables import reviews
from duly.store.tables import runs as T

_DUE = T.c.due_at.is_not(None) & (T.c.due_at <= sa.bindparam("now", type_=T.c.due_at.type))
_ANY_DUE = sa.select(T.c.id).where(_DUE).limit(1)
_NEXT_DUE = (
    sa.select(*T.c[field_names(RunRecord)], T.c.project_id)
    .where(_DUE)
    .order_by(T.c.due_at)
    .limit(1)
    .with_for_update(skip_locked=True)
)


def any_due(session: Session, now: datetime) -> bool:
    return session.connection.execute(_ANY_DUE, {"now": now}).first() is not None


def next_due(session: Session, now: datetime) -> tuple[str, RunRecord] | None:
    """The run that has been due longest, with its project, locked until the transaction ends."""
    row = session.connection.execute(_NEXT_DUE, {"now": now}).first()
    return (row[-1], session.runs.build(row)) if row else None


def backlog(session: Session, status: str) -> tuple[int, datetime | None]:
    """How many runs have this status, and when the oldest was accepted."""
    query = sa.select(sa.func.count(), sa.func.min(T.c.created_at)).where(T.c.status == status)
    count, oldest = session.connection.execute(query).one()
    return count, oldest


def next_notice(session: Session, now: datetime) -> tuple[str, ReviewRecord] | None:
    """A review whose webhook is due, with its project."""
    columns = (*reviews.c[field_names(ReviewRecord)], reviews.c.project_id)
    due = sa.select(*columns).where(reviews.c.notify_at.is_not(None), reviews.c.notify_at <= now)
    row = session.connection.execute(due.order_by(reviews.c.notify_at).limit(1)).first()
    return (row[-1], session.reviews.build(row)) if row else None


def rewind(session: Session, now: datetime, beyond: datetime) -> None:
    """Reschedule from now the runs whose last change lies beyond a time that has yet to come."""
    ahead = sa.select(T.c.project_id, T.c.user_id, T.c.id, T.c.due_at, T.c.updated_at)
    ahead = ahead.where(T.c.due_at.is_not(None), T.c.due_at > beyond, T.c.updated_at > beyond)
    for run in session.connection.execute(ahead.with_for_update(skip_locked=True)).all():
        one = T.update().filter_by(project_id=run.project_id, user_id=run.user_id, id=run.id)
        session.connection.execute(one.values(due_at=now + (run.due_at - run.updated_at), updated_at=now))
