"""Items, for frameworks that want a key-value store. A search reads every item under its namespace."""

import base64
import hashlib
import json
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from duly.engine.call import Call
from duly.engine.present import copied
from duly.schema import results as r
from duly.schema.errors import ValidationError
from duly.schema.records import ItemRecord, Vector, now
from duly.schema.requests.base import Request
from duly.schema.requests.items import OneItem, PutItem, SearchItems
from duly.store.filters import Where

_ORDER = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _path(namespace: Sequence[str]) -> str:
    """A fixed width for each segment, so that a prefix is whole segments and sorts alike in any collation."""
    return "".join(_hash(segment)[:24] for segment in namespace)


def put_item(call: Call, request: PutItem) -> r.Empty:
    user_id = call.user(request.user_id)
    item_id = _hash([request.namespace, request.key])
    embedder = call.runtime.embedder
    vector = embedder.embed([request.text])[0].astype("<f4").tobytes() if request.text else b""
    with call.write() as session:
        session.lock(user_id)
        earlier = session.items.first(id=item_id)
        if earlier and earlier.user_id != user_id:
            session.items.delete(id=item_id)
        record = ItemRecord(
            user_id=user_id,
            id=item_id,
            path=_path(request.namespace),
            embedder=embedder.name,
            embedding=base64.b64encode(vector).decode(),
            created_at=earlier.created_at if earlier else now(),
            **request.model_dump(include={"namespace", "key", "value", "text"}),
        )
        session.save([record])
    return r.Empty()


def delete_item(call: Call, request: OneItem) -> r.Empty:
    with call.write() as session:
        session.items.delete(id=_hash([request.namespace, request.key]))
    return r.Empty()


def search_items(call: Call, request: SearchItems) -> r.ItemList:
    path = _path(request.namespace)
    under: Where = {"path__ge": path, "path__lt": f"{path}z"}
    where: Where = under if request.key is None else {"id": _hash([request.namespace, request.key])}
    with call.peek() as session:
        stored = session.items.find(order=("-updated_at", "id"), **where)
    found = [
        item for item in stored if all(_matches(item.value.get(key), want) for key, want in request.filter.items())
    ]
    scores: dict[str, float] = {}
    if request.query:
        query = call.runtime.embedder.embed([request.query])[0]
        scores = {item.id: float(_vector(call, item) @ query) for item in found if item.text}
        found.sort(key=lambda item: -scores.get(item.id, -2))
    page = found[request.offset : request.offset + request.limit]
    return r.ItemList(items=[r.Item(**copied(r.Item, item), score=scores.get(item.id)) for item in page])


def _vector(call: Call, item: ItemRecord) -> Vector:
    """One from another embedder is made anew, so that vector spaces never mix."""
    if item.embedder != call.runtime.embedder.name:
        fresh: Vector = call.runtime.embedder.embed([item.text or ""])[0]
        return fresh
    return np.frombuffer(base64.b64decode(item.embedding), "<f4")


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and any(key.startswith("$") for key in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(_matches(value.get(key), inner) for key, inner in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDER:
        raise ValidationError(f"{name[:20]} is not an operator; use $eq, $ne, {', '.join(_ORDER)}.")
    try:
        return bool(_ORDER[name](float(value), float(operand)))
    except (TypeError, ValueError, OverflowError):  # Dates and names compare as text, as in PostgresStore.
        return isinstance(value, str) and bool(_ORDER[name](value, str(operand)))


def list_namespaces(call: Call, request: Request) -> r.NamespaceList:
    with call.peek() as session:
        return r.NamespaceList(namespaces=sorted({tuple(item.namespace) for item in session.items.scan()}))
