"""Turns text into unit vectors, with a local ONNX model or an OpenAI-compatible server."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from duly.schema.errors import UnavailableError
from duly.schema.process import PerProcess
from duly.schema.records import Vector, Vectors
from duly.schema.settings import DEFAULT_EMBEDDER, Settings

# Models read a few hundred tokens at most, and tokenizing the rest would only cost time.
_READ_CHARS = 2000
_BATCH = 32
_DEFAULT_FILE = "onnx/model_quantized.onnx"


class Embedder(Protocol):
    name: str

    def embed(self, texts: Sequence[str]) -> Vector:
        """One row of unit length for each text."""


def make_embedder(settings: Settings) -> Embedder:
    return RemoteEmbedder(settings) if settings.embedder_url else LocalEmbedder(settings)


def embed_memories(embedder: Embedder, texts: Sequence[tuple[str, str | None]]) -> list[Vectors]:
    """Takes (content, occasion) pairs. An occasion is embedded together with its content."""
    if not texts:
        return []
    joined = [f"{occasion} {content}" for content, occasion in texts if occasion]
    rows = embedder.embed([*(content for content, _ in texts), *joined])
    occasions = iter(rows[len(texts) :])
    return [Vectors(rows[at], next(occasions) if occasion else None) for at, (_, occasion) in enumerate(texts)]


def _unit(rows: Any) -> Vector:
    matrix = np.asarray(rows, dtype=np.float32)
    result: Vector = matrix / np.maximum(np.sqrt((matrix * matrix).sum(axis=1, keepdims=True)), 1e-9)
    return result


def _clip(text: str) -> str:
    """Keeps both ends: a long prompt usually closes with its question."""
    half = _READ_CHARS // 2
    return text if len(text) <= _READ_CHARS else f"{text[:half]} {text[-half:]}"


class LocalEmbedder:
    def __init__(self, settings: Settings) -> None:
        self._model = _model(settings.embedder, settings.model_cache.expanduser(), settings.embedder_threads)
        folder = Path(settings.embedder).expanduser()
        self.name = f"folder:{folder.resolve().name}" if folder.is_dir() else settings.embedder

    def embed(self, texts: Sequence[str]) -> Vector:
        # A batch is padded to its longest text, which for a handful costs more than it saves. Its memory grows with
        # the square of that length.
        clipped = [_clip(text) for text in texts]
        size = min(_BATCH, 2 * _READ_CHARS // max(1, *map(len, clipped))) if len(texts) > 3 else 1
        return _unit(list(self._model.get().embed(clipped, batch_size=max(1, size))))


@cache
def _model(name: str, cache_dir: Path, threads: int) -> PerProcess[Any]:
    """A loaded model holds no state, so the stores of one process share it."""
    return PerProcess(lambda: _load(name, cache_dir, threads))


def _load(name: str, cache_dir: Path, threads: int) -> Any:
    # Both libraries report usage unless told otherwise before they are imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    onnxruntime.disable_telemetry_events()
    known = {model["model"].lower(): model for model in TextEmbedding.list_supported_models()}
    folder = Path(name).expanduser()
    try:
        if name.lower() in known:
            model = known[name.lower()]
            files = [model["model_file"], *model["additional_files"]]
        elif folder.is_dir() or name == DEFAULT_EMBEDDER:
            model = {"sources": {"hf": name}}
            files = [str(min(folder.rglob("*.onnx")).relative_to(folder)) if folder.is_dir() else _DEFAULT_FILE]
            # fastembed asks for the dimension but does not use it.
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384, files[0])
        else:
            raise UnavailableError(f'The embedder "{name}" is neither a fastembed model nor a folder.')
        path = folder if folder.is_dir() else _download(model["sources"]["hf"], files, cache_dir)
        return TextEmbedding(name, cache_dir=str(cache_dir), threads=threads, specific_model_path=str(path))
    except UnavailableError:
        raise
    except Exception as error:
        raise UnavailableError(
            f'The embedding model "{name}" could not be downloaded or loaded ({type(error).__name__}); '
            "check the connection to huggingface.co, or set DULY_EMBEDDER to a folder that holds the model."
        ) from error


def _download(repository: str, files: list[str], cache_dir: Path) -> Path:
    """Fetches once, with a progress bar. fastembed's own download retries for a minute when offline."""
    from huggingface_hub import snapshot_download

    folder = cache_dir / repository.replace("/", "--")
    done = folder / "complete"
    if not (done.exists() and all((folder / file).exists() for file in files)):
        patterns = ["config.json", "tokenizer*.json", "special_tokens_map.json", *files]
        snapshot_download(repository, local_dir=folder, allow_patterns=patterns)
        done.touch()
    return folder


class RemoteEmbedder:
    def __init__(self, settings: Settings) -> None:
        self.name = settings.embedder
        self._settings = settings
        self._url = f"{(settings.embedder_url or '').rstrip('/')}/embeddings"
        key = settings.embedder_key
        import httpx2

        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        self._http = httpx2.Client(headers=headers, timeout=settings.timeout)

    def embed(self, texts: Sequence[str]) -> Vector:
        import httpx2

        rows: list[list[float]] = []
        try:
            for start in range(0, len(texts), _BATCH):
                batch = [_clip(text) for text in texts[start : start + _BATCH]]
                response = self._http.post(self._url, json={"model": self.name, "input": batch})
                by_index = {item["index"]: item["embedding"] for item in response.raise_for_status().json()["data"]}
                rows += [by_index[index] for index in range(len(batch))]
            return _unit(rows)
        except (httpx2.HTTPError, httpx2.InvalidURL, KeyError, TypeError, ValueError) as error:
            cause = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
            raise UnavailableError(f"The embeddings server gave no usable answer ({cause}).") from error
