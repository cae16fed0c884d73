"""Requests that read and write memories."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from duly.core.inputs import over_limit
from duly.core.records import Actor
from duly.core.requests.base import (
    Body,
    ById,
    Globs,
    Id,
    Label,
    Labels,
    Paged,
    Scoped,
    Text,
    bad_request,
    check_memories,
    check_query,
)
from duly.core.settings import Settings

RETRIEVAL_TYPES = ("hybrid", "vector", "bm25", "fetch")
Status = Literal["active", "superseded", "deleted", "proposed", "disabled"]


class TopicFilter(Body):
    name: Label
    properties: dict[Label, Label | None] = {}


class Filtered(Scoped):
    topics: list[Label | TopicFilter] | None = Field(None, max_length=100)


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


class Search(Filtered):
    query: str = Field(min_length=1)
    retrieval_config: Retrieval = Retrieval()

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query)


class ListMemories(Filtered, Paged):
    status: Status = "active"
    include_inactive: bool = False
    provenance: Labels = {}


class OneMemory(ById):
    group: Label | None = None


class GetMemory(OneMemory):
    include_inactive: bool = False


class Remember(Scoped):
    content: Text
    topic: Label | None = None
    pinned: bool = False
    applies_to: Globs = []
    name: Label | None = None
    provenance: Labels = {}
    actor: Actor = "user"

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


class UpdateMemory(OneMemory):
    content: Text | None = None
    pinned: bool | None = None
    applies_to: Globs | None = None
    name: Label | None = None
    part_id: Id | None = None
    actor: Actor = "user"

    @model_validator(mode="after")
    def _something(self) -> Self:
        if not self.values:
            raise ValueError("Give content, pinned, applies_to or name to change")
        return self

    @property
    def values(self) -> dict[str, Any]:
        return self.model_dump(include={"content", "pinned", "applies_to", "name"}, exclude_none=True)

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


class Forget(Scoped):
    memory_ids: list[Id] = Field(default_factory=list, description="Omit it to cover all of `user_id`.")
    provenance: Labels = Field({}, description="Without ids: only the memories that have these entries.")
    hard: bool = False
    actor: Actor = "user"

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
