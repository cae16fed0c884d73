"""Finds memories by their ids."""

from collections.abc import Sequence

from duly.core.errors import ConflictError, NotFoundError, ValidationError
from duly.core.records import SHARED, OutcomeRecord, ReceiptRecord, Row, RunRecord, Statement
from duly.core.requests.base import ById
from duly.core.requests.memories import OneMemory
from duly.services import present
from duly.services.call import Call
from duly.store.session import Session


def find(call: Call, ids: Sequence[str], user_id: str | None, group: str | None = None) -> dict[str, list[Statement]]:
    """The statements of each memory, of any status. One that is out of the caller's scope is not found."""
    user = call.user(user_id)
    with call.peek() as session:
        statements = session.statements.of_memories(ids)
    grouped = {**{s.id: [s] for s in statements}, **present.by_memory(statements)}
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


def find_as_engram(call: Call, request: OneMemory) -> list[Statement]:
    """Engram's routes want the memory's group, and its user if it has one."""
    group = request.group or "default"
    call.config.group(group)
    statements = find(call, [request.id], request.user_id, group)[request.id]
    if statements[0].user_id and not call.user(request.user_id):
        raise ValidationError("user_id is required, because this memory's topic is scoped by user.", 400)
    return statements


def lineage(session: Session, statements: Sequence[Statement], *, successors: bool) -> list[Statement]:
    """These statements and all that they replaced, and if asked all that replaced them."""
    known = {statement.id: statement for statement in statements}
    fresh = list(statements)
    while fresh:
        ids = {key for s in fresh for key in (*s.supersedes, s.superseded_by if successors else None) if key}
        fresh = session.statements.among("id", ids - set(known))
        known.update((statement.id, statement) for statement in fresh)
    return list(known.values())


def targets_of(call: Call, request: ById, group: str | None, part_id: str | None) -> list[Statement]:
    """The active statements that a request points at."""
    statements = find(call, [request.id], request.user_id, group)[request.id]
    if part_id:
        statements = [statement for statement in statements if statement.id == part_id and statement.parent_id]
        if not statements:
            raise NotFoundError(f"The memory {request.id} has no part with the id {part_id}.")
    return present.shown_parts(statements)


def require_active(statement: Statement, *, racing: bool) -> None:
    if statement.status == "superseded" and racing:
        raise ConflictError(f"This memory has already been replaced by {statement.superseded_by}.")
    if statement.status != "active":
        raise ValidationError(f"This memory is {statement.status}, and only an active one can be changed.")


def only_part(statements: Sequence[Statement]) -> Statement:
    if len(statements) > 1:
        raise ValidationError("This memory has several parts; give the part_id of the one to change.")
    return statements[0]
