"""The door to every operation: checks the caller and the request, and makes repeats harmless."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from pydantic import BaseModel

from duly.access import audit, groups, keys, tokens
from duly.engine import outcomes
from duly.engine.call import Call, Caller
from duly.engine.runtime import Runtime
from duly.erasure import forgetting, redaction, users
from duly.evaluation import metrics, replay
from duly.feedback import confirm, submit, undo
from duly.lessons import listing, reviews, webhook
from duly.maintenance.retention import IDEMPOTENCY_WINDOW
from duly.memories import history, key_value, reading, writing
from duly.recall import choose, receipts
from duly.runs import accept
from duly.schema import results as r
from duly.schema import routes as rt
from duly.schema import tracing
from duly.schema.errors import ConflictError, DulyError, ValidationError, forbidden
from duly.schema.inputs import parse, plain
from duly.schema.records import SHARED, now
from duly.schema.requests.base import ById, Request
from duly.schema.routes import A, Q
from duly.store.database import Duplicate
from duly.text import secrets


def _bind(route: rt.Route[Q, A], handler: Callable[[Call, Q], A]) -> tuple[rt.Route[Any, Any], Callable[..., Any]]:
    """Lets the type checker see that a handler takes its route's request and returns its response."""
    return route, handler


HANDLERS = dict([
    _bind(rt.REMEMBER, writing.remember),
    _bind(rt.RECALL, choose.recall),
    _bind(rt.FEEDBACK, submit.give_feedback),
    _bind(rt.LIST_FEEDBACK, submit.list_feedback),
    _bind(rt.FORGET, forgetting.forget),
    _bind(rt.ADD, accept.add),
    _bind(rt.LIST_RUNS, accept.list_runs),
    _bind(rt.GET_RUN, accept.get_run),
    _bind(rt.RETRY_RUN, accept.retry),
    _bind(rt.EXPORT_USER, history.export_user),
    _bind(rt.SEARCH, reading.search),
    _bind(rt.LIST_MEMORIES, reading.list_memories),
    _bind(rt.GET_MEMORY, reading.get_memory),
    _bind(rt.ERASE_MEMORY, forgetting.erase_memory),
    _bind(rt.UPDATE_MEMORY, writing.update),
    _bind(rt.HISTORY, history.history),
    _bind(rt.RESTORE, writing.restore),
    _bind(rt.DISABLE, writing.disable),
    _bind(rt.LIST_RECEIPTS, receipts.list_receipts),
    _bind(rt.GET_RECEIPT, receipts.get_receipt),
    _bind(rt.ATTACH, receipts.attach),
    _bind(rt.LIST_OUTCOMES, outcomes.list_outcomes),
    _bind(rt.GET_OUTCOME, outcomes.get_outcome),
    _bind(rt.CONFIRM, confirm.confirm),
    _bind(rt.UNDO, undo.undo),
    _bind(rt.LIST_REVIEWS, listing.list_reviews),
    _bind(rt.GET_REVIEW, listing.get_review),
    _bind(rt.APPROVE, reviews.approve),
    _bind(rt.REJECT, reviews.reject),
    _bind(rt.ATTACH_EVALUATION, reviews.attach_evaluation),
    _bind(rt.SET_WEBHOOK, webhook.set_webhook),
    _bind(rt.REMOVE_WEBHOOK, webhook.remove_webhook),
    _bind(rt.REPLAY, replay.replay),
    _bind(rt.LIST_CASES, replay.list_cases),
    _bind(rt.METRICS, metrics.metrics),
    _bind(rt.PUT_ITEM, key_value.put_item),
    _bind(rt.DELETE_ITEM, key_value.delete_item),
    _bind(rt.SEARCH_ITEMS, key_value.search_items),
    _bind(rt.LIST_NAMESPACES, key_value.list_namespaces),
    _bind(rt.ERASE_USER, users.erase_user),
    _bind(rt.PREVIEW_ERASURE, users.preview),
    _bind(rt.LIST_GROUPS, groups.list_groups),
    _bind(rt.GET_GROUP, groups.get_group),
    _bind(rt.VERIFY, lambda call, request: r.Empty()),
    _bind(rt.IDENTIFY, keys.identify),
    _bind(rt.LIST_AUDIT, audit.list_audit),
    _bind(rt.CREATE_KEY, keys.create_key),
    _bind(rt.LIST_KEYS, keys.list_keys),
    _bind(rt.ROTATE_KEY, keys.rotate_key),
    _bind(rt.CREATE_TOKEN, tokens.create_token),
    _bind(rt.REVOKE_KEY, keys.revoke_key),
])  # fmt: skip

