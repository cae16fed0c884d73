"""Scores a query against indexes. Keyword statistics come from the selected rows alone, never from
other users."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from duly.schema.records import MemoryRecord, Vector
from duly.schema.scope import Selection
from duly.search import scores
from duly.search.index import ScopeIndex, Selected
from duly.text.words import terms

Hit = tuple[MemoryRecord, float]


def best(
    indexes: Sequence[ScopeIndex],
    selection: Selection,
    text: str,
    vector: Vector | None,
    limit: int,
    alpha: float = scores.DEFAULT_ALPHA,
    doubts: Mapping[str, int] | None = None,
) -> list[Hit]:
    """The highest scores first. With no vector, only memories that share a word with the text."""
    query_terms = list(dict.fromkeys(terms(text))) if alpha < 1 else []
    indexes = [index for index in indexes if index.position]
    hits: list[Hit] = []
    with ExitStack() as held:
        for index in indexes:
            held.enter_context(index.lock)
        chosen = [index.select(selection) for index in indexes]
        for index, (_, rows, _), keyword in zip(indexes, chosen, _keyword(indexes, chosen, query_terms), strict=True):
            if vector is None:
                scored, rows = keyword, rows[keyword[rows] > 0]
            else:
                scored = scores.fuse(index.cosines(vector, rows, keyword), keyword, alpha)
                if alpha < 1 and index.occasion_row.size:
                    scored[index.occasion_row.values] += scores.CORRECTION_BONUS
            scored *= index.weight.values
            for record_id, count in (doubts or {}).items():
                if count >= scores.DEMOTE_AT and (at := index.position.get(record_id)) is not None:
                    scored[at] = min(scored[at], scored[at] * scores.demotion(count))
            if len(rows) > limit:
                rows = rows[scored[rows].argpartition(-limit)[-limit:]]
            hits += zip([index.rows[at] for at in rows.tolist()], scored[rows].tolist(), strict=True)
    hits.sort(key=lambda hit: (hit[1], hit[0].created_at), reverse=True)
    return hits[:limit]


def _keyword(indexes: Sequence[ScopeIndex], chosen: Sequence[Selected], query_terms: Sequence[str]) -> list[Vector]:
    found = [index.postings(query_terms, selected) for index, selected in zip(indexes, chosen, strict=True)]
    if not any(len(postings.rows) for postings in found):
        return [np.zeros(len(index.rows), np.float32) for index in indexes]
    documents = sum(len(selected.rows) for selected in chosen)
    mean = sum(selected.length for selected in chosen) / documents
    idf = scores.idf(documents, sum(np.bincount(postings.term, minlength=len(query_terms)) for postings in found))
    share = idf / idf.sum()
    return [
        np.bincount(
            rows, share[term] * scores.saturation(frequency, index.length.values[rows], mean), len(index.rows)
        ).astype(np.float32)
        for index, (rows, frequency, term) in zip(indexes, found, strict=True)
    ]
