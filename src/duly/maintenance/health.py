"""Whether the store answers, how long runs have waited, and whether anyone is working on them."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from duly.engine.runtime import Runtime
from duly.schema.records import CLOCK_SLACK, now
from duly.store import queues

_PREFIX = "worker "


class Health(BaseModel):
    status: str
    problems: list[str]
    workers: int
    queued_runs: int
    oldest_queued_seconds: float
    buffered_runs: int
    failed_runs: int


def beat(runtime: Runtime, worker_id: str, alive: bool = True) -> None:
    """Record until when this worker counts as alive, and clear those whose time is up."""
    moment = now()
    with runtime.database.write() as session:
        for name, until in sorted(session.facts(_PREFIX).items()):
            if datetime.fromisoformat(until) < moment or (name == _PREFIX + worker_id and not alive):
                session.drop_fact(name, until)
        if alive:
            until = (moment + timedelta(seconds=runtime.settings.lease_seconds)).isoformat()
            session.set_fact(_PREFIX + worker_id, until)


def check(runtime: Runtime) -> Health:
    moment = now()
    with runtime.database.peek() as session:
        runtime.check_embedder(session)
        workers = sum(datetime.fromisoformat(until) > moment for until in session.facts(_PREFIX).values())
        queued, oldest = queues.backlog(session, "running")
        buffered, failed = (queues.backlog(session, status)[0] for status in ("in_buffer", "failed"))
    problems = [] if workers else ["No worker is running, so runs wait; start `duly worker`."]
    return Health(
        status="degraded" if problems else "ready",
        problems=problems,
        workers=workers,
        queued_runs=queued,
        oldest_queued_seconds=round((moment - oldest).total_seconds(), 1) if oldest else 0,
        buffered_runs=buffered,
        failed_runs=failed,
    )


def follow_clock(runtime: Runtime) -> None:
    """Runs that were scheduled in what is now the future keep only the wait that they were given. Keys whose grace has
    ended are revoked, so that no clock can revive them."""
    moment = now()
    with runtime.database.write() as session:
        queues.rewind(session, moment, moment + CLOCK_SLACK)
        session.revoke_expired_keys(moment)
