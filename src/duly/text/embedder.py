"""Turns text into unit vectors, with a local ONNX model or an OpenAI-compatible server."""

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl

import numpy as np

from duly.schema.errors import UnavailableError
from duly.schema.process import PerProcess
from duly.schema.records import Vector, Vectors
from duly.schema.settings import DEFAULT_EMBEDDER, Settings
from duly.text.download import download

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
    result: Vector = matrix / np.maximum(np.sqrt(np.vecdot(matrix, matrix))[:, None], 1e-9)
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
            # fastembed asks for the dimension but does not use it. `embed` normalises the vectors itself.
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, False, ModelSource(hf=name), 384, files[0])
        else:
            raise UnavailableError(f'The embedder "{name}" is neither a fastembed model nor a folder.')
        opening = partial(TextEmbedding, name, cache_dir=str(cache_dir), threads=threads)
        if folder.is_dir():
            return opening(specific_model_path=str(folder))
        path = download(model["sources"]["hf"], files, cache_dir)
        try:
            return opening(specific_model_path=str(path))
        except Exception:  # A file is damaged. The libraries that read them have no common error.
            return opening(specific_model_path=str(download(model["sources"]["hf"], files, cache_dir, again=True)))
    except UnavailableError:
        raise
    except Exception as error:
        raise UnavailableError(
            f'The embedding model "{name}" could not be downloaded or loaded ({type(error).__name__}); '
            "check the connection to huggingface.co, or set DULY_EMBEDDER to a folder that holds the model."
        ) from error


class RemoteEmbedder:
    def __init__(self, settings: Settings) -> None:
        import openai

        self.name = settings.embedder
        # Azure shows the whole URL, with /embeddings and a query, and wants its key in a header of its own.
        address, _, query = (settings.embedder_url or "").partition("?")
        key = settings.embedder_key.get_secret_value() if settings.embedder_key else "none"
        self._client = openai.OpenAI(
            base_url=address.rstrip("/").removesuffix("/embeddings"),
            api_key=key,
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": key} if "api-version" in query else {},
            timeout=settings.timeout,
        )

    def embed(self, texts: Sequence[str]) -> Vector:
        import openai

        rows: list[list[float]] = []
        try:
            for start in range(0, len(texts), _BATCH):
                batch = [_clip(text) for text in texts[start : start + _BATCH]]
                found = self._client.embeddings.create(model=self.name, input=batch, encoding_format="float").data
                ordered = sorted(found, key=lambda item: item.index or 0)  # Gemini leaves out an index of 0.
                rows += [item.embedding for item, _ in zip(ordered, batch, strict=True)]
            return _unit(rows)
        except (openai.OpenAIError, AttributeError, TypeError, ValueError) as error:
            cause = getattr(error, "status_code", type(error).__name__)
            raise UnavailableError(f"The embeddings server gave no usable answer ({cause}).") from error
