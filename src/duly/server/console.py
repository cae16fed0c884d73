"""The console's pages. Each parses, calls an operation and renders."""

from typing import Annotated, Any, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from starlette.exceptions import HTTPException

from duly.access import keys, tokens
from duly.engine.call import Caller
from duly.maintenance import health
from duly.memories import browse, causes, writing
from duly.schema import routes as rt
from duly.schema.errors import AuthError, ConflictError, DulyError, NotFoundError
from duly.schema.inputs import parse, plain
from duly.schema.names import Signal
from duly.schema.records import now
from duly.schema.requests.admin import Browse
from duly.schema.requests.memories import OneMemory
from duly.server.rendering import HEADERS, redirect, render
from duly.server.session import Admin, Visit, form_of, is_proxied, own_page, sign_in, sign_out

router = APIRouter(prefix="/console")

# What a form may ask for, and what to say when its result has no sentence of its own.
_ACTIONS: dict[str, tuple[rt.Route[Any, Any], str]] = {
    "correct": (rt.FEEDBACK, ""),
    "update": (rt.UPDATE_MEMORY, "Updated the memory."),
    "forget": (rt.FORGET, ""),
    "restore": (rt.RESTORE, ""),
    "undo": (rt.UNDO, ""),
    "approve": (rt.APPROVE, ""),
    "reject": (rt.REJECT, ""),
    "retry": (rt.RETRY_RUN, "The run is queued again."),
    "revoke": (rt.REVOKE_KEY, "Revoked the key."),
    "erase-user": (rt.ERASE_USER, "Erased the user for good."),
}
_AS_REVIEWER: set[object] = {rt.FEEDBACK, rt.UPDATE_MEMORY, rt.FORGET}
_WRITES = {f"{route.method} {route.path}": route.summary for route in rt.ROUTES if route.replays}
_AUDITED = {**_WRITES, "run": "Carry out a run"}


def refusal(request: Request, error: DulyError | HTTPException) -> Response:
    path = request.url.path
    if isinstance(error, HTTPException):
        return render(path, "error", error.status_code, detail="There is no such page.")
    if error.status != 401:
        return render(path, "error", error.status, detail=error.detail)
    wanted = own_page(f"{path}?{request.url.query}".removesuffix("?")) if request.method == "GET" else "/console"
    return redirect(path, "/console/sign-in" + ("" if wanted == "/console" else f"?{urlencode({'to': wanted})}"))


def _filters(visit: Visit) -> Browse:
    return parse(Browse, plain(visit.fields, 2))


@router.get("/sign-in")
def sign_in_page(to: str = "") -> Response:
    return render("/console/sign-in", "sign_in", error=None, to=own_page(to))


@router.post("/sign-in")
def sign_in_with_key(request: Request, form: Annotated[dict[str, str], Depends(form_of)]) -> Response:
    to = own_page(form.get("to", ""))
    try:
        return sign_in(request, keys.authenticate(request.app.state.runtime, form.get("key", " ").strip()), to)
    except AuthError as error:
        return render("/console/sign-in", "sign_in", 401, error=error.detail, to=to)


@router.get("/enter")
def enter(request: Request, code: str = "") -> Response:
    if is_proxied(request):
        raise AuthError("A sign-in link works only on the server's own machine.")
    project_id, credential = tokens.verify(request.app.state.runtime, "link", code)
    return sign_in(request, Caller(project_id, rt.Role.admin, credential), "/playground")


@router.post("/sign-out")
def leave(visit: Admin, request: Request) -> Response:
    return sign_out(request)


@router.post("/do/{action}")
def act(visit: Admin, action: str) -> Response:
    if action not in _ACTIONS:
        raise NotFoundError("There is no such action.")
    route, notice = _ACTIONS[action]
    data: dict[str, Any] = {key: value for key, value in visit.fields.items() if key != "back"}
    if "memory_ids" in data:
        data["memory_ids"] = [data["memory_ids"]]
    if ticked := [key for key in data if key.startswith("keep-")]:
        data = {key: value for key, value in data.items() if key not in ticked}
        data["keep"] = [key.removeprefix("keep-") for key in ticked]
    if route in _AS_REVIEWER:
        data["actor"] = "reviewer"
    if route is rt.REVOKE_KEY and _is_last_admin(visit, data.get("id")):
        raise ConflictError("This is the only admin key, so revoking it would lock everyone out. Create another first.")
    result = visit.do(route, **data)
    return visit.go(visit.fields.get("back", ""), notice or result.message)


@router.get("")
def overview(visit: Admin) -> Response:
    feedback = visit.do(rt.LIST_FEEDBACK, limit=5)
    return visit.page(
        "overview",
        counts=browse.overview(visit.call),
        health=health.check(visit.runtime),
        feedback=feedback,
        outcomes=browse.outcomes_of(visit.call, feedback),
    )


@router.get("/users")
def users(visit: Admin) -> Response:
    found, cursor = browse.users(visit.call, _filters(visit))
    return visit.page("users", users=found, cursor=cursor)


