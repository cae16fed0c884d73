"""All that programs may rely on, as sorted lines. Record an addition with

python -m tests.surface
"""

import importlib
import inspect
import json
import re
import sys

import pydantic
import typer.main

import duly
from duly import cli
from duly.core.config import Config
from duly.core.routes import ROUTES
from duly.core.settings import Settings
from duly.server import openapi
from tests.support import ROOT

RELEASED = ROOT / "tests" / "released"
MODULES = [
    "duly",
    "duly.testing",
    "duly.types",
    *(f"duly.integrations.{name}" for name in ("langgraph", "autogen", "agent_framework")),
]


def _signature(name, function):
    yield name
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = f" at {at}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        default = " required" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}({parameter.name}){place}{'' if variadic else default}"


def _members(name, owner):
    for key in (key for key in dir(owner) if not key.startswith("_")):
        member = getattr(owner, key)
        if inspect.isroutine(member) and (getattr(member, "__module__", None) or "").startswith("duly"):
            yield from _signature(f"{name}.{key}", member)
        elif type(member).__module__.startswith("duly.client"):
            yield from _members(f"{name}.{key}", member)


def _fields(name, model):
    schema = model.model_json_schema(mode="serialization")
    for title, part in {name: schema, **schema.get("$defs", {})}.items():
        yield from (f"{title}.{field}" for field in part.get("properties", ()))


def _commands(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}{' required' * parameter.required}" for flag in parameter.opts)
    for key, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {key}", inner)


def python_lines():
    lines = {
        *_members("Duly()", duly.Duly("http://127.0.0.1:1")),
        *_commands("$ duly", typer.main.get_command(cli.app)),
    }
    for module in map(importlib.import_module, MODULES):
        for key in module.__all__:
            name, found = f"{module.__name__}.{key}", getattr(module, key)
            lines.add(name)
            if not issubclass(found, (pydantic.BaseModel, dict)):
                lines.update(_signature(name, found.__init__), _members(name, found))
    lines.update(line for route in ROUTES for line in _fields(route.response.__name__, route.response))
    lines.update(f"setting {name}" for name in Settings.model_fields)
    lines = {line for line in lines if not re.search(r"ScriptedModel\.(complete|stream)", line)}
    return lines | {f"toml {line}" for line in _fields("Config", Config)}


def http_lines(document):
    def walk(name, schema, sent):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        yield from (f"{name} {key} {value}" for key in ("type", "const") if (value := schema.get(key)))
        yield from (f"{name} may be {value}" for value in schema.get("enum", ()))
        for key, inner in schema.get("properties", {}).items():
            yield f"{name}.{key}{' required' * (sent and key in schema.get('required', ()))}"
            yield from walk(f"{name}.{key}", inner, sent)
        for inner in (*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())):
            yield from walk(name, inner, sent)

    lines = set()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = f"{method} {path}"
            lines.update(
                f"{name} ?{p['name']}{' required' * p.get('required', False)}" for p in operation.get("parameters", ())
            )
            for part, body in {"sends": operation.get("requestBody", {}), **operation["responses"]}.items():
                lines.add(f"{name} {part}")
                for content in body.get("content", {}).values():
                    lines.update(walk(f"{name} {part}", content["schema"], part == "sends"))
    return lines


def breaks(released, current):
    """What has gone or changed, and what is newly required of something that was there."""
    gone = {line for line in released - current if line.removesuffix(" required") not in current}
    owners = {
        re.split(r"[(?.]\w+\)?( at \d+)? required$", line)[0].strip(): line
        for line in current - released
        if line.endswith(" required")
    }
    return sorted(gone | {line for owner, line in owners.items() if owner in released})


def compared():
    """(released, current) lines, of Python and the command, and of HTTP."""
    return [
        (set((RELEASED / "api.txt").read_text().splitlines()), python_lines()),
        (http_lines(json.loads((RELEASED / "openapi.json").read_text())), http_lines(openapi.document())),
    ]


if __name__ == "__main__":
    if broken := [line for pair in compared() for line in breaks(*pair)]:
        sys.exit("These would break programs written against a release:\n" + "\n".join(broken))
    (RELEASED / "api.txt").write_text("\n".join(sorted(python_lines())) + "\n")
    (RELEASED / "openapi.json").write_text(json.dumps(openapi.document(), indent=1) + "\n")
