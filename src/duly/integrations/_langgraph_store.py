"""LangGraph's `BaseStore`, on Duly's items."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
from langgraph.store.base.embed import get_text_at_path

from duly.client.asynchronous import AsyncDuly, synchronous
from duly.client.synchronous import Duly

_FIELDS = {"namespace", "key", "value", "created_at", "updated_at"}


def _fits(namespace: tuple[str, ...], condition: Any) -> bool:
    path = tuple(condition.path)
    part = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(want in ("*", have) for want, have in zip(path, part, strict=True))


class DulyStore(BaseStore):
    """`user_id` ties items to a user, so that erasing the user erases them. It is an id, or a function of the
    item's namespace."""

    def __init__(
        self, duly: Duly | AsyncDuly, *, user_id: str | Callable[[tuple[str, ...]], str | None] | None = None
    ) -> None:
        self._items = synchronous(duly).items
        self._user_id = user_id

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch do not see its writes."""
        listed = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in listed]
        for op in listed:
            if isinstance(op, PutOp):
                self._put(op)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _put(self, op: PutOp) -> None:
        if op.value is None:
            return self._items.delete(op.namespace, op.key)
        value, paths = dict(op.value), ["$"] if op.index is None else op.index or []
        text = "\n".join(text for path in paths for text in get_text_at_path(value, path))
        user_id = self._user_id(op.namespace) if callable(self._user_id) else self._user_id
        self._items.put(op.namespace, op.key, value, text=text or None, user_id=user_id)

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            found = self._items.search(op.namespace, key=op.key)
            return Item(**found[0].model_dump(include=_FIELDS)) if found else None
        if isinstance(op, SearchOp):
            found = self._items.search(
                op.namespace_prefix, query=op.query or None, filter=op.filter, limit=op.limit, offset=op.offset
            )
            return [SearchItem(**item.model_dump(include=_FIELDS), score=item.score) for item in found]
        namespaces = (ns for ns in self._items.namespaces() if all(_fits(ns, c) for c in op.match_conditions or ()))
        return sorted({namespace[: op.max_depth] for namespace in namespaces})[op.offset : op.offset + op.limit]
