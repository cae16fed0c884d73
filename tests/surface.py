"""What the user docs show, and so what a release promises, as sorted lines. At a release, record it with

python -m tests.surface
"""

import importlib
import inspect
import re

import pydantic
import typer.main

import duly
from duly import cli
from duly.schema.config import Config
from duly.schema.routes import ROUTES
from duly.schema.settings import Settings
from tests.support import ROOT

RELEASED = ROOT / "tests" / "released"
PROMISED = RELEASED / "promised.txt"
INTEGRATIONS = [f"duly.integrations.{name}" for name in ("langgraph", "autogen", "agent_framework")]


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
        yield from (f"{name} {flag}{' required' * parameter.required}" for flag in parameter.opts if flag[0] == "-")
    for key, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {key}", inner)


def current():
    lines = {
        *_members("Duly()", duly.Duly("http://127.0.0.1:1")),
        *_commands("$ duly", typer.main.get_command(cli.app)),
        *(f"setting DULY_{name.upper()}" for name in Settings.model_fields),
        *(f"toml {line}" for line in _fields("Config", Config)),
    }
    for module in map(importlib.import_module, ["duly", "duly.testing", "duly.types", *INTEGRATIONS]):
        for key in module.__all__:
            name, found = f"{module.__name__}.{key}", getattr(module, key)
            lines.add(name)
            if not issubclass(found, (pydantic.BaseModel, dict)):
                lines.update(_signature(name, found.__init__), _members(name, found))
    for route in ROUTES:
        name = f"{route.method} {route.path}"
        lines.update([name, *_fields(route.response.__name__, route.response)])
        lines.update(f"{name} ?{key}{' required' * f.is_required()}" for key, f in route.request.model_fields.items())
    return lines


def shown_in(pages, lines):
    """The lines whose last name the pages show as code."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", "\n".join(page.read_text("utf-8") for page in pages), re.DOTALL))
    shown = set(re.findall(r"[\w-]+", code))
    return {line for line in lines if re.findall(r"[\w-]+", re.split(r" (?:at \d|= |required$)", line)[0])[-1] in shown}


def breaks(released, now):
    """What has gone or changed, and what is newly required of something that was there."""
    gone = {line for line in released - now if line.removesuffix(" required") not in now}
    owners = {
        re.split(r"[(?.]\w+\)?( at \d+)? required$", line)[0].strip(): line
        for line in now - released
        if line.endswith(" required")
    }
    return sorted(gone | {line for owner, line in owners.items() if owner in released})


def record(root):
    lines = current()
    shown = shown_in([root / "README.md", *(root / "docs").rglob("*.md")], lines)
    # What is required of a promised name is kept too, so that it does not count as newly required.
    return "\n".join(sorted(shown | {line for line in lines if line.endswith(" required")})) + "\n"


if __name__ == "__main__":
    PROMISED.write_text(record(ROOT))
