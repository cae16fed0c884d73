"""The console's sign-in, and its CSRF protection."""

import hmac
import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import QueryParams
from pydantic import BaseModel

from duly.access import tokens
from duly.dispatch import dispatch
from duly.engine.call import Call, Caller
from duly.engine.runtime import Runtime
from duly.schema.errors import AuthError, ValidationError, forbidden
from duly.schema.routes import Role, Route
from duly.server.api import read_body
from duly.server.rendering import redirect, render

A = TypeVar("A", bound=BaseModel)
COOKIE = "duly_console"
_BROWSER = "duly_browser"  # It outlasts a session, so that open tabs' forms work after another sign-in.
_OPEN = "session "  # Opens the name of the fact that the store keeps for each open session.
_FOR_REVIEWERS = ("/console/reviews", "/console/do/approve", "/console/do/reject", "/console/sign-out")
_SESSION_SECONDS, _LINK_SECONDS = 12 * 3600, 3600


@dataclass(frozen=True)
class Visit:
    """One request by someone who is signed in. `fields` are its form's, or else its query's, less the empty ones."""

    runtime: Runtime
    caller: Caller
    csrf: str
    path: str
    fields: dict[str, str]
    notice: str

    @property
    def call(self) -> Call:
        return Call(self.runtime, self.caller)

    def do(self, route: Route[Any, A], **data: Any) -> A:
        return dispatch(self.runtime, self.caller, route, data)

    def page(self, name: str, **context: Any) -> Response:
        return render(self.path, name, visit=self, project=self.runtime.project(self.caller.project_id), **context)

    def once(self) -> str:
        """An idempotency key for one form, so that a double click or a reload does not act twice."""
        return secrets.token_hex(12)

    def go(self, path: str, notice: str) -> Response:
        """The notice is signed, so that a crafted link cannot put words on the page."""
        response = redirect(self.path, own_page(path))
        response.set_cookie(
            "duly_notice", tokens.sign(self.runtime, "notice", [notice, path], 3), max_age=3, httponly=True
        )
        return response


def own_page(path: str) -> str:
    """The path, if it is one of the console's, so that no link can send an operator elsewhere."""
    return path if re.fullmatch(r"/(?:playground|console(?:/[\w-]+)*)(?:\?[^\s#]*)?", path) else "/console"


async def form_of(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site") == "cross-site":
        raise forbidden("This form was sent from another site.")
    body = await read_body(request, request.app.state.runtime.settings.max_body_bytes)
    if body is None:
        raise ValidationError("The form is too large.", 413)
    # A browser sends a line break as CRLF.
    return {
        name: value.replace("\r\n", "\n") for name, value in QueryParams(body.decode(errors="replace")).items() if value
    }


def _signed_in(runtime: Runtime, cookie: str) -> Caller:
    project_id, credential, nonce = tokens.verify(runtime, "session", cookie)
    with runtime.database.peek() as session:
        if not session.fact(_OPEN + nonce):
            raise AuthError("This session has been signed out.")
    if not tokens.key_in_force(runtime, project_id, credential):
        raise AuthError("The key of this session has been revoked.")
    with runtime.database.peek(project_id) as session:
        key = session.keys.first(id=credential)
    return Caller(project_id, Role[key.role] if key else Role.admin, credential)


async def _visit(request: Request) -> Visit:
    runtime: Runtime = request.app.state.runtime
    caller = await run_in_threadpool(_signed_in, runtime, request.cookies.get(COOKIE, ""))
    if caller.role is Role.reviewer and request.url.path not in _FOR_REVIEWERS:
        raise forbidden("A reviewer's key can only read and decide reviews.")
    csrf = runtime.digest("csrf", caller.project_id, request.cookies.get(_BROWSER) or request.cookies[COOKIE])
    fields = {key: value.strip() for key, value in request.query_params.items() if value.strip()}
    if request.method == "POST":
        fields = await form_of(request)
        if not hmac.compare_digest(fields.pop("csrf", "").encode(), csrf.encode()):
            raise forbidden("This form is out of date; go back, reload the page and try again.")
    path = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    notice = ""
    with suppress(AuthError):
        notice, meant_for = tokens.verify(runtime, "notice", request.cookies.get("duly_notice", ""))
        notice = notice if meant_for == path and request.method == "GET" else ""
    return Visit(runtime, caller, csrf, path, fields, notice)


Admin = Annotated[Visit, Depends(_visit)]


def sign_in(request: Request, caller: Caller, destination: str) -> Response:
    if caller.role not in (Role.admin, Role.reviewer):
        raise AuthError("The console needs an admin's or a reviewer's key.")
    destination = destination if caller.role is Role.admin else "/console/reviews"
    runtime, nonce = request.app.state.runtime, secrets.token_hex(16)
    with runtime.database.write() as session:
        for name, until in session.facts(_OPEN).items():
            if float(until) < time.time():
                session.drop_fact(name, until)
        session.set_fact(_OPEN + nonce, str(time.time() + _SESSION_SECONDS))
    response = redirect(request.url.path, destination)
    cookie = tokens.sign(runtime, "session", [caller.project_id, caller.credential, nonce], _SESSION_SECONDS)
    response.set_cookie(COOKIE, cookie, httponly=True, samesite="lax", secure=_over_tls(request))
    browser = request.cookies.get(_BROWSER) or secrets.token_hex(16)
    response.set_cookie(_BROWSER, browser, httponly=True, samesite="lax", secure=_over_tls(request))
    return response


def sign_out(request: Request) -> Response:
    """Ends the session in the store, so that no copy of its cookie works either."""
    runtime = request.app.state.runtime
    name = _OPEN + tokens.verify(runtime, "session", request.cookies[COOKIE])[-1]
    with runtime.database.write() as session:
        session.drop_fact(name, session.fact(name) or "")
    response = redirect(request.url.path, "/console/sign-in")
    response.delete_cookie(COOKIE)
    return response


def _over_tls(request: Request) -> bool:
    """Any proxy is believed, since a false claim only keeps the claimant's own cookie from being sent."""
    said = (request.headers.get(name, "").lower() for name in ("x-forwarded-proto", "forwarded", "origin"))
    return request.url.scheme == "https" or any(re.search(r'^https|proto="?https', text) for text in said)


def is_proxied(request: Request) -> bool:
    return any(name.startswith("x-forwarded-") or name in ("forwarded", "via", "x-real-ip") for name in request.headers)


def sign_in_link(runtime: Runtime, caller: Caller) -> str:
    return f"/console/enter?code={tokens.sign(runtime, 'link', [caller.project_id, caller.credential], _LINK_SECONDS)}"
