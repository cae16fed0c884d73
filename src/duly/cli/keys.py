"""`duly keys`."""

from typing import Annotated

from typer import Argument, Option, Typer

from duly import Duly
from duly.cli import options as o
from duly.cli import render
from duly.schema.names import KeyRole
from duly.schema.results import Key

app = Typer(help="Create, list, rotate and revoke API keys.", no_args_is_help=True)
KeyId = Annotated[str, Argument(help="The key's id.")]


def _show_new(key: Key, json: bool) -> None:
    if json:
        return render.as_json(key)
    render.say(f"{key.key}\nThis {key.role} key (id {key.id}) is shown only now.")


@app.command()
def create(
    role: Annotated[KeyRole, Option(help="app, admin or reviewer.")] = "app",
    name: Annotated[str | None, Option(help="What the key is for.")] = None,
    user_ids: o.UserIds = None,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
    json: o.Json = False,
) -> None:
    """Create a key, and its project if that is new."""
    with o.client(store, project, api_key, user_ids=user_ids) as duly:
        _show_new(duly.keys.create(role, name=name), json)


@app.command("list")
@o.connected
def list_keys(duly: Duly, json: o.Json = False) -> None:
    """List keys."""
    keys = duly.keys.list()
    if json:
        return render.as_json(keys)
    rows = ((key.name, key.role, key.hint, key.created_at, key.expires_at, key.id) for key in keys)
    render.table(("Name", "Role", "Starts with", "Created", "Ends", "Id"), rows, "No keys; try `duly keys create`.")


@app.command()
@o.connected
def revoke(duly: Duly, key_id: KeyId, json: o.Json = False) -> None:
    """Revoke a key at once."""
    key = duly.keys.revoke(key_id)
    render.as_json(key) if json else render.say(f"Revoked {key.name}.")


@app.command()
@o.connected
def rotate(
    duly: Duly,
    key_id: KeyId,
    grace_seconds: Annotated[int, Option(help="How long the old key still works.")] = 3600,
    json: o.Json = False,
) -> None:
    """Replace a key with a new one."""
    _show_new(duly.keys.rotate(key_id, grace_seconds=grace_seconds), json)
