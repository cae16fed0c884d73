"""Runs the operations in this process, as the project's admin."""

import weakref
from contextlib import ExitStack
from typing import Any

from duly.client.transport import A
from duly.core.errors import UnavailableError
from duly.core.routes import Route
from duly.core.settings import Settings
from duly.pipeline.worker import Worker
from duly.services.dispatch import dispatch
from duly.services.startup import start


class Embedded:
    def __init__(self, settings: Settings) -> None:
        self.runtime, self.caller = start(settings)
        held = ExitStack()
        held.callback(self.runtime.close)
        held.enter_context(Worker(self.runtime))
        self._closer = weakref.finalize(self, held.close)

    def send(self, route: Route[A], data: dict[str, Any]) -> A:
        if not self._closer.alive:
            raise UnavailableError("This client has been closed.")
        return dispatch(self.runtime, self.caller, route, data)

    def close(self) -> None:
        self._closer()
