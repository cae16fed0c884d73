"""The JSON API. Each route parses, calls one operation and renders."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from duly.core.errors import DulyError, RateLimitError, ValidationError
from duly.core.inputs import over_limit
from duly.core.results import Empty
from duly.core.routes import ROUTES, Route
from duly.services.dispatch import authorize, dispatch
from duly.services.keys import authenticate
from duly.services.runtime import Runtime


def problem(error: DulyError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    if isinstance(error, RateLimitError) or error.status == 503:
        headers["Retry-After"] = str(getattr(error, "retry_after", 1))
    body = {"title": HTTPStatus(error.status).phrase, "status": error.status, "detail": error.detail}
    return Response(json.dumps(body), error.status, headers, "application/problem+json")


def bearer(request: Request) -> str | None:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else None


async def read_body(request: Request, limit: int) -> bytes | None:
    """None if it is over the limit, which is found out without holding more than the limit."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def _data(runtime: Runtime, request: Request, body: bytes | None) -> dict[str, Any]:
    settings = runtime.settings
    if body is None:
        raise over_limit("The request", settings.max_body_bytes, "bytes", "max_body_bytes", 413)
    try:
        data = json.loads(body) if body.strip() else {}
    except RecursionError:
        raise over_limit("Nesting", settings.max_json_depth, "levels", "max_json_depth") from None
    except ValueError as error:
        raise ValidationError(
            f"The body is not valid JSON: {getattr(error, 'msg', 'bad encoding or number')}."
        ) from None
    if not isinstance(data, dict):
        raise ValidationError("The body must be a JSON object.")
    key = request.headers.get("idempotency-key")
    outside = {**request.query_params, **request.path_params, **({"idempotency_key": key} if key else {})}
    if clash := [name for name, value in outside.items() if data.get(name) not in (None, value)]:
        raise ValidationError(f"{clash[0][:60]} is given twice, with different values.")
    return {**data, **outside}


def _endpoint(runtime: Runtime, route: Route[Any]) -> Callable[[Request], Awaitable[Response]]:
    def answer(request: Request, body: bytes | None) -> Response:
        caller = authenticate(runtime, bearer(request))
        authorize(caller, route)
        result = dispatch(runtime, caller, route, _data(runtime, request, body))
        if isinstance(result, Empty):
            return Response(status_code=204)
        return Response(result.model_dump_json(), media_type="application/json")

    async def endpoint(request: Request) -> Response:
        body = await read_body(request, runtime.settings.max_body_bytes) if route.has_body else b""
        return await run_in_threadpool(answer, request, body)

    return endpoint


def add_api(app: FastAPI, runtime: Runtime) -> None:
    for route in ROUTES:
        path = route.path.replace("{user_id}", "{user_id:path}")
        app.add_route(path, _endpoint(runtime, route), [route.method])
