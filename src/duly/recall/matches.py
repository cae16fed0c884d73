"""The memories that bear on a request."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from duly.engine.view import View
from duly.recall.request import with_history
from duly.schema.chat import message_text
from duly.schema.records import SHARED, MemoryRecord, Vector
from duly.schema.requests.loop import Recall
from duly.schema.scope import Selection
from duly.search import ranking, relevance, scores
from duly.search.ranking import Hit, Scored

_HISTORY_TURNS = 2
_LISTED = 12  # How many matches past the limit a receipt lists as omitted.
_ALIKE = 0.55  # The cosine from which two requests are of one kind.


class Matcher:
    def __init__(self, view: View, request: Recall) -> None:
        self._view, self._request = view, request
        runtime = view.call.runtime
        self._relevance = relevance.fitted_for(runtime.embedder.name)
        recent = " ".join(message_text(message) for message in request.history[-_HISTORY_TURNS:]).strip()
        self._vector, self._needs = with_history(runtime.embedder.embed, self._relevance, request.query, recent)

    def set_aside(self) -> set[str]:
        """The memories that this user has called irrelevant to a request like this one."""
        view = self._view
        aside = view.index(view.user_id).set_aside
        if not aside:
            return set()
        with view.call.peek() as session:
            receipts = session.receipts.among("id", {key for keys in aside.values() for key in keys})
        asked = {receipt.id: view.call.runtime.masked(receipt.query) for receipt in receipts if receipt.query}
        vectors = view.call.runtime.vectors.embed(list(asked.values()))
        alike = {key for key, vector in zip(asked, vectors, strict=True) if vector @ self._vector >= _ALIKE}
        return {memory_id for memory_id, keys in aside.items() if not alike.isdisjoint(keys)}

    def find(self, selection: Selection, taken: set[str]) -> tuple[list[Hit], list[str]]:
        """Those within the limit, best first, and the ids of the next. The caller holds the indexes' locks."""
        request, indexes = self._request, self._view.indexes
        scored = ranking.score(indexes, selection, request.query, self._vector, doubts=indexes[0].doubts)
        scored = [found for found in scored if len(found.rows)]
        doubts = indexes[0].doubts if request.min_score is None else {}
        wanted, ranked = request.limit + _LISTED, []
        for found in scored:
            margins, source = self._margins(found, scored), found.source
            rows = found.rows if request.min_score == 0 else found.rows[margins[found.rows] > 0]
            top = ranking.top(rows, margins, wanted + len(taken) + source.passing)
            for at, margin, score in zip(top.tolist(), margins[top].tolist(), found.score[top].tolist(), strict=True):
                memory = source.rows[at]
                if memory.id not in taken and (memory.ends_at is None or self._is_timely(memory)):
                    demotion = scores.demotion(doubts[memory.id]) if memory.id in doubts else 1
                    ranked.append((demotion * margin, memory.created_at, memory, score))
        ranked.sort(key=itemgetter(0, 1), reverse=True)
        hits = [(memory, score) for _, _, memory, score in ranked[: request.limit]]
        hits.sort(key=itemgetter(1), reverse=True)
        return hits, [memory.memory_id for _, _, memory, _ in ranked[request.limit : wanted]]

    def _margins(self, found: Scored, scored: Sequence[Scored]) -> Vector:
        """Above 0 for a row that belongs in the prompt."""

        def by_floor() -> Vector:
            return relevance.by_floor(found.score, max(relevance.highest(one.score, one.rows) for one in scored))

        if self._request.min_score is not None:
            return found.score - (self._request.min_score - 1e-6)
        if not (self._relevance and self._needs and found.source.holds_content):
            return by_floor()
        best_cosine = max(relevance.highest(one.cosine, one.rows) for one in scored)
        kinds = found.source.kinds(self._relevance)
        # The maps know what is wanted about a person. A lesson can bear on a request that is about nobody.
        shared = found.source.rows[0].user_id == SHARED
        needs = self._needs._replace(strictness=0) if shared else self._needs
        margins = self._relevance.margins(needs, kinds, found.cosine, found.keyword, best_cosine, found.rows)
        return np.maximum(margins, by_floor()) if shared else margins

    def _is_timely(self, memory: MemoryRecord) -> bool:
        return not memory.is_over or self._view.call.runtime.interpreter.tells_of_past(self._request.query)
