"""Requests of the feedback loop: recall, attach, feedback and confirm."""

from typing import Any, Self

from pydantic import Field, model_validator

from duly.schema.inputs import over_limit
from duly.schema.names import About, Actor, Signal
from duly.schema.requests.base import (
    ById,
    Globs,
    Id,
    IdOrLabel,
    Ids,
    Label,
    Labels,
    Paged,
    Scoped,
    Text,
    check_memories,
    check_query,
)
from duly.schema.requests.memories import Filtered
from duly.schema.settings import Settings

_NEEDS = {
    "rating": "rating",
    "edit": "edited_output",
    "profile": "fields",
    "score": "score",
    "correct": "replacement",
    "duplicate": "duplicate_of",
}


class Recall(Filtered):
    query: Text = Field(description="What the user asked.")
    limit: int = Field(10, ge=1, le=100, description="How many matches, beside pinned and always-on memories.")
    min_score: float | None = Field(
        None, ge=0, le=10, description="Your own floor, in place of Duly's choice of what is relevant. 0 keeps all."
    )
    max_tokens: int | None = Field(None, ge=0, description="The budget of `context`.")
    history: list[dict[str, Any] | str] = Field(
        default_factory=list, description="Recent messages. The last two explain a follow-up."
    )
    paths: list[str] | None = Field(None, max_length=5000, description="The files in hand, for `applies_to`.")
    ask: bool = Field(False, description="Return a `question` if nothing reliable is known.")
    trace_id: Label | None = Field(None, description="Lets feedback name the answer by its trace.")
    receipt_id: Id | None = Field(None, description="Extend this receipt.")

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query)
        if len(self.history) > settings.max_messages:
            raise over_limit("history", settings.max_messages, "messages", "max_messages")


class Attach(ById):
    output: str | None = Field(None, description="The answer.")
    goal: str | None = Field(None, description="What the agent was trying to do.")
    steps: list[dict[str, Any]] = Field([], max_length=1000, description="What it did. They are appended.")
    trace_id: Label | None = Field(None, description="The answer's trace.")
    completion_id: Label | None = Field(
        None, description="The model's id for the answer. `feedback` then takes it too."
    )
    policy_refusal: bool | None = Field(None, description="Whether a policy made it refuse.")
    metadata: dict[str, Any] = Field({}, description="Anything else. It is merged.")


class ListReceipts(Paged):
    trace_id: Label | None = Field(None, description="Only those of this trace.")


class ListByReceipt(Paged):
    receipt_id: Id | None = Field(None, description="Only those on this receipt.")


class GiveFeedback(Scoped):
    signal: Signal = Field(description="The kind of feedback.")
    actor: Actor = Field("user", description="Who gives it.")

    receipt_id: IdOrLabel | None = Field(None, description="The receipt of the answer, or its `completion_id`.")
    cited_memory_ids: Ids | None = Field(None, description="The memories behind the answer, if the app knows.")
    trace_id: Label | None = Field(None, description="Names the answer by its trace.")
    span_id: Label | None = Field(None, description="The one step that is judged.")
    output: str | None = Field(None, description="The answer, if it was not attached.")
    chips: list[Label] = Field([], max_length=20, description="Reasons, such as `too_long`.")
    comment: str | None = Field(None, description="Free text. It may turn out to be a correction.")
    correction: Text | None = Field(None, description="What is right, in the user's words.")
    answer: Text | None = Field(None, description="The user's reply to Duly's question.")
    rating: int | None = Field(None, ge=1, le=5, description="For the signal `rating`.")
    score: float | None = Field(None, ge=0, le=1, description="For the signal `score`.")
    edited_output: Text | None = Field(None, description="For the signal `edit`: the rewritten answer.")
    fields: dict[Label, str | int | float | bool | None] | None = Field(
        None, min_length=1, max_length=100, description="For the signal `profile`. None clears a field."
    )

    about: About | None = Field(None, description="Opens a ticket, and changes no memory.")
    share: bool = Field(False, description="Propose the correction as a lesson for all users.")
    trusted: bool = Field(False, description="Vouch for the lesson's supporter.")
    widen: bool = Field(False, description="The lesson does not take the receipt's properties.")
    topic: Label | None = Field(None, description="The lesson's topic.")
    name: Label | None = Field(None, description="A label for the lesson.")
    applies_to: Globs = Field([], description="Globs of the paths that the lesson is about.")
    provenance: Labels = Field({}, description="Where the lesson came from.")

    memory_id: Id | None = Field(None, description="The memory that is judged.")
    part_id: Id | None = Field(None, description="One line of a bounded memory.")
    replacement: Text | None = Field(None, description="For `correct`: the new text.")
    duplicate_of: Id | None = Field(None, description="For `duplicate`: the memory to keep.")
    reason: str | None = Field(None, description="Why, for the audit log.")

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
