"""How a client's methods reach the operations."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from duly.schema.results import Empty
from duly.schema.routes import A, Route

Method = TypeVar("Method", bound=Callable[..., Any])

Strings = list[str] | tuple[str, ...]
"""Unlike `Sequence[str]`, this does not let a single string pass."""


class Transport(Protocol):
    def send(self, route: Route[Any, A], data: dict[str, Any]) -> A: ...

    def close(self) -> None: ...


class Namespace:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def _send(self, route: Route[Any, A], /, **fields: Any) -> A:
        return self._transport.send(route, {name: value for name, value in fields.items() if value is not None})


def described_by(route: Route[Any, Any], **renamed: str) -> Callable[[Method], Method]:
    """Adds a method's arguments to its docstring, as the request describes them. `renamed` maps an argument to its
    field, where the two differ. An argument with no field fails on import."""

    def describe(method: Method) -> Method:
        summary = inspect.getdoc(method)
        names = list(inspect.signature(method).parameters)[1:]
        lines = [f"    {name}: {route.request.model_fields[renamed.get(name, name)].description}" for name in names]
        method.__doc__ = "\n".join([f"{summary}\n\nArgs:", *lines]) if lines else summary
        return method

    return describe


def sends(route: Route[Any, Any], **renamed: str) -> Callable[[Method], Method]:
    """Gives a method its body, which sends the arguments to the route."""

    def implement(method: Method) -> Method:
        fields = [renamed.get(name, name) for name in inspect.signature(method).parameters][1:]

        @functools.wraps(described_by(route, **renamed)(method))
        def send(self: Namespace, *args: Any, **kwargs: Any) -> Any:
            method(self, *args, **kwargs)  # Its body is empty, but Python checks the arguments.
            named = {renamed.get(name, name): value for name, value in kwargs.items()}
            result = self._send(route, **dict(zip(fields, args, strict=False)), **named)
            return None if isinstance(result, Empty) else result

        return cast(Method, send)

    return implement
