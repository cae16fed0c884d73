"""Moves a store to another embedder. It can be stopped and run again; until it ends, requests are refused."""

import json
from collections.abc import Callable

from duly.engine.runtime import REINDEXING, Runtime
from duly.store import vectors as pgvector
from duly.text.embedder import embed_memories

_PROGRESS = "reindex"
_BATCH = 256


def reindex(runtime: Runtime, advance: Callable[[int, int], None]) -> int:
    """Reports (done, total) as it goes, and returns how many memories this run embedded."""
    database, embedder = runtime.database, runtime.embedder
    space = f"{len(embedder.embed(['dimensions'])[0])} {embedder.name}"
    with database.write() as session:
        projects = sorted(project.id for project in session.projects())
        saved = json.loads(session.fact(_PROGRESS) or "{}")
        session.set_fact("embedder", REINDEXING)
        session.touch_projects(projects)
    pgvector.maintain(database, None)
    for project_id in projects:
        with database.write(project_id) as session:
            session.retire_caches()
    position: dict[str, list[str]] = saved["position"] if saved.get("space") == space else {}
    done = 0
    for project_id in projects:
        with database.peek(project_id) as session:
            total = done + session.memories.count(*session.memories.after(position.get(project_id)))
        while True:
            with database.peek(project_id) as session:
                after = session.memories.after(position.get(project_id))
                batch = session.memories.find(*after, order=("user_id", "id"), limit=_BATCH)
            if not batch:
                break
            vectors = embed_memories(embedder, [(memory.content, memory.background) for memory in batch])
            position[project_id] = [batch[-1].user_id, batch[-1].id]
            with database.write(project_id) as session:
                for memory, new in zip(batch, vectors, strict=True):
                    values = {"vector": new.content, "occasion_vector": new.occasion}
                    session.memories.update(values, user_id=memory.user_id, id=memory.id)
                session.set_fact(_PROGRESS, json.dumps({"space": space, "position": position}))
            done += len(batch)
            advance(done, total)
    with database.write() as session:
        session.set_fact("embedder", space)
        session.set_fact(_PROGRESS, "{}")
        session.touch_projects(projects)
    pgvector.maintain(database, runtime.settings.large_scope)
    return done
