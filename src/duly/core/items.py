"""What flows through a pipeline."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel


class Item(BaseModel, frozen=True):
    """A message that awaits extraction, a fact, or a request to forget."""

    kind: Literal["message", "fact", "forget"]
    text: str
    index: int | None = None  # Its place in the input of the run that brought it.
    run_id: str | None = None
    said_at: datetime
    dated: bool = False  # Whether the caller said when.
    chat: bool = False  # Whether it came in a conversation, which apps resend.
    listed: bool = False  # Whether it came pre-extracted.
    speaker: str = "user"
    topic: str | None = None
    origins: list[str] = []
    provenance: dict[str, str] = {}
    name: str | None = None
    told: bool = False  # The speaker said to remember or to change it.
    about: str | None = None
    trusted: bool = False
    reworded: bool = False
    reconcile: bool = False
    committed: bool = False

    def but(self, **values: Any) -> "Item":
        return self.model_copy(update=values)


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


def dump(items: Iterable[Item]) -> list[dict[str, Any]]:
    return [item.model_dump(mode="json", exclude_defaults=True) for item in items]
