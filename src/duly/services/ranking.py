"""Scores a query against indexes. Keyword statistics come from the selected rows alone, never from
other users."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from duly.core import rank
from duly.core.records import Statement, Vector
from duly.core.scope import Selection
from duly.language.words import terms
from duly.services.index import Mask, ScopeIndex

Hit = tuple[Statement, float]


def best(
    indexes: Sequence[ScopeIndex],
    selection: Selection,
    text: str,
    vector: Vector | None,
    limit: int,
    alpha: float = rank.DEFAULT_ALPHA,
    doubts: Mapping[str, int] | None = None,
) -> list[Hit]:
    """The highest scores first. With no vector, only statements that share a word with the text."""
    query_terms = list(dict.fromkeys(terms(text))) if alpha < 1 else []
    indexes = [index for index in indexes if index.position]
    hits: list[Hit] = []
    with ExitStack() as held:
        for index in indexes:
            held.enter_context(index.lock)
        masks = [index.mask(selection) for index in indexes]
        for index, mask, keyword in zip(indexes, masks, _keyword(indexes, masks, query_terms), strict=True):
            if vector is None:
                scores, mask = keyword, mask & (keyword > 0)
            else:
                scores = rank.fuse(index.cosines(vector, mask, keyword), keyword, alpha)
                scores[index.occasion_row.values] += rank.CORRECTION_BONUS if alpha < 1 else 0
            scores *= index.weight.values
            for statement_id, count in (doubts or {}).items():
                if count >= rank.DEMOTE_AT and (at := index.position.get(statement_id)) is not None:
                    scores[at] = min(scores[at], scores[at] * rank.demotion(count))
            rows = np.flatnonzero(mask)
            if len(rows) > limit:
                rows = rows[np.argpartition(scores[rows], -limit)[-limit:]]
            hits += zip([index.rows[at] for at in rows.tolist()], scores[rows].tolist(), strict=True)
    hits.sort(key=lambda hit: (hit[1], hit[0].created_at), reverse=True)
    return hits[:limit]


def _keyword(indexes: Sequence[ScopeIndex], masks: Sequence[Mask], query_terms: Sequence[str]) -> list[Vector]:
    found = [index.postings(query_terms, mask) for index, mask in zip(indexes, masks, strict=True)]
    if not any(postings.size for postings in found):
        return [np.zeros(len(mask), np.float32) for mask in masks]
    documents = sum(int(np.count_nonzero(mask)) for mask in masks)
    mean = sum(float(index.length.values @ mask) for index, mask in zip(indexes, masks, strict=True)) / documents
    idf = rank.idf(documents, sum(np.bincount(postings[2], minlength=len(query_terms)) for postings in found))
    share = idf / idf.sum()
    return [
        np.bincount(
            rows, share[term] * rank.saturation(frequency, index.length.values[rows], mean), len(index.rows)
        ).astype(np.float32)
        for index, (rows, frequency, term) in zip(indexes, found, strict=True)
    ]
