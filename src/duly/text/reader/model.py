"""Runs the reader: a small multilingual tagger that ships in the package. `training/reader` makes it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duly.schema.process import PerProcess
from duly.text import onnx
from duly.text.reader import packing
from duly.text.reader.packing import KEPT, MARKS, Before
from duly.text.reader.spans import likeliest
from duly.text.words import MARKER, is_inside_word, sentence_spans

FOLDER = Path(__file__).parent
_PIECE_BYTES, _FRAME_CHARS = 800, 120
_REQUESTS = MARKS[1 + len(KEPT) :]
_AROUND_A_SECRET = "\"'`“”‘’«»().,;:。，、"

Logits = NDArray[np.float64]
Offsets = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Thresholds:
    """Probabilities, chosen by `training.reader.calibrate`."""

    keep: float
    passing: float  # How sure it must be that a fact will soon be over.
    secret: float


@dataclass(frozen=True)
class Span:
    mark: str
    start: int
    end: int
    chance: float
    leans: bool = False  # Whether it cannot be understood without the referent.


class Referent(NamedTuple):
    """The sentence in the turns before that a message most likely points at."""

    chance: float
    turn: int  # Its place in `Before`.
    start: int
    end: int


@dataclass
class Marked:
    spans: list[Span] = field(default_factory=list)
    secrets: list[tuple[int, int]] = field(default_factory=list)
    referent: Referent | None = None

    def having(self, *marks: str) -> list[Span]:
        return [span for span in self.spans if span.mark in marks]


class Reader(onnx.Model):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, remembered=5000)
        self.thresholds = Thresholds(**json.loads((folder / "thresholds.json").read_text("utf-8")))

    def read(self, message: str, before: Before = Before()) -> Marked:  # noqa: B008
        """A long message is read in pieces, each between the message's two ends, which say whose words it holds."""
        marked = Marked()
        for start, end in _pieces(message):
            head, tail = message[: min(start, _FRAME_CHARS)], message[max(end, len(message) - _FRAME_CHARS) :]
            piece = self._read_piece(f"{head} " if head else "", message[start:end], f" {tail}" if tail else "", before)
            marked.spans += [replace(span, start=span.start + start, end=span.end + start) for span in piece.spans]
            marked.secrets += [(first + start, last + start) for first, last in piece.secrets]
            marked.referent = max(filter(None, (marked.referent, piece.referent)), default=None)
        return marked

    @onnx.remembering
    def _read_piece(self, head: str, text: str, tail: str, before: Before) -> Marked:
        packed = packing.pack(self._tokenizer, head + text + tail, before)
        inputs = {"tokens": np.array([packed.tokens], np.int64), "roles": np.array([packed.roles], np.int64)}
        logits = self._session.run(None, inputs)[0][0].astype(np.float64)
        (first, all_offsets), *turns = packed.parts
        rows = [at for at, (start, _) in enumerate(all_offsets) if 0 <= start - len(head) < len(text)]
        if not rows:
            return Marked()
        offsets = [(all_offsets[at][0] - len(head), all_offsets[at][1] - len(head)) for at in rows]
        own = logits[first + rows[0] : first + rows[-1] + 1]
        pointed_at = (
            Referent(chance, turn, start, end)
            for turn, (at, places) in enumerate(turns)
            for chance, start, end in _sentences(before[turn], places, logits[at:])
        )
        spans = _with_named_values(text, self._spans(text, offsets, own))
        return Marked(spans, self._secrets(text, offsets, own), max(pointed_at, default=None))

    def _spans(self, text: str, offsets: Offsets, logits: Logits) -> Iterator[Span]:
        odds = np.exp(logits[:, : len(MARKS)])
        marks, flags = odds / odds.sum(1, keepdims=True), _chance(logits)
        kinds = marks[:, 1 : 1 + len(KEPT)]
        labels = np.column_stack([marks[:, 0], kinds.sum(1), marks[:, 1 + len(KEPT) :]])
        leaning = np.ones(labels.shape[1])
        leaning[1] = (1 - self.thresholds.keep) / self.thresholds.keep
        masked = {at for found in re.finditer(re.escape(MARKER), text) for at in range(found.start() + 1, found.end())}
        may_cut = [start not in masked and not is_inside_word(text, start) for start, _ in offsets]
        for label, first, end in likeliest(labels * leaning, flags[:, packing.BEGINS], flags[:, packing.ENDS], may_cut):
            mark = self._kind(kinds[first:end].sum(0)) if label == 1 else _REQUESTS[label - 2]
            chance, leans = labels[first:end, label].mean(), flags[first:end, packing.LEANS].mean() > 0.5
            yield Span(mark, offsets[first][0], offsets[end - 1][1], float(chance), bool(leans))

    def _kind(self, weights: Logits) -> str:
        """In doubt a fact is kept for longer."""
        fact, style, day, week, month = weights / weights.sum()
        for mark, chance in (("day", day), ("week", day + week), ("month", day + week + month)):
            if chance >= self.thresholds.passing:
                return mark
        return "style" if style > fact else "fact"

    def _secrets(self, text: str, offsets: Offsets, logits: Logits) -> list[tuple[int, int]]:
        """Whole words, so that no part of a password is left."""
        chances = _chance(logits[:, packing.SECRET])
        suspects = [span for span, chance in zip(offsets, chances, strict=True) if chance >= self.thresholds.secret]
        found: list[tuple[int, int]] = []
        for word in re.finditer(r"[!-~]+|[^\s!-~]+" if suspects else "$^", text):
            inside = [(start, end) for start, end in suspects if start < word.end() and end > word.start()]
            if inside and (bare := word[0].strip(_AROUND_A_SECRET)):
                start = word.start() + word[0].index(bare)
                end = start + len(bare)
                if not is_inside_word(bare, len(bare) // 2) and not bare.isascii():  # A script without spaces.
                    start, end = inside[0][0], inside[-1][1]
                joins = found and not text[found[-1][1] : start].strip()
                found.append((found.pop()[0] if joins else start, end))
        return found


def _with_named_values(text: str, spans: Iterator[Span]) -> list[Span]:
    """A word or two straight after what is to be forgotten are its value, which must never be kept as a fact."""
    found: list[Span] = []
    for span in spans:
        follows_on = found and found[-1].mark == "forget" and not text[found[-1].end : span.start].strip()
        if follows_on and span.mark in KEPT and len(text[span.start : span.end].split()) <= 2:
            found[-1] = replace(found[-1], end=span.end)
        else:
            found.append(span)
    return found


def _chance(logits: Logits) -> Logits:
    chance: Logits = 1 / (1 + np.exp(-logits))
    return chance


def _sentences(turn: str, offsets: Offsets, logits: Logits) -> Iterator[tuple[float, int, int]]:
    """The sentences of an earlier turn that were read, each with its chance of being the referent."""
    if not offsets:
        return
    chances = _chance(logits[: len(offsets), packing.REFERENT])
    near = max(0, offsets[0][0] - _PIECE_BYTES)
    for start, end in sentence_spans(turn[near : offsets[-1][1] + _PIECE_BYTES]):
        start, end = start + near, end + near
        if inside := [chance for (first, _), chance in zip(offsets, chances, strict=True) if start <= first < end]:
            yield float(np.mean(inside)), start, end


def _pieces(message: str) -> Iterator[tuple[int, int]]:
    """Cut between sentences where there are any, or else between words."""
    start = 0
    while start < len(message):
        window = message[start : start + _PIECE_BYTES].encode()[:_PIECE_BYTES].decode(errors="ignore")
        size = len(window)
        if start + size < len(message):
            last_sentence = max((first for first, _ in sentence_spans(window)), default=0)
            size = next((at for at in (last_sentence, window.rfind(" ") + 1) if at > size // 4), size)
        yield start, start + size
        start += size


shipped = PerProcess(lambda: Reader(FOLDER)).get
"""The reader in the package. It is loaded on first use, and shared by the stores of one process."""
