"""What was held true at an earlier time. It is read from the versions, which erasure removes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from duly.engine.view import View
from duly.schema.records import SHARED, MemoryRecord, VersionRecord
from duly.search.index import ScopeIndex
from duly.store.session import Session
from duly.text.embedder import embed_memories


def held_at(view: View, moment: datetime) -> list[MemoryRecord]:
    with view.call.read() as session:
        return [
            then for owner in dict.fromkeys((view.user_id, SHARED)) for _, then in _of(session, view, owner, moment)
        ]


def go_back(view: View, moment: datetime) -> None:
    """Gives the view indexes of that time."""
    for owner in dict.fromkeys((view.user_id, SHARED)):
        with view.call.read() as session:
            pairs = list(_of(session, view, owner, moment))
            vectors = session.memories.vectors(owner, [memory.id for memory, _ in pairs])
        edited = [then for memory, then in pairs if then.content != memory.content]
        texts = [(view.call.runtime.masked(then.content), then.background) for then in edited]
        embedded = embed_memories(view.call.runtime.embedder, texts)
        vectors.update(zip((then.id for then in edited), embedded, strict=True))
        index = ScopeIndex(None)
        index.apply([(then, vectors[then.id]) for _, then in pairs])
        view.substitute(owner, index)


def _of(session: Session, view: View, owner: str, moment: datetime) -> Iterator[tuple[MemoryRecord, MemoryRecord]]:
    """Each memory that was active then, as it is and as it was."""
    memories = {memory.id: memory for memory in session.memories.scan(user_id=owner, group=view.name)}
    latest: dict[str, VersionRecord] = {}
    for version in sorted(session.versions.among("statement_id", memories), key=lambda version: version.version):
        if _took_effect(version, memories) <= moment:
            latest[version.statement_id] = version
    for key, version in latest.items():
        then = replace(memories[key], **version.fields, version=version.version, updated_at=version.created_at)
        if then.status == "active" and not (then.expires_at and then.expires_at <= moment):
            yield memories[key], then


def _took_effect(version: VersionRecord, memories: dict[str, MemoryRecord]) -> datetime:
    """What came from an old chat holds from the time when it was said, and so does the end of what it replaced."""
    source = memories[version.statement_id] if version.version == 1 else memories.get(version.state["superseded_by"])
    return min(version.created_at, source.said_at) if source and "run_id" in version.source else version.created_at
