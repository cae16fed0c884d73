"""Vectors that will soon be wanted again: of topics, and of sentences that a run has just read."""

import hashlib
import threading
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from duly.schema.records import Vector
from duly.text.embedder import Embedder


class RecentVectors:
    """An embedder that keeps its latest results, under hashes, so that it holds nobody's text."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: LRUCache[bytes, Vector] = LRUCache(8000)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vector:
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        with self._lock:
            known = {key: self._vectors[key] for key in keys if key in self._vectors}
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            # Copies, since a row would keep its whole batch alive.
            known.update(zip(missing, map(np.copy, self._embedder.embed(list(missing.values()))), strict=True))
            with self._lock:
                self._vectors.update(known)
        return np.array([known[key] for key in keys], np.float32)
