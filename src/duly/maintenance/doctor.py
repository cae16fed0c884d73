"""Checks a set-up, and says what to do about each fault."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from duly.engine.messages import count
from duly.engine.runtime import Runtime
from duly.erasure import redaction
from duly.maintenance import health
from duly.maintenance.projects import load_config
from duly.schema.config import Topic
from duly.schema.errors import DulyError, UnavailableError
from duly.schema.records import now
from duly.schema.run_items import Item, Skips
from duly.schema.settings import Settings
from duly.store.opening import has_project
from duly.text.interpreter import make_interpreter
from duly.text.secrets import mask

_SLOW_QUEUE_SECONDS = 300
_NAMED = 10


class Finding(NamedTuple):
    check: str
    result: str  # ok, warning or failed
    detail: str


def _try(check: str, probe: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", probe())
    except DulyError as error:
        return Finding(check, "failed", error.detail)


def examine(settings: Settings) -> Iterator[Finding]:
    if config := settings.config:
        yield _try("configuration", lambda: f"Groups: {', '.join(load_config(config).groups)}.")
    try:
        if not has_project(settings.store, settings.project, settings.timeout):
            yield Finding("store", "warning", "The store or its project does not exist yet; first use creates it.")
            settings = settings.model_copy(update={"store": ":memory:"})
        runtime = Runtime(settings)
    except DulyError as error:
        yield Finding("start", "failed", error.detail)
        return
    with closing(runtime):
        if settings.store != ":memory:":
            yield _try("store", runtime.database.examine)
        yield _try("embedder", lambda: _embedder(runtime))
        yield _try("LLM", lambda: _model(runtime))
        yield _try("erasure", lambda: _erasure(runtime))
        yield _secrets(runtime)
        yield _queue(runtime)


def _embedder(runtime: Runtime) -> str:
    dimensions = len(runtime.embedder.embed(["dimensions"])[0])
    with runtime.database.peek() as session:
        runtime.check_embedder(session, dimensions if session.fact("embedder") else None)
    runtime.check_vectors()
    return f"{runtime.embedder.name}, {dimensions} dimensions."


def _model(runtime: Runtime) -> str:
    if runtime.model is None:
        return "None is set, so the local interpreter is used."
    interpreter = make_interpreter(runtime.settings, runtime.vectors, runtime.model)
    message = Item(kind="message", text="I keep bees, and I am allergic to peanuts.", said_at=now())
    if not interpreter.extract([message], {"Facts": Topic(description="Facts about the user.")}, Skips()):
        raise UnavailableError(f"{runtime.settings.model} answers, but found no fact in a plain sentence.")
    return f"{runtime.settings.model} extracts facts."


def _erasure(runtime: Runtime) -> str:
    redaction.scrub(runtime)
    return "None is unfinished."


def _secrets(runtime: Runtime) -> Finding:
    found: list[str] = []
    with runtime.database.peek() as session:
        projects = session.projects()
    for project in projects:
        with runtime.database.peek(project.id) as session:
            texts = ((m.memory_id, f"{m.content}\n{m.background or ''}") for m in session.memories.scan())
            found += dict.fromkeys(memory_id for memory_id, text in texts if mask(text) != text)
    if not found:
        return Finding("secrets", "ok", "No memory holds one.")
    shown = (
        "go into prompts, as DULY_SECRETS is keep" if runtime.settings.secrets == "keep" else "are masked in prompts"
    )
    detail = f"Found in {count(len(found))}; they {shown}. To remove them, erase {', '.join(found[:_NAMED])}"
    return Finding("secrets", "warning", detail + (" and run this again." if found[_NAMED:] else "."))


def _queue(runtime: Runtime) -> Finding:
    try:
        state = health.check(runtime)
    except DulyError as error:
        return Finding("runs", "failed", error.detail)
    detail = (
        f"{state.workers} workers; {state.queued_runs} runs queued, the oldest for {state.oldest_queued_seconds:g} s; "
        f"{state.buffered_runs} buffered; {state.failed_runs} failed."
    )
    stuck = state.queued_runs and (not state.workers or state.oldest_queued_seconds > _SLOW_QUEUE_SECONDS)
    if stuck:
        return Finding("runs", "warning", f"{detail} Start `duly worker`.")
    if state.failed_runs:
        return Finding("runs", "warning", f"{detail} Retry those on the console's Runs page.")
    return Finding("runs", "ok", detail)
