"""Options that many commands share."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from duly import Duly
from duly.cli.render import clean
from duly.schema.errors import NotFoundError, ValidationError
from duly.schema.settings import Settings, load_settings

if TYPE_CHECKING:
    from duly.engine.call import Call

Store = Annotated[
    str | None,
    Option(envvar="DULY_STORE", help="A SQLite path, a postgresql:// URL or a server's URL.", show_default="duly.db"),
]
OwnStore = Annotated[
    str | None, Option(envvar="DULY_STORE", help="A SQLite path or a postgresql:// URL.", show_default="duly.db")
]
Project = Annotated[str | None, Option(envvar="DULY_PROJECT", help="The project in the store.", show_default="default")]
ApiKey = Annotated[str | None, Option(envvar="DULY_API_KEY", help="The key, when the store is a server's URL.")]
Config = Annotated[str | None, Option(envvar="DULY_CONFIG", help="A TOML file or a template's name, to apply first.")]
UserIds = Annotated[
    str | None, Option(envvar="DULY_USER_IDS", help="For a new project: exact or ignore-case.", show_default="exact")
]
User = Annotated[str | None, Option("--user", "--user-id", "-u", envvar="DULY_USER", help="The user's id.")]
Group = Annotated[str | None, Option(envvar="DULY_GROUP", help="The group of topics.", show_default="default")]
Properties = Annotated[list[str] | None, Option("--property", metavar="KEY=VALUE", help="A scope property.")]
Json = Annotated[bool, Option("--json", envvar="DULY_JSON", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def client(store: str | None, project: str | None, api_key: str | None = None, **settings: Any) -> Duly:
    """Says so when it creates a project, since a mistyped name or path would otherwise just look empty."""
    given = load_settings(store=store, project=project)
    new = not given.is_remote and not _exists(given)
    duly = Duly(store, project=project, api_key=api_key, workers=0, **settings)
    if new:
        where = "PostgreSQL" if given.store.startswith("postgres") and "://" in given.store else given.store
        print(clean(f'Created the project "{given.project}" in {where}.'), file=sys.stderr)
    return duly


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that name a store, and an open client as its first argument."""

    @functools.wraps(command)
    def run(store: str | None, project: str | None, api_key: str | None, **options: Any) -> None:
        with client(store, project, api_key) as duly:
            command(duly, **options)

    added = {"store": Store, "project": Project, "api_key": ApiKey}
    own = list(inspect.signature(command).parameters.values())[1:]
    own += [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in added.items()]
    vars(run)["__signature__"] = inspect.Signature(own)  # Typer reads the options from it.
    return run


def pairs(values: list[str] | None) -> dict[str, str] | None:
    if bad := [value for value in values or () if "=" not in value]:
        raise ValidationError(f'"{bad[0]}" must have the form KEY=VALUE.')
    return dict(value.split("=", 1) for value in values) if values else None


def _exists(settings: Settings) -> bool:
    from duly.store.opening import has_project

    return has_project(settings.store, settings.project, settings.timeout)


def require_project(settings: Settings) -> None:
    """A mistyped path should not make an empty store."""
    if not _exists(settings):
        raise NotFoundError(f'That store does not exist, or has no project "{settings.project}".')


@contextmanager
def existing(store: str | None, project: str | None) -> Iterator["Call"]:
    """The admin of a project that must already exist."""
    from duly.engine.call import Call
    from duly.maintenance.startup import start

    settings = load_settings(store=store, project=project)
    require_project(settings)
    runtime, admin = start(settings)
    with closing(runtime):
        yield Call(runtime, admin)
