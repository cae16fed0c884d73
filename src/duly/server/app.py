"""Puts the server together."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from duly.access.limits import RequestLimiter
from duly.engine.runtime import Runtime
from duly.maintenance.health import check
from duly.schema.errors import DulyError
from duly.server import console, openapi, playground
from duly.server.api import add_api, problem
from duly.server.gateway.relay import Gateway
from duly.server.monitoring import Monitor
from duly.server.rendering import redirect
from duly.server.stalls import CloseStalledUploads

STATIC = Path(__file__).with_name("static")


@cache
def _widget() -> str:
    """One script with no build step: the widget's files, joined inside a function."""
    folder = Path(__file__).with_name("widget")
    styles = json.dumps((folder / "styles.css").read_text("utf-8"))
    names = ("base", "outcomes", "feedback", "changes", "sources", "memories")
    code = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in names)
    once = 'if (customElements.get("duly-feedback")) return;'
    return f'(() => {{\n"use strict";\n{once}\nconst STYLES = {styles};\n{code}}})();'


def _wants_a_page(request: Request) -> bool:
    is_api = request.url.path.startswith(("/v1/", "/openai/", "/playground/", "/ready"))
    return not is_api and "text/html" in request.headers.get("accept", "")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return problem(DulyError("The request was cut short.", 400))
    if not isinstance(error, DulyError | HTTPException):
        error = DulyError("The server failed; its log says where.")
    path = request.url.path
    if path.startswith("/console") or path == "/playground" or _wants_a_page(request):
        return console.refusal(request, error)
    if isinstance(error, DulyError):
        return problem(error)
    missing = "There is no such route; /docs lists them, and a base URL must not end in /v1."
    response = problem(DulyError(missing if error.status_code == 404 else f"{error.detail}.", error.status_code))
    response.headers.update(error.headers or {})
    return response


def create_app(runtime: Runtime) -> FastAPI:
    limiter, mcp = RequestLimiter(runtime.settings.requests_per_minute), None
    if find_spec("mcp"):
        from duly.server.mcp import McpEndpoint

        mcp = McpEndpoint(runtime, limiter)
    monitor = Monitor(runtime)
    gateway = Gateway(runtime, monitor, limiter)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with mcp.sessions.run() if mcp else nullcontext():
            yield
        await gateway.close()

    # Clients of Engram's API take a redirect for success, so none is ever sent.
    app = FastAPI(
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for kind in (DulyError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    add_api(app, runtime, monitor, limiter)
    app.router.routes.append(Route("/openai/v1/{path:path}", gateway))
    if mcp:
        app.router.routes.append(Route("/mcp", mcp))
    if origins := [origin.strip().rstrip("/") for origin in runtime.settings.cors_origins.split(",") if origin.strip()]:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PATCH", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Duly-Receipt-Id", "Duly-Memory"],
        )
    app.add_middleware(CloseStalledUploads, seconds=runtime.settings.timeout)
    document = cache(openapi.document)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "healthy", "service": "duly"}

    @app.get("/ready")
    def ready() -> Response:
        return JSONResponse(check(runtime).model_dump())

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(monitor.render(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    def specification() -> Response:
        return JSONResponse(document())

    @app.get("/docs")
    def docs() -> Response:
        return FileResponse(STATIC / "docs.html")

    @app.get("/widget.js")
    def widget() -> Response:
        headers = {"Cache-Control": "max-age=300", "Access-Control-Allow-Origin": "*"}
        return Response(_widget(), headers=headers, media_type="text/javascript")

    @app.get("/")
    def home() -> Response:
        return redirect("/", "/console")

    app.state.runtime = runtime
    app.include_router(console.router)
    app.include_router(playground.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    return app
