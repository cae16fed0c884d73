"""The client."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self, Unpack

from duly.client.admin import Audit, Groups, Keys, Tokens
from duly.client.evaluation import Evaluations
from duly.client.items import Items
from duly.client.memories import Memories, Topics
from duly.client.records import Outcomes, Receipts, Runs
from duly.client.reviews import Reviews
from duly.client.transport import Namespace, Strings, Transport, sends
from duly.schema import names, routes
from duly.schema import results as r
from duly.schema.settings import Options, Settings, load_settings


def connect(settings: Settings) -> Transport:
    """Each side is imported only when used: a remote client loads no database library."""
    if settings.is_remote:
        from duly.client.http import Http

        return Http(settings)
    from duly.client.embedded import Embedded

    return Embedded(settings)


class Duly(Namespace):
    """Opens a SQLite file or a `postgresql://` URL as its admin, or connects to a server with `api_key`.

    Any other setting may be given as a keyword, or as a `DULY_*` variable. One client serves many threads.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        api_key: str | None = None,
        config: str | os.PathLike[str] | None = None,
        project: str | None = None,
        **settings: Unpack[Options],
    ) -> None:
        address = os.fspath(store) if isinstance(store, os.PathLike) else store
        transport = connect(load_settings(store=address, api_key=api_key, config=config, project=project, **settings))
        super().__init__(transport)
        self.memories = Memories(transport)
        self.receipts = Receipts(transport)
        self.outcomes = Outcomes(transport)
        self.runs = Runs(transport)
        self.reviews = Reviews(transport)
        self.evaluation = Evaluations(transport)
        self.items = Items(transport)
        self.groups = Groups(transport)
        self.keys = Keys(transport)
        self.tokens = Tokens(transport)
        self.audit = Audit(transport)

    @sends(routes.REMEMBER)
    def remember(
        self,
        content: str,
        *,
        user_id: str | None = None,
        topic: str | None = None,
        pinned: bool = False,
        expires_at: datetime | str | None = None,
        applies_to: Strings | None = None,
        name: str | None = None,
        provenance: Mapping[str, str] | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        actor: names.Actor | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Store one statement as given, at once. An exact repeat reinforces the one already there."""

    @sends(routes.RECALL)
    def recall(
        self,
        query: str,
        *,
        user_id: str | None = None,
        topics: Topics | None = None,
        limit: int = 10,
        min_score: float | None = None,
        max_tokens: int | None = None,
        history: Sequence[Mapping[str, Any] | str] | None = None,
        paths: Strings | None = None,
        ask: bool = False,
        trace_id: str | None = None,
        receipt_id: str | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> r.Receipt:
        """Find what bears on a query. Put the receipt's `context` in the prompt, and keep its `id`."""

    @sends(routes.FEEDBACK)
    def feedback(
        self,
        receipt_id: str | None = None,
        signal: names.AnswerSignal | None = None,
        *,
        correction: str | None = None,
        comment: str | None = None,
        chips: Strings | None = None,
        answer: str | None = None,
        rating: int | None = None,
        score: float | None = None,
        edited_output: str | None = None,
        fields: Mapping[str, str | float | bool | None] | None = None,
        about: names.About | None = None,
        share: bool = False,
        trusted: bool = False,
        widen: bool = False,
        topic: str | None = None,
        name: str | None = None,
        applies_to: Strings | None = None,
        provenance: Mapping[str, str] | None = None,
        user_id: str | None = None,
        cited_memory_ids: Strings | None = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        output: str | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        actor: names.Actor | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Judge an answer. The outcome says what changed, or what Duly needs to know first."""

    @sends(routes.CONFIRM, outcome_id="id")
    def confirm(
        self, outcome_id: str, retire: Strings, *, user_id: str | None = None, idempotency_key: str | None = None
    ) -> r.Outcome:
        """Settle an outcome's conflicts: retire those named, and keep the rest."""

    @sends(routes.UNDO, outcome_id="id")
    def undo(self, outcome_id: str, *, user_id: str | None = None, idempotency_key: str | None = None) -> r.Outcome:
        """Reverse an outcome. Raises ConflictError if a later change stands in the way."""

    @sends(routes.ERASE_USER)
    def erase_user(self, user_id: str, *, idempotency_key: str | None = None) -> r.Erasure:
        """Remove everything about a user, for good."""

    @sends(routes.PREVIEW_ERASURE)
    def preview_erasure(self, user_id: str) -> r.MemoryList:
        """List the live shared memories, such as lessons, that `erase_user` would take away from everyone."""

    def close(self) -> None:
        """Finish the runs in hand, and let go of the store or the server."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
