"""Reads the families of cases that training/judge/data.md describes.

python -m training.judge.families FILE...
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LABEL = re.compile(r"([rps])(\d+)(?:\[(.+?)\])?(?: +|$)")


@dataclass
class Case:
    """One statement, and what it does to each memory."""

    memories: list[tuple[str, str | None]]  # Each with the request that it was said about, if any.
    wordings: list[str]
    request: str | None = None
    answer: str | None = None
    labels: dict[int, str] = field(default_factory=dict)  # r, p or s, by the memory's index.
    wrong_words: dict[int, str] | None = None  # For fragments. None if the source does not mark them.
    lasting: bool | None = None
    english: bool = True


def read(path: Path) -> Iterator[list[Case]]:
    for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip()):
        yield list(_family(block, path))


def _family(block: str, path: Path) -> Iterator[Case]:
    memories: list[tuple[str, str | None]] = []
    request = answer = None
    for line in block.splitlines():
        mark, _, rest = line.strip().partition(" ")
        if mark == str(len(memories) + 1):
            content, _, occasion = rest.partition(" @ ")
            memories.append((content, occasion or None))
        elif mark in ("Q", "chat"):
            request, answer = rest or None, None
        elif mark == "A":
            answer = rest
        else:
            try:
                yield _case(line, memories, request, answer)
            except ValueError as error:
                raise ValueError(f"{path}: {error}: {line}") from None


def _case(line: str, memories: list[tuple[str, str | None]], request: str | None, answer: str | None) -> Case:
    marks, _, said = line.strip().partition(" | ")
    if not said or (marks not in ("-", "x") and LABEL.sub("", marks)):
        raise ValueError("not a memory, request, answer or labelled statement")
    labels, wrong_words = {}, {}
    for label, number, words in LABEL.findall(marks):
        at = int(number) - 1
        if at >= len(memories) or words not in memories[at][0]:
            raise ValueError(f"there is no memory {number}, or it lacks the words in brackets")
        labels[at] = label
        if words:
            wrong_words[at] = words
    return Case(memories, said.split(" || "), request, answer, labels, wrong_words, lasting=marks != "x")


if __name__ == "__main__":
    cases = [case for name in sys.argv[1:] for family in read(Path(name)) for case in family]
    kinds = Counter("".join(sorted(set(case.labels.values()))) or ("-" if case.lasting else "x") for case in cases)
    print(f"{len(cases)} statements: {dict(kinds)}")
