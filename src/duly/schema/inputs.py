"""Turns whatever a caller sent into a checked request, or into one clear sentence."""

import dataclasses
import math
import re
from collections.abc import Mapping
from datetime import date
from typing import Any, TypeVar
from uuid import UUID

import pydantic

from duly.schema.errors import ValidationError

M = TypeVar("M", bound=pydantic.BaseModel)

ANY_DEPTH = 200  # For a client, which leaves the limits to whoever holds the store.

# PostgreSQL cannot store NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def over_limit(what: str, limit: int, unit: str, setting: str, status: int = 422) -> ValidationError:
    return ValidationError(f"{what} is over the limit of {limit:,} {unit} (DULY_{setting.upper()}).", status)


def plain(value: Any, max_depth: int, max_bytes: float = math.inf) -> Any:
    """Copy a value as JSON data that both databases can store."""
    size = 0

    def copy(item: Any, depth: int) -> Any:
        nonlocal size
        size += 1
        if isinstance(item, str):
            if _UNSTORABLE.search(item):
                raise ValidationError("Text must not contain NUL characters or lone surrogates.")
            size += len(item) if item.isascii() else len(item.encode())
        if size > max_bytes:
            raise over_limit("The request", int(max_bytes), "bytes", "max_body_bytes", 413)
        if isinstance(item, float) and not math.isfinite(item):
            raise ValidationError("Numbers must be finite.")
        if item is None or isinstance(item, str | int | float):
            return item
        if depth >= max_depth and isinstance(item, Mapping | list | tuple):
            raise over_limit("Nesting", max_depth, "levels", "max_json_depth")
        if isinstance(item, Mapping):
            return {copy(str(key), depth): copy(inner, depth + 1) for key, inner in item.items()}
        if isinstance(item, list | tuple | set | frozenset):
            return [copy(inner, depth + 1) for inner in item]
        return copy(_unwrap(item), depth)

    return copy(value, 0)


def _unwrap(item: object) -> Any:
    if isinstance(item, date):
        return item.isoformat()
    if isinstance(item, UUID):
        return str(item)
    if isinstance(item, pydantic.BaseModel):
        return item.model_dump(exclude_none=True)
    if dataclasses.is_dataclass(item):
        fields = ((field.name, getattr(item, field.name)) for field in dataclasses.fields(item))
        return {name: value for name, value in fields if value is not None}
    raise ValidationError(f"A value of type {type(item).__name__} cannot be sent; use JSON types.")


def explain(error: pydantic.ValidationError) -> str:
    """The first problem, without echoing the value."""
    first = error.errors(include_url=False)[0]
    where = ".".join(str(part)[:60] for part in first["loc"])
    if first["type"] == "missing":
        return f"{where} is required."
    if first["type"] == "extra_forbidden":
        return f"{where} is not a known field."
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{where}: {message[0].lower()}{message[1:]}." if where else f"{message}."


def parse(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        status = 400 if error.errors()[0]["type"] == "bad_request" else 422
        raise ValidationError(explain(error), status) from None
