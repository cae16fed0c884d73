"""For the console: who and what is behind a change, and where a memory was used."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from duly.engine import present
from duly.engine.call import Call
from duly.schema import results as r
from duly.schema.records import AuditRecord, ReceiptRecord, RunRecord
from duly.store.filters import Where
from duly.store.session import Session

_SHOWN = 10
_RECENT = 5000  # How many of the latest receipts are searched for a memory.


@dataclass(frozen=True)
class Causes:
    feedback: dict[str, r.Feedback]  # By outcome.
    credentials: dict[datetime, str]  # By a version's time.


def of_versions(call: Call, memory: r.Memory, history: r.History) -> Causes:
    outcome_ids = {key for version in history if (key := version.source.outcome_id)}
    credentials = {}
    with call.read() as session:
        given = session.feedback.among("id", outcome_ids)
        for version in history:
            if entry := _entry_of(session, memory, version):
                credentials[version.created_at] = entry.credential
    return Causes({cause.id: present.feedback(cause) for cause in given}, credentials)


def _entry_of(session: Session, memory: r.Memory, version: r.Version) -> AuditRecord | None:
    """A write's audit entry is made just after its versions. For a run, it is the request that queued it."""
    run = session.runs.first(id=version.source.run_id) if version.source.run_id else None
    wanted, since = (run.id, run.created_at) if run else (version.memory_id, version.created_at)
    following = session.audit.find(order=("created_at",), limit=50, **_since(since, memory))
    return next((entry for entry in following if wanted in entry.ids), None)


def _since(moment: datetime, memory: r.Memory) -> Where:
    return {"created_at__ge": moment, "user_id": memory.user_id} if memory.user_id else {"created_at__ge": moment}


def key_names(call: Call) -> dict[str, str]:
    with call.peek() as session:
        return {key.id: key.name for key in session.keys.find()}


def answers_with(call: Call, memory: r.Memory) -> list[ReceiptRecord]:
    """The latest answers that were given this memory."""
    ids = {memory.id, *(part.id for part in memory.parts)}
    with call.read() as session:
        recent = session.receipts.columns("id", "shown", limit=_RECENT, **_since(memory.created_at, memory))
        found = [key for key, shown in recent if any(entry["id"] in ids for entry in shown)][:_SHOWN]
        return sorted(session.receipts.among("id", found), key=lambda receipt: receipt.created_at, reverse=True)


def receipts_of_runs(call: Call, run_ids: Collection[str]) -> dict[str, ReceiptRecord]:
    with call.read() as session:
        runs = session.runs.among("id", run_ids)
        receipts = {x.id: x for x in session.receipts.among("id", {run.receipt_id for run in runs if run.receipt_id})}
    return {run.id: receipts[run.receipt_id] for run in runs if run.receipt_id and run.receipt_id in receipts}


def runs_of_receipt(call: Call, receipt: r.Receipt) -> list[RunRecord]:
    with call.peek() as session:
        return session.runs.find(
            limit=_SHOWN, user_id=receipt.user_id or "", created_at__ge=receipt.created_at, receipt_id=receipt.id
        )
