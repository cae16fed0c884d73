"""The searchable copy of one owner's active memories in one group."""

import heapq
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from duly.schema.errors import UnavailableError
from duly.schema.records import MemoryRecord, Vector, Vectors, now
from duly.schema.scope import Selection
from duly.search import keywords, scores
from duly.search.relevance import Relevance
from duly.text.words import text_key

Mask = NDArray[np.bool_]
_KEPT_SELECTIONS, _MOST_FORMS = 4, 20
_OVERHEAD = 2000  # Bytes of Python objects that one memory takes, beside its text and vectors.


class _Column:
    """An array that grows at the end."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._data: NDArray[Any] = np.empty(0, dtype)
        self.size = 0

    def extend(self, rows: Sequence[Any]) -> None:
        if not rows:
            return
        end = self.size + len(rows)
        if end > len(self._data):
            grown = np.empty((end + end // 8 + 4, *np.shape(rows[0])), self._data.dtype)
            if self.size:
                grown[: self.size] = self.values
            self._data = grown
        self._data[self.size : end] = rows
        self.size = end

    @property
    def values(self) -> NDArray[Any]:
        return self._data[: self.size]


class Selected(NamedTuple):
    """The rows that a read covers."""

    mask: Mask
    rows: NDArray[np.intp]
    length: float  # Their terms, counted together.


class Postings(NamedTuple):
    """An entry for each of the query's terms in each row that has it."""

    rows: NDArray[np.int32]
    frequency: NDArray[np.int32]
    term: NDArray[np.intp]


