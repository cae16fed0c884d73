"""Commands for whoever runs the store. They import the engine only when they run."""

import signal
import threading
from contextlib import closing
from typing import Annotated

from typer import Option, Typer

from duly.cli import options as o
from duly.cli import render
from duly.core.settings import load_settings

app = Typer()


@app.command()
def serve(
    host: Annotated[str, Option(envvar="DULY_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="DULY_PORT", min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
    store: o.Store = None,
    project: o.Project = None,
    config: o.Config = None,
    user_ids: o.UserIds = None,
) -> None:
    """Serve the API. DULY_API_KEY sets the admin key; without it, the first start creates one."""
    from duly.server.running import run

    run(load_settings(store=store, project=project, config=config, user_ids=user_ids), host, port)


@app.command()
def reindex(
    embedder: Annotated[str | None, Option(envvar="DULY_EMBEDDER", help="The embedder to move to.")] = None,
    store: o.Store = None,
) -> None:
    """Embed every memory again. If it is stopped, run it again and it goes on."""
    from duly.services import reindex
    from duly.services.runtime import Runtime

    with closing(Runtime(load_settings(store=store, embedder=embedder))) as runtime:
        with render.progress("Embedding") as advance:
            done = reindex.reindex(runtime, advance)
        render.say(f"Embedded {done:,} statements with {runtime.embedder.name}. Start Duly with that embedder.")


@app.command()
def worker(store: o.Store = None, project: o.Project = None, config: o.Config = None) -> None:
    """Work on the runs of every project, with no server."""
    from duly.pipeline.worker import Worker
    from duly.services.startup import start

    settings = load_settings(store=store, project=project, config=config)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    runtime, _ = start(settings.model_copy(update={"workers": settings.workers or 1}))
    with closing(runtime), Worker(runtime):
        print("The worker is running.", flush=True)
        stop.wait()
