"""`duly.items`."""

from collections.abc import Mapping
from typing import Any

from duly.client.transport import Namespace, Strings, sends
from duly.schema import results as r
from duly.schema import routes


class Items(Namespace):
    """JSON values under exact keys, for frameworks that want a store. They are not memories, and are not recalled."""

    @sends(routes.PUT_ITEM)
    def put(
        self,
        namespace: Strings,
        key: str,
        value: Mapping[str, Any],
        *,
        text: str | None = None,
        user_id: str | None = None,
    ) -> None:
        """Store an item, in place of any under the same key. Erasing `user_id` erases it."""

    @sends(routes.DELETE_ITEM)
    def delete(self, namespace: Strings, key: str) -> None:
        """Remove one item."""

    @sends(routes.SEARCH_ITEMS)
    def search(
        self,
        namespace: Strings = (),
        *,
        key: str | None = None,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
    ) -> r.ItemList:
        """The items under a namespace or, with `key`, the one at exactly that place."""

    @sends(routes.LIST_NAMESPACES)
    def namespaces(self) -> r.NamespaceList:
        """Every namespace that holds an item."""
