"""Commands that look at and remove memories."""

from typing import Annotated

import typer
from typer import Argument, Option

from duly import Duly
from duly.cli import options as o
from duly.cli import render
from duly.schema.errors import ValidationError
from duly.schema.results import MemoryList

app = typer.Typer()
MemoryId = Annotated[str, Argument(help="The memory's id.")]


@app.command("list")
@o.connected
def list_memories(
    duly: Duly,
    user: o.User = None,
    topic: Annotated[list[str] | None, Option(help="Only this topic.")] = None,
    everything: Annotated[bool, Option("--all", help="Also those that are replaced or forgotten.")] = False,
    group: o.Group = None,
    properties: o.Properties = None,
    json: o.Json = False,
) -> None:
    """List a user's memories and the shared ones, newest first."""
    found, cursor = [], None
    while True:
        page = duly.memories.list(
            user_id=user,
            topics=topic,
            include_inactive=everything,
            group=group,
            properties=o.pairs(properties),
            limit=100,
            cursor=cursor,
        )
        found += page.memories
        if not (cursor := page.next_cursor):
            break
    if json:
        return render.as_json(MemoryList(memories=found, total=len(found)))
    rows = ((m.content, m.topic, "pinned" if m.pinned and m.status == "active" else m.status, m.id) for m in found)
    render.table(
        ("Memory", "Topic", "Status", "Id"), rows, "No memories" + ("." if user else " are shared; try --user.")
    )


@app.command()
@o.connected
def history(duly: Duly, memory_id: MemoryId, user: o.User = None, json: o.Json = False) -> None:
    """Show how a memory came to be, and what became of it."""
    versions = duly.memories.history(memory_id, user_id=user)
    if json:
        return render.as_json(versions)
    rows = ((v.created_at, v.action, v.content, v.source.signal, v.source.outcome_id) for v in versions)
    render.table(("When (UTC)", "Change", "Memory", "Cause", "Outcome id"), rows)


@app.command()
@o.connected
def forget(
    duly: Duly,
    ids: Annotated[list[str] | None, Argument(help="The memories' ids.")] = None,
    everything: Annotated[bool, Option("--all", help="All of the user's memories in the group.")] = False,
    hard: Annotated[bool, Option("--hard", help="Erase for good. It cannot be undone.")] = False,
    user: o.User = None,
    group: o.Group = None,
    json: o.Json = False,
) -> None:
    """Forget memories."""
    if bool(ids) == everything:
        raise ValidationError("Give either the ids of memories, or --all with --user.")
    if ids:
        render.outcome(duly.memories.forget(ids, hard, user_id=user, group=group), json)
    else:
        render.outcome(duly.memories.forget(hard=hard, user_id=user, group=group), json)


@app.command()
@o.connected
def restore(duly: Duly, memory_id: MemoryId, json: o.Json = False) -> None:
    """Bring back a forgotten memory."""
    render.outcome(duly.memories.restore(memory_id), json)


@app.command()
@o.connected
def erase_user(
    duly: Duly,
    user: Annotated[str, Argument(help="The user's id.")],
    yes: o.Yes = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the shared memories that would go too.")] = False,
    json: o.Json = False,
) -> None:
    """Remove everything about a user, for good."""
    if dry_run or not yes:
        shared = duly.preview_erasure(user)
        if dry_run and json:
            return render.as_json(shared)
        if not json:
            rows = ((memory.content, memory.id) for memory in shared)
            render.table(("All users would lose", "Id"), rows, "No shared memory would be lost.")
        if dry_run:
            return None
        typer.confirm(f"Erase all about {render.clean(user)}? It cannot be undone.", abort=True, err=True)
    erased = duly.erase_user(user)
    if json:
        return render.as_json(erased)
    render.table(("Erased", "Count"), erased)
