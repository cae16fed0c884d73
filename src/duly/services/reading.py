"""Search, list, get and history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from duly.core import rank
from duly.core import results as r
from duly.core.errors import NotFoundError, ValidationError, forbidden
from duly.core.records import SHARED, OutcomeRecord, ReceiptRecord, Row, RunRecord, Statement, VersionRecord
from duly.core.requests.base import ForUser
from duly.core.requests.memories import Filtered, GetMemory, ListMemories, OneMemory, Search
from duly.core.routes import Role
from duly.core.scope import Selection, select
from duly.services import present, ranking
from duly.services.call import Call, View
from duly.store.session import Session


def readable(view: View, request: Filtered) -> Selection:
    selection = select(view.group, view.user_id, request.properties, request.topics)
    if view.call.caller.role is Role.user:
        hidden = [name for name in selection if view.group.topics[name].protected]
        if hidden and request.topics:
            raise forbidden("A user token cannot read policies.")
        selection = {name: values for name, values in selection.items() if name not in hidden}
    return selection


def search(call: Call, request: Search) -> r.MemoryList:
    config, kind = request.retrieval_config, request.retrieval_config.retrieval_type
    if kind == "fetch":
        filters = request.model_dump(include={"user_id", "group", "properties", "topics"})
        return list_memories(call, ListMemories(**filters, limit=config.limit))
    view = View(call, call.user(request.user_id), request.group)
    selection = readable(view, request)
    alpha = {"vector": 1.0, "bm25": 0.0}.get(kind, rank.DEFAULT_ALPHA if config.alpha is None else config.alpha)
    vector = call.runtime.embedder.embed([request.query])[0] if alpha else None
    indexes = view.indexes
    spare = sum(len(parts) for index in indexes for parts in list(index.parts.values()))
    hits = ranking.best(indexes, selection, request.query, vector, config.limit + spare, alpha, indexes[0].doubts)
    found: dict[str, r.Memory] = {}
    for statement, score in hits:
        if statement.memory_id not in found and len(found) < config.limit:
            found[statement.memory_id] = present.memory(call, view.parts(statement), score)
    return r.MemoryList(memories=list(found.values()), total=len(found))


def list_memories(call: Call, request: ListMemories) -> r.MemoryList:
    view = View(call, call.user(request.user_id), request.group)
    selection = readable(view, request)
    status = None if request.include_inactive else request.status
    with call.read() as session:
        rows = session.statements
        found, cursor = rows.page(
            request.limit,
            request.cursor,
            rows.within(view.user_id, selection),
            rows.one_per_memory(status),
            *rows.holds("provenance", request.provenance),
            group=view.name,
            status=status,
        )
        memories = list(present.memories(call, session, found).values())
    return r.MemoryList(memories=memories, total=len(memories), next_cursor=cursor)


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


def get_memory(call: Call, request: GetMemory) -> r.Memory:
    memory = present.memory(call, find_as_engram(call, request))
    if memory.status != "active" and not request.include_inactive:
        raise NotFoundError(f"The memory {request.id} is {memory.status}; include_inactive finds it.")
    return memory


def lineage(session: Session, statements: Sequence[Statement], *, successors: bool) -> list[Statement]:
    """These statements and all that they replaced, and if asked all that replaced them."""
    known = {statement.id: statement for statement in statements}
    fresh = list(statements)
    while fresh:
        ids = {key for s in fresh for key in (*s.supersedes, s.superseded_by if successors else None) if key}
        fresh = session.statements.among("id", ids - set(known))
        known.update((statement.id, statement) for statement in fresh)
    return list(known.values())


def history(call: Call, request: OneMemory) -> r.History:
    statements = find(call, [request.id], request.user_id, request.group)[request.id]
    with call.read() as session:
        related = statements if statements[0].parent_id else lineage(session, statements, successors=True)
        return r.History(versions=_versions(call, session, related))


def export_user(call: Call, request: ForUser) -> r.Export:
    if not (user_id := call.user(request.user_id)):
        raise ValidationError("user_id is required.")
    with call.read() as session:
        statements = [s for s in session.statements.find(order=("created_at",), user_id=user_id) if call.sees(s)]
        memories = [present.memory(call, parts) for parts in present.by_memory(statements).values()]
        return r.Export(memories=memories, versions=_versions(call, session, statements))


def _versions(call: Call, session: Session, statements: Sequence[Statement]) -> list[r.Version]:
    known = {statement.id: statement for statement in statements}
    versions: list[r.Version] = []
    bounded: dict[str, list[VersionRecord]] = defaultdict(list)
    for record in sorted(session.versions.among("statement_id", known), key=lambda v: (v.created_at, v.version)):
        then = replace(known[record.statement_id], **record.state)
        if call.sees(then) and then.parent_id:
            bounded[then.parent_id].append(record)
        elif call.sees(then):
            versions.append(_version(record, then))
    return versions + [version for records in bounded.values() for version in _bounded_versions(records, known)]


def _bounded_versions(records: Sequence[VersionRecord], parts: dict[str, Statement]) -> list[r.Version]:
    """The whole memory after each commit that touched one of its parts."""
    then: dict[str, Statement] = {}
    versions: dict[object, r.Version] = {}
    for number, record in enumerate(records, 1):
        then[record.statement_id] = replace(parts[record.statement_id], **record.state, updated_at=record.created_at)
        shown = present.shown_parts(list(then.values()))
        whole = replace(shown[0], content="\n".join(part.content for part in shown), superseded_by=None)
        first = record.created_at == records[0].created_at
        action = "created" if first else "updated" if whole.status == "active" else record.action
        versions[record.created_at] = _version(replace(record, version=number, action=action), whole)
    return list(versions.values())


def _version(record: VersionRecord, statement: Statement) -> r.Version:
    return r.Version(
        memory_id=statement.memory_id,
        version=record.version,
        action=record.action,
        content=statement.content,
        status=statement.status,
        pinned=statement.pinned,
        superseded_by=statement.superseded_by,
        source=r.Source(**record.source),
        created_at=record.created_at,
    )
