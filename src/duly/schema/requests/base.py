"""Field types and base classes of requests."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

from duly.schema.inputs import over_limit
from duly.schema.settings import Settings


def bad_request(message: str) -> PydanticCustomError:
    """A fault that Engram's routes answer with 400, where Duly's own answer 422."""
    return PydanticCustomError("bad_request", "{message}", {"message": message})


def _uuid(value: str) -> str:
    try:
        return str(UUID(value))
    except ValueError:
        raise ValueError("must be a UUID") from None


def _uuid_if_one(value: str) -> str:
    try:
        return str(UUID(value)) if "-" in value else value
    except ValueError:
        return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise bad_request("must not be blank")
    return value


def _plausible(value: datetime) -> datetime:
    if not 1900 <= value.year <= 9000:
        raise ValueError("must lie between the years 1900 and 9000")
    return value


def in_utc(value: datetime) -> datetime:
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Id = Annotated[str, AfterValidator(_uuid), WithJsonSchema({"type": "string", "format": "uuid"})]
Text = Annotated[str, AfterValidator(_not_blank)]
Label = Annotated[str, Field(max_length=255), AfterValidator(_not_blank)]
IdOrLabel = Annotated[Label, AfterValidator(_uuid_if_one)]
StatedTime = Annotated[datetime, AfterValidator(_plausible)]  # It keeps its zone, or its lack of one.
Time = Annotated[StatedTime, AfterValidator(in_utc)]
Labels = Annotated[dict[Label, Label], Field(max_length=32)]
Globs = Annotated[list[Label], Field(max_length=100)]
Ids = Annotated[list[Id], Field(max_length=1000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class Request(Body):
    idempotency_key: Label | None = Field(None, description="Makes a repeat of this request harmless for 24 hours.")

    def check_limits(self, settings: Settings) -> None:
        """Refuse what is past a limit that the operator can set."""


class ForUser(Request):
    user_id: Label | None = Field(None, description="The user whom the request is about.")


class Scoped(ForUser):
    group: Label | None = Field(None, description="The group of topics, if not `default`.")
    properties: Labels = Field(default_factory=dict, description="Values of the properties that topics are scoped by.")


class Paged(ForUser):
    limit: int = Field(20, ge=1, le=100, description="How many to return.")
    cursor: Label | None = Field(None, description="The `next_cursor` of the page before.")


class ById(ForUser):
    id: Id = Field(description="Its id.")


def check_memories(settings: Settings, texts: Iterable[str | None]) -> None:
    if any(len(text or "") > settings.max_memory_chars for text in texts):
        raise over_limit("A memory", settings.max_memory_chars, "characters", "max_memory_chars")


def check_query(settings: Settings, query: str) -> None:
    if len(query) > settings.max_query_chars:
        raise over_limit("The query", settings.max_query_chars, "characters", "max_query_chars")
