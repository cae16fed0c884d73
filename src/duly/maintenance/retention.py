"""Applies each project's retention windows, and keeps the vector indexes of large scopes in step."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from duly.engine.call import Call, Caller
from duly.engine.lookup import lineage
from duly.engine.runtime import Runtime
from duly.erasure import redaction
from duly.schema.config import Days
from duly.schema.records import now
from duly.schema.routes import Role
from duly.store import expiry, vectors

IDEMPOTENCY_WINDOW = timedelta(hours=24)
_LAST = "pruned at"


def is_due(runtime: Runtime) -> bool:
    """Of all the workers that ask within one interval, one is told yes."""
    with runtime.database.write() as session:
        last = session.fact(_LAST)
        if last and abs(now() - datetime.fromisoformat(last)) < timedelta(seconds=runtime.settings.prune_seconds):
            return False
        return session.swap_fact(_LAST, last, now().isoformat())


def prune(runtime: Runtime) -> Counter[str]:
    counts = Counter(dict.fromkeys(("memories", "receipts", "runs", "run_inputs", "idempotency_records"), 0))
    with runtime.database.peek() as session:
        projects = session.projects()
    for project in projects:
        _prune_project(Call(runtime, Caller(project.id, Role.admin, "retention"), "prune"), counts)
    redaction.scrub(runtime)
    counts["vector_indexes"] = vectors.maintain(runtime.database, runtime.settings.large_scope)
    return counts


def _before(days: Days) -> datetime | None:
    return None if days == "forever" else now() - timedelta(days=days)


def _prune_project(call: Call, counts: Counter[str]) -> None:
    windows, database = call.config.retention, call.runtime.database
    if cutoff := _before(windows.deleted_days):
        counts["memories"] += _erase_deleted(call, cutoff)
    if cutoff := _before(windows.receipts_days):
        counts["receipts"] += expiry.receipts(database, call.project_id, cutoff)
    if cutoff := _before(windows.runs_days):
        counts["runs"] += expiry.completed_runs(database, call.project_id, cutoff)
        with call.write() as session:
            counts["run_inputs"] += expiry.failed_inputs(session, cutoff)
    counts["idempotency_records"] += expiry.idempotency(database, call.project_id, now() - IDEMPOTENCY_WINDOW)


def _erase_deleted(call: Call, cutoff: datetime) -> int:
    by_user: dict[str, set[str]] = defaultdict(set)
    with call.peek() as session:
        for memory in session.memories.scan(status="deleted", updated_at__lt=cutoff):
            by_user[memory.user_id].add(memory.id)
    erased = 0
    for user_id, ids in by_user.items():
        with call.write() as session:
            session.lock(user_id)
            still = session.memories.among("id", ids, status="deleted", updated_at__lt=cutoff)
            doomed = lineage(session, still, successors=False)
            redaction.erase_memories(call, session, user_id, doomed)
            session.retire_caches(user_id)
            session.save(call.trail(user_id, "", [memory.id for memory in doomed]))
            erased += len(doomed)
    return erased
