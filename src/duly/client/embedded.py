"""Runs the operations in this process, as the project's admin."""

import os
import weakref
from contextlib import ExitStack
from typing import Any

from duly.dispatch import dispatch
from duly.engine.runtime import Runtime
from duly.maintenance.startup import start
from duly.runs.worker import Worker
from duly.schema.errors import UnavailableError
from duly.schema.process import PerProcess
from duly.schema.routes import A, Route
from duly.schema.settings import Settings


class _Working:
    """One process's runtime, with its worker."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.held = ExitStack()
        self.held.callback(runtime.close)
        self.held.enter_context(Worker(runtime))


class Embedded:
    def __init__(self, settings: Settings) -> None:
        first, self._admin = start(settings)
        opener = os.getpid()
        # A forked child needs its own locks, cache and worker.
        self._working = PerProcess(
            lambda: _Working(first if os.getpid() == opener else Runtime(settings, first.database))
        )
        self._working.get()
        self._closer = weakref.finalize(self, _stop, self._working)

    def send(self, route: Route[Any, A], data: dict[str, Any]) -> A:
        if not self._closer.alive:
            raise UnavailableError("This client has been closed.")
        return dispatch(self._working.get().runtime, self._admin, route, data)

    def close(self) -> None:
        self._closer()


def _stop(working: PerProcess[_Working]) -> None:
    if own := working.peek():
        own.held.close()
