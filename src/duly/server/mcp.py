"""MCP over streamable HTTP, at /mcp. The user comes from a user token."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Receive, Scope, Send

from duly.access.keys import authenticate
from duly.access.limits import RequestLimiter
from duly.dispatch import perform
from duly.engine.call import Caller
from duly.engine.runtime import Runtime
from duly.integrations._mcp import build
from duly.schema.errors import DulyError, forbidden
from duly.schema.routes import RECALL, Route
from duly.server.api import bearer, problem


class McpEndpoint:
    def __init__(self, runtime: Runtime, limiter: RequestLimiter) -> None:
        self._runtime, self._limiter = runtime, limiter
        server = build(self._send)
        # Stateless, so that any server can take any request. The token already shuts out other sites' pages.
        self._app = server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        self.sessions = server.session_manager

    def _caller(self, headers: Mapping[str, str]) -> Caller:
        caller = authenticate(self._runtime, bearer(headers))
        if caller.user_id is None:
            raise forbidden("MCP needs a user token, from POST /v1/tokens, since a key names no user.")
        return caller

    def _send(self, headers: Mapping[str, str], route: Route[Any, Any], data: dict[str, Any]) -> Any:
        """The token may recall and remember here, but still changes nothing shared. An agent's recall holds the
        policies, which it has to follow. A web page's, known by its Origin, does not."""
        caller = replace(self._caller(headers), prompts=route is RECALL and "origin" not in headers)
        return perform(self._runtime, caller, route, data)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._limiter.admit(await run_in_threadpool(self._caller, Request(scope).headers))
        except DulyError as error:
            await problem(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