@router.get("/erase")
def erase(visit: Admin) -> Response:
    user_id = visit.fields.get("user_id")
    shared = visit.do(rt.PREVIEW_ERASURE, user_id=user_id)
    return visit.page(
        "erase", user_id=user_id, holdings=browse.holdings(visit.call, visit.call.user(user_id)), shared=shared
    )


@router.get("/export")
def export(visit: Admin) -> Response:
    exported = visit.do(rt.EXPORT_USER, user_id=visit.fields.get("user_id")).model_dump_json(indent=1)
    headers = {**HEADERS, "Content-Disposition": 'attachment; filename="memories.json"'}
    return Response(exported, headers=headers, media_type="application/json")


@router.get("/memories")
def memories(visit: Admin) -> Response:
    return visit.page("memories", memories=browse.memories(visit.call, _filters(visit)))


@router.get("/deleted")
def deleted(visit: Admin) -> Response:
    filters = _filters(visit).model_copy(update={"status": "deleted"})
    return visit.page("deleted", memories=browse.memories(visit.call, filters))


@router.get("/memories/{memory_id}")
def memory(visit: Admin, memory_id: str) -> Response:
    call, found = visit.call, writing.current_memory(visit.call, parse(OneMemory, {"id": memory_id}).id)
    history = visit.do(rt.HISTORY, id=memory_id)
    return visit.page(
        "memory",
        memory=found,
        history=history,
        causes=causes.of_versions(call, found, history),
        key_names=causes.key_names(call),
        messages=causes.receipts_of_runs(call, {key for version in history if (key := version.source.run_id)}),
        answers=causes.answers_with(call, found),
    )


@router.get("/feedback")
def feedback(visit: Admin) -> Response:
    found = browse.feedback(visit.call, _filters(visit))
    return visit.page(
        "feedback", feedback=found, outcomes=browse.outcomes_of(visit.call, found), signals=get_args(Signal)
    )


@router.get("/receipts")
def receipts(visit: Admin) -> Response:
    return visit.page("receipts", receipts=browse.receipts(visit.call, _filters(visit)))


@router.get("/receipts/{receipt_id}")
def receipt(visit: Admin, receipt_id: str) -> Response:
    found, given = visit.do(rt.GET_RECEIPT, id=receipt_id), visit.do(rt.LIST_FEEDBACK, receipt_id=receipt_id)
    outcomes, runs = browse.outcomes_of(visit.call, given), causes.runs_of_receipt(visit.call, found)
    return visit.page("receipt", receipt=found, feedback=given, outcomes=outcomes, runs=runs)


@router.get("/reviews")
def reviews(visit: Admin) -> Response:
    return visit.page("reviews", reviews=visit.do(rt.LIST_REVIEWS, **visit.fields))


@router.get("/metrics")
def metrics(visit: Admin) -> Response:
    return visit.page("metrics", metrics=visit.do(rt.METRICS, **visit.fields))


@router.get("/runs")
def runs(visit: Admin) -> Response:
    if "id" in visit.fields:
        return redirect(visit.path, f"/console/runs/{visit.do(rt.GET_RUN, id=visit.fields['id']).id}")
    return visit.page("runs", runs=visit.do(rt.LIST_RUNS, **visit.fields), now=now())


@router.get("/runs/{run_id}")
def run(visit: Admin, run_id: str) -> Response:
    found = visit.do(rt.GET_RUN, id=run_id)
    outcomes = [visit.do(rt.GET_OUTCOME, id=key) for key in found.outcome_ids[:5]]
    message = causes.receipts_of_runs(visit.call, [found.id]).get(found.id)
    return visit.page("run", run=found, outcomes=outcomes, message=message, now=now())


@router.get("/audit")
def audit(visit: Admin) -> Response:
    entries = visit.do(rt.LIST_AUDIT, **visit.fields)
    return visit.page("audit", entries=entries, actions=_AUDITED, key_names=causes.key_names(visit.call))


@router.get("/keys")
def list_keys(visit: Admin) -> Response:
    return visit.page("keys", keys=visit.do(rt.LIST_KEYS), made=None, now=now())


@router.post("/keys")
def make_key(visit: Admin) -> Response:
    """A reload sends the same idempotency key, and so makes no second key."""
    try:
        made = visit.do(rt.ROTATE_KEY if "id" in visit.fields else rt.CREATE_KEY, **visit.fields)
    except ConflictError:
        return visit.go("/console/keys", "No further key was made. If you missed a key's secret, rotate that key.")
    return visit.page("keys", keys=visit.do(rt.LIST_KEYS), made=made, now=now())


def _is_last_admin(visit: Visit, key_id: str | None) -> bool:
    """A key that is being rotated out does not count."""
    return [key.id for key in visit.do(rt.LIST_KEYS) if key.role == "admin" and not key.expires_at] == [key_id]


@router.get("/groups")
def groups(visit: Admin) -> Response:
    return visit.page("groups", config=visit.call.config)
