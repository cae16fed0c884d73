"""Makes a memory of a row from Engram, mem0, a CSV file or plain JSON Lines."""

import json
from dataclasses import dataclass
from datetime import timedelta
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
from duly.transfer import dates
from duly.transfer.readers import column_name

_NAMESPACE = "6f1d1c52-6f0b-4c0e-9a55-0d5a1b7d7a11"
_KEPT = ("agent_id", "run_id", "session_id", "app_id", "actor_id", "tags", "categories", "role", "attributed_to")
CONTENT = ("content", "memory", "text")
USER = ("user_id", "user", "userid")
COLUMNS = ("id", *USER, "group", "topic", "pinned", "status", "metadata", *dates.COLUMNS, *_KEPT)
# What spreadsheets write for a truth value in other languages.
_TRUTHS = {
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "sant", "ja", "oui"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "fałsz", "falskt", "nein", "nee", "non"), False),
}


@dataclass(frozen=True)
class Options:
    """What the operator says about a file. The user, group and topic are for rows that name none."""

    user_id: str | None = None
    group: str | None = None
    topic: str | None = None
    date_order: dates.Order | None = None
    merge_agents: bool = False

    def keeps_agents_apart(self, config: Config) -> bool:
        group = config.group(self.group or "default")
        topic = self.topic or group.default_topic("any user", {"agent_id": ""})
        return topic in group.topics and "agent_id" in group.topics[topic].properties


class ForeignRow(Body):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    content: Text = Field(validation_alias=AliasChoices(*CONTENT))
    id: Label | None = None
    user_id: Label | None = Field(None, validation_alias=AliasChoices(*USER))
    group: Label | None = None
    topic: Label | None = None
    properties: Labels = {}
    metadata: dict[str, Any] = {}
    created_at: Time | None = None
    updated_at: Time | None = None
    expires_at: Time | None = None
    expiration_date: Time | None = None  # mem0's, which is the last day on which the memory holds.
    replaced_by: Label | None = None
    pinned: bool = False
    status: Status = "active"
    occasion: Text | None = None
    applies_to: Globs = []

    @field_validator("properties", "metadata", "applies_to", mode="before")
    @classmethod
    def _json_in_a_cell(cls, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    @field_validator("pinned", mode="before")
    @classmethod
    def _in_any_language(cls, value: Any) -> Any:
        return _TRUTHS.get(value.casefold(), value) if isinstance(value, str) else value

    @field_validator("status", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


def is_engram(row: dict[str, Any]) -> bool:
    return {"project_id", "topic", "group"} <= set(row) and "status" not in row


def is_assistants(memory: MemoryRecord) -> bool:
    return memory.source.get("signal") == "import" and memory.source["actor"] == "agent"


def names_something(column: str) -> bool:
    """Whether the column holds a name or a date, which has to stay exact."""
    return column in ("id", *USER, "group", "topic", "properties", *dates.COLUMNS) or column.endswith("_id")


def _named(raw: dict[str, Any], order: dates.Order | None) -> dict[str, Any]:
    named = {column_name(key): value for key, value in raw.items() if value not in (None, "")}
    for column in named.keys() & dates.COLUMNS:
        try:
            named[column] = dates.read(named[column], order)
        except ValueError as error:
            raise ValidationError(f"{column}: {error}.") from None
    return named


def to_memory(call: Call, config: Config, raw: dict[str, Any], options: Options) -> MemoryRecord:
    named = _named(raw, options.date_order)
    row = parse(ForeignRow, named)
    check_memories(call.runtime.settings, [row.content])
    name = row.group or options.group or "default"
    group = config.group(name)
    user_id = call.user(row.user_id or options.user_id)
    # mem0 calls a session a run in some places.
    session = named.get("session_id") or named.get("run_id")
    values = {**dict.fromkeys(("session_id", "run_id", "conversation_id") if session else (), session), **named}
    keys = {key for topic in group.topics.values() for key in topic.properties}
    properties = {key: str(values[column_name(key)]) for key in keys if column_name(key) in values} | row.properties
    topic = row.topic or options.topic or group.default_topic(user_id, properties)
    if topic not in group.topics:
        topic = next((known for known in group.topics if known.casefold() == topic.casefold()), topic)
    scope = write_scope(name, group, topic, user_id, properties)
    if user_id and not scope.user_id and not group.topics[topic].open and row.user_id:
        raise ValidationError(f'It has a user, but "{topic}" is shown to all users; remove one or the other.')
    identity = _uuid(row.id)
    made = identity or derived_id(scope.bounded_id(_NAMESPACE), row.id or "", row.content)
    bounded = group.topics[topic].bounded
    extras = {**row.metadata, **{key: named[key] for key in _KEPT if named.get(key)}}
    extras |= {key: value for key, value in row.properties.items() if key not in scope.properties}
    created_at = row.created_at or row.updated_at or now()
    speaker = extras.get("attributed_to") or extras.get("role")
    source = {"actor": "agent" if speaker in ("assistant", "agent", "system") else "user", "signal": "import"}
    status = "superseded" if row.replaced_by else row.status
    return MemoryRecord(
        user_id=scope.user_id,
        id=derived_id(made, "imported part") if bounded else made,
        parent_id=(identity or scope.bounded_id(call.project_id)) if bounded else None,
        group=name,
        topic=topic,
        properties=scope.properties,
        contributor=None if scope.user_id else user_id or None,
        provenance={key: value if isinstance(value, str) else json.dumps(value) for key, value in extras.items()},
        source=source | ({"from": "engram"} if is_engram(raw) else {}),
        status="disabled" if source["actor"] == "agent" and status == "active" else status,
        superseded_by=_uuid(row.replaced_by),
        expires_at=row.expires_at or (row.expiration_date and row.expiration_date + timedelta(days=1)),
        by_person=False,
        created_at=created_at,
        updated_at=row.updated_at or created_at,
        said_at=min(row.updated_at or created_at, now()),
        **row.model_dump(include={"content", "pinned", "occasion", "applies_to"}),
    )


def _uuid(value: str | None) -> str | None:
    try:
        return str(UUID(value or ""))
    except ValueError:
        return None
