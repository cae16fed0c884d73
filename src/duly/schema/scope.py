"""Which topics and properties a read covers, and where a write lands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duly.schema.config import Group
from duly.schema.errors import ValidationError
from duly.schema.records import SHARED, MemoryRecord, derived_id
from duly.schema.requests.memories import TopicFilter

Selection = dict[str, dict[str, str]]
"""Topic names, each with the property values that its memories must have."""


@dataclass(frozen=True)
class Scope:
    user_id: str
    group: str
    topic: str
    properties: dict[str, str]

    @classmethod
    def of(cls, memory: MemoryRecord) -> "Scope":
        return cls(memory.user_id, memory.group, memory.topic, memory.properties)

    def bounded_id(self, project_id: str) -> str:
        values = (f"{key}={value}" for key, value in sorted(self.properties.items()))
        return derived_id(project_id, self.group, self.topic, self.user_id, *values)


def require_properties(name: str, keys: Sequence[str], properties: Mapping[str, str]) -> None:
    if missing := [key for key in dict.fromkeys(keys) if key not in properties]:
        raise ValidationError(
            f"group '{name}': insufficient scope: missing required scope properties "
            f"[{' '.join(missing)}] to write memories",
            400,
        )


def write_scope(name: str, group: Group, topic: str, user_id: str, properties: Mapping[str, str]) -> Scope:
    rules = group.topic(topic)
    if rules.user_scoped and not user_id:
        raise ValidationError(f'user_id is required to write to the topic "{topic}".', 400)
    require_properties(name, rules.properties, properties)
    values = {key: properties[key] for key in rules.properties}
    return Scope(user_id if rules.user_scoped else SHARED, name, topic, values)


def select(
    group: Group, user_id: str, properties: Mapping[str, str], topics: Sequence[str | TopicFilter] | None = None
) -> Selection:
    """Resolve a read. A named topic that cannot be read is an error; an unnamed one is left out."""
    selection: Selection = {}
    for wanted in topics or group.topics:
        name, own = (wanted, {}) if isinstance(wanted, str) else (wanted.name, wanted.properties)
        topic = group.topic(name)
        if own and (unknown := set(own) - set(topic.properties)):
            raise ValidationError(f'The topic "{name}" is not scoped by the property "{min(unknown)}".', 400)
        merged = {**properties, **own}
        values = {key: value for key in topic.properties if (value := merged.get(key)) is not None}
        missing = [key for key in topic.properties if topic.strict and key not in values]
        if topic.user_scoped and not user_id:
            missing.insert(0, "user_id")
        if missing and topics:
            raise ValidationError(f'{missing[0]} is required to read the topic "{name}".', 400)
        if not missing:
            selection[name] = values
    return selection


def selects(selection: Selection, memory: MemoryRecord) -> bool:
    return memory.topic in selection and selection[memory.topic].items() <= memory.properties.items()
