"""What the models that ship in the package have in common."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cachedmethod


class Model:
    def __init__(self, folder: Path, remembered: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests already run side by side.
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._recent: LRUCache[bytes, Any] = LRUCache(remembered)
        self._lock = threading.Lock()


remembering = cachedmethod(
    lambda model: model._recent,
    key=lambda _, *inputs: hashlib.blake2b(repr(inputs).encode(), digest_size=16).digest(),
    lock=lambda model: model._lock,
)
"""Chats are resent and commits retried, so a model keeps its latest results: under hashes, to hold nobody's text."""
