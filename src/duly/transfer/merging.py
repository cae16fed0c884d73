"""Which side wins when a row of a file is already in the store."""

from dataclasses import replace
from typing import Literal

from duly.schema.records import FeedbackRecord, ItemRecord, MemoryRecord, OutcomeRecord, ReviewRecord, RunRecord


def changed_here(stored: MemoryRecord) -> bool:
    return stored.version > max(1, stored.imported)


def fate(stored: MemoryRecord, incoming: MemoryRecord, *, dated: bool) -> Literal["updated", "present", "kept"]:
    """The newer side wins, but what was replaced or forgotten here stays so. A row with no date is never the newer
    one, unless nothing has happened to its memory here."""
    if stored.state == incoming.state:
        return "present"
    if changed_here(stored) and (stored.status != "active" or not dated):
        return "kept"
    same_scope = (stored.user_id, stored.group, stored.topic) == (incoming.user_id, incoming.group, incoming.topic)
    return "updated" if same_scope and incoming.updated_at > stored.updated_at else "kept"


def rewritten(stored: MemoryRecord, incoming: MemoryRecord) -> MemoryRecord:
    """For a foreign row, which knows nothing of pins, names or votes given here."""
    return replace(
        stored,
        content=incoming.content,
        status=incoming.status,
        pinned=stored.pinned or incoming.pinned,
        superseded_by=incoming.superseded_by,
        expires_at=incoming.expires_at,
        said_at=incoming.said_at,
        updated_at=incoming.updated_at,
        version=stored.version + 1,
    )


def has_moved_on(stored: object, incoming: object) -> bool:
    """For the other rows of an export. Most have no time of their last change, but change in one direction only."""
    match stored, incoming:
        case OutcomeRecord(refinable=open_here, undone_by=None), OutcomeRecord(refinable=False, undone_by=undone):
            return open_here or undone is not None
        case ReviewRecord(status="open"), ReviewRecord(status=status):
            return status != "open"
        case FeedbackRecord(current=True), FeedbackRecord(current=False):
            return True
        case (RunRecord() | ItemRecord()) as ours, (RunRecord() | ItemRecord()) as theirs:
            return theirs.updated_at > ours.updated_at
    return False
