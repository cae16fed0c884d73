"""What a new statement does to the stored memories, given an interpreter's verdicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from duly.schema.records import MemoryRecord, Vectors, now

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
    shown: frozenset[str] = frozenset()  # The memories behind that answer.
    said_at: datetime = field(default_factory=now)
    about: str | None = None  # What the speaker said to change, as in "change my desk to ...".
    aside: bool = False  # A comment with no complaint about the answer.


@dataclass(frozen=True)
class Candidate:
    memory: MemoryRecord
    vectors: Vectors


@dataclass
class Resolution:
    same: MemoryRecord | None = None
    retire: list[MemoryRecord] = field(default_factory=list)
    offer: list[MemoryRecord] = field(default_factory=list)


def resolve(memories: Iterable[MemoryRecord], verdicts: Mapping[str, Verdict]) -> Resolution:
    """Verdicts come likeliest first. A pinned memory is only ever offered."""
    known = {memory.id: memory for memory in memories}
    resolution = Resolution()
    for statement_id, verdict in verdicts.items():
        memory = known.get(statement_id)
        if memory is None or verdict is Verdict.COMPATIBLE:
            continue
        if verdict is Verdict.SAME:
            resolution.same = resolution.same or memory
        elif verdict is Verdict.REPLACED and not memory.pinned:
            resolution.retire.append(memory)
        elif len(resolution.offer) < MAX_OFFERS:
            resolution.offer.append(memory)
    return resolution
