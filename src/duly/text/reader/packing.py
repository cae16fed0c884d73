"""Lays out a message and the turns before it as one input for the reader. Training uses it too.

[CLS] message [SEP] the assistant's turn [SEP] the user's earlier turn [SEP]
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tokenizers import Tokenizer

CLS, SEP = 0, 2
MESSAGE, NEW_LINE, ASSISTANT, EARLIER = range(4)  # The roles of tokens. The tokenizer itself drops line breaks.
_TURN_TOKENS, TURN_CHARS = 44, 500

# The columns of the model's output. One softmax covers MARKS. BEGINS, ENDS and LEANS hold only inside a mark, and
# REFERENT only in the turns before.
KEPT = ("fact", "style", "day", "week", "month")
MARKS = ("none", *KEPT, "remember", "field", "forget", "retract", "wipe", "private", "scene", "real")
BEGINS, ENDS, LEANS, SECRET, REFERENT = range(len(MARKS), len(MARKS) + 5)


class Before(NamedTuple):
    assistant: str = ""
    user: str = ""


@dataclass
class Packed:
    tokens: list[int] = field(default_factory=lambda: [CLS])
    roles: list[int] = field(default_factory=lambda: [MESSAGE])
    # For the message and then each turn before: where its tokens begin, and the characters of each.
    parts: list[tuple[int, list[tuple[int, int]]]] = field(default_factory=list)


def pack(tokenizer: "Tokenizer", message: str, before: Before) -> Packed:
    """An assistant's turn closes with its question, and a user's opens with what it is about."""
    packed, skipped = Packed(), max(0, len(before.assistant) - TURN_CHARS)
    for role, text, shift, kept in (
        (MESSAGE, message, 0, slice(None)),
        (ASSISTANT, before.assistant[skipped:], skipped, slice(-_TURN_TOKENS, None)),
        (EARLIER, before.user[:TURN_CHARS], 0, slice(_TURN_TOKENS)),
    ):
        encoded = tokenizer.encode(text, add_special_tokens=False)
        offsets = encoded.offsets[kept]
        packed.parts.append((len(packed.tokens), [(start + shift, end + shift) for start, end in offsets]))
        if offsets or role == MESSAGE:
            breaks = (role == MESSAGE and text[start - 1 : start] == "\n" for start, _ in offsets)
            packed.roles += [*(NEW_LINE if new_line else role for new_line in breaks), role]
            packed.tokens += [*encoded.ids[kept], SEP]
    return packed
