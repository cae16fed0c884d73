"""How a client's calls reach the operations."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from duly.core.routes import Route
from duly.core.settings import Settings

A = TypeVar("A", bound=BaseModel)


class Transport(Protocol):
    def send(self, route: Route[A], data: dict[str, Any]) -> A: ...

    def close(self) -> None: ...


def is_remote(settings: Settings) -> bool:
    return settings.store.startswith(("http://", "https://"))


def connect(settings: Settings) -> Transport:
    """Each side is imported only when used: a remote client loads no database library."""
    if is_remote(settings):
        from duly.client.http import Http

        return Http(settings)
    from duly.client.embedded import Embedded

    return Embedded(settings)


class Namespace:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def _send(self, route: Route[A], arguments: Mapping[str, Any], **more: Any) -> A:
        """Sends a method's arguments, as `locals()` gives them, leaving out those that are None."""
        data = {**arguments, **more}
        return self._transport.send(route, {k: v for k, v in data.items() if v is not None and k != "self"})
