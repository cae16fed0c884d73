"""Lays out one statement and several memories as a single input for the judge. Training uses it too.

    [CLS] request, answer and statement [SEP]   [CLS] first memory [SEP]   [CLS] second memory [SEP] ...

Each memory is numbered as if it came straight after the statement, so their order means nothing. The statement is
read once, and sees all of them, which lets the memories compete.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

CLS, SEP = 1, 2
MOST_MEMORIES = 6  # The judge is trained on no more than this at a time.
STATEMENT_TOKENS, REQUEST_TOKENS, ANSWER_TOKENS, MEMORY_TOKENS, ABOUT_TOKENS = 120, 32, 56, 72, 24
_CHARS_PER_TOKEN = 12  # No more of a text than this is tokenized, however long it is.


@dataclass
class Packed:
    tokens: list[int]
    positions: list[int]
    segments: list[int]  # 0 for the statement, then 1, 2, ... for the memories.
    statement: slice  # Where its own tokens are.
    statement_whole: bool
    starts: list[int] = field(default_factory=list)  # Where each memory's [CLS] is.
    offsets: list[list[tuple[int, int]]] = field(default_factory=list)  # The characters of each memory's tokens.
    whole: list[bool] = field(default_factory=list)  # Whether all of each memory fitted.


def pack(
    tokenizer: "Tokenizer",
    statement: str,
    request: str | None,
    answer: str | None,
    memories: Sequence[tuple[str, str | None]],
) -> Packed:
    """Each memory comes with what it was said about, if anything."""

    def opening(text: str, limit: int) -> list[int]:
        return tokenizer.encode(text[: limit * _CHARS_PER_TOKEN], add_special_tokens=False).ids[:limit]

    def ending(text: str, limit: int) -> list[int]:
        return tokenizer.encode(text[-limit * _CHARS_PER_TOKEN :], add_special_tokens=False).ids[-limit:]

    said = [CLS]
    if request:
        said += [*opening("Q:", 2), *ending(request, REQUEST_TOKENS)]
    if answer:
        said += [*opening("A:", 2), *opening(answer, ANSWER_TOKENS)]
    if request or answer:
        said.append(SEP)
    stated = opening(statement, STATEMENT_TOKENS)
    said += [*stated, SEP]

    whole = len(stated) < STATEMENT_TOKENS and len(statement) <= STATEMENT_TOKENS * _CHARS_PER_TOKEN
    packed = Packed(
        list(said), list(range(len(said))), [0] * len(said), slice(len(said) - len(stated) - 1, len(said) - 1), whole
    )
    for number, (content, about) in enumerate(memories, 1):
        readable = content[: MEMORY_TOKENS * _CHARS_PER_TOKEN]
        encoded = tokenizer.encode(readable, add_special_tokens=False)
        tokens = encoded.ids[:MEMORY_TOKENS]
        if about:
            tokens += [*opening("(about:", 3), *ending(about, ABOUT_TOKENS)]
        packed.starts.append(len(packed.tokens))
        packed.offsets.append(encoded.offsets[:MEMORY_TOKENS])
        packed.whole.append(readable == content and len(encoded.ids) <= MEMORY_TOKENS)
        packed.tokens += [CLS, *tokens, SEP]
        packed.positions += [0, *range(len(said), len(said) + len(tokens) + 1)]
        packed.segments += [number] * (len(tokens) + 2)
    return packed


def blank(text: str, start: int, end: int) -> str:
    """The memory without the words that are now wrong."""
    return " ".join(f"{text[:start]} … {text[end:]}".split())
