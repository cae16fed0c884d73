"""Whether a memory bears on a request. It works on the vectors that search already has, so it costs no model call.

Similarity alone misses what rules an answer out: a cat allergy is not like a request for a place to stay. So small
fitted maps say what kind of thing each memory is, and which kinds a request needs. For what no kind names, both get
learned traits, which agree where such a memory has helped with such a request. `training/relevance` makes the maps.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duly.schema.records import Vector
from duly.schema.settings import DEFAULT_EMBEDDER

FILE = Path(__file__).with_name("relevance.npz")
# A memory's columns are its traits, its kinds and three more. A request's are its kinds and three more.
FOREIGN, LEAST_MARGIN, PRIVATE = -1, -2, -3
PERSONAL, FOLLOWS = -2, -3
TRAITS = 48
KIND_COLUMNS = slice(TRAITS, PRIVATE)
_CROWDING = 0.3  # The better the best memory answers a request, the less the others are needed.
_ALONE = 1.0  # A request with no turns before it says all that it is about, so less is shown on suspicion.
_AN_INSTRUCTION = 0.4  # "Use metric units" is like no request, and bears on all of them.
_NEVER = -100
_OF_THE_BEST = 0.5
_A_MATCH = 0.3  # Where nothing scores this well, the best memory is not good for being the best.
_FLOOR = 0.05
_NEAR, _PLAIN_MATCH = 0.4, 0.55  # The cosine, and that with the keyword score, at which the maps are not asked.
_NEAR_IN_A_CHAT = 0.2  # They know less about a follow-up. What is private must still be nearer.

Rows = NDArray[np.intp]


class Needs(NamedTuple):
    """What one request calls for. `kinds`, `personal`, `follows` and `foreign` are probabilities."""

    vector: Vector
    kinds: Vector
    personal: float  # That anything about its user could help.
    follows: float  # That it leans on the turns before it.
    foreign: float  # That it is not in English, the only language that the default embedder understands.
    in_a_chat: bool = False  # Whether turns came before it.
    strictness: float = _ALONE  # Taken off the margin of whatever rules nothing out.


def chance(logits: Vector) -> Vector:
    result: Vector = 1 / (1 + np.exp(-logits))
    return result


def described(vectors: Vector, kinds: Vector) -> Vector:
    """What traits are worked out from."""
    return np.concatenate([vectors, 0.35 * np.sqrt(kinds)], axis=-1)


class Relevance:
    def __init__(self, weights: Mapping[str, Vector]) -> None:
        self._weights = {name: np.asarray(weights[name], np.float32) for name in weights}
        self._ruling_or_any = np.maximum(self._weights["rules_out"], np.array([[0], [1]], np.float32))

    def _apply(self, name: str, vectors: Vector) -> Vector:
        result: Vector = vectors @ self._weights[name] + self._weights[f"{name}_bias"]
        return result

    def needs(self, request: Vector) -> Needs:
        found = chance(self._apply("needs", np.maximum(self._apply("hidden", request), 0)))
        follows, personal, foreign = found[FOLLOWS:].tolist()
        return Needs(request, found[:FOLLOWS], personal, follows, foreign)

    def kinds(self, memories: Vector) -> Vector:
        found = chance(self._apply("kinds", memories))
        kinds = found[:, :FOREIGN]
        kinds /= kinds.sum(1, keepdims=True) + 0.1  # A faint likeness still counts for something.
        traits = self._apply("memory_traits", described(memories, kinds))
        instructs = chance(self._apply("instructs", memories))
        least_margin = np.where(instructs > _AN_INSTRUCTION, instructs, _NEVER)
        foreign = found[:, FOREIGN] > 0.5
        return np.column_stack([traits, kinds, kinds @ self._weights["private"], least_margin, foreign])

    def features(self, needs: Needs, kinds: Vector, cosine: Vector, keyword: Vector, best: float) -> Vector:
        """A row for each feature. `best` is the highest cosine of any memory."""
        rows = np.empty((8, len(cosine)), np.float32)
        rows[:2] = np.sqrt((needs.kinds * self._ruling_or_any) @ kinds[:, KIND_COLUMNS].T)
        rows[2], rows[3], rows[4] = cosine, keyword, max(best, _A_MATCH) - cosine
        rows[5], rows[6] = math.log(needs.personal + 0.02), needs.in_a_chat
        rows[7] = kinds[:, PRIVATE] * (1 - rows[1])
        return rows

    def fitted_margins(
        self, needs: Needs, kinds: Vector, cosine: Vector, keyword: Vector, best: float, rows: Rows
    ) -> Vector:
        """Only the `rows` that can be shown crowd others out. What rules an answer out is not crowded out."""
        features = self.features(needs, kinds, cosine, keyword, best)
        traits = self._apply("request_traits", described(needs.vector, needs.kinds))
        margins: Vector = self._apply("choice", features.T) + kinds[:, :TRAITS] @ traits
        crowding = _CROWDING * max(highest(margins, rows), 0) + needs.strictness
        margins += crowding * features[0] - (crowding + float(self._weights["least"]))
        return margins

    def margins(self, needs: Needs, kinds: Vector, cosine: Vector, keyword: Vector, best: float, rows: Rows) -> Vector:
        """Above 0 for a memory that belongs in the prompt. What cannot be understood is let through, though last."""
        margins = self.fitted_margins(needs, kinds, cosine, keyword, best, rows)
        near = np.where(kinds[:, PRIVATE] > 0.2, _NEAR, _NEAR_IN_A_CHAT) if needs.in_a_chat else _NEAR
        plainly = cosine + np.maximum(keyword - _PLAIN_MATCH, -near)
        margins = np.maximum(np.maximum(margins, plainly), kinds[:, LEAST_MARGIN])
        asks_for_everything = 2 * np.count_nonzero(needs.kinds > 0.5) > len(needs.kinds)
        if asks_for_everything or needs.foreign > 0.7:
            margins = np.maximum(margins, 1 + cosine + keyword)
        elif needs.personal > 0.5 and np.count_nonzero(kinds[:, FOREIGN]):
            margins = np.where(kinds[:, FOREIGN], np.maximum(margins, 0.001 * (2 + cosine)), margins)
        return np.asarray(margins, np.float32)


def highest(values: Vector, rows: Rows) -> float:
    """`argmax` takes a third of the time of `max` on a short array."""
    chosen = values[rows]
    return float(chosen[chosen.argmax()])


def by_floor(scores: Vector, best: float) -> Vector:
    """Margins for vectors that the maps were not fitted on."""
    return scores - np.float32(max(_FLOOR, _OF_THE_BEST * min(best, _A_MATCH)))


@cache
def fitted_for(embedder: str) -> Relevance | None:
    return Relevance(np.load(FILE)) if embedder == DEFAULT_EMBEDDER else None
