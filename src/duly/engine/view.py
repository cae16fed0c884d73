"""A fresh view of the memories that one operation reads."""

from collections.abc import Iterable, Mapping

from duly.engine.call import Call
from duly.schema.records import SHARED, MemoryRecord
from duly.search.index import ScopeIndex


class View:
    """One user's and the shared memories of one group, no older than the moment the view was made."""

    def __init__(self, call: Call, user_id: str, group: str | None) -> None:
        self.call = call
        self.user_id = user_id
        self.name = group or "default"
        self.stamps = call.stamps(user_id)
        self.group = call.config.group(self.name)
        self._indexes: dict[str, ScopeIndex] = {}

    def index(self, owner: str) -> ScopeIndex:
        if owner not in self._indexes:
            self.call.runtime.check_vectors()
            key = (self.call.project_id, owner, self.name)
            self._indexes[owner] = self.call.runtime.cache.get(key, self.stamps[owner])
        return self._indexes[owner]

    def substitute(self, owner: str, index: ScopeIndex) -> None:
        self._indexes[owner] = index

    @property
    def indexes(self) -> list[ScopeIndex]:
        return [self.index(self.user_id), self.index(SHARED)] if self.user_id else [self.index(SHARED)]

    def active(self, ids: Iterable[str]) -> list[MemoryRecord]:
        return [found for key in ids for index in self.indexes if (found := index.get(key))]

    def default_topic(self, properties: Mapping[str, str]) -> str:
        return self.group.default_topic(self.user_id, properties)

    def parts(self, memory: MemoryRecord) -> list[MemoryRecord]:
        """The active parts of the bounded memory that this one belongs to, or else itself."""
        if not memory.parent_id:
            return [memory]
        index = self.index(memory.user_id)
        with index.lock:
            return list(index.parts[memory.parent_id].values()) or [memory]
