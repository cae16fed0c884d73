"""The console's pages. Each parses, calls an operation and renders."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from duly.access import keys, tokens
from duly.engine.call import Caller
from duly.maintenance import health
from duly.memories import browse
from duly.schema import routes as rt
from duly.schema.errors import AuthError, NotFoundError
from duly.schema.inputs import parse, plain
from duly.schema.requests.admin import Browse
from duly.schema.requests.memories import OneMemory
from duly.server.rendering import render
from duly.server.session import Admin, Visit, form_of, is_proxied, sign_in, sign_out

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


def _filters(visit: Visit) -> Browse:
    return parse(Browse, plain(visit.fields, 2))


@router.get("/sign-in")
def sign_in_page() -> Response:
    return render("/console/sign-in", "sign_in", error=None)


@router.post("/sign-in")
def sign_in_with_key(request: Request, form: Annotated[dict[str, str], Depends(form_of)]) -> Response:
    try:
        return sign_in(request, keys.authenticate(request.app.state.runtime, form.get("key", " ").strip()), "/console")
    except AuthError as error:
        return render("/console/sign-in", "sign_in", 401, error=error.detail)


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
    data: dict[str, Any] = {key: value for key, value in visit.fields.items() if key not in ("back", "sure")}
    if "memory_ids" in data:
        data["memory_ids"] = [data["memory_ids"]]
    if kept := [key for key in data if key.startswith("keep-")]:
        data = {key: data[key] for key in data if key not in kept} | {"keep": [k.removeprefix("keep-") for k in kept]}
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


@router.get("/memories")
def memories(visit: Admin) -> Response:
    filters = _filters(visit)
    return visit.page("memories", memories=browse.memories(visit.call, filters), filters=filters)


@router.get("/deleted")
def deleted(visit: Admin) -> Response:
    filters = _filters(visit).model_copy(update={"status": "deleted"})
    return visit.page("deleted", memories=browse.memories(visit.call, filters))


@router.get("/memories/{memory_id}")
def memory(visit: Admin, memory_id: str) -> Response:
    found, history, causes = browse.memory(visit.call, parse(OneMemory, {"id": memory_id}))
    return visit.page("memory", memory=found, history=history, causes=causes)


@router.get("/feedback")
def feedback(visit: Admin) -> Response:
    found = visit.do(rt.LIST_FEEDBACK, **visit.fields)
    return visit.page("feedback", feedback=found, outcomes=browse.outcomes_of(visit.call, found))


@router.get("/receipts")
def receipts(visit: Admin) -> Response:
    return visit.page("receipts", receipts=visit.do(rt.LIST_RECEIPTS, **visit.fields))


@router.get("/receipts/{receipt_id}")
def receipt(visit: Admin, receipt_id: str) -> Response:
    found, given = visit.do(rt.GET_RECEIPT, id=receipt_id), visit.do(rt.LIST_FEEDBACK, receipt_id=receipt_id)
    return visit.page("receipt", receipt=found, feedback=given, outcomes=browse.outcomes_of(visit.call, given))


@router.get("/reviews")
def reviews(visit: Admin) -> Response:
    return visit.page("reviews", reviews=visit.do(rt.LIST_REVIEWS, **visit.fields))


@router.get("/metrics")
def metrics(visit: Admin) -> Response:
    return visit.page("metrics", metrics=visit.do(rt.METRICS, **visit.fields))


@router.get("/runs")
def runs(visit: Admin) -> Response:
    return visit.page("runs", runs=visit.do(rt.LIST_RUNS, **visit.fields))


@router.get("/audit")
def audit(visit: Admin) -> Response:
    return visit.page("audit", entries=visit.do(rt.LIST_AUDIT, **visit.fields))


@router.get("/keys")
def list_keys(visit: Admin) -> Response:
    return visit.page("keys", keys=visit.do(rt.LIST_KEYS), made=None)


@router.post("/keys")
def make_key(visit: Admin) -> Response:
    made = visit.do(rt.ROTATE_KEY if "id" in visit.fields else rt.CREATE_KEY, **visit.fields)
    return visit.page("keys", keys=visit.do(rt.LIST_KEYS), made=made)


@router.get("/groups")
def groups(visit: Admin) -> Response:
    return visit.page("groups", config=visit.call.config)
