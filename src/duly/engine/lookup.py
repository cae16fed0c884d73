"""Finds memories by their ids."""

from collections.abc import Sequence

from duly.engine import present
from duly.engine.call import Call
from duly.schema.errors import ConflictError, NotFoundError, ValidationError
from duly.schema.records import SHARED, MemoryRecord, OutcomeRecord, ReceiptRecord, Row, RunRecord
from duly.schema.requests.base import ById
from duly.schema.requests.memories import OneMemory
from duly.store.session import Session


def find(
    call: Call, ids: Sequence[str], user_id: str | None, group: str | None = None
) -> dict[str, list[MemoryRecord]]:
    """The record of each memory, or those of its parts, of any status. The caller must be able to see it."""
    user = call.user(user_id)
    with call.peek() as session:
        memories = session.memories.of_memories(ids)
    grouped = {**{m.id: [m] for m in memories}, **present.by_memory(memories)}
    for memory_id in ids:
        first = grouped[memory_id][0] if memory_id in grouped else None
        mine = first and (not user or first.user_id in (user, SHARED)) and group in (None, first.group)
        if not (first and mine and call.sees(first)):
            raise _missing(call, memory_id, user)
    return {memory_id: grouped[memory_id] for memory_id in ids}


def _missing(call: Call, given: str, user_id: str) -> NotFoundError:
    with call.peek() as session:
        for what, kind in (("a run", RunRecord), ("a receipt", ReceiptRecord), ("an outcome", OutcomeRecord)):
            row: Row | None = session.rows(kind).first(id=given)
            if row and user_id in (SHARED, row.user_id):
                return NotFoundError(f"There is no memory with the id {given}: that is the id of {what}.")
    return NotFoundError(f"There is no memory with the id {given}.")


def find_as_engram(call: Call, request: OneMemory) -> list[MemoryRecord]:
    """Engram's routes want the memory's group, and its user if it has one."""
    group = request.group or "default"
    call.config.group(group)
    memories = find(call, [request.id], request.user_id, group)[request.id]
    if memories[0].user_id and not call.user(request.user_id):
        raise ValidationError("user_id is required, because this memory's topic is scoped by user.", 400)
    return memories


def lineage(session: Session, memories: Sequence[MemoryRecord], *, successors: bool) -> list[MemoryRecord]:
    """These memories and all that they replaced, and if asked all that replaced them."""
    known = {memory.id: memory for memory in memories}
    fresh = list(memories)
    while fresh:
        ids = {key for m in fresh for key in (*m.supersedes, m.superseded_by if successors else None) if key}
        fresh = session.memories.among("id", ids - set(known))
        known.update((memory.id, memory) for memory in fresh)
    return list(known.values())


def targets_of(call: Call, request: ById, group: str | None, part_id: str | None) -> list[MemoryRecord]:
    """The active memories that a request points at."""
    memories = find(call, [request.id], request.user_id, group)[request.id]
    if part_id:
        memories = [memory for memory in memories if memory.id == part_id and memory.parent_id]
        if not memories:
            raise NotFoundError(f"The memory {request.id} has no part with the id {part_id}.")
    return present.shown_parts(memories)


def require_active(memory: MemoryRecord, *, racing: bool) -> None:
    if memory.status == "superseded" and racing:
        raise ConflictError(f"This memory has already been replaced by {memory.superseded_by}.")
    if memory.status != "active":
        raise ValidationError(f"This memory is {memory.status}, and only an active one can be changed.")


def only_part(memories: Sequence[MemoryRecord]) -> MemoryRecord:
    if len(memories) > 1:
        raise ValidationError("This memory has several parts; give the part_id of the one to change.")
    return memories[0]
