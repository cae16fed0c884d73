"""A project's groups, topics and chips."""

import tomllib
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from duly.schema.errors import ValidationError
from duly.schema.inputs import parse, plain

Name = Annotated[str, StringConstraints(min_length=1, max_length=100)]
PropertyName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Topic(Section):
    description: str = ""
    examples: list[str] = []
    user_scoped: bool = True
    properties: list[PropertyName] = []
    bounded: bool = False
    always: bool = False
    gated: bool = False
    protected: bool = False
    strict: bool = False
    extract: bool = True
    optional: bool = False
    summary: bool = False
    transient: bool = False
    from_users: bool = False
    require_approval: bool = True
    require_evaluation: bool = False
    promote_after: int = Field(3, ge=1)
    disable_after: int = Field(3, ge=1)
    holdout: float = Field(0, ge=0, le=0.5)
    speakers: list[Literal["user", "assistant", "tool_call"]] = ["user"]
    max_parts: int = Field(12, ge=2, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gated and (self.user_scoped or self.bounded or self.protected):
            raise ValueError("a gated topic needs user_scoped = false and cannot be bounded or protected")
        if self.holdout and not self.gated:
            raise ValueError("only a gated topic can have a holdout")
        if self.summary and not self.bounded:
            raise ValueError("a summary topic must be bounded")
        return self

    @property
    def scoping(self) -> tuple[bool, frozenset[str], bool]:
        return self.user_scoped, frozenset(self.properties), self.bounded

    @property
    def open(self) -> bool:
        """Whether ordinary writes may land here."""
        return not (self.gated or self.protected)


class Chip(Section):
    """A reason for a thumbs-down: it either writes a preference or asks a question."""

    label: str
    preference: str | None = None
    slot: str | None = None
    topic: str = "ResponseStyle"
    question: str = "What should have been different?"


class Extract(Section):
    type: Literal["extract"]


class Transform(Section):
    type: Literal["transform"]
    into: Name | None = None
    requires: Name | None = None


class Buffer(Section):
    type: Literal["buffer"]
    count: int | None = Field(None, ge=1)
    seconds_since_first: float = Field(3600, gt=0, le=30 * 86400)
    seconds_since_last: float | None = Field(None, gt=0, le=30 * 86400)
    topic: Name | None = None
    by_trace: bool = False


class Commit(Section):
    type: Literal["commit"]


Step = Annotated[Extract | Transform | Buffer | Commit, Field(discriminator="type")]


class Group(Section):
    topics: dict[Name, Topic] = Field(min_length=1)
    chips: dict[Name, Chip] = {}
    pipeline: list[Step] = [Extract(type="extract"), Transform(type="transform"), Commit(type="commit")]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.pipeline or self.pipeline[-1].type != "commit":
            raise ValueError("a pipeline must end with a commit step")
        named = {getattr(step, key, None) for step in self.pipeline for key in ("into", "requires", "topic")}
        if unknown := [name for name in named if name and name not in self.topics]:
            raise ValueError(f'the pipeline names the topic "{unknown[0]}", which the group lacks')
        return self

    def topic(self, name: str) -> Topic:
        if name not in self.topics:
            raise ValidationError(f'topic "{name}" not found; this group has {", ".join(self.topics)}.')
        return self.topics[name]

    @property
    def property_names(self) -> list[str]:
        return list(dict.fromkeys(key for topic in self.topics.values() for key in topic.properties))

    @property
    def place_properties(self) -> list[str]:
        """Those that name a place, such as a repository. A bounded topic's name a session."""
        return list(dict.fromkeys(key for t in self.topics.values() if not t.bounded for key in t.properties))

    @property
    def is_public(self) -> bool:
        """Whether it keeps nothing for single users, as a review bot's group does."""
        return not any(topic.user_scoped for topic in self.topics.values())

    def scoped(self, properties: Mapping[str, str]) -> dict[str, str]:
        """Those that some topic is scoped by."""
        return {key: properties[key] for key in self.property_names if key in properties}

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The pipeline as a run keeps it, so that a later change of configuration leaves the run alone."""
        return [step.model_dump(exclude_defaults=True) for step in self.pipeline]

    @property
    def combining(self) -> Transform | None:
        """The step that makes one lesson of a trace's pieces, in a group that learns that way."""
        return next((step for step in self.pipeline if step.type == "transform" and step.into and step.requires), None)

    def default_topic(self, user_id: str, properties: Mapping[str, str]) -> str:
        """The first open topic that a write's scope fills, preferring one for the user's own facts."""
        topics = self.writable(user_id, properties) or {name: t for name, t in self.topics.items() if t.open}
        if not (names := [name for name, topic in topics.items() if not topic.transient]):
            raise ValidationError("This group has no topic for ordinary writes; name a topic.")
        return min(names, key=lambda name: (not topics[name].user_scoped, topics[name].bounded, topics[name].always))

    def extractable(self, user_id: str) -> dict[str, Topic]:
        """Where extraction may put things. One user's words go to an ungated shared topic only if it says
        `from_users`."""
        topics = {name: topic for name, topic in self.topics.items() if topic.open and topic.extract}
        if user_id:
            return {name: t for name, t in topics.items() if t.user_scoped or t.from_users or t.transient}
        return {name: topic for name, topic in topics.items() if not topic.user_scoped} or topics

    def writable(self, user_id: str, properties: Mapping[str, str]) -> dict[str, Topic]:
        """The open topics whose scope a write with these values fills."""
        return {
            name: topic
            for name, topic in self.topics.items()
            if topic.open and (user_id or not topic.user_scoped) and set(topic.properties) <= set(properties)
        }


Days = Annotated[float, Field(ge=0, le=36500)] | Literal["forever"]


class Retention(Section):
    deleted_days: Days = 90.0
    receipts_days: Days = 90.0
    runs_days: Days = 30.0


class Config(Section):
    retention: Retention = Retention()
    groups: dict[Name, Group] = {}
    chips: dict[Name, Chip] = {}

    def group(self, name: str) -> Group:
        if name not in self.groups:
            raise ValidationError(f'group "{name}" not found')
        return self.groups[name]

    def topics_of(self, group: str) -> dict[str, Topic]:
        return self.groups[group].topics if group in self.groups else {}

    def chips_of(self, group: str) -> dict[str, Chip]:
        return (self.groups[group].chips if group in self.groups else {}) or self.chips


def read_config(text: str, defaults: Mapping[str, Any]) -> Config:
    """Parse TOML. The default group and chips fill in for those it leaves out."""
    try:
        data = plain(tomllib.loads(text), max_depth=16)
    except tomllib.TOMLDecodeError as error:
        raise ValidationError(f"It is not valid TOML: {error}.") from None
    for group in data["groups"].values() if isinstance(data.get("groups"), dict) else ():
        if isinstance(group, dict) and group.pop("standard_topics", False) is True:
            own = group.get("topics", {})
            if isinstance(own, dict):
                group["topics"] = {**own, **defaults["groups"]["default"]["topics"], **own}
    given = parse(Config, data)
    base = parse(Config, defaults)
    config = given.model_copy(update={"groups": {**base.groups, **given.groups}, "chips": given.chips or base.chips})
    _check_chips(given.chips, {name for group in config.groups.values() for name in group.topics})
    for group in given.groups.values():
        _check_chips(group.chips, group.topics)
    return config


def _check_chips(chips: Mapping[str, Chip], topics: Container[str]) -> None:
    for name, chip in chips.items():
        if "topic" in chip.model_fields_set and chip.topic not in topics:
            raise ValidationError(f'The chip "{name}" names the topic "{chip.topic}", which does not exist.')
