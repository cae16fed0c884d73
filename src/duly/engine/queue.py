"""Keeps each user's runs in a group in order. Callers hold that user's lock."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from duly.schema.records import RunRecord, now
from duly.store.session import Session


class Fenced(Exception):
    """The run was erased, or has gone to another worker."""


def _lane(run: RunRecord) -> dict[str, Any]:
    return {"user_id": run.user_id, "group": run.group, "status": "running"}


def enqueue(session: Session, run: RunRecord) -> RunRecord:
    if last := session.runs.first(("-created_at",), **_lane(run)):
        # Servers' clocks differ, and the order of arrival is the one that counts.
        run = replace(run, created_at=max(run.created_at, last.created_at + timedelta(microseconds=1)))
    else:
        run = replace(run, due_at=now())
    session.runs.add(run)
    return run


def requeue(session: Session, run: RunRecord, **values: Any) -> None:
    """Put a failed or buffered run back in line, in its old place."""
    due_at = None if session.runs.first(**_lane(run)) else now()
    update(session, run, **values, status="running", due_at=due_at, tries=0, attempt=run.attempt + 1, error=None)


def update(session: Session, run: RunRecord, **values: Any) -> None:
    if not session.runs.update({**values, "updated_at": now()}, user_id=run.user_id, id=run.id, attempt=run.attempt):
        raise Fenced


def leave(session: Session, run: RunRecord, status: str, **values: Any) -> None:
    """Take a run out of line, and let the next one go."""
    update(session, run, **{"due_at": None, **values}, status=status)
    if following := session.runs.first(("created_at",), **_lane(run)):
        session.runs.update({"due_at": now(), "updated_at": now()}, user_id=run.user_id, id=following.id, due_at=None)
    if status != "in_buffer" and run.buffer:
        shared = {"status": status, "error": values.get("error"), "updated_at": now()}
        session.runs.update(shared, merged_into=run.id)


def strip(session: Session, run: RunRecord, kept: list[dict[str, Any]], reason: str) -> None:
    """Take items away from a run, and fence off any worker that already holds them."""
    values = {"items": kept, "attempt": run.attempt + 1, "skipped": [*run.skipped, {"reason": reason}]}
    session.runs.update(values, user_id=run.user_id, id=run.id)
