"""What a new statement does to those already stored, given an interpreter's verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from duly.core.records import Statement, Vector, Vectors, now

MAX_OFFERS = 3


class Verdict(Enum):
    SAME = "same"
    REPLACED = "replaced"
    DOUBTFUL = "doubtful"


@dataclass(frozen=True)
class Claim:
    """Something newly said, and what is known about when it was said."""

    text: str
    vectors: Vectors
    explicit: bool  # Given as a correction, and not merely said in chat.
    occasion: str | None = None
    query_vector: Vector | None = None
    output: str | None = None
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


def resolve(candidates: Sequence[Candidate], verdicts: Mapping[str, Verdict]) -> Resolution:
    """Verdicts come likeliest first. A pinned statement is only ever offered."""
    known = {candidate.statement.id: candidate.statement for candidate in candidates}
    resolution = Resolution()
    for statement_id, verdict in verdicts.items():
        statement = known[statement_id]
        if verdict is Verdict.SAME:
            resolution.same = resolution.same or statement
        elif verdict is Verdict.REPLACED and not statement.pinned:
            resolution.retire.append(statement)
        elif len(resolution.offer) < MAX_OFFERS:
            resolution.offer.append(statement)
    return resolution
