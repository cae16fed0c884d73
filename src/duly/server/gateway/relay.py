"""Relays a request to the upstream, and its answer back, with memory on the way."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
import httpx2
from cachetools import TTLCache
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from duly.access.keys import authenticate
from duly.access.limits import RequestLimiter
from duly.engine.call import Caller
from duly.engine.runtime import Runtime
from duly.schema.errors import DulyError, NotFoundError, RateLimitError, UnavailableError, forbidden, place_of
from duly.schema.inputs import over_limit
from duly.schema.routes import Role
from duly.server.api import bearer, read_body, refuse_foreign_key
from duly.server.gateway.formats import Answer, with_context
from duly.server.gateway.memory import RecentTurns, TurnMemory
from duly.server.monitoring import Monitor

log = logging.getLogger("duly.gateway")
_OF_ONE_HOP = ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "content-length")
_NOT_SENT_UP = (*_OF_ONE_HOP, "host", "authorization", "api-key", "x-api-key", "cookie", "accept-encoding", "expect")
_OURS = ("duly-", "x-openwebui-", "x-forwarded-", "forwarded", "x-real-ip", "proxy-", "origin", "referer", "sec-")
_ACCOUNT = ("openai-organization", "openai-project")  # A user may not choose which of the operator's is billed.
_NOT_SENT_DOWN = (*_OF_ONE_HOP, "content-encoding", "set-cookie", "date", "server", "alt-svc", "location")
_TRUST_SECONDS = 300  # While the store is down, a credential works for this long after it was last checked.


class Gateway:
    def __init__(self, runtime: Runtime, monitor: Monitor, limiter: RequestLimiter) -> None:
        self._runtime, self._monitor, self._limiter = runtime, monitor, limiter
        self._recent = RecentTurns()
        self._known: TTLCache[str, Caller] = TTLCache(10_000, _TRUST_SECONDS)
        self._lock = threading.Lock()
        self._upstream: httpx2.AsyncClient | None = None

    @property
    def upstream(self) -> httpx2.AsyncClient:
        self._upstream = self._upstream or httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None))
        return self._upstream

    async def close(self) -> None:
        if self._upstream:
            await self._upstream.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started = Request(scope, receive), time.perf_counter()
        settings = self._runtime.settings
        try:
            if not settings.gateway_url:
                raise NotFoundError("The gateway is off; set DULY_GATEWAY_URL and DULY_GATEWAY_KEY.")
            path = _path(request)
            caller = await run_in_threadpool(self._admit, request)
            if (body := await read_body(request, settings.gateway_max_bytes)) is None:
                raise over_limit("The request", settings.gateway_max_bytes, "bytes", "gateway_max_bytes", 413)
        except DulyError as error:
            return await _refusal(error)(scope, receive, send)
        status = 499
        async with anyio.create_task_group() as tasks:

            async def cancel_when_gone() -> None:
                while (await receive())["type"] != "http.disconnect":
                    pass
                tasks.cancel_scope.cancel()

            tasks.start_soon(cancel_when_gone)
            status = await self._relay(request, caller, path, body, send)
            tasks.cancel_scope.cancel()
        self._monitor.record(
            f"{request.method} /openai/v1/{path.partition('/')[0]}", status, time.perf_counter() - started
        )

    def _admit(self, request: Request) -> Caller:
        credential = bearer(request.headers)
        key = self._runtime.digest("gateway", credential or "")
        try:
            caller = authenticate(self._runtime, credential)
            with self._lock:
                self._known[key] = caller
        except DulyError as error:
            with self._lock:
                known = self._known.get(key) if isinstance(error, UnavailableError) else self._known.pop(key, None)
            if not (known and isinstance(error, UnavailableError)):
                raise
            caller = known
        self._limiter.admit(caller)
        refuse_foreign_key(caller, request)
        if caller.role is Role.reviewer:
            raise forbidden("A reviewer's key can only read and decide reviews.")
        if caller.role is Role.user and not self._runtime.settings.gateway_user_tokens:
            raise forbidden("User tokens may use the gateway only with DULY_GATEWAY_USER_TOKENS=true.")
        return caller

    def _remembering(self, request: Request, caller: Caller, raw: bytes) -> tuple[TurnMemory | None, bytes, str]:
        """The turn's memory, the body to send, and the header that says how memory went."""
        if request.method != "POST" or request.headers.get("duly-memory", "").lower() == "off":
            return None, raw, "off"
        memory = context = None
        with _guarded():
            given = dict(json.loads(raw))
            memory = TurnMemory(self._runtime, caller, request.headers, given)
            if memory.turn.is_background:
                return None, raw, "off"
            context = memory.recall(self._recent)
        if memory is None or context is None:
            return memory, raw, "failed"
        body = json.dumps(with_context(given, context)).encode() if context else raw
        return memory, body, "on" if memory.has_user else "shared"

    async def _relay(self, request: Request, caller: Caller, path: str, raw: bytes, send: Send) -> int:
        memory, body, state = await run_in_threadpool(self._remembering, request, caller, raw)
        ours = {"duly-memory": state}
        if memory and memory.receipt_id:
            ours["duly-receipt-id"] = memory.receipt_id
        try:
            reply = await self.upstream.send(self._upstream_request(request, caller, path, body), stream=True)
        except httpx2.RequestError as error:
            await _unreachable(error, ours)(request.scope, request.receive, send)
            return 502
        try:
            learning = memory if reply.is_success else None
            if reply.headers.get("content-type", "").startswith("text/event-stream"):
                await _stream(reply, ours, learning, send)
            else:
                await (await _whole(reply, ours, learning))(request.scope, request.receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await reply.aclose()
        return reply.status_code

    def _upstream_request(self, request: Request, caller: Caller, path: str, body: bytes) -> httpx2.Request:
        settings = self._runtime.settings
        base, _, fixed = (settings.gateway_url or "").partition("?")
        query = "&".join(filter(None, (fixed, request.url.query)))
        withheld = (*_NOT_SENT_UP, *(_ACCOUNT if caller.role is Role.user else ()))
        headers = [
            (name, value)
            for name, value in request.headers.raw
            if name.decode() not in withheld and not name.decode().startswith(_OURS)
        ]
        headers.append((b"accept-encoding", b"identity"))  # A compressor would hold a stream's events back.
        if settings.gateway_key:
            headers.append((b"authorization", f"Bearer {settings.gateway_key.get_secret_value().strip()}".encode()))
        url = f"{base.rstrip('/')}/{path}" + (f"?{query}" if query else "")
        timeout = {"timeout": httpx2.Timeout(600, connect=10).as_dict()}
        return httpx2.Request(request.method, url, headers=headers, content=body, extensions=timeout)


def _path(request: Request) -> str:
    """Only these, since the upstream's key may open much else."""
    path: str = request.path_params["path"]
    if request.method == "POST" and path in ("chat/completions", "responses"):
        return path
    steps = path.split("/")
    harmless = all(step.strip(".") and step.isprintable() and set(step).isdisjoint("%?#\\ ") for step in steps)
    if request.method == "GET" and steps[0] == "models" and harmless:
        return path
    raise NotFoundError("The gateway has POST /chat/completions, POST /responses and GET /models.")


@contextmanager
def _guarded() -> Iterator[None]:
    """A fault of the memory never stops the request."""
    try:
        yield
    except Exception as error:
        log.warning("memory failed: %s", error.detail if isinstance(error, DulyError) else place_of(error))


def _settle(memory: TurnMemory, answer: Answer) -> bool:
    """Returns whether it worked. It comes before the answer's end, so that feedback can follow at once."""
    with _guarded():
        memory.attach(answer)
        memory.learn(answer)
        return True
    return False


def _headers(reply: httpx2.Response, ours: dict[str, str]) -> list[tuple[bytes, bytes]]:
    theirs = ((name.lower(), value) for name, value in reply.headers.raw)
    kept = [pair for pair in theirs if pair[0].decode() not in _NOT_SENT_DOWN]
    kept = [pair for pair in kept if not pair[0].startswith((b"access-control-", b"duly-"))]
    return [*kept, *((name.encode(), value.encode()) for name, value in ours.items())]


async def _whole(reply: httpx2.Response, ours: dict[str, str], memory: TurnMemory | None) -> Response:
    try:
        body = await reply.aread()
    except httpx2.RequestError as error:
        return _unreachable(error, ours)
    if memory:
        answer = Answer()
        answer.read(body)
        if not await run_in_threadpool(_settle, memory, answer):
            ours = {**ours, "duly-memory": "failed"}
    response = Response(body, reply.status_code)
    response.raw_headers += _headers(reply, ours)
    return response


async def _stream(reply: httpx2.Response, ours: dict[str, str], memory: TurnMemory | None, send: Send) -> None:
    headers = _headers(reply, {**ours, "x-accel-buffering": "no"})
    await send({"type": "http.response.start", "status": reply.status_code, "headers": headers})
    answer = Answer()
    try:
        async for chunk in reply.aiter_bytes():
            if memory:
                answer.read_stream(chunk)
            if memory and answer.ended:
                settled, memory = memory, None
                await run_in_threadpool(_settle, settled, answer)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except httpx2.RequestError as error:
        # With no last chunk the server drops the connection, and the client sees that the stream broke.
        return log.warning("the upstream's stream broke: %s", type(error).__name__)
    finally:
        if memory:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(_settle, memory, answer)
    await send({"type": "http.response.body", "body": b""})


def _unreachable(error: Exception, headers: dict[str, str]) -> Response:
    response = _refusal(DulyError(f"The gateway's upstream did not answer ({type(error).__name__}).", 502))
    response.headers.update(headers)
    return response


def _refusal(error: DulyError) -> Response:
    """In OpenAI's shape, which its SDKs show."""
    body = {"error": {"message": error.detail, "type": "duly_error", "param": None, "code": None}}
    wait = {"Retry-After": str(error.retry_after)} if isinstance(error, RateLimitError) else {}
    return Response(json.dumps(body), error.status, wait, "application/json")
