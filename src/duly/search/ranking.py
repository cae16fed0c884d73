"""Scores a query against indexes. Keyword statistics come from the selected rows alone, never from
other users."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duly.schema.records import MemoryRecord, Vector
from duly.schema.scope import Selection
from duly.search import keywords, scores
from duly.search.index import ScopeIndex, Selected

Hit = tuple[MemoryRecord, float]


class Scored(NamedTuple):
    """The selected `rows` of an index, and figures for all of its rows."""

    source: ScopeIndex
    rows: NDArray[np.intp]
    score: Vector
    cosine: Vector
    keyword: Vector


def score(
    indexes: Sequence[ScopeIndex],
    selection: Selection,
    text: str,
    vector: Vector | None,
    alpha: float = scores.DEFAULT_ALPHA,
    doubts: Mapping[str, int] | None = None,
) -> list[Scored]:
    """With no vector, only memories that share a word with the text. The caller holds the indexes' locks."""
    query_terms = list(dict.fromkeys(keywords.of(text))) if alpha < 1 else []
    indexes = [index for index in indexes if index.position]
    chosen, found = [index.select(selection) for index in indexes], []
    for index, (_, rows, _), keyword in zip(indexes, chosen, _keyword(indexes, chosen, query_terms), strict=True):
        if vector is None:
            fused, cosine, rows = keyword, keyword, rows[keyword[rows] > 0]
        else:
            cosine = index.cosines(vector, rows, keyword)
            fused = scores.fuse(cosine, keyword, alpha)
            if alpha < 1 and index.occasion_row.size:
                fused[index.occasion_row.values] += scores.CORRECTION_BONUS
        fused *= index.weight.values
        for record_id, count in (doubts or {}).items():
            if count >= scores.DEMOTE_AT and (at := index.position.get(record_id)) is not None:
                fused[at] = min(fused[at], fused[at] * scores.demotion(count))
        found.append(Scored(index, rows, fused, cosine, keyword))
    return found


def top(rows: NDArray[np.intp], values: Vector, limit: int) -> NDArray[np.intp]:
    """The rows with the highest values, in no order."""
    return rows[values[rows].argpartition(-limit)[-limit:]] if len(rows) > limit else rows


def best(
    indexes: Sequence[ScopeIndex],
    selection: Selection,
    text: str,
    vector: Vector | None,
    limit: int,
    alpha: float = scores.DEFAULT_ALPHA,
    doubts: Mapping[str, int] | None = None,
) -> list[Hit]:
    """The highest scores first."""
    with ExitStack() as held:
        for index in indexes:
            held.enter_context(index.lock)
        hits = [
            (found.source.rows[at], float(found.score[at]))
            for found in score(indexes, selection, text, vector, alpha, doubts)
            for at in top(found.rows, found.score, limit).tolist()
        ]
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
