"""Which configuration a project has after an import. An import never loosens a project that is in use."""

from collections.abc import Iterator
from typing import Any

from duly.schema.config import Config, Topic
from duly.schema.errors import ConflictError
from duly.store.session import Session


def in_use(session: Session) -> bool:
    return any(rows.first() for rows in (session.memories, session.receipts, session.runs, session.items))


def widen(own: Config, theirs: Config) -> Config:
    """The project keeps all that it has, and gains the groups and topics that the file's rows need."""
    groups = {**theirs.groups, **own.groups}
    for name in own.groups.keys() & theirs.groups.keys():
        ours, topics = own.groups[name].topics, theirs.groups[name].topics
        if clash := [key for key in ours if key in topics and topics[key].scoping != ours[key].scoping]:
            raise ConflictError(f'The topic "{clash[0]}" is scoped otherwise in this project; use --project.')
        added = {key: _harmless(topic) for key, topic in topics.items() if key not in ours}
        groups[name] = own.groups[name].model_copy(update={"topics": ours | added})
    return own.model_copy(update={"groups": groups})


def _harmless(topic: Topic) -> Topic:
    """A topic that joins a group in use publishes nothing unreviewed, and makes no `add` fail."""
    return topic.model_copy(update={"require_approval": True, "from_users": False, "optional": bool(topic.properties)})


def differences(kept: Config, theirs: Config) -> list[str]:
    def compare(path: str, ours: Any, other: Any) -> Iterator[str]:
        if isinstance(ours, dict) and isinstance(other, dict):
            for key, value in other.items():
                yield from compare(f"{path}.{key}", ours.get(key), value)
        elif ours != other:
            yield f"This project keeps {path[1:]} = {ours!r}; the file has {other!r}."

    return list(compare("", kept.model_dump(), theirs.model_dump()))


def open_to_users(config: Config) -> tuple[Config, list[tuple[str, str]]]:
    """Engram extracts a user's chat into shared topics. A group that has no others would refuse such an add."""
    groups, opened = dict(config.groups), []
    for name, group in config.groups.items():
        if not group.extractable("any user"):
            shared = {key: t.model_copy(update={"from_users": True}) for key, t in group.extractable("").items()}
            groups[name] = group.model_copy(update={"topics": group.topics | shared})
            opened += [(name, key) for key in shared]
    return config.model_copy(update={"groups": groups}), opened


def engram_notes(config: Config) -> list[str]:
    """Where the topics of an Engram project will behave otherwise than they did."""
    notes = []
    for name, group in config.groups.items():
        topics = {key: topic for key, topic in group.topics.items() if topic.open and topic.extract}
        for key, topic in topics.items():
            if not topic.user_scoped and key not in group.extractable("any user"):
                notes.append(f"{name}/{key} is shown to all users, so adds with a user_id skip it; see `from_users`.")
                continue
            if topic.bounded:
                why = "it gets extracts, not a written summary"
            elif sum(not other.summary for other in topics.values()) > 1:
                why = "memories are routed to it by the nearest description, which is approximate"
            elif not topic.user_scoped:
                why = "it gets speakers' own memories, not lessons drawn from them"
            else:
                continue
            notes.append(f"{name}/{key} would gain from an LLM (DULY_MODEL): without one, {why}.")
    return notes
