"""Requests of the feedback loop: recall, attach, feedback and confirm."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from duly.core.inputs import over_limit
from duly.core.records import Actor
from duly.core.requests.base import (
    ById,
    Globs,
    Id,
    Ids,
    Label,
    Labels,
    Paged,
    Scoped,
    Text,
    check_memories,
    check_query,
)
from duly.core.requests.memories import Filtered
from duly.core.settings import Settings

AnswerSignal = Literal[
    "thumbs_up",
    "thumbs_down",
    "rating",
    "regenerate",
    "comment",
    "answer",
    "edit",
    "profile",
    "score",
    "clear",
]
MemorySignal = Literal["correct", "duplicate", "irrelevant"]

_NEEDS = {
    "rating": "rating",
    "edit": "edited_output",
    "profile": "fields",
    "score": "score",
    "correct": "replacement",
    "duplicate": "duplicate_of",
}


class Recall(Filtered):
    query: Text
    limit: int = Field(10, ge=1, le=100, description="How many matches, beside pinned and always-on memories.")
    max_tokens: int | None = Field(None, ge=0)
    history: list[dict[str, Any] | str] = []
    paths: list[str] | None = Field(None, max_length=5000)
    ask: bool = False
    trace_id: Label | None = None
    receipt_id: Id | None = None

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query)
        if len(self.history) > settings.max_messages:
            raise over_limit("history", settings.max_messages, "messages", "max_messages")


class Attach(ById):
    output: str | None = None
    goal: str | None = None
    steps: list[dict[str, Any]] = Field([], max_length=1000)
    trace_id: Label | None = None
    policy_refusal: bool | None = None
    metadata: dict[str, Any] = {}


class ListReceipts(Paged):
    trace_id: Label | None = None


class ListByReceipt(Paged):
    receipt_id: Id | None = None


class GiveFeedback(Scoped):
    signal: Literal[AnswerSignal, MemorySignal]
    actor: Actor = "user"

    receipt_id: Id | None = None
    cited_memory_ids: Ids | None = None
    trace_id: Label | None = None
    span_id: Label | None = None
    output: str | None = None
    chips: list[Label] = Field([], max_length=20)
    comment: str | None = None
    correction: Text | None = None
    answer: Text | None = None
    rating: int | None = Field(None, ge=1, le=5)
    score: float | None = Field(None, ge=0, le=1)
    edited_output: Text | None = None
    fields: dict[Label, str | int | float | bool | None] | None = Field(None, min_length=1, max_length=100)

    about: Literal["policy", "product"] | None = None
    share: bool = False
    trusted: bool = False
    topic: Label | None = None
    name: Label | None = None
    applies_to: Globs = []
    provenance: Labels = {}

    memory_id: Id | None = None
    part_id: Id | None = None
    replacement: Text | None = None
    duplicate_of: Id | None = None
    reason: str | None = None

    @property
    def on_memory(self) -> bool:
        return self.signal in ("correct", "duplicate", "irrelevant")

    @model_validator(mode="after")
    def _fits_signal(self) -> Self:
        given = self.model_fields_set
        if self.on_memory != ("memory_id" in given):
            raise ValueError("The signals correct, duplicate and irrelevant need memory_id, and no other takes it")
        for signal, needed in _NEEDS.items():
            if signal == self.signal and needed not in given:
                raise ValueError(f"The signal {signal} needs {needed}")
            if signal != self.signal and needed in given:
                raise ValueError(f"{needed} goes with the signal {signal}")
        stray = [name for name in ("chips", "comment", "correction", "answer") if getattr(self, name)]
        if stray and (self.on_memory or self.signal == "clear"):
            raise ValueError(f"The signal {self.signal} does not take {stray[0]}")
        if not self.share and (self.topic or self.name or self.applies_to):
            raise ValueError("topic, name and applies_to describe a lesson, so they need share")
        said = self.answer or self.correction or (self.comment or "").strip()
        if self.signal in ("answer", "comment") and not (said or self.chips):
            raise ValueError(f"The signal {self.signal} needs text in {self.signal} or correction")
        return self

    def check_limits(self, settings: Settings) -> None:
        fields = (f"{name}: {value}" for name, value in (self.fields or {}).items())
        texts = [self.correction, self.answer, self.comment, self.replacement, self.reason, *fields]
        check_memories(settings, texts)


class Confirm(ById):
    retire: Ids = Field(description="Ids out of `conflicts`. An empty list keeps them all.")
