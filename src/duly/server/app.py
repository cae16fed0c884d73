"""Puts the server together."""

import logging
from functools import cache
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from duly.core.errors import DulyError
from duly.server import openapi
from duly.server.api import add_api, problem
from duly.services.health import check
from duly.services.runtime import Runtime

STATIC = Path(__file__).with_name("static")
log = logging.getLogger("duly.server")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, DulyError):
        return problem(error)
    if isinstance(error, HTTPException):
        missing = "There is no such route; /docs lists them."
        response = problem(DulyError(missing if error.status_code == 404 else f"{error.detail}.", error.status_code))
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return problem(DulyError("The request was cut short.", 400))
    return problem(DulyError("The server failed; its log says where."))


def create_app(runtime: Runtime) -> FastAPI:
    # Clients of Engram's API take a redirect for success, so none is ever sent.
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for kind in (DulyError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
    add_api(app, runtime)
    document = cache(openapi.document)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "healthy", "service": "duly"}

    @app.get("/ready")
    def ready() -> Response:
        return JSONResponse(check(runtime).model_dump())

    @app.get("/openapi.json")
    def specification() -> Response:
        return JSONResponse(document())

    @app.get("/docs")
    def docs() -> Response:
        return FileResponse(STATIC / "docs.html")

    app.mount("/static", StaticFiles(directory=STATIC))
    return app
