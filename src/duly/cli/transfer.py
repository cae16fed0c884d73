"""Moving memories in and out."""

import json as jsonlib
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from duly.cli import options as o
from duly.cli import render
from duly.engine.messages import count
from duly.schema.errors import ValidationError
from duly.schema.settings import load_settings

app = typer.Typer()
_SQLITE = b"SQLite format 3\x00"


@app.command()
def export_engram(
    out: Annotated[Path, Option("--out", "-o", help="The folder to write to, or to resume in.")] = Path(
        "engram-export"
    ),
    key: Annotated[str | None, Option("--api-key", envvar="ENGRAM_API_KEY", help="The Engram project's key.")] = None,
    url: Annotated[
        str, Option("--base-url", envvar="ENGRAM_BASE_URL", help="Engram's address.")
    ] = "https://api.engram.weaviate.io",
    users: Annotated[list[str] | None, Option("--user", help="A user's id.")] = None,
    users_file: Annotated[Path | None, Option(help="A file with one user id on each line.")] = None,
    properties: Annotated[
        list[str] | None, Option("--property", metavar="KEY=VALUE", help="A value by which to split a full slice.")
    ] = None,
    pause: Annotated[float, Option(min=0, help="Seconds before the first retry; it doubles.")] = 1,
) -> None:
    """Copy a project out of Weaviate Engram. It only reads, and a rerun resumes."""
    from duly.transfer import engram
    from duly.transfer.readers import open_text

    if not key:
        raise ValidationError("Give the Engram key in ENGRAM_API_KEY or --api-key.")
    listed = []
    if users_file:
        with open_text(users_file) as (file, _):
            listed = list(file)
    values = defaultdict(list)
    for pair in properties or ():
        for name, value in (o.pairs([pair]) or {}).items():
            values[name].append(value)
    ids = [user.strip() for user in (*(users or ()), *listed) if user.strip()]
    with closing(engram.EngramReader(url, key, pause)) as reader, render.progress("Exporting") as advance:
        summary = engram.export(reader, out, ids, values, advance)
    render.say(f"Exported {count(summary.memories)} to {out}. Compare that with the total in Engram's console.")
    if summary.read_earlier:
        render.say(f"Slices kept from an earlier run: {summary.read_earlier:,}. For a fresh copy, use a new folder.")
    for label in summary.unproven:
        render.say(f"Unproven, as Engram returns at most {engram.CAP}: {label}")
    for label in summary.refused:
        render.say(f"Not read: {label}")
    render.say(f"Next: duly import {out}")
    raise typer.Exit(1 if summary.refused else 0)


@app.command("import")
def import_(
    paths: Annotated[list[Path], Argument(help="An Engram or Duly export, mem0's pages, CSV or JSON Lines.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Check the file and change nothing.")] = False,
    user: Annotated[str | None, Option("--user", "--user-id", "-u", help="The user of rows that name none.")] = None,
    topic: Annotated[str | None, Option(help="The topic of rows that name none.")] = None,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="For dates such as 01/02/2024, if none shows it.")
    ] = None,
    merge_agents: Annotated[
        bool, Option("--merge-agents", help="Let mem0's agents share each user's memories.")
    ] = False,
    group: o.Group = None,
    store: o.OwnStore = None,
    project: o.Project = None,
    config: o.Config = None,
    user_ids: o.UserIds = None,
    json: o.Json = False,
) -> None:
    """Import memories. Bad rows are named and left out, and a newer export brings the store up to date."""
    from duly.transfer.foreign import Options
    from duly.transfer.source import import_files

    def complain(place: str, problem: str) -> None:
        print(render.clean(f"{place}: {problem}"), file=sys.stderr)

    settings = load_settings(store=store, project=project, config=config, user_ids=user_ids)
    with render.progress("Importing") as advance:
        options = Options(user, group, topic, date_order, merge_agents)
        report, notes = import_files(settings, paths, options, dry_run, complain, advance)
    if json:
        print(jsonlib.dumps({**vars(report), "dry_run": dry_run, "notes": notes}))
    else:
        verb = "Would import" if dry_run else "Imported"
        render.say(f"{verb} {count(report.imported)}; {report.present:,} already there; bad rows: {report.bad:,}.")
        if report.updated or report.forgotten or report.erased:
            changed = f"updated: {report.updated:,}; forgotten: {report.forgotten:,}; erased: {report.erased:,}"
            render.say(f"To match the source, {'would be ' * dry_run}{changed}.")
        for note in notes:
            render.say(note)
    raise typer.Exit(1 if report.bad else 0)


@app.command()
def export(
    path: Annotated[Path | None, Argument(help="The file to write; without it, standard output.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="The same as PATH.")] = None,
    user: Annotated[str | None, Option("--user", "--user-id", "-u", help="Only this user.")] = None,
    store: o.OwnStore = None,
    project: o.Project = None,
) -> None:
    """Export a project or one user, with all history, for `duly import`."""
    from duly.transfer import archive

    path = path or out
    if path and path.is_dir():
        raise ValidationError(f"{path} is a folder; name the file to write.")
    if path and path.is_file():
        with path.open("rb") as existing:
            if existing.read(len(_SQLITE)) == _SQLITE:
                raise ValidationError(
                    f"{path} is a database, which the export would overwrite; --store names the store."
                )
    with o.existing(store, project) as call:
        if path is None:
            counts = archive.export(call, sys.stdout, user)
        else:
            # Written beside the target first, so that a failed export never replaces a good one.
            partial = path.with_name(f"{path.name}.partial")
            try:
                with partial.open("w", encoding="utf-8", newline="\n") as file:
                    counts = archive.export(call, file, user)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    print(f"Exported {counts.total():,} rows.", file=sys.stderr)
