"""The JSON API. Each route parses, calls one operation and renders."""

import json
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.routing import Route as Served

from duly.access.keys import authenticate
from duly.access.limits import RequestLimiter
from duly.dispatch import authorize, dispatch
from duly.engine.call import Caller
from duly.engine.runtime import Runtime
from duly.schema import tracing
from duly.schema.errors import DulyError, RateLimitError, ValidationError, forbidden, place_of
from duly.schema.inputs import over_limit
from duly.schema.results import Empty
from duly.schema.routes import ROUTES, Role, Route
from duly.server.monitoring import Monitor, log


def problem(error: DulyError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    if isinstance(error, RateLimitError) or error.status == 503:
        headers["Retry-After"] = str(getattr(error, "retry_after", 1))
    body = {"title": HTTPStatus(error.status).phrase, "status": error.status, "detail": error.detail}
    return Response(json.dumps(body), error.status, headers, "application/problem+json")


def bearer(headers: Mapping[str, str]) -> str | None:
    scheme, _, credential = headers.get("authorization", "").partition(" ")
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


def refuse_foreign_key(caller: Caller, request: Request) -> None:
    if caller.role is not Role.user and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise forbidden("A page on another origin must use a user token, never a key.")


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


def _endpoint(
    runtime: Runtime, route: Route[Any, Any], monitor: Monitor, limiter: RequestLimiter
) -> Callable[[Request], Awaitable[Response]]:
    def answer(request: Request, body: bytes | None) -> Response:
        caller = authenticate(runtime, bearer(request.headers))
        limiter.admit(caller)
        refuse_foreign_key(caller, request)
        authorize(caller, route)
        with tracing.continuing(request.headers.get("traceparent")):
            result = dispatch(runtime, caller, route, _data(runtime, request, body))
        if isinstance(result, Empty):
            return Response(status_code=204)
        return Response(result.model_dump_json(), media_type="application/json")

    async def endpoint(request: Request) -> Response:
        started = time.perf_counter()
        body = await read_body(request, runtime.settings.max_body_bytes) if route.has_body else b""
        try:
            response = await run_in_threadpool(answer, request, body)
        except DulyError as error:
            response = problem(error)
        except Exception as error:
            log.error("request failed: %s", place_of(error))
            response = problem(DulyError("The server failed; its log says where."))
        monitor.record(f"{route.method} {route.path}", response.status_code, time.perf_counter() - started)
        return response

    return endpoint


def add_api(app: FastAPI, runtime: Runtime, monitor: Monitor, limiter: RequestLimiter) -> None:
    for route in ROUTES:
        path = route.path.replace("{user_id}", "{user_id:path}")
        served = Served(path, _endpoint(runtime, route, monitor, limiter), methods=[route.method])
        served.path_regex = re.compile(served.path_regex.pattern, re.DOTALL)  # A user's id may hold any character.
        app.router.routes.append(served)
