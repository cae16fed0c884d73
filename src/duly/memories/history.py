"""The versions of a memory, or of all that a user has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from duly.engine import present
from duly.engine.call import Call
from duly.engine.lookup import find, lineage
from duly.schema import results as r
from duly.schema.errors import ValidationError
from duly.schema.records import MemoryRecord, VersionRecord
from duly.schema.requests.base import ForUser
from duly.schema.requests.memories import OneMemory
from duly.store.session import Session


def history(call: Call, request: OneMemory) -> r.History:
    memories = find(call, [request.id], request.user_id, request.group)[request.id]
    with call.read() as session:
        related = memories if memories[0].parent_id else lineage(session, memories, successors=True)
        return r.History(versions=_versions(call, session, related))


def export_user(call: Call, request: ForUser) -> r.Export:
    if not (user_id := call.user(request.user_id)):
        raise ValidationError("user_id is required.")
    with call.read() as session:
        memories = [m for m in session.memories.find(order=("created_at",), user_id=user_id) if call.sees(m)]
        shown = [present.as_memory(call, parts) for parts in present.by_memory(memories).values()]
        return r.Export(memories=shown, versions=_versions(call, session, memories))


def _versions(call: Call, session: Session, memories: Sequence[MemoryRecord]) -> list[r.Version]:
    known = {memory.id: memory for memory in memories}
    versions: list[r.Version] = []
    bounded: dict[str, list[VersionRecord]] = defaultdict(list)
    for record in sorted(session.versions.among("statement_id", known), key=lambda v: (v.created_at, v.version)):
        then = replace(known[record.statement_id], **record.fields)
        if call.sees(then) and then.parent_id:
            bounded[then.parent_id].append(record)
        elif call.sees(then):
            versions.append(_version(record, then))
    return versions + [version for records in bounded.values() for version in _bounded_versions(records, known)]


def _bounded_versions(records: Sequence[VersionRecord], parts: dict[str, MemoryRecord]) -> list[r.Version]:
    """The whole memory after each commit that touched one of its parts."""
    then: dict[str, MemoryRecord] = {}
    versions: dict[object, r.Version] = {}
    for number, record in enumerate(records, 1):
        then[record.statement_id] = replace(parts[record.statement_id], **record.fields, updated_at=record.created_at)
        shown = present.shown_parts(list(then.values()))
        whole = replace(shown[0], content="\n".join(part.content for part in shown), superseded_by=None)
        first = record.created_at == records[0].created_at
        action = "created" if first else "updated" if whole.status == "active" else record.action
        versions[record.created_at] = _version(replace(record, version=number, action=action), whole)
    return list(versions.values())


def _version(record: VersionRecord, memory: MemoryRecord) -> r.Version:
    values = present.copied(r.Version, memory) | present.copied(r.Version, record)
    return r.Version(**values, memory_id=memory.memory_id)
