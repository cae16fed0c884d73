"""Options that many commands share."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from duly import Duly
from duly.cli.render import clean
from duly.client.transport import is_remote
from duly.core.errors import NotFoundError, ValidationError
from duly.core.settings import Settings, load_settings

if TYPE_CHECKING:
    from duly.services.call import Call

Store = Annotated[
    str | None,
    Option(
        envvar="DULY_STORE",
        help="A SQLite path, a postgresql:// URL or a server's URL.",
        show_default="duly.db",
    ),
]
OwnStore = Annotated[
    str | None, Option(envvar="DULY_STORE", help="A SQLite path or a postgresql:// URL.", show_default="duly.db")
]
Project = Annotated[str | None, Option(envvar="DULY_PROJECT", help="The project in the store.", show_default="default")]
ApiKey = Annotated[str | None, Option(envvar="DULY_API_KEY", help="The key, when the store is a server's URL.")]
Config = Annotated[str | None, Option(envvar="DULY_CONFIG", help="A TOML file or a template's name, to apply first.")]
UserIds = Annotated[
    str | None,
    Option(envvar="DULY_USER_IDS", help="For a new project: exact or ignore-case.", show_default="exact"),
]
User = Annotated[str | None, Option("--user", "--user-id", "-u", envvar="DULY_USER", help="The user's id.")]
Group = Annotated[str | None, Option(envvar="DULY_GROUP", help="The group of topics.", show_default="default")]
Properties = Annotated[list[str] | None, Option("--property", metavar="KEY=VALUE", help="A scope property.")]
Json = Annotated[bool, Option("--json", envvar="DULY_JSON", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def client(store: str | None, project: str | None, api_key: str | None = None, **settings: Any) -> Duly:
    """Says so when it creates a project, since a mistyped name or path would otherwise just look empty."""
    given = load_settings(store=store, project=project)
    new = not is_remote(given) and not _exists(given)
    duly = Duly(store, project=project, api_key=api_key, workers=0, **settings)
    if new:
        where = "PostgreSQL" if given.store.startswith("postgres") and "://" in given.store else given.store
        print(clean(f'Created the project "{given.project}" in {where}.'), file=sys.stderr)
    return duly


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
    from duly.services.call import Call
    from duly.services.startup import start

    settings = load_settings(store=store, project=project)
    require_project(settings)
    runtime, admin = start(settings)
    with closing(runtime):
        yield Call(runtime, admin)
