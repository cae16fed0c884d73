"""`duly.memories`."""

from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes
from duly.core.errors import ValidationError
from duly.core.inputs import ANY_DEPTH, plain

Topics = Sequence[Any]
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
    def add(
        self,
        input_data: Any,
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
        return self._send(routes.ADD, locals(), input=_envelope(input_data), input_data=None)

    def export(self, user_id: str | None = None) -> r.Export:
        """One user's memories in every group and of every status, with their history."""
        return self._send(routes.EXPORT_USER, locals())

    def search(
        self,
        query: str,
        *,
        topics: Topics | None = None,
        user_id: str | None = None,
        group: str | None = None,
        retrieval_config: Any = None,
        properties: Mapping[str, str] | None = None,
    ) -> r.MemoryList:
        """Search without leaving a receipt.

        `retrieval_config` is "hybrid", "vector", "bm25" or "fetch", or a mapping of `retrieval_type`, `limit`
        and `alpha`, or one of the Engram SDK's retrieval objects.
        """
        if isinstance(retrieval_config, str):
            retrieval_config = {"retrieval_type": retrieval_config}
        return self._send(routes.SEARCH, locals())

    def list(
        self,
        *,
        user_id: str | None = None,
        topics: Topics | None = None,
        status: str | None = None,
        include_inactive: bool = False,
        provenance: Mapping[str, str] | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.MemoryList:
        """One page of memories, newest first."""
        return self._send(routes.LIST_MEMORIES, locals())

    def get(
        self,
        memory_id: str,
        *,
        user_id: str | None = None,
        group: str | None = None,
        include_inactive: bool = False,
    ) -> r.Memory:
        """One memory. As in Engram, a user's memory needs its `user_id`."""
        return self._send(routes.GET_MEMORY, locals(), id=memory_id, memory_id=None)

    def history(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.History:
        """Every version of a memory, of those it replaced and of those that replaced it, oldest first."""
        return self._send(routes.HISTORY, locals(), id=memory_id, memory_id=None)

    def update(
        self,
        memory_id: str,
        content: str | None = None,
        *,
        pinned: bool | None = None,
        applies_to: Sequence[str] | None = None,
        name: str | None = None,
        part_id: str | None = None,
        user_id: str | None = None,
        group: str | None = None,
        actor: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Memory:
        """Edit or pin in place. It leaves a version, but no outcome to undo."""
        return self._send(routes.UPDATE_MEMORY, locals(), id=memory_id, memory_id=None)

    def feedback(
        self,
        memory_id: str,
        signal: str,
        replacement: str | None = None,
        duplicate_of: str | None = None,
        reason: str | None = None,
        *,
        part_id: str | None = None,
        receipt_id: str | None = None,
        user_id: str | None = None,
        group: str | None = None,
        actor: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Say that a memory is wrong ("correct"), a "duplicate" or "irrelevant"."""
        return self._send(routes.FEEDBACK, locals())

    def forget(
        self,
        ids: str | Sequence[str] = _ALL,
        hard: bool = False,
        *,
        user_id: str | None = None,
        group: str | None = None,
        properties: Mapping[str, str] | None = None,
        provenance: Mapping[str, str] | None = None,
        actor: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Forget these memories or, with `ids` left out, all of a user's in the group. `hard` erases them.

        With `provenance` and no user, it covers the shared memories from that source.
        """
        if ids is None:
            raise ValidationError("ids must not be None; to forget all of a user's memories, leave it out.")
        ids = [ids] if isinstance(ids, str) else ids
        return self._send(routes.FORGET, locals(), memory_ids=None if ids is _ALL else ids, ids=None)

    def delete(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.Outcome:
        """Forget one memory softly: `restore` or `undo` brings it back."""
        return self.forget([memory_id], user_id=user_id, group=group)

    def restore(
        self,
        memory_id: str,
        *,
        user_id: str | None = None,
        group: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Bring back a forgotten memory."""
        return self._send(routes.RESTORE, locals(), id=memory_id, memory_id=None)

    def erase(self, memory_id: str, *, user_id: str | None = None, group: str | None = None) -> r.Outcome:
        """Remove a memory, and those it replaced, for good."""
        return self.forget([memory_id], hard=True, user_id=user_id, group=group)
