"""What a recall is about."""

from collections.abc import Callable, Sequence

import numpy as np

from duly.schema.records import Vector
from duly.search.relevance import Needs, Relevance

_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 1.3
_PLEASANTRY_WORDS = 3
_IN_A_CHAT = 0.95  # A question that looks general often serves something personal that came before it.


def with_history(
    embed: Callable[[Sequence[str]], Vector], relevance: Relevance | None, query: str, recent: str
) -> tuple[Vector, Needs | None]:
    """Recent turns say what a follow-up such as "and for Sunday?" is about. A new subject has little use for them."""
    vector: Vector = embed([query])[0]
    needs = relevance.needs(vector) if relevance else None
    if not recent:
        return vector, needs
    weight = _LEAST_WEIGHT + (_MOST_WEIGHT - _LEAST_WEIGHT) * (needs.follows**0.5 if needs else 0)
    mixed: Vector = vector + np.float32(weight) * embed([recent])[0]
    mixed /= np.linalg.norm(mixed)
    if not (relevance and needs):
        return mixed, None
    both = relevance.needs(mixed)
    personal = max(needs.personal, both.personal, _IN_A_CHAT * (len(query.split()) > _PLEASANTRY_WORDS))
    kinds = np.maximum(needs.kinds, both.kinds)
    return mixed, both._replace(kinds=kinds, personal=personal, in_a_chat=True, strictness=0)
