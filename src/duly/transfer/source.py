"""Tells what a file is, readies the project for it, and leads the import."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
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
from duly.transfer import aftermath, archive, configuration, engram, foreign, survey
from duly.transfer.importing import Importer, Report
from duly.transfer.readers import Line, read_rows

_OTHER_SALT = (
    "This project is in use, and cannot read the export's hashes of forgotten and erased text, so an old "
    "conversation that is sent again could bring such text back. A new --project keeps them."
)


@dataclass
class Source:
    paths: Sequence[Path]
    config: Config | None = None
    user_ids: str | None = None
    salt: str | None = None  # Only Duly's own export has one.
    engram: bool = False
    read_at: dict[str, datetime] = field(default_factory=dict)  # When each of Engram's slices was read whole.

    def lines(self) -> Iterator[Line]:
        for path in self.paths:
            rows = read_rows(path, foreign.CONTENT, foreign.COLUMNS)
            for place, row in archive.rows(rows) if self.salt else rows:
                yield f"{path.name}, {place}", row


def open_source(given: Sequence[Path]) -> Source:
    paths = [path / engram.MEMORIES if path.is_dir() else path for path in given]
    first = next(Source(paths).lines(), None)
    if first is None and not paths[0].with_name(engram.JOURNAL).exists():
        raise ValidationError(f"{paths[0]} holds no rows.")
    row = first[1] if first and isinstance(first[1], dict) else {}
    if len(paths) > 1 and (archive.HEADER in row or foreign.is_engram(row)):
        raise ValidationError("Import one export of Duly or of Engram at a time.")
    if archive.HEADER in row:
        if row[archive.HEADER] != archive.FORMAT:
            raise ValidationError(f"{paths[0]} was exported by a newer version of Duly; upgrade Duly.")
        mode = "ignore-case" if row.get("ignore_case") else "exact"
        return Source(paths, parse(Config, row.get("config")), mode, str(row.get("salt")))
    if first is None or foreign.is_engram(row):
        groups = paths[0].with_name(engram.GROUPS)
        config = load_config(groups) if groups.exists() else None
        read_at = engram.read_whole(paths[0].parent) if paths[0].name == engram.MEMORIES else {}
        return Source(paths, config, "ignore-case", engram=True, read_at=read_at)
    return Source(paths)


def import_files(
    settings: Settings,
    paths: Sequence[Path],
    options: foreign.Options,
    dry_run: bool,
    complain: Callable[[str, str], None],
    advance: Callable[[int, None], None],
) -> tuple[Report, list[str]]:
    """Returns what was done, and what the operator should know."""
    source = open_source(paths)
    seen = survey.Survey() if source.salt else survey.survey(source.lines(), options.user_id)
    if not options.date_order and len(seen.orders) == 1:
        options = replace(options, date_order=seen.orders.pop())
    new = not has_project(settings.store, settings.project, settings.timeout)
    given = load_config(settings.config) if settings.config else None
    changes: dict[str, Any] = {"user_ids": settings.user_ids or source.user_ids} if new else {}
    if dry_run:  # It must not create even the store.
        changes |= {"config": None, **({"store": ":memory:"} if new else {})}
    runtime, admin = start(settings.model_copy(update=changes))
    with closing(runtime):
        runtime.check_vectors()
        call = Call(runtime, admin, "import")
        config, notes = _choose_config(call, source, given)
        if not (options.merge_agents or options.keeps_agents_apart(config)):
            survey.check_agents(call, seen.agents)
        if not dry_run:
            with call.write() as session:
                configure(session, config)
                if source.salt and not session.tombstones.first():
                    session.touch_projects([call.project_id], salt=source.salt)
            call = Call(runtime, admin, "import")
            config = call.config
        importer = Importer(call, config, options, own_format=bool(source.salt), dry_run=dry_run, complain=complain)
        report = importer.run(source.lines(), advance)
        if source.salt:
            report.erased = aftermath.repeat_erasures(call, source.salt, importer.tombstones, dry_run)
        elif source.read_at and not report.bad:
            report.forgotten = aftermath.forget_missing(call, source.read_at, importer.seen, dry_run)
    if not source.salt and (problem := survey.missing_pages(source.paths, seen.rows)):
        report.bad += 1
        complain(paths[-1].name, problem)
    notes += report.notes
    if source.engram and not settings.model:
        notes += configuration.engram_notes(config)
    return report, notes


def _choose_config(call: Call, source: Source, given: Config | None) -> tuple[Config, list[str]]:
    """An empty project takes the file's configuration, unless one is given. One in use keeps its own."""
    project, notes = call.runtime.project(call.project_id), []
    if source.salt and project.ignore_case and source.user_ids == "exact":
        raise ConflictError("This export's user ids are exact, but the project ignores their case; use --project.")
    if source.engram and not project.ignore_case:
        notes.append("This project compares user ids exactly, where Engram ignored their letter case.")
    with call.peek() as session:
        used, has_tombstones = configuration.in_use(session), session.tombstones.first()
    if has_tombstones and source.salt not in (None, project.salt):
        notes.append(_OTHER_SALT)
    if source.config is None:
        return given or call.config, notes
    theirs, opened = configuration.open_to_users(source.config) if source.engram else (source.config, [])
    config = configuration.widen(given or call.config, theirs) if used or given else theirs
    for name, key in opened:
        if config.groups[name].topics[key].from_users:
            notes.append(f"{name}/{key} has from_users = true: as in Engram, all users see what any user adds.")
    return config, notes + configuration.differences(config, theirs)
