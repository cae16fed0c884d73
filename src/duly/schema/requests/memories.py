"""Requests that read and write memories."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from duly.schema.inputs import over_limit
from duly.schema.names import Actor, RetrievalType, Status
from duly.schema.requests.base import (
    Body,
    ById,
    Globs,
    Id,
    Label,
    Labels,
    Paged,
    Scoped,
    Text,
    Time,
    bad_request,
    check_memories,
    check_query,
)
from duly.schema.settings import Settings

RETRIEVAL_TYPES = get_args(RetrievalType)


class TopicFilter(Body):
    name: Label
    properties: dict[Label, Label | None] = {}


class Filtered(Scoped):
    topics: list[Label | TopicFilter] | None = Field(None, max_length=100, description="Only these topics.")


class Retrieval(Body):
    retrieval_type: str = Field("hybrid", json_schema_extra={"enum": list(RETRIEVAL_TYPES)})
    limit: int = Field(10, ge=1, le=100)
    alpha: float | None = Field(None, ge=0, le=1, description="Hybrid: 1 is all vector, 0 all keyword.")

    @field_validator("retrieval_type")
    @classmethod
    def _known(cls, value: str) -> str:
        if value not in RETRIEVAL_TYPES:
            raise bad_request("must be hybrid, vector, bm25 or fetch")
        return value


class AtATime(Filtered):
    as_of: Time | None = Field(None, description="Use the memories that were active at this time, as they read then.")


class Search(AtATime):
    query: str = Field(min_length=1, description="What to look for.")
    retrieval_config: Retrieval = Field(Retrieval(), description="How to rank, and how many to return.")

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query)


class ListMemories(AtATime, Paged):
    status: Status = Field("active", description="Only memories of this status.")
    include_inactive: bool = Field(False, description="List every status.")
    provenance: Labels = Field({}, description="Only memories that have these entries.")

    @model_validator(mode="after")
    def _one_time(self) -> Self:
        if self.as_of and (self.include_inactive or self.status != "active"):
            raise ValueError("as_of lists what was active then, so it takes no other status")
        return self


class OneMemory(ById):
    group: Label | None = Field(None, description="The memory's group, if not `default`.")


class GetMemory(OneMemory):
    include_inactive: bool = Field(False, description="Find it even if it is replaced or forgotten.")


class Remember(Scoped):
    content: Text = Field(description="One statement.")
    topic: Label | None = Field(None, description="Its topic, if not the group's first that fits.")
    pinned: bool = Field(False, description="Put it in every recall, and never replace it unasked.")
    expires_at: Time | None = Field(None, description="From then on it is not recalled. With no zone, it is UTC.")
    applies_to: Globs = Field([], description="Globs of the paths that it is about.")
    name: Label | None = Field(None, description="A label for it.")
    provenance: Labels = Field({}, description="Where it came from.")
    actor: Actor = Field("user", description="Who writes it.")

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


class UpdateMemory(OneMemory):
    content: Text | None = Field(None, description="New text.")
    pinned: bool | None = Field(None, description="Pin or unpin it.")
    expires_at: Time | Literal["never"] | None = Field(None, description="From then on it is not recalled.")
    applies_to: Globs | None = Field(None, description="New globs of the paths that it is about.")
    name: Label | None = Field(None, description="A new label.")
    part_id: Id | None = Field(None, description="One line of a bounded memory.")
    actor: Actor = Field("user", description="Who edits it.")

    @model_validator(mode="after")
    def _something(self) -> Self:
        if not self.values:
            raise ValueError("Give content, pinned, expires_at, applies_to or name to change")
        return self

    @property
    def values(self) -> dict[str, Any]:
        given = self.model_dump(include={"content", "pinned", "expires_at", "applies_to", "name"}, exclude_none=True)
        return given | ({"expires_at": None} if self.expires_at == "never" else {})

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


class Forget(Scoped):
    memory_ids: list[Id] = Field(default_factory=list, description="Omit it to cover all of `user_id`.")
    provenance: Labels = Field({}, description="Without ids: only the memories that have these entries.")
    hard: bool = Field(False, description="Erase for good.")
    actor: Actor = Field("user", description="Who forgets them.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, data: Any) -> Any:
        # A null that stood for "omitted" would widen what is forgotten.
        if isinstance(data, dict) and (nulls := [key for key, value in data.items() if value is None]):
            raise ValueError(f"{nulls[0][:60]} must not be null; leave it out instead")
        return data

    @property
    def everything(self) -> bool:
        return "memory_ids" not in self.model_fields_set

    def check_limits(self, settings: Settings) -> None:
        if len(self.memory_ids) > settings.max_forget_ids:
            raise over_limit("memory_ids", settings.max_forget_ids, "ids", "max_forget_ids")
