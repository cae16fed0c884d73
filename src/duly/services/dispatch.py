"""The door to every operation: checks the caller and the request, and makes repeats harmless."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

from pydantic import BaseModel

from duly.core import results as r
from duly.core import routes as rt
from duly.core import tracing
from duly.core.errors import ConflictError, DulyError, ValidationError, forbidden
from duly.core.inputs import parse, plain
from duly.core.records import SHARED, now
from duly.core.requests.base import ById, Request
from duly.language import secrets
from duly.services import (
    audit,
    conflicts,
    erasure,
    feedback,
    forgetting,
    groups,
    history,
    items,
    keys,
    metrics,
    outcomes,
    reading,
    recall,
    receipts,
    redaction,
    replay,
    reviews,
    runs,
    tokens,
    undoing,
    webhook,
    writing,
)
from duly.services.call import Call, Caller
from duly.services.retention import IDEMPOTENCY_WINDOW
from duly.services.runtime import Runtime
from duly.store.database import Duplicate

A = TypeVar("A", bound=BaseModel)

HANDLERS: dict[rt.Route[Any], Callable[[Call, Any], Any]] = {
    rt.REMEMBER: writing.remember,
    rt.RECALL: recall.recall,
    rt.FEEDBACK: feedback.give_feedback,
    rt.LIST_FEEDBACK: feedback.list_feedback,
    rt.FORGET: forgetting.forget,
    rt.ADD: runs.add,
    rt.LIST_RUNS: runs.list_runs,
    rt.GET_RUN: runs.get_run,
    rt.RETRY_RUN: runs.retry,
    rt.EXPORT_USER: history.export_user,
    rt.SEARCH: reading.search,
    rt.LIST_MEMORIES: reading.list_memories,
    rt.GET_MEMORY: reading.get_memory,
    rt.ERASE_MEMORY: forgetting.erase_memory,
    rt.UPDATE_MEMORY: writing.update,
    rt.HISTORY: history.history,
    rt.RESTORE: writing.restore,
    rt.LIST_RECEIPTS: receipts.list_receipts,
    rt.GET_RECEIPT: receipts.get_receipt,
    rt.ATTACH: receipts.attach,
    rt.LIST_OUTCOMES: outcomes.list_outcomes,
    rt.GET_OUTCOME: outcomes.get_outcome,
    rt.CONFIRM: conflicts.confirm,
    rt.UNDO: undoing.undo,
    rt.LIST_REVIEWS: reviews.list_reviews,
    rt.GET_REVIEW: reviews.get_review,
    rt.APPROVE: reviews.approve,
    rt.REJECT: reviews.reject,
    rt.ATTACH_EVALUATION: reviews.attach_evaluation,
    rt.SET_WEBHOOK: webhook.set_webhook,
    rt.REMOVE_WEBHOOK: webhook.remove_webhook,
    rt.REPLAY: replay.replay,
    rt.LIST_CASES: replay.list_cases,
    rt.METRICS: metrics.metrics,
    rt.PUT_ITEM: items.put_item,
    rt.DELETE_ITEM: items.delete_item,
    rt.SEARCH_ITEMS: items.search_items,
    rt.LIST_NAMESPACES: items.list_namespaces,
    rt.ERASE_USER: erasure.erase_user,
    rt.PREVIEW_ERASURE: erasure.preview,
    rt.LIST_GROUPS: groups.list_groups,
    rt.GET_GROUP: groups.get_group,
    rt.VERIFY: lambda call, request: r.Empty(),
    rt.IDENTIFY: keys.identify,
    rt.LIST_AUDIT: audit.list_audit,
    rt.CREATE_KEY: keys.create_key,
    rt.LIST_KEYS: keys.list_keys,
    rt.ROTATE_KEY: keys.rotate_key,
    rt.CREATE_TOKEN: tokens.create_token,
    rt.REVOKE_KEY: keys.revoke_key,
}

# An idempotency record holds an id and no text, so a repeat reads its result again.
_REPLAYS: dict[type[BaseModel], Callable[[Call, str], Any]] = {
    r.Outcome: lambda call, result: outcomes.get_outcome(call, ById(id=result)),
    r.Receipt: lambda call, result: receipts.get_receipt(call, ById(id=result)),
    r.Run: lambda call, result: runs.get_run(call, ById(id=result)),
    r.Memory: writing.current_memory,
    r.Key: keys.replay_key,
    r.Erasure: lambda call, result: r.Erasure.model_validate_json(result),
    r.Empty: lambda call, result: r.Empty(),
}


# The fields of any request that hold what a person or a model wrote. The others name things, and must stay exact.
_FREE_TEXT = {
    *("content", "input", "name", "provenance", "query", "history", "output", "goal", "steps", "metadata", "text"),
    *("comment", "correction", "answer", "edited_output", "fields", "replacement", "reason"),
}

_SPANS: dict[rt.Route[Any], str] = {rt.RECALL: "retrieval", rt.SEARCH: "retrieval", rt.FEEDBACK: "feedback"}


def _attributes(request: Any, result: Any) -> dict[str, Any]:
    if not isinstance(result, r.Outcome):
        return {"duly.memories": len(result.memories), "duly.receipt.id": getattr(result, "id", "")}
    score = {"gen_ai.evaluation.score.value": request.score} if request.score is not None else {}
    named = {"gen_ai.evaluation.name": "user_feedback", "gen_ai.evaluation.score.label": request.signal}
    return {**named, **score, "duly.outcome.id": result.id, "duly.outcome.status": result.status}


def authorize(caller: Caller, route: rt.Route[Any]) -> None:
    if caller.role < route.role:
        raise forbidden(f"This needs {'an admin key' if route.role is rt.ADMIN else 'an app or admin key'}.")


def dispatch(runtime: Runtime, caller: Caller, route: rt.Route[A], data: object) -> A:
    authorize(caller, route)
    return perform(runtime, caller, route, data)


def perform(runtime: Runtime, caller: Caller, route: rt.Route[A], data: object) -> A:
    """For a surface that has itself decided that the caller may use this route."""
    settings = runtime.settings
    try:
        given = plain(data, settings.max_json_depth, settings.max_body_bytes)
        request = parse(route.request, given)
        request.check_limits(settings)
        call = Call(runtime, caller, f"{route.method} {route.path}")
        if settings.secrets == "mask" and (masked := secrets.mask_fields(given, _FREE_TEXT)) != given:
            request, call.masked = parse(route.request, masked), True
        keyed = route.replays and request.idempotency_key
        traced = tracing.span(_SPANS[route], getattr(request, "group", None)) if route in _SPANS else nullcontext()
        with traced as span:
            result: A = _once(call, route, request) if keyed else HANDLERS[route](call, request)
            if span and span.is_recording():
                span.set_attributes(_attributes(request, result))
        return result
    except ValidationError as error:
        if error.status == 400 and not route.engram:
            error.status = 422
        raise


def _once(call: Call, route: rt.Route[Any], request: Request) -> Any:
    digest, caller = call.runtime.digest, call.caller
    key = digest(caller.credential, caller.role.name, _whose(call, request), call.action, request.idempotency_key or "")
    body = request.model_dump_json(exclude={"idempotency_key"}, exclude_unset=True)
    call.once = (key, digest(body))
    if (earlier := _replay(call, route, *call.once)) is not None:
        return earlier
    try:
        return HANDLERS[route](call, request)
    except (Duplicate, DulyError) as error:
        # A repeat that overtook this request may be the very thing that it tripped over.
        if getattr(error, "status", 409) < 500 and (earlier := _replay(call, route, *call.once)) is not None:
            return earlier
        raise


def _whose(call: Call, request: Request) -> str:
    """Whom an idempotency key belongs to: the user whom the request names, or else the one whose record it names."""
    if user_id := call.user(getattr(request, "user_id", None)):
        return user_id
    named = request.model_dump(include={"id", "memory_id", "memory_ids", "receipt_id", "trace_id"}, exclude_none=True)
    with call.peek() as session:
        receipt = session.receipts.first(id=named["receipt_id"]) if "receipt_id" in named else None
    if receipt:
        return receipt.user_id
    return json.dumps(named) if named else SHARED


def _replay(call: Call, route: rt.Route[Any], key: str, request_hash: str) -> Any:
    with call.peek() as session:
        record = session.idempotency.first(id=key)
    if record is None:
        return None
    if record.created_at < now() - IDEMPOTENCY_WINDOW:
        with call.write() as session:
            session.idempotency.delete(id=key, created_at=record.created_at)
        return None
    if record.result == erasure.USER_ERASED:
        raise ConflictError("This idempotency key was used before its user was erased, so the request is not repeated.")
    if record.request_hash != request_hash:
        raise ConflictError("This idempotency key was already used with a different request.")
    redaction.scrub(call.runtime)
    return _REPLAYS[route.response](call, record.result)
