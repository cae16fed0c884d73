"""The OpenAPI document, made from the table of routes."""

import copy
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_pascal
from pydantic.json_schema import models_json_schema

from duly import __version__
from duly.schema.results import Empty
from duly.schema.routes import FOR_REVIEWERS, ROUTES, Role, Route
from duly.server.examples import BODIES

_REFERENCE = "#/components/schemas/{model}"
_WHO = {
    Role.user: "A user token, or an app or admin key.",
    Role.app: "An app or admin key.",
    Role.admin: "An admin key.",
}


class Problem(BaseModel):
    title: str
    status: int
    detail: str


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _operation(route: Route[Any, Any], request: dict[str, Any], bodies: dict[str, Any]) -> dict[str, Any]:
    """The request's fields become parameters, and what is left of it is added to `bodies`."""
    fields, required = request["properties"], request.get("required", [])
    del fields["idempotency_key"]
    parameters = [
        {
            "name": name,
            "in": "path" if name in route.path_fields else "query",
            "required": name in required,
            "schema": fields.pop(name),
            **({"example": "mira"} if name == "user_id" else {}),
        }
        for name in list(fields)
        if name in route.path_fields or not route.has_body
    ]
    if route.replays:
        parameters.append({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 255}})
    success = {"200": {"description": "Done", "content": {"application/json": {"schema": _reference(route.response)}}}}
    failure = {
        "description": "Refused or failed",
        "content": {"application/problem+json": {"schema": _reference(Problem)}},
    }
    operation: dict[str, Any] = {
        "operationId": to_camel(route.name),
        "summary": route.summary,
        "description": _WHO[route.role] + (" A reviewer's key will do." if route in FOR_REVIEWERS else ""),
        "tags": [route.path.split("/")[2]],
        "parameters": parameters,
        "responses": {**({"204": {"description": "Done"}} if route.response is Empty else success), "default": failure},
    }
    if route.has_body:
        name, needed = f"{to_pascal(route.name)}Body", [name for name in required if name in fields]
        bodies[name] = {**request, "title": name, "required": needed}
        content = {"schema": {"$ref": _REFERENCE.format(model=name)}, "example": BODIES.get(route, {})}
        operation["requestBody"] = {"required": bool(needed), "content": {"application/json": content}}
    return operation


def document() -> dict[str, Any]:
    requests: set[type[BaseModel]] = {route.request for route in ROUTES}
    models: set[type[BaseModel]] = {Problem, *requests, *(route.response for route in ROUTES)}
    ordered = sorted(models, key=lambda model: model.__name__)
    schemas = models_json_schema([(model, "validation") for model in ordered], ref_template=_REFERENCE)[1]["$defs"]
    paths: dict[str, dict[str, Any]] = {}
    bodies: dict[str, Any] = {}
    for route in ROUTES:
        request = copy.deepcopy(schemas[route.request.__name__])
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, request, bodies)
    for path, summary in (
        ("/health", "Whether the process is up"),
        ("/ready", "The store, the queue and the workers"),
        ("/metrics", "Prometheus metrics"),
    ):
        responses = {"200": {"description": "Yes"}, "503": {"description": "No"}}
        described = {"operationId": f"server{path[1:].title()}", "summary": summary, "tags": ["operations"]}
        paths[path] = {"get": {**described, "security": [], "responses": responses}}
    inlined = {model.__name__ for model in requests | {Empty}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Duly", "version": __version__, "description": "Memory for AI agents that takes feedback."},
        "servers": [{"url": "."}],  # Wherever this document was fetched from.
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in schemas.items() if name not in inlined} | bodies,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }
