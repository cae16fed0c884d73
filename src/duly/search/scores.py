"""Scores: BM25, its fusion with cosine similarity, and the weight of feedback."""

from typing import Any

import numpy as np

from duly.schema.records import Vector

K1, B = 1.2, 0.25  # Memories are short, so length says little.
DEFAULT_ALPHA = 0.5
NEUTRAL_CONFIDENCE = 0.8
CORRECTION_BONUS = 0.03
"""In hybrid search. What someone troubled to correct is likelier to matter than a memory that scores alike."""
DEMOTE_AT, ASK_AT = 2, 3
"""How many answers a user must vote down before their best match is demoted, and then questioned."""


def idf(documents: int, containing: Any) -> Vector:
    result: Vector = np.log((documents + 1) / (containing + 0.5))
    return result


def saturation(frequency: Any, length: Vector, mean_length: float) -> Vector:
    result: Vector = frequency * (K1 + 1) / (frequency + K1 * (1 - B) + K1 * B / mean_length * length)
    return result


def fuse(cosine: Vector, keyword: Vector, alpha: float) -> Vector:
    """`keyword` is BM25 over the query's summed IDF, which puts it on the scale of a cosine."""
    return (alpha * cosine + (1 - alpha) * keyword).astype(np.float32, copy=False)


def weight(confidence: float) -> float:
    return 1 + 0.25 * (confidence - NEUTRAL_CONFIDENCE)


def demotion(doubts: int) -> float:
    return float(0.6 ** min(4, max(0, doubts - DEMOTE_AT + 1)))
