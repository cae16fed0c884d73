"""The memories that bear on a request."""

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
_LISTED = 20  # How many matches past the limit a receipt lists as omitted.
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

    def find(self, selection: Selection, taken: set[str]) -> tuple[list[Hit], list[Hit]]:
        """Those within the limit, best first, and the next that lie past it. The caller holds the indexes' locks."""
        request, indexes = self._request, self._view.indexes
        scored = ranking.score(indexes, selection, request.query, self._vector, doubts=indexes[0].doubts)
        scored = [found for found in scored if len(found.rows)]
        if not scored:
            return [], []
        best_score = max(float(found.score[found.rows].max()) for found in scored)
        best_cosine = max(float(found.cosine[found.rows].max()) for found in scored)
        doubts = indexes[0].doubts if request.min_score is None else {}
        wanted, ranked = request.limit + _LISTED, []
        for found in scored:
            margins = self._margins(found, best_score, best_cosine)
            rows = found.rows if request.min_score == 0 else found.rows[margins[found.rows] > 0]
            top = ranking.top(rows, margins, wanted + len(taken) + found.source.passing)
            for at, margin, score in zip(top, margins[top].tolist(), found.score[top].tolist(), strict=True):
                if (memory := found.source.rows[at]).id not in taken and self._is_timely(memory):
                    demotion = scores.demotion(doubts[memory.id]) if memory.id in doubts else 1
                    ranked.append((demotion * margin, memory, score))
        ranked.sort(key=lambda entry: (entry[0], entry[1].created_at), reverse=True)
        hits = [(memory, score) for _, memory, score in ranked[:wanted]]
        return sorted(hits[: request.limit], key=lambda hit: -hit[1]), hits[request.limit :]

    def _margins(self, found: Scored, best_score: float, best_cosine: float) -> Vector:
        """Above 0 for a row that belongs in the prompt."""
        if self._request.min_score is not None:
            return found.score - (self._request.min_score - 1e-6)
        if not (self._relevance and self._needs and found.source.holds_content):
            return relevance.by_floor(found.score, best_score)
        kinds = found.source.kinds(self._relevance)
        margins = self._relevance.margins(self._needs, kinds, found.cosine, found.keyword, best_cosine, found.rows)
        # The maps know what is wanted about a person. A lesson can bear on a request that is about nobody.
        if found.source.rows[0].user_id == SHARED:
            return np.maximum(margins, relevance.by_floor(found.score, best_score))
        return margins

    def _is_timely(self, memory: MemoryRecord) -> bool:
        return not memory.is_over or self._view.call.runtime.interpreter.tells_of_past(self._request.query)
