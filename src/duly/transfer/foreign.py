"""Makes a memory of a row from Engram, mem0, a CSV file or plain JSON Lines."""

import json
from typing import Any
from uuid import UUID

from pydantic import AliasChoices, ConfigDict, Field, field_validator

from duly.engine.call import Call
from duly.schema.config import Config
from duly.schema.errors import ValidationError
from duly.schema.inputs import parse
from duly.schema.names import Status
from duly.schema.records import MemoryRecord, derived_id, now
from duly.schema.requests.base import Body, Globs, Label, Labels, Text, Time, check_memories
from duly.schema.scope import write_scope
from duly.transfer.readers import CONTENT, column_name

_NAMESPACE = "6f1d1c52-6f0b-4c0e-9a55-0d5a1b7d7a11"
_KEPT = ("agent_id", "run_id", "app_id", "actor_id", "tags", "categories")


class ForeignRow(Body):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    content: Text = Field(validation_alias=AliasChoices(*CONTENT))
    id: Label | None = None
    user_id: Label | None = Field(None, validation_alias=AliasChoices("user_id", "user", "userid"))
    group: Label | None = None
    topic: Label | None = None
    properties: Labels = {}
    metadata: dict[str, Any] = {}
    created_at: Time | None = None
    updated_at: Time | None = None
    pinned: bool = False
    status: Status = "active"
    occasion: Text | None = None
    applies_to: Globs = []

    @field_validator("properties", "metadata", "applies_to", mode="before")
    @classmethod
    def _json_in_a_cell(cls, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    @field_validator("status", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


def is_engram(row: dict[str, Any]) -> bool:
    return {"project_id", "topic", "group"} <= set(row) and "status" not in row


def to_statement(
    call: Call, config: Config, raw: dict[str, Any], defaults: dict[str, str | None], ignore_case: bool
) -> MemoryRecord:
    """`defaults` gives the user, group and topic of rows that name none."""
    named = {column_name(key): value for key, value in raw.items() if value not in (None, "")}
    row = parse(ForeignRow, named)
    check_memories(call.runtime.settings, [row.content])
    name = row.group or defaults["group"] or "default"
    group = config.group(name)
    user_id = row.user_id or defaults["user_id"] or ""
    user_id = user_id.lower() if ignore_case else user_id
    keys = {key for topic in group.topics.values() for key in topic.properties}
    properties = {key: str(named[column_name(key)]) for key in keys if column_name(key) in named} | row.properties
    topic = row.topic or defaults["topic"] or group.default_topic(user_id, properties)
    topic = next(
        (known for known in group.topics if known.casefold() == topic.casefold() and topic not in group.topics), topic
    )
    scope = write_scope(name, group, topic, user_id, properties)
    if user_id and not scope.user_id and not group.topics[topic].open and row.user_id:
        raise ValidationError(f'It has a user, but "{topic}" is shown to all users; remove one or the other.')
    identity = _uuid(row.id)
    made = identity or derived_id(scope.bounded_id(_NAMESPACE), row.id or "", row.content)
    bounded = group.topics[topic].bounded
    extras = {**row.metadata, **{key: named[key] for key in _KEPT if named.get(key)}}
    extras |= {key: value for key, value in row.properties.items() if key not in scope.properties}
    created_at = row.created_at or row.updated_at or now()
    return MemoryRecord(
        user_id=scope.user_id,
        id=derived_id(made, "imported part") if bounded else made,
        parent_id=(identity or scope.bounded_id(call.project_id)) if bounded else None,
        group=name,
        topic=topic,
        properties=scope.properties,
        contributor=None if scope.user_id else user_id or None,
        provenance={key: value if isinstance(value, str) else json.dumps(value) for key, value in extras.items()},
        source={"actor": "user", "signal": "import"},
        by_person=False,
        created_at=created_at,
        updated_at=row.updated_at or created_at,
        said_at=min(row.updated_at or created_at, now()),
        **row.model_dump(include={"content", "pinned", "status", "occasion", "applies_to"}),
    )


def _uuid(value: str | None) -> str | None:
    try:
        return str(UUID(value or ""))
    except ValueError:
        return None
