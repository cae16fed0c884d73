"""Vectors that will soon be wanted again: of topics, and of sentences that a run has just read."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from duly.core.records import Vector
from duly.language.embedder import Embedder

_KEPT = 8000


class RecentVectors:
    """An embedder that keeps its latest results, under hashes, so that it holds nobody's text."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: OrderedDict[bytes, Vector] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vector:
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        with self._lock:
            known = {key: self._vectors[key] for key in keys if key in self._vectors}
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            # Copies, since a row would keep its whole batch alive.
            known.update(zip(missing, map(np.copy, self._embedder.embed(list(missing.values()))), strict=True))
        with self._lock:
            for key, vector in known.items():
                self._vectors[key] = vector
                self._vectors.move_to_end(key)
            while len(self._vectors) > _KEPT:
                self._vectors.popitem(last=False)
        return np.array([known[key] for key in keys], np.float32)
