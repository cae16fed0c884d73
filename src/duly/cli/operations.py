"""Commands for whoever runs the store. They import the engine only when they run."""

import json as jsonlib
import signal
import threading
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from duly.cli import options as o
from duly.cli import render
from duly.cli.logs import log_as_json
from duly.client.synchronous import connect
from duly.schema.errors import UnavailableError
from duly.schema.settings import load_settings

app = Typer()


@app.command()
def serve(
    host: Annotated[str, Option(envvar="DULY_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="DULY_PORT", min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
    store: o.OwnStore = None,
    project: o.Project = None,
    config: o.Config = None,
    user_ids: o.UserIds = None,
) -> None:
    """Serve the API. DULY_API_KEY sets the admin key; without it, the first start creates one."""
    from duly.server.running import run

    settings = load_settings(store=store, project=project, config=config, user_ids=user_ids)
    log_as_json(settings.log_level)
    run(settings, host, port)


@app.command()
def reindex(
    embedder: Annotated[str | None, Option(envvar="DULY_EMBEDDER", help="The embedder to move to.")] = None,
    store: o.OwnStore = None,
) -> None:
    """Embed every memory again. If it is stopped, run it again and it goes on."""
    from duly.engine.runtime import Runtime
    from duly.maintenance import reindex

    settings = load_settings(store=store, embedder=embedder)
    o.require_project(settings)
    with closing(Runtime(settings)) as runtime:
        with render.progress("Embedding") as advance:
            done = reindex.reindex(runtime, advance)
        render.say(f"Embedded {done:,} memories with {runtime.embedder.name}. Start Duly with that embedder.")


@app.command()
def worker(store: o.OwnStore = None, project: o.Project = None, config: o.Config = None) -> None:
    """Work on the runs of every project, with no server."""
    from duly.maintenance.startup import start
    from duly.runs.worker import Worker

    settings = load_settings(store=store, project=project, config=config)
    log_as_json(settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    runtime, _ = start(settings.model_copy(update={"workers": settings.workers or 1}))
    with closing(runtime), Worker(runtime):
        print("The worker is running.", flush=True)
        stop.wait()


@app.command()
def prune(store: o.OwnStore = None, project: o.Project = None, json: o.Json = False) -> None:
    """Apply every project's retention now, and on PostgreSQL index the large scopes."""
    from duly.maintenance import retention

    with o.existing(store, project) as call:
        counts = retention.prune(call.runtime)
    if json:
        return print(jsonlib.dumps(counts))
    indexes = counts.pop("vector_indexes")
    render.table(("Removed", "Count"), ((name.replace("_", " "), count) for name, count in counts.items()))
    if indexes:
        render.say(f"Large scopes with a vector index: {indexes}")


@app.command()
def backup(
    target: Annotated[Path, Argument(help="A new file.")], store: o.OwnStore = None, project: o.Project = None
) -> None:
    """Copy a whole SQLite store, while it is in use."""
    with o.existing(store, project) as call:
        call.runtime.database.backup(target)
    render.say(f"Wrote {target}. To restore it, open it as the store.")


@app.command()
def doctor(store: o.OwnStore = None, project: o.Project = None, config: o.Config = None, json: o.Json = False) -> None:
    """Check the store, the embedder, the LLM and the queue."""
    from duly.maintenance.doctor import examine

    findings = list(examine(load_settings(store=store, project=project, config=config)))
    if json:
        print(jsonlib.dumps([finding._asdict() for finding in findings]))
    else:
        render.table(("Check", "Result", "Detail"), findings)
    raise Exit(int(any(finding.result == "failed" for finding in findings)))


@app.command()
def mcp(
    user: Annotated[str, Option("--user", "--user-id", "-u", envvar="DULY_USER", help="Whose memory the tools use.")],
    group: o.Group = None,
    properties: o.Properties = None,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
) -> None:
    """Serve one user's memory to an MCP client, over stdio."""
    if not find_spec("mcp"):
        raise UnavailableError('MCP needs the extra "mcp": install Duly with [mcp].')
    from duly.integrations._mcp import build

    scope = {"user_id": user, "group": group or "default", "properties": o.pairs(properties) or {}}
    with closing(connect(load_settings(store=store, project=project, api_key=api_key))) as transport:
        build(lambda _, route, data: transport.send(route, {**data, **scope})).run()
