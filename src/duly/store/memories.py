"""Queries on memories and their vectors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Unpack

import numpy as np
import sqlalchemy as sa

from duly.schema.records import SHARED, MemoryRecord, Vector, Vectors, now
from duly.schema.scope import Scope, Selection
from duly.store import tables
from duly.store.filters import Where
from duly.store.rows import Condition, Rows, batches, field_names, insert

T = tables.statements
_FIELDS = field_names(MemoryRecord)
_LEFT_OUT = np.empty(0, np.float32)


def _vector_columns(postgres: bool) -> list[Any]:
    read = sa.func.vector_send if postgres else lambda column: column
    return [sa.type_coerce(read(column), sa.LargeBinary) for column in (T.c.vector, T.c.occasion_vector)]


@cache
def _changed(postgres: bool, with_content: bool, active_only: bool) -> Any:
    content, occasion = _vector_columns(postgres)
    columns = [*T.c[_FIELDS], content if with_content else sa.null(), occasion]
    keys = [T.c[name] == sa.bindparam(name) for name in ("project_id", "user_id", "group")]
    wanted = T.c.status == "active" if active_only else T.c.revision > sa.bindparam("since")
    return sa.select(*columns).where(*keys, wanted)


class Memories(Rows[MemoryRecord]):
    @property
    def postgres(self) -> bool:
        return self.connection.dialect.name != "sqlite"

    def _decode(self, content: bytes | None, occasion: bytes | None) -> Vectors:
        second = tables.decode(occasion, self.postgres) if occasion else None
        return Vectors(tables.decode(content, self.postgres) if content else _LEFT_OUT, second)

    def changed(
        self, user_id: str, group: str, since: int, with_content: bool
    ) -> Iterator[tuple[MemoryRecord, Vectors]]:
        """Memories written after a revision. From revision 0, only the active ones."""
        values = {"project_id": self.project_id, "user_id": user_id, "group": group, "since": since}
        for row in self.connection.execute(_changed(self.postgres, with_content, since == 0), values):
            yield self.build(row), self._decode(row[-2], row[-1])

    def vectors(self, user_id: str, ids: Collection[str]) -> dict[str, Vectors]:
        query = sa.select(T.c.id, *_vector_columns(self.postgres))
        query = query.where(T.c.project_id == self.project_id, T.c.user_id == user_id)
        rows = (row for batch in batches(ids) for row in self.connection.execute(query.where(T.c.id.in_(batch))))
        return {memory_id: self._decode(content, occasion) for memory_id, content, occasion in rows}

    def any_with_vector(self) -> tuple[str, Vector] | None:
        """The text and the vector of one memory, in any project."""
        row = self.connection.execute(sa.select(T.c.content, *_vector_columns(self.postgres)).limit(1)).first()
        return (row[0], self._decode(row[1], None).content) if row else None

    def save(self, memories: Sequence[MemoryRecord], vectors: Mapping[str, Vectors]) -> None:
        """Insert or replace. A memory with no entry in `vectors` keeps those it has."""
        self.add(*(s for s in memories if s.id not in vectors), on_conflict="replace")
        rows = [
            {**self.values(s), "vector": vectors[s.id].content, "occasion_vector": vectors[s.id].occasion}
            for s in memories
            if s.id in vectors
        ]
        if rows:
            columns = (*_FIELDS, "vector", "occasion_vector")
            self.connection.execute(insert(T, self.connection.dialect.name, "replace", columns), rows)

    def of_memories(self, memory_ids: Collection[str]) -> list[MemoryRecord]:
        """The memories with these ids, and the parts of the bounded memories with these ids."""
        found = self.among("id", memory_ids)
        parts = self.among("parent_id", set(memory_ids) - {memory.id for memory in found})
        return list({memory.id: memory for memory in (*found, *parts)}.values())

    def bounded_id(self, scope: Scope) -> str | None:
        """The id of a scope's bounded memory. One that was imported has kept the id that it came with."""
        where: Where = {"user_id": scope.user_id, "group": scope.group, "topic": scope.topic, "parent_id__ne": None}
        found = self.find(*self.holds("properties", scope.properties), limit=1, **where)
        return found[0].parent_id if found else None

    def after(self, key: Sequence[str] | None) -> list[Condition]:
        return [sa.tuple_(T.c.user_id, T.c.id) > tuple(key)] if key else []

    def within(self, user_id: str, selection: Selection) -> Condition:
        topics = [sa.and_(T.c.topic == name, *self.holds("properties", values)) for name, values in selection.items()]
        return sa.and_(T.c.user_id.in_({user_id, SHARED}), sa.or_(sa.false(), *topics))

    def unexpired(self) -> Condition:
        return T.c.expires_at.is_(None) | (T.c.expires_at > now())

    def count_whole(self, **where: Unpack[Where]) -> int:
        """A bounded memory counts once, however many parts it has."""
        return self.count(self.one_per_memory(where.get("status")), **where)

    def one_per_memory(self, status: str | None) -> Condition:
        """Keeps one part of each bounded memory, which is listed under the status that it has as a whole."""
        other = T.alias()
        siblings = (other.c.project_id == T.c.project_id, other.c.parent_id == T.c.parent_id)
        alike = [other.c.status == status] if status else []
        condition = T.c.id == sa.select(sa.func.min(other.c.id)).where(*siblings, *alike).scalar_subquery()
        if status not in (None, "active"):
            condition &= ~sa.exists().where(*siblings, other.c.status == "active")
        return T.c.parent_id.is_(None) | condition
