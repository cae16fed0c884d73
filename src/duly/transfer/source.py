"""Tells what a file is, and readies the project for it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from duly.engine.call import Call
from duly.maintenance.projects import configure, load_config
from duly.maintenance.startup import start
from duly.schema.config import Config
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.inputs import parse
from duly.schema.settings import Settings
from duly.store.opening import has_project
from duly.transfer import archive, foreign
from duly.transfer.importing import Importer, Report
from duly.transfer.readers import Line, read_rows

MEMORIES, GROUPS = "memories.jsonl", "groups.toml"
_OTHER_SALT = (
    "This project is in use, and cannot read the export's hashes of forgotten and erased text, so an old "
    "conversation that is sent again could bring such text back. A new --project keeps them."
)


@dataclass
class Source:
    lines: Iterator[Line]
    config: Config | None = None
    user_ids: str | None = None
    salt: str | None = None  # Only Duly's own export has one.
    engram: bool = False
    notes: list[str] = field(default_factory=list)


def open_source(path: Path) -> Source:
    path = path / MEMORIES if path.is_dir() else path
    lines = read_rows(path)
    first = next(lines, None)
    if first is None:
        raise ValidationError(f"{path} holds no rows.")
    row = first[1] if isinstance(first[1], dict) else {}
    if archive.HEADER in row:
        if row[archive.HEADER] != archive.FORMAT:
            raise ValidationError(f"{path} was exported by a newer version of Duly; upgrade Duly.")
        mode = "ignore-case" if row.get("ignore_case") else "exact"
        return Source(archive.rows(row, lines), parse(Config, row.get("config")), mode, str(row.get("salt")))
    if foreign.is_engram(row):
        groups = path.with_name(GROUPS)
        config, notes = _open_to_users(load_config(groups)) if groups.exists() else (None, [])
        return Source(chain([first], lines), config, "ignore-case", engram=True, notes=notes)
    return Source(chain([first], lines))


def _open_to_users(config: Config) -> tuple[Config, list[str]]:
    """Engram extracts a user's chat into shared topics. A group that has no others would refuse such an add."""
    groups, notes = dict(config.groups), []
    for name, group in config.groups.items():
        if not group.extractable("any user"):
            shared = {key: t.model_copy(update={"from_users": True}) for key, t in group.extractable("").items()}
            groups[name] = group.model_copy(update={"topics": group.topics | shared})
            notes += [
                f"{name}/{key} has from_users = true: as in Engram, all users see what any user adds." for key in shared
            ]
    return config.model_copy(update={"groups": groups}), notes


def import_file(
    settings: Settings,
    path: Path,
    defaults: dict[str, str | None],
    dry_run: bool,
    complain: Callable[[str, str], None],
    advance: Callable[[int, None], None],
) -> tuple[Report, list[str]]:
    """Returns what was done, and what the operator should know."""
    source = open_source(path)
    new = not has_project(settings.store, settings.project, settings.timeout)
    given = load_config(settings.config) if settings.config else None
    changes: dict[str, Any] = {"user_ids": settings.user_ids or source.user_ids} if new else {}
    if dry_run:  # It must not create even the store.
        changes |= {"config": None, **({"store": ":memory:"} if new else {})}
    runtime, admin = start(settings.model_copy(update=changes))
    with closing(runtime):
        call = Call(runtime, admin, "import")
        ignore_case = runtime.project(call.project_id).ignore_case
        if source.salt and ignore_case and source.user_ids == "exact":
            raise ConflictError("This export's user ids are exact, but the project ignores their case; use --project.")
        if source.engram and not ignore_case:
            source.notes.append("This project compares user ids exactly, where Engram ignored their letter case.")
        config = source.config if new and source.config and not given else _merge(call, given or call.config, source)
        with call.peek() as session:
            has_tombstones = session.tombstones.first() is not None
        if has_tombstones and source.salt not in (None, runtime.project(call.project_id).salt):
            source.notes.append(_OTHER_SALT)
        if not dry_run:
            with call.write() as session:
                configure(session, config)
                if source.salt and not session.tombstones.first():
                    session.touch_projects([call.project_id], salt=source.salt)
            call = Call(runtime, admin, "import")
            config = call.config
        importer = Importer(call, config, ignore_case, defaults, dry_run, complain, advance)
        report = importer.run(source.lines, own_format=source.salt is not None)
    if report.masked:
        source.notes.append(f"Secrets, such as keys or card numbers, became [secret] in {report.masked:,} of the rows.")
    return report, source.notes + (_llm_advice(config) if source.engram and not settings.model else [])


def _merge(call: Call, config: Config, source: Source) -> Config:
    """The file's topics join the project's. One that already holds memories stays as it is."""
    groups = dict(config.groups)
    with call.peek() as session:
        for name, group in (source.config.groups if source.config else {}).items():
            have = groups[name].topics if name in groups else {}
            held = {key: topic for key, topic in have.items() if session.memories.first(group=name, topic=key)}
            if clash := [key for key in held if key in group.topics and group.topics[key].scoping != held[key].scoping]:
                raise ConflictError(f'The topic "{clash[0]}" is scoped otherwise in this project; use --project.')
            kept = groups[name] if held else group
            groups[name] = kept.model_copy(update={"topics": {**group.topics, **have, **group.topics, **held}})
    return config.model_copy(update={"groups": groups})


def _llm_advice(config: Config) -> list[str]:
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
