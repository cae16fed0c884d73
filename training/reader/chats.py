"""Reads the marked chats that training/reader/data.md describes.

python -m training.reader.chats FILE...
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

KEPT = ("fact", "style", "day", "week", "month")
MARKS = (*KEPT, "remember", "field", "forget", "retract", "wipe", "private", "scene", "real")
_SIGN = re.compile(r"(\{paste\}|\{own\}|\{[a-z]+\^?\||\}|<<|>>|\[\[|\]\])")
_CLOSES = {"}": "{", ">>": "<<", "]]": "[["}


@dataclass
class Span:
    mark: str  # One of MARKS, "secret" or "referent".
    start: int
    end: int
    leans: bool = False


@dataclass
class Turn:
    by_user: bool
    text: str
    spans: list[Span] = field(default_factory=list)


def parse(marked: str, by_user: bool = True) -> Turn:
    turn, opened = Turn(by_user, ""), {}
    for part in _SIGN.split(marked.replace("\\n", "\n")):
        here = len(turn.text)
        if part in ("<<", "[["):
            opened[part] = Span("secret" if part == "<<" else "referent", here, here)
        elif re.fullmatch(r"\{[a-z]+\^?\|", part):
            if "{" in opened or part.strip("{^|") not in MARKS or not by_user:
                raise ValueError(f"{part} is unknown, inside another mark, or in the assistant's turn")
            opened["{"] = Span(part.strip("{^|"), here, here, leans="^" in part)
        elif _CLOSES.get(part) in opened:
            span = opened.pop(_CLOSES[part])
            span.end = here
            turn.spans.append(span)
        else:
            turn.text += part
    if "{" in opened:
        raise ValueError("a mark is not closed")
    return turn


def read(path: Path) -> list[list[Turn]]:
    chats = []
    for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip()):
        chats.append([])
        for line in block.splitlines():
            try:
                if line[:3] not in ("U: ", "A: "):
                    raise ValueError("a line begins with U: or A:")
                turn = parse(line[3:].strip(), line[0] == "U")
                earlier = (span for before in chats[-1][-2:] for span in before.spans)
                if any(span.leans for span in turn.spans) and not any(span.mark == "referent" for span in earlier):
                    raise ValueError("^ needs [[...]] in one of the two turns before")
            except ValueError as error:
                raise ValueError(f"{path}: {error}: {line}") from None
            chats[-1].append(turn)
    return chats


if __name__ == "__main__":
    said = [turn for name in sys.argv[1:] for chat in read(Path(name)) for turn in chat if turn.by_user]
    marks = Counter(span.mark + "^" * span.leans for turn in said for span in turn.spans)
    print(f"{len(said)} messages, {sum(not turn.spans for turn in said)} with no mark: {dict(marks)}")