# An idempotency record holds an id and no text, so a repeat reads its result again.
_REPLAYS: dict[type[BaseModel], Callable[[Call, str], Any]] = {
    r.Outcome: lambda call, result: outcomes.get_outcome(call, ById(id=result)),
    r.Receipt: lambda call, result: receipts.get_receipt(call, ById(id=result)),
    r.Run: lambda call, result: accept.get_run(call, ById(id=result)),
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

_FILTERING: set[object] = {rt.FORGET, rt.LIST_MEMORIES}
_ERASING: set[object] = {rt.FORGET, rt.ERASE_MEMORY, rt.ERASE_USER}
_SPANS: dict[rt.Route[Any, Any], str] = {rt.RECALL: "retrieval", rt.SEARCH: "retrieval", rt.FEEDBACK: "feedback"}


def _attributes(request: Any, result: Any) -> dict[str, Any]:
    if not isinstance(result, r.Outcome):
        return {"duly.memories": len(result.memories), "duly.receipt.id": getattr(result, "id", "")}
    score = {"gen_ai.evaluation.score.value": request.score} if request.score is not None else {}
    named = {"gen_ai.evaluation.name": "user_feedback", "gen_ai.evaluation.score.label": request.signal}
    return {**named, **score, "duly.outcome.id": result.id, "duly.outcome.status": result.status}


def authorize(caller: Caller, route: rt.Route[Any, Any]) -> None:
    if caller.role is rt.Role.reviewer:
        if route not in rt.FOR_REVIEWERS:
            raise forbidden("A reviewer's key can only read and decide reviews.")
    elif caller.role < route.role:
        raise forbidden(f"This needs {'an admin key' if route.role is rt.ADMIN else 'an app or admin key'}.")


def dispatch(runtime: Runtime, caller: Caller, route: rt.Route[Any, A], data: object) -> A:
    authorize(caller, route)
    return perform(runtime, caller, route, data)


def perform(runtime: Runtime, caller: Caller, route: rt.Route[Any, A], data: object) -> A:
    """For a surface that has itself decided that the caller may use this route."""
    settings = runtime.settings
    try:
        given = plain(data, settings.max_json_depth, settings.max_body_bytes)
        request = parse(route.request, given)
        request.check_limits(settings)
        call = Call(runtime, caller, f"{route.method} {route.path}")
        # A filter is not stored, and masked it would match every memory that had any secret in that place.
        free_text = _FREE_TEXT - {"provenance"} if route in _FILTERING else _FREE_TEXT
        if settings.secrets == "mask" and (masked := secrets.mask_fields(given, free_text)) != given:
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


def _once(call: Call, route: rt.Route[Any, Any], request: Request) -> Any:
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


def _replay(call: Call, route: rt.Route[Any, Any], key: str, request_hash: str) -> Any:
    with call.peek() as session:
        record = session.idempotency.first(id=key)
    if record is None:
        return None
    if record.created_at < now() - IDEMPOTENCY_WINDOW:
        with call.write() as session:
            session.idempotency.delete(id=key, created_at=record.created_at)
        return None
    if record.result == users.USER_ERASED:
        raise ConflictError("This idempotency key was used before its user was erased, so the request is not repeated.")
    if record.request_hash != request_hash:
        raise ConflictError("This idempotency key was already used with a different request.")
    if route in _ERASING:  # The first attempt may have been held up.
        redaction.scrub(call.runtime)
    return _REPLAYS[route.response](call, record.result)
