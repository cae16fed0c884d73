"""Requests about runs. The shapes of `Add` are Engram's."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from duly.schema.chat import plain_message
from duly.schema.inputs import over_limit
from duly.schema.names import RunStatus
from duly.schema.requests.base import Body, Label, Labels, Paged, Scoped, StatedTime, Text, bad_request, check_memories
from duly.schema.settings import Settings


class Dated(Body):
    created_at: StatedTime | None = None
    updated_at: StatedTime | None = None


class Strings(Dated):
    content: list[Text]

    @field_validator("content", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Message(Body):
    """An OpenAI, Anthropic or AI SDK message, or a Responses item. Fields that Duly has no use for are let through."""

    model_config = ConfigDict(extra="ignore")

    role: Literal["user", "assistant", "system", "tool", "developer", "function"]
    content: str | list[Any] = ""
    name: str | None = None
    created_at: StatedTime | None = None
    tool_calls: list[dict[str, Any]] = []
    context: Any = Field(False, description="If true, it only explains the later messages, and nothing in it is kept.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in plain_message(data).items() if value is not None}


class Conversation(Dated):
    messages: list[Message]
    metadata: dict[str, Any] = {}


class Extracted(Body):
    content: Text
    topic: Label


class PreExtracted(Body):
    items: list[Extracted]


class Input(Body):
    string: Strings | None = None
    conversation: Conversation | None = None
    pre_extracted: PreExtracted | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise bad_request("give exactly one of string, conversation and pre_extracted")
        if not self.size:
            raise bad_request("must not be empty")
        return self

    @property
    def kind(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def size(self) -> int:
        if self.conversation:
            return len(self.conversation.messages)
        return len(self.string.content) if self.string else len(self.pre_extracted.items if self.pre_extracted else ())


class Add(Scoped):
    input: Input = Field(description="Text, chat messages or facts that are already extracted.")
    trace_id: Label | None = Field(None, description="The trace that it belongs to.")
    provenance: Labels = Field({}, description="Where it came from.")
    root: Label | None = Field(None, description="Accepted for Engram's sake, and ignored.")

    def check_limits(self, settings: Settings) -> None:
        if self.input.size > settings.max_messages:
            raise over_limit("The input", settings.max_messages, "messages", "max_messages")
        if self.input.pre_extracted:
            check_memories(settings, (item.content for item in self.input.pre_extracted.items))


class ListRuns(Paged):
    status: RunStatus | None = Field(None, description="Only runs of this status.")
