"""What flows through a pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pydantic import TypeAdapter

from duly.schema.records import CLOCK_SLACK, now

NOT_OWN = "Quoted, pasted or recalled text is not the speaker's own."


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """A message that awaits extraction, a fact, or a request to forget."""

    kind: Literal["message", "fact", "forget"]
    text: str
    index: int | None = None  # Its place in the input of the run that brought it.
    run_id: str | None = None
    said_at: datetime
    written_at: datetime | None = None  # The caller's own time for a live message, whose `said_at` is its arrival.
    dated: bool = False  # Whether the caller said when.
    chat: bool = False  # Whether it came in a conversation, which apps resend.
    listed: bool = False  # Whether it came pre-extracted.
    speaker: str = "user"
    topic: str | None = None
    origins: list[str] = field(default_factory=list)
    provenance: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    told: bool = False  # The speaker said to remember or to change it.
    about: str | None = None
    trace: str | None = None  # The goal and the steps behind a lesson, for its reviewer alone.
    trusted: bool = False
    reworded: bool = False
    reconcile: bool = False
    committed: bool = False

    def precedes(self, moment: datetime, *, by_person: bool) -> bool:
        """Whether it was said before a change that was made at that moment. Against a person's change, the caller's
        own time counts. A moment that is still to come was recorded before the clock went back."""
        said_at = self.written_at if by_person and self.written_at else self.said_at
        return said_at < moment and not said_at <= now() + CLOCK_SLACK < moment

    def but(self, **values: Any) -> "Item":
        return replace(self, **values)


class Skips:
    """What made no memory, and why. It holds positions and ids, never text."""

    def __init__(self, earlier: Iterable[dict[str, Any]] = ()) -> None:
        self._entries = {tuple(sorted(entry.items())): entry for entry in earlier}

    def add(self, item: Item, reason: str, memory_id: str | None = None) -> None:
        values = {"run_id": item.run_id, "index": item.index, "reason": reason, "memory_id": memory_id}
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
