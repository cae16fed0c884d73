"""Runs the judge: a cross-encoder that ships in the package. `training/judge` makes it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from duly.schema.process import PerProcess
from duly.text import onnx
from duly.text.judge.packing import blank, pack

FOLDER = Path(__file__).parent

# The columns of the model's output. The verdicts and FRAGMENT are read at a memory's [CLS], WRONG at each of its
# words, LASTING at the statement's [CLS], and FOREIGN over all the words of a text.
COMPATIBLE, REPLACED, PARTLY, SAME, FRAGMENT, FOREIGN, LASTING, WRONG = range(8)
_WRONG = 0.75  # A word counts as wrong from this share of the likeliest word's probability.


@dataclass(frozen=True)
class Thresholds:
    """Probabilities, chosen by `training.judge.calibrate`."""

    retire: float
    ask: float
    retire_in_chat: float
    ask_in_chat: float
    same: float
    lasting: float


@dataclass(frozen=True)
class Opinion:
    """What a statement does to one memory."""

    replaced: float
    partly: float
    same: float
    readable: bool  # Whether the memory is in English, and short enough to have been read whole.
    subject: str | None  # If the statement is only a fragment: the memory, less the words that it corrects.

    @property
    def changed(self) -> float:
        return self.replaced + self.partly


@dataclass(frozen=True)
class Reading:
    lasting: float  # The probability that the statement is worth keeping.
    english: bool
    whole: bool  # Whether it was short enough to have been read to its end.
    opinions: list[Opinion]


class Judge(onnx.Model):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, remembered=2000)
        self.thresholds = Thresholds(**json.loads((folder / "thresholds.json").read_text("utf-8")))

    def read(
        self,
        statement: str,
        memories: Sequence[tuple[str, str | None]] = (),
        request: str | None = None,
        answer: str | None = None,
    ) -> Reading:
        """Each memory comes with what it was said about, if anything."""
        packed = pack(self._tokenizer, statement, request, answer, memories)
        logits = self._run(packed.tokens, packed.positions, packed.segments).astype(np.float64)
        chance = 1 / (1 + np.exp(-logits))
        opinions = []
        for (content, _), start, offsets, whole in zip(
            memories, packed.starts, packed.offsets, packed.whole, strict=True
        ):
            odds = np.exp(logits[start, : SAME + 1])
            _, replaced, partly, same = (odds / odds.sum()).tolist()
            words = slice(start + 1, start + 1 + len(offsets))
            readable = whole and _is_english(logits[words])
            wrong = chance[words, WRONG].tolist()
            fragment = readable and wrong and chance[start, FRAGMENT] > 0.4
            subject = _without_wrong_words(content, offsets, wrong) if fragment else None
            opinions.append(Opinion(replaced, partly, same, readable, subject))
        english = _is_english(logits[packed.statement])
        return Reading(float(chance[0, LASTING]), english, packed.statement_whole, opinions)

    @onnx.remembering
    def _run(self, *inputs: list[int]) -> NDArray[np.float32]:
        named = dict(zip(("tokens", "positions", "segments"), np.array(inputs, np.int64)[:, None], strict=True))
        logits: NDArray[np.float32] = self._session.run(None, named)[0][0].copy()
        return logits


def _is_english(words: NDArray[np.float64]) -> bool:
    return bool(words[:, FOREIGN].sum() <= 0)


def _without_wrong_words(content: str, offsets: Sequence[tuple[int, int]], wrong: Sequence[float]) -> str | None:
    """The memory with a gap from the first wrong word to the last."""
    marked = [span for span, chance in zip(offsets, wrong, strict=True) if chance >= _WRONG * max(wrong)]
    words = [
        word for word in re.finditer(r"\S*\w", content) if word.end() > marked[0][0] and word.start() < marked[-1][1]
    ]
    return blank(content, words[0].start(), words[-1].end()) if words else None


shipped = PerProcess(lambda: Judge(FOLDER)).get
"""The judge in the package. It is loaded on first use, and shared by the stores of one process."""
