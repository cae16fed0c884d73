"""`duly.memories`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel

from duly.client.transport import Namespace, Strings, described_by, sends
from duly.schema import names, routes
from duly.schema import results as r
from duly.schema.errors import ValidationError
from duly.schema.inputs import ANY_DEPTH, plain


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


Structured = Mapping[str, Any] | BaseModel | _Dataclass
"""A JSON object, or one of the Engram SDK's objects."""
Topics = list[Any] | tuple[Any, ...]
"""Topic names, or `{"name": ..., "properties": {...}}`, or the Engram SDK's `Topic`."""

_ALL: Any = ...


def _envelope(given: Any) -> Any:
    """Engram's `input` object, from any of the forms that its SDK takes."""
    if isinstance(given, str):
        return {"string": {"content": [given]}}
    data = plain(given, ANY_DEPTH)
    if isinstance(data, list):
        if data and all(isinstance(item, str) for item in data):
            return {"string": {"content": data}}
        extracted = data and all(isinstance(item, dict) and "topic" in item and "role" not in item for item in data)
        return {"pre_extracted": {"items": data}} if extracted else {"conversation": {"messages": data}}
    for field, kind in (("messages", "conversation"), ("items", "pre_extracted"), ("content", "string")):
        if isinstance(data, dict) and field in data:
            return {kind: data}
    return data


class Memories(Namespace):
    @described_by(routes.ADD, input_data="input")
    def add(
        self,
        input_data: str | Structured | Sequence[str | Structured],
        *,
        user_id: str | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        trace_id: str | None = None,
        provenance: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> r.Run:
        """Queue text for extraction, and return its run at once.

        It takes a string, a list of strings, of chat messages or of `{"content", "topic"}` items, or one of the
        Engram SDK's input objects.
        """
        scope = {"user_id": user_id, "group": group, "properties": properties}
        origin = {"trace_id": trace_id, "provenance": provenance}
        return self._send(routes.ADD, input=_envelope(input_data), **scope, **origin, idempotency_key=idempotency_key)

    @sends(routes.EXPORT_USER)
    def export(self, user_id: str | None = None) -> r.Export:
        """One user's memories in every group and of every status, with their history."""

    @described_by(routes.SEARCH)
    def search(
        self,
        query: str,
        *,
        topics: Topics | None = None,
        user_id: str | None = None,
        group: str | None = None,
        retrieval_config: names.RetrievalType | Structured | None = None,
        properties: Mapping[str, str] | None = None,
        as_of: datetime | str | None = None,
    ) -> r.MemoryList:
        """Search without leaving a receipt.

        `retrieval_config` is "hybrid", "vector", "bm25" or "fetch", or a mapping of `retrieval_type`, `limit`
        and `alpha`, or one of the Engram SDK's retrieval objects.
        """
        if isinstance(retrieval_config, str):
            retrieval_config = {"retrieval_type": retrieval_config}
        scope = {"topics": topics, "user_id": user_id, "group": group, "properties": properties}
        return self._send(routes.SEARCH, query=query, retrieval_config=retrieval_config, as_of=as_of, **scope)

    @sends(routes.LIST_MEMORIES)
    def list(
        self,
        *,
        user_id: str | None = None,
        topics: Topics | None = None,
        status: names.Status | None = None,
        include_inactive: bool = False,
        as_of: datetime | str | None = None,
        provenance: Mapping[str, str] | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.MemoryList:
        """One page of memories, newest first."""

    @sends(routes.GET_MEMORY, memory_id="id")
    def get(
        self, memory_id: str, *, user_id: str | None = None, group: str | None = None, include_inactive: bool = False
    ) -> r.Memory:
        """One memory. As in Engram, a user's memory needs its `user_id`."""

    @sends(routes.HISTORY, memory_id="id")
    def history(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.History:
        """Every version of a memory, of those it replaced and of those that replaced it, oldest first."""

    @sends(routes.UPDATE_MEMORY, memory_id="id")
    def update(
        self,
        memory_id: str,
        content: str | None = None,
        *,
        pinned: bool | None = None,
        expires_at: datetime | str | None = None,
        applies_to: Strings | None = None,
        name: str | None = None,
        part_id: str | None = None,
        user_id: str | None = None,
        group: str | None = None,
        actor: names.Actor | None = None,
        idempotency_key: str | None = None,
    ) -> r.Memory:
        """Edit or pin in place. It leaves a version, but no outcome to undo."""

    @sends(routes.FEEDBACK)
    def feedback(
        self,
        memory_id: str,
        signal: names.MemorySignal,
        replacement: str | None = None,
        duplicate_of: str | None = None,
        reason: str | None = None,
        *,
        part_id: str | None = None,
        receipt_id: str | None = None,
        user_id: str | None = None,
        group: str | None = None,
        actor: names.Actor | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Say that a memory is wrong ("correct"), a "duplicate" or "irrelevant"."""

    @described_by(routes.FORGET, ids="memory_ids")
    def forget(
        self,
        ids: str | Sequence[str] = _ALL,
        hard: bool = False,
        *,
        user_id: str | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        provenance: Mapping[str, str] | None = None,
        actor: names.Actor | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Forget these memories or, with `ids` left out, all of a user's in the group. `hard` erases them.

        With `provenance` and no user, it covers the shared memories from that source.
        """
        if ids is None:
            raise ValidationError("ids must not be None; to forget all of a user's memories, leave it out.")
        named = {} if ids is _ALL else {"memory_ids": [ids] if isinstance(ids, str) else ids}
        scope = {"user_id": user_id, "group": group, "properties": properties, "provenance": provenance}
        return self._send(routes.FORGET, **named, **scope, hard=hard, actor=actor, idempotency_key=idempotency_key)

    @described_by(routes.ERASE_MEMORY, memory_id="id")
    def delete(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.Outcome:
        """Forget one memory softly: `restore` or `undo` brings it back."""
        return self.forget([memory_id], user_id=user_id, group=group)

    @sends(routes.RESTORE, memory_id="id")
    def restore(
        self,
        memory_id: str,
        *,
        user_id: str | None = None,
        group: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Bring back a forgotten memory."""

    @sends(routes.DISABLE, memory_id="id")
    def disable(self, memory_id: str, *, group: str | None = None, idempotency_key: str | None = None) -> r.Outcome:
        """Switch a lesson off. Retention never erases it, and `restore` switches it on again."""

    @described_by(routes.ERASE_MEMORY, memory_id="id")
    def erase(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.Outcome:
        """Remove a memory, and those it replaced, for good."""
        return self.forget([memory_id], hard=True, user_id=user_id, group=group)
