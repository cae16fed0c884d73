"""`duly.items`."""

from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes


class Items(Namespace):
    """JSON values under exact keys, for frameworks that want a store. They are not memories, and are not recalled."""

    def put(
        self,
        namespace: Sequence[str],
        key: str,
        value: Mapping[str, Any],
        *,
        text: str | None = None,
        user_id: str | None = None,
    ) -> None:
        """`text` is what `query` is compared with. Erasing `user_id` erases the item."""
        self._send(routes.PUT_ITEM, locals())

    def delete(self, namespace: Sequence[str], key: str) -> None:
        self._send(routes.DELETE_ITEM, locals())

    def search(
        self,
        namespace: Sequence[str] = (),
        *,
        key: str | None = None,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
    ) -> r.ItemList:
        """The items under a namespace or, with `key`, the one at exactly that place."""
        return self._send(routes.SEARCH_ITEMS, locals())

    def namespaces(self) -> r.NamespaceList:
        return self._send(routes.LIST_NAMESPACES, {})