class ScopeIndex:
    """Rows are only appended. A removed memory's row moves to scope 0, which no read selects."""

    holds_content = True

    def __init__(self, epoch: str | None) -> None:
        self.lock = threading.RLock()
        self.epoch = epoch
        self.revision = 0
        self.passing = 0  # At least as many as its memories that have an end.
        self.doubts: dict[str, int] = {}
        self.set_aside: dict[str, list[str]] = {}
        self.bytes = _OVERHEAD
        self.rows: list[MemoryRecord] = []
        self.position: dict[str, int] = {}
        self.marked: dict[str, MemoryRecord] = {}  # Pinned, tied to paths or in conflict.
        self._expiries: list[tuple[datetime, str]] = []  # A heap, with the soonest first.
        self.parts: dict[str, dict[str, MemoryRecord]] = defaultdict(dict)
        self._by_text: dict[str, list[int]] = defaultdict(list)
        self._scopes: dict[tuple[str, frozenset[tuple[str, str]]], int] = {}
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        self._kinds = _Column(np.float32)
        self._scope = _Column(np.int32)
        self._created = _Column(np.float64)
        self.length = _Column(np.float32)
        self.weight = _Column(np.float32)
        self._content = _Column(np.float32)
        self._occasion = _Column(np.float32)
        self.occasion_row = _Column(np.int32)
        self._selected: dict[tuple[bool, ...], Selected] = {}

    @property
    def worn(self) -> bool:
        return len(self.rows) > 2 * len(self.position) + 64

    def apply(self, changes: Sequence[tuple[MemoryRecord, Vectors]]) -> None:
        self._selected.clear()
        added = []
        for memory, vectors in changes:
            at = self.position.get(memory.id)
            old = None if at is None else self.rows[at]
            self.marked.pop(memory.id, None)
            if memory.parent_id:
                self.parts[memory.parent_id].pop(memory.id, None)
            if memory.status == "active":
                self._file(memory)
            if at is not None and old is not None:
                same_text = (old.content, old.background, old.properties) == (
                    memory.content,
                    memory.background,
                    memory.properties,
                )
                if memory.status == "active" and same_text:
                    self.rows[at] = memory
                    self.weight.values[at] = scores.weight(memory.confidence)
                    continue
                self._scope.values[self.position.pop(memory.id)] = 0
            if memory.status == "active":
                added.append((memory, vectors))
        self._append(added)

    def drop_expired(self) -> None:
        if not self._expiries:
            return
        with self.lock:
            while self._expiries and self._expiries[0][0] <= now():
                due, key = heapq.heappop(self._expiries)
                if (memory := self.get(key)) and memory.expires_at == due:
                    self.apply([(replace(memory, status="disabled"), Vectors(np.empty(0, np.float32)))])

    def _file(self, memory: MemoryRecord) -> None:
        self.passing += memory.ends_at is not None
        if memory.expires_at:
            heapq.heappush(self._expiries, (memory.expires_at, memory.id))
        if memory.pinned or memory.applies_to or memory.contests:
            self.marked[memory.id] = memory
        if memory.parent_id:
            self.parts[memory.parent_id][memory.id] = memory

    def _append(self, added: Sequence[tuple[MemoryRecord, Vectors]]) -> None:
        lengths, scopes, contents, occasions, occasion_rows = [], [], [], [], []
        for memory, vectors in added:
            at = self.position[memory.id] = len(self.rows)
            self.rows.append(memory)
            self._by_text[text_key(memory.content)].append(at)
            found = keywords.of(f"{memory.content} {memory.background or ''}")
            for term, frequency in Counter(found).items():
                if term not in self._postings and term.isascii() and term.isalpha():
                    self._by_opening[term[: keywords.OPENING]].append(term)
                self._postings[term].extend((at, frequency))
            lengths.append(len(found))
            scope = (memory.topic, frozenset(memory.properties.items()))
            scopes.append(self._scopes.setdefault(scope, len(self._scopes) + 1))
            self.bytes += _OVERHEAD + 2 * len(memory.content) + 40 * len(found)
            if self.holds_content:
                contents.append(vectors.content)
                self.bytes += vectors.content.nbytes
            if vectors.occasion is not None:
                occasions.append(vectors.occasion)
                occasion_rows.append(at)
                self.bytes += vectors.occasion.nbytes
        self.length.extend(lengths)
        self._scope.extend(scopes)
        self._created.extend([memory.created_at.timestamp() for memory, _ in added])
        self.weight.extend([scores.weight(memory.confidence) for memory, _ in added])
        self._content.extend(contents)
        self._occasion.extend(occasions)
        self.occasion_row.extend(occasion_rows)

    def get(self, record_id: str) -> MemoryRecord | None:
        with self.lock:
            at = self.position.get(record_id)
            return None if at is None else self.rows[at]

    def stored_after(self, memory: MemoryRecord) -> MemoryRecord | None:
        """The next memory with the same topic and properties, if this index holds the memory."""
        with self.lock:
            if (at := self.position.get(memory.id)) is None:
                return None
            scope, created = self._scope.values, self._created.values
            later = np.flatnonzero((scope == scope[at]) & (created > created[at]))
            return self.rows[int(later[created[later].argmin()])] if len(later) else None

    def select(self, selection: Selection) -> Selected:
        allowed = tuple(topic in selection and selection[topic].items() <= values for topic, values in self._scopes)
        if allowed not in self._selected:
            if len(self._selected) >= _KEPT_SELECTIONS:
                self._selected.clear()
            mask = np.array([False, *allowed])[self._scope.values]
            self._selected[allowed] = Selected(mask, np.flatnonzero(mask), float(self.length.values @ mask))
        return self._selected[allowed]

    def members(self, selection: Selection) -> list[MemoryRecord]:
        with self.lock:
            return [self.rows[at] for at in self.select(selection).rows.tolist()] if self.position else []

    def reworded_parts(self) -> list[MemoryRecord]:
        with self.lock:
            return [part for parts in self.parts.values() for part in parts.values() if part.reworded]

    def with_text(self, text: str) -> list[MemoryRecord]:
        with self.lock:
            return [self.rows[at] for at in self._by_text.get(text_key(text), ()) if self._scope.values[at]]

    def postings(self, query_terms: Sequence[str], selected: Selected) -> Postings:
        lists = [self._postings.get(term) or self._of_other_form(term) for term in query_terms]
        pairs = np.frombuffer(b"".join(lists), np.int32).reshape(-1, 2)
        term = np.arange(len(lists)).repeat([len(found) // 2 for found in lists])
        if len(selected.rows) < len(self.rows):
            kept = selected.mask[pairs[:, 0]]
            pairs, term = pairs[kept], term[kept]
        return Postings(pairs[:, 0], pairs[:, 1], term)

    def _of_other_form(self, term: str) -> "array[int] | bytes":
        alike = self._by_opening.get(term[: keywords.OPENING], ())[:_MOST_FORMS]
        return next((self._postings[other] for other in alike if keywords.related(term, other)), b"") if alike else b""

    def kinds(self, relevance: Relevance) -> Vector:
        """What kind of thing each row is. It is worked out when first needed."""
        if self._kinds.size < len(self.rows):
            self._kinds.extend(list(relevance.kinds(self._content.values[self._kinds.size :])))
        return self._kinds.values

    def content_cosines(self, query: Vector, rows: NDArray[np.intp], keyword: Vector) -> Vector:
        if self._content.values.shape[1] != len(query):
            raise UnavailableError("The embedder's vectors have another size than the stored ones; run `duly reindex`.")
        cosine: Vector = self._content.values @ query
        return cosine

    def cosines(self, query: Vector, rows: NDArray[np.intp], keyword: Vector) -> Vector:
        """Each row's similarity to the query, by its text or by its occasion."""
        cosine = self.content_cosines(query, rows, keyword)
        if self._occasion.size:
            at = self.occasion_row.values
            cosine[at] = np.maximum(cosine[at], self._occasion.values @ query)
        return cosine

    def vectors(self, ids: Iterable[str]) -> dict[str, Vectors]:
        with self.lock:
            return {key: self._vectors_at(self.position[key]) for key in ids if key in self.position}

    def _vectors_at(self, at: int) -> Vectors:
        rows = self.occasion_row.values
        slot = int(np.searchsorted(rows, at))
        occasion = self._occasion.values[slot] if slot < len(rows) and rows[slot] == at else None
        return Vectors(self._content.values[at], occasion)
