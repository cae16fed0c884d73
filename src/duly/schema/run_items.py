"""What flows through a pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal

from pydantic import TypeAdapter

from duly.schema.names import Instruction
from duly.schema.records import CLOCK_SLACK, now

NOT_OWN = "Quoted, pasted or recalled text is not the speaker's own."
MASKED = "A secret, such as a key or a card number, was replaced with [secret]."


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """A message that awaits extraction, a fact, or a request to forget: by name, what was just said, or all."""

    kind: Literal["message", "fact", "forget", "retract", "wipe"]
    text: str
    index: int | None = None  # Its place in the input of the run that brought it.
    run_id: str | None = None
    said_at: datetime
    written_at: datetime | None = None  # The caller's own time for a live message, whose `said_at` is its arrival.
    utc_offset: int = 0
    ends_at: datetime | None = None
    dated: bool = False  # Whether the caller said when.
    chat: bool = False  # Whether it came in a conversation, which apps resend.
    listed: bool = False  # Whether it came pre-extracted.
    context: bool = False  # Whether it only explains the messages after it.
    again: bool = False  # Whether the same words were read before, though they seem to have just been said.
    place: int = 0  # Where a fact begins in its message.
    unsure: bool = False  # Whether it may not be the user's own fact. It then retires nothing unasked.
    leans: bool = False  # Whether it needed an earlier turn to be understood.
    own_from: int = 0  # Where its own words begin, after the sentence that they lean on.
    earlier: list[str] = field(default_factory=list)  # The origins of the user's message that it points at.
    speaker: str = "user"
    topic: str | None = None
    origins: list[str] = field(default_factory=list)
    provenance: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    told: bool = False  # The speaker said to remember, change or forget it.
    about: str | None = None
    trace: str | None = None  # The goal and the steps behind a lesson, for its reviewer alone.
    trusted: bool = False
    reworded: bool = False
    reconcile: bool = False
    committed: bool = False

    @property
    def said_day(self) -> date:
        return (self.said_at + timedelta(minutes=self.utc_offset)).date()

    @property
    def instruction(self) -> Instruction | None:
        if self.kind in ("message", "fact"):
            return "remember" if self.told else None
        return "forget_everything" if self.kind == "wipe" else "forget"

    def precedes(self, moment: datetime, *, by_person: bool) -> bool:
        """Whether it was said before a change that was made at that moment. Against a person's change, the caller's
        own time counts. A moment that is still to come was recorded before the clock went back."""
        said_at = self.written_at if by_person and self.written_at else self.said_at
        return said_at < moment and not said_at <= now() + CLOCK_SLACK < moment

    def but(self, **values: Any) -> "Item":
        return replace(self, **values)


class Skips:
    """What made no memory and why, and what became of the user's requests. It holds positions and ids, never text."""

    def __init__(self, earlier: Iterable[dict[str, Any]] = ()) -> None:
        self._entries = {tuple(sorted(entry.items())): entry for entry in earlier}

    def add(self, item: Item, reason: str, memory_id: str | None = None) -> None:
        if not (item.context or (item.again and item.kind == "message")):  # It was not read for facts.
            self._note(item, reason=reason, memory_id=memory_id, action=item.instruction)

    def report(self, item: Item, action: Instruction, result: str, memory_id: str | None = None) -> None:
        """A request that was carried out, or put to the user."""
        self._note(item, result=result, memory_id=memory_id, action=action)

    def _note(self, item: Item, **values: Any) -> None:
        values |= {"run_id": item.run_id, "index": item.index}
        entry = {key: value for key, value in values.items() if value is not None}
        self._entries[tuple(sorted(entry.items()))] = entry

    @property
    def entries(self) -> list[dict[str, Any]]:
        return list(self._entries.values())


_ITEMS = TypeAdapter(list[Item])


def dump(items: Iterable[Item]) -> list[dict[str, Any]]:
    stored: list[dict[str, Any]] = _ITEMS.dump_python(list(items), mode="json", exclude_defaults=True)
    return stored


def load(stored: Iterable[dict[str, Any]]) -> list[Item]:
    return _ITEMS.validate_python(list(stored))
