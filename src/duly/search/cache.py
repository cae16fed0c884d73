"""Keeps indexes between requests. Every read checks the owner's revision first, so none is stale."""

import threading
from collections import OrderedDict
from itertools import islice

from duly.schema.records import Stamp
from duly.search.index import ScopeIndex
from duly.search.large_index import LargeIndex
from duly.store.database import Database
from duly.store.rows import BATCH

Key = tuple[str, str, str]


class IndexCache:
    """A library's LRU cache would refuse an index that is larger than itself, and every read would load it again."""

    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._loading = [threading.Lock() for _ in range(64)]
        self._entries: OrderedDict[Key, tuple[ScopeIndex, int]] = OrderedDict()
        self.bytes = 0

    def get(self, key: Key, stamp: Stamp) -> ScopeIndex:
        """The index of (project, owner, group), at least as new as the stamp."""
        if stamp[0] is None:
            self._put(key, None)
            return ScopeIndex(None)
        index = self._held(key)
        if index is None or not _covers(index, stamp):
            with self._loading[hash(key) % len(self._loading)]:
                index = self._held(key)
                if index is None or not _covers(index, stamp):
                    index = self._refresh(key, index)
                    self._put(key, index)
        index.drop_expired()
        return index

    def drop(self, project_id: str, user_id: str) -> None:
        with self._lock:
            held = [key for key in self._entries if key[:2] == (project_id, user_id)]
        for key in held:
            self._put(key, None)

    def _held(self, key: Key) -> ScopeIndex | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def _put(self, key: Key, index: ScopeIndex | None) -> None:
        with self._lock:
            self.bytes -= self._entries.pop(key, (None, 0))[1]
            if index is not None:
                self._entries[key] = (index, index.bytes)
                self.bytes += index.bytes
            # A read uses a user's index and the shared one, which must not push each other out.
            while self.bytes > self._max_bytes and len(self._entries) > 2:
                self.bytes -= self._entries.popitem(last=False)[1][1]

    def _refresh(self, key: Key, index: ScopeIndex | None) -> ScopeIndex:
        project_id, user_id, group = key
        with self._database.read(project_id) as session:
            owner = session.owners.first(user_id=user_id)
            if owner is None:
                return ScopeIndex(None)
            if index is None or index.epoch != owner.epoch or index.revision < owner.purged or index.worn:
                index = (
                    LargeIndex(owner.epoch, self._database, key) if group in owner.large else ScopeIndex(owner.epoch)
                )
            changes = session.memories.changed(user_id, group, index.revision, index.holds_content)
            if index.revision:
                # Read whole first, so that a fault half-way never leaves half a commit in a shared index.
                changes = iter(list(changes))
            with index.lock:
                while batch := list(islice(changes, 10 * BATCH)):
                    index.apply(batch)
                index.revision, index.doubts, index.set_aside = owner.revision, owner.doubts, owner.set_aside
        return index


def _covers(index: ScopeIndex, stamp: Stamp) -> bool:
    return index.epoch == stamp[0] and index.revision >= stamp[1]
