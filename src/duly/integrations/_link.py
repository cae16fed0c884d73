"""What every integration does with a client, and what it does when Duly cannot be reached."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from duly.client.asynchronous import AsyncDuly, synchronous
from duly.client.synchronous import Duly
from duly.schema.errors import DulyError, NotFoundError
from duly.schema.results import Receipt

log = logging.getLogger("duly.integrations")
_STEP_CHARS, _EARLIER_TURNS = 2000, 20

Said = Sequence[tuple[str, str]]
"""The (role, text) pairs of some turns."""


def step(
    span_id: str | None, name: str, arguments: object, agent: str | None = None, *, failed: bool = False
) -> dict[str, Any]:
    shown = arguments if len(str(arguments)) <= _STEP_CHARS else str(arguments)[:_STEP_CHARS]
    taken = {"span_id": span_id, "agent": agent, "action": {"name": name, "arguments": shown}}
    return {**taken, "status": "error"} if failed else taken


def _as_context(earlier: Said) -> list[dict[str, Any]]:
    said = [{"role": role, "content": text[-_STEP_CHARS:], "context": True} for role, text in earlier if text.strip()]
    return said[-_EARLIER_TURNS:]


class Link:
    def __init__(self, duly: Duly | AsyncDuly, framework: str, fail: bool, options: Mapping[str, Any]) -> None:
        """`options` are arguments of `recall`, such as group, properties, limit and max_tokens."""
        self.duly = synchronous(duly)
        self._framework, self._fail, self._options = framework, fail, options
        self.scope: dict[str, Any] = {key: options[key] for key in ("group", "properties") if key in options}

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except DulyError as error:
            if self._fail:
                raise
            log.warning("Carrying on without Duly: %s", error.detail)

    def recall(self, query: str, user_id: str | None, earlier: Said, receipt_id: str | None = None) -> Receipt | None:
        with self.guarded():
            asked = query if query.strip() else "(no text)"
            options: dict[str, Any] = {"history": _as_context(earlier)[-2:], **self._options}
            try:
                return self.duly.recall(asked, user_id=user_id, receipt_id=receipt_id, **options)
            except NotFoundError:  # The receipt has been erased or pruned while a graph was paused.
                return self.duly.recall(asked, user_id=user_id, **options)
        return None

    def attach(self, receipt_id: str | None, output: str | None = None, steps: Sequence[dict[str, Any]] = ()) -> None:
        if receipt_id and (output or steps):
            with self.guarded():
                metadata = {"framework": self._framework}
                self.duly.receipts.attach(receipt_id, output=output or None, steps=steps, metadata=metadata)

    def add(self, messages: Said, user_id: str | None, earlier: Said) -> None:
        turn = [{"role": role, "content": text} for role, text in messages if text.strip()]
        if turn and user_id:
            with self.guarded():
                self.duly.memories.add([*_as_context(earlier), *turn], user_id=user_id, **self.scope)
