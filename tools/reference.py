"""Writes docs/reference from the code.

python -m tools.reference
"""

import inspect
import json
import re
from pathlib import Path

from pydantic import BaseModel

import duly
import duly.types
from duly.schema.results import Empty
from duly.schema.routes import ROUTES
from duly.server.examples import BODIES

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
MADE = "`make docs` writes this page from the code. [API](../api.md) explains errors, credentials and paging."
CREDENTIALS = {"user": "any credential", "app": "an app or admin key", "admin": "an admin key"}


def type_name(annotation):
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    text = re.sub(r"(?:typing\.)?Annotated\[(.*), SkipValidation\(\)\]", r"\1", text)
    return re.sub(r"<class '|'>|(?:\w+\.)+(?=\w)", "", text).replace("|", "\\|")


def method(name, function):
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    summary, _, arguments = inspect.getdoc(function).partition("\n\nArgs:\n")
    lines = [f"### `{name}`", "", f"`{name}{inspect.Signature(bare)}`".replace("Ellipsis", "..."), "", summary, ""]
    lines += [re.sub(r" +(\w+):", r"- `\1`:", line, count=1) for line in arguments.splitlines()]
    if signature.return_annotation is not None:
        result = signature.return_annotation.__name__
        lines += [""] * bool(arguments) + [f"Returns [`{result}`](results.md#{result.lower()})."]
    return "\n".join(lines).strip()


def python():
    client = duly.Duly("http://127.0.0.1:1")
    parts = ["# Python reference", MADE, inspect.getdoc(duly.Duly), "`AsyncDuly` has the same methods, awaited."]
    namespaces = {f"duly.{name}": value for name, value in vars(client).items() if not name.startswith("_")}
    for prefix, owner in {"duly": client, **namespaces}.items():
        names = [name for name in vars(type(owner)) if not name.startswith("_")]
        parts += [f"## `{prefix}`", *(method(f"{prefix}.{name}", getattr(owner, name)) for name in names)]
    return parts


def fields(model, skip=()):
    for name, field in model.model_fields.items():
        if name not in skip:
            plain = field.default and isinstance(field.default, str | int)
            default = f" Default: `{json.dumps(field.default)}`." if plain else ""
            yield f"- `{name}`{' (required)' * field.is_required()}: {field.description}{default}"


def request(route):
    needed = [name for name, field in route.request.model_fields.items() if field.is_required()]
    query = "" if route.has_body else "".join(f"?{name}=mira" for name in needed if name not in route.path_fields)
    path = route.path.replace("{id}", "$ID").replace("{user_id}", "mira")
    command = f'curl -X {route.method} "$DULY{path}{query}" -H "Authorization: Bearer $DULY_API_KEY"'
    return command + (f" \\\n  -d '{json.dumps(BODIES[route])}'" if route in BODIES else "")


def http():
    parts = ["# HTTP reference", MADE]
    parts.append("In the examples, `$DULY` is the server's URL and `$ID` is the id of the thing that the path names.")
    for route in ROUTES:
        result = route.response.__name__
        returns = "204" if route.response is Empty else f"[`{result}`](results.md#{result.lower()})"
        engram = " It is a route of [Engram's API](../migration.md)." * route.engram
        parts += [
            f"## `{route.method} {route.path}`",
            f"{route.summary}. It needs {CREDENTIALS[route.role.name]}, and returns {returns}.{engram}",
            f"```sh\n{request(route)}\n```",
            "\n".join(fields(route.request, skip=["idempotency_key", *route.path_fields])),
        ]
    return parts


def results():
    parts = ["# Results", f"{MADE} Each is a class in `duly.types`, and a JSON object over HTTP."]
    for name in duly.types.__all__:
        model: type[BaseModel] = getattr(duly.types, name)
        rows = (
            f"| `{key}` | `{type_name(f.annotation)}` | {f.description or ''} |"
            for key, f in model.model_fields.items()
        )
        table = "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *rows])
        parts += [f"## {name}", inspect.cleandoc(model.__doc__ or ""), table]
    return parts


def pages():
    return {
        FOLDER / f"{make.__name__}.md": "\n\n".join(filter(None, make())) + "\n" for make in (python, http, results)
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
