"""What a new statement does to those already stored, given an interpreter's verdicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from duly.core.records import Statement, Vectors, now

MAX_OFFERS = 3


class Verdict(Enum):
    SAME = "same"
    REPLACED = "replaced"
    DOUBTFUL = "doubtful"
    COMPATIBLE = "compatible"


@dataclass(frozen=True)
class Claim:
    """Something newly said, and what is known about when it was said."""

    text: str
    vectors: Vectors
    explicit: bool  # Given as a correction, and not merely said in chat.
    occasion: str | None = None
    output: str | None = None
    shown: frozenset[str] = frozenset()  # The statements behind that answer.
    said_at: datetime = field(default_factory=now)
    about: str | None = None  # What the speaker said to change, as in "change my desk to ...".
    aside: bool = False  # A comment with no complaint about the answer.


@dataclass(frozen=True)
class Candidate:
    statement: Statement
    vectors: Vectors


@dataclass
class Resolution:
    same: Statement | None = None
    retire: list[Statement] = field(default_factory=list)
    offer: list[Statement] = field(default_factory=list)


def resolve(statements: Iterable[Statement], verdicts: Mapping[str, Verdict]) -> Resolution:
    """Verdicts come likeliest first. A pinned statement is only ever offered."""
    known = {statement.id: statement for statement in statements}
    resolution = Resolution()
    for statement_id, verdict in verdicts.items():
        statement = known.get(statement_id)
        if statement is None or verdict is Verdict.COMPATIBLE:
            continue
        if verdict is Verdict.SAME:
            resolution.same = resolution.same or statement
        elif verdict is Verdict.REPLACED and not statement.pinned:
            resolution.retire.append(statement)
        elif len(resolution.offer) < MAX_OFFERS:
            resolution.offer.append(statement)
    return resolution
