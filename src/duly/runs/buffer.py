"""The buffer step. A buffer is the set of runs parked at it, so its contents are never in a searched table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from duly.engine import queue
from duly.runs.job import Job
from duly.schema.config import Buffer
from duly.schema.records import SHARED, RunRecord, now
from duly.schema.run_items import dump, load
from duly.store.session import Session

_MAX_ITEMS = 10_000


def buffer(job: Job, step: Buffer) -> bool:
    """Park the run, or take over all that is parked. Returns whether the run goes on."""
    if not job.items:
        return True
    run = job.run
    scope = (f"{key}={value}" for key, value in sorted(run.properties.items()))
    key = job.call.keyed(str(job.step), *scope, (run.trace_id or run.id) if step.by_trace else "")
    with job.call.write() as session:
        for user_id in sorted({run.user_id, SHARED} if step.by_trace else {run.user_id}):
            session.lock(user_id)
        parked = _parked(session, run, key)
        if step.by_trace and run.user_id and any(item.topic == step.topic for item in job.items):
            # Agents often send their pieces of a trace with no user.
            parked = _parked(session, replace(run, user_id=SHARED), key) + parked
        items = [*load(item for other in parked for item in other.items), *job.items]
        awaited = step.topic is not None and any(item.topic == step.topic for item in items)
        flush = awaited or len(items) >= (step.count or _MAX_ITEMS)
        if flush:
            queue.update(session, run, **job.progress(items=dump(items), step=job.step + 1, buffer=key))
            _merge(session, parked, run)
        else:
            waiting = (other.updated_at for other in parked)
            due_at = min(waiting, default=now()) + timedelta(seconds=step.seconds_since_first)
            if step.seconds_since_last:
                due_at = min(due_at, now() + timedelta(seconds=step.seconds_since_last))
            # The newest run carries the buffer's deadline.
            for other in parked[-1:]:
                session.runs.update({"due_at": None, "attempt": other.attempt + 1}, user_id=run.user_id, id=other.id)
            queue.leave(session, run, "in_buffer", **job.progress(buffer=key, due_at=due_at))
    if flush:
        job.run, job.items = replace(run, buffer=key), items
    return flush


def expire(job: Job) -> None:
    """The deadline has come: the run that carried it takes the rest, and goes back in line."""
    with job.call.write() as session:
        session.lock(job.run.user_id)
        parked = _parked(session, job.run, job.run.buffer)
        items = [item for other in parked for item in other.items]
        queue.requeue(session, job.run, items=items, step=job.step + 1)
        _merge(session, [other for other in parked if other.id != job.run.id], job.run)


def _parked(session: Session, run: RunRecord, key: str | None) -> list[RunRecord]:
    return session.runs.find(
        order=("created_at",), user_id=run.user_id, group=run.group, status="in_buffer", buffer=key, merged_into=None
    )


def _merge(session: Session, others: Sequence[RunRecord], leader: RunRecord) -> None:
    for other in others:
        values: dict[str, Any] = {"items": [], "merged_into": leader.id, "due_at": None, "attempt": other.attempt + 1}
        session.runs.update(values, user_id=other.user_id, id=other.id)
        session.runs.update({"merged_into": leader.id}, merged_into=other.id)
