"""Search, list and get."""

from duly.engine import present
from duly.engine.call import Call
from duly.engine.lookup import find_as_engram
from duly.engine.view import View
from duly.memories import past
from duly.schema import results as r
from duly.schema.errors import NotFoundError, forbidden
from duly.schema.records import MemoryRecord
from duly.schema.requests.memories import Filtered, GetMemory, ListMemories, Search
from duly.schema.routes import Role
from duly.schema.scope import Selection, select, selects
from duly.search import ranking, replies, scores
from duly.store.rows import read_cursor, write_cursor


def readable(view: View, request: Filtered) -> Selection:
    selection = select(view.group, view.user_id, request.properties, request.topics)
    if view.call.caller.role is Role.user and not view.call.caller.prompts:
        hidden = [name for name in selection if view.group.topics[name].protected]
        if hidden and request.topics:
            raise forbidden("A user token cannot read policies.")
        selection = {name: values for name, values in selection.items() if name not in hidden}
    return selection


def search(call: Call, request: Search) -> r.MemoryList:
    config, kind = request.retrieval_config, request.retrieval_config.retrieval_type
    if kind == "fetch":
        filters = request.model_dump(include={"user_id", "group", "properties", "topics", "as_of"})
        return list_memories(call, ListMemories(**filters, limit=config.limit))
    view = View(call, call.user(request.user_id), request.group)
    selection = readable(view, request)
    alpha = {"vector": 1.0, "bm25": 0.0}.get(kind, scores.DEFAULT_ALPHA if config.alpha is None else config.alpha)
    vector = call.runtime.embedder.embed([request.query])[0] if alpha else None
    if request.as_of:
        past.go_back(view, request.as_of)
    indexes = view.indexes
    spare = sum(len(parts) for index in indexes for parts in list(index.parts.values()))
    hits = ranking.best(indexes, selection, request.query, vector, config.limit + spare, alpha, indexes[0].doubts)
    if 0 < alpha < 1:
        hits = replies.with_replies(hits, indexes, indexes[0].doubts)
    found: dict[str, r.Memory] = {}
    for memory, score in hits:
        if memory.memory_id not in found and len(found) < config.limit:
            parts = [present.without_secrets(call, part) for part in view.parts(memory)]
            found[memory.memory_id] = present.as_memory(call, parts, score)
    return r.MemoryList(memories=list(found.values()), total=len(found))


def list_memories(call: Call, request: ListMemories) -> r.MemoryList:
    view = View(call, call.user(request.user_id), request.group)
    selection = readable(view, request)
    if request.as_of:
        return _list_past(view, selection, request, past.held_at(view, request.as_of))
    status = None if request.include_inactive else request.status
    with call.read() as session:
        rows = session.memories
        found, cursor = rows.page(
            request.limit,
            request.cursor,
            rows.within(view.user_id, selection),
            rows.one_per_memory(status),
            *([rows.unexpired()] if status == "active" else []),
            *rows.holds("provenance", request.provenance),
            group=view.name,
            status=status,
        )
        return present.memory_list(call, session, found, cursor)


def _list_past(view: View, selection: Selection, request: ListMemories, held: list[MemoryRecord]) -> r.MemoryList:
    chosen = (m for m in held if selects(selection, m) and request.provenance.items() <= m.provenance.items())
    whole = (present.as_memory(view.call, parts) for parts in present.by_memory(chosen).values())
    found = sorted(whole, key=lambda memory: (memory.created_at, memory.id), reverse=True)
    if request.cursor:
        after = read_cursor(request.cursor)
        found = [memory for memory in found if (memory.created_at, memory.id) < after]
    page = found[: request.limit]
    cursor = write_cursor(page[-1].created_at, page[-1].id) if len(found) > len(page) else None
    return r.MemoryList(memories=page, total=len(page), next_cursor=cursor)


def get_memory(call: Call, request: GetMemory) -> r.Memory:
    memory = present.as_memory(call, find_as_engram(call, request))
    if memory.status != "active" and not request.include_inactive:
        raise NotFoundError(f"The memory {request.id} is {memory.status}; include_inactive finds it.")
    return memory
