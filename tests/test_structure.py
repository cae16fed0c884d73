"""The parts that must agree with each other."""

import inspect
import subprocess
import sys
from collections import Counter

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from duly import AsyncDuly, Duly
from duly.dispatch import HANDLERS
from duly.schema import routes
from duly.store import opening, tables
from tests.support import ADMIN_KEY, ROOT, connected, stand_in


def surface(client, prefix=""):
    found = {}
    for name in (name for name in dir(client) if not name.startswith("_")):
        member = getattr(client, name)
        found |= {prefix + name: inspect.signature(member)} if callable(member) else surface(member, f"{name}.")
    return found


def test_the_sync_and_async_clients_match():
    address = "http://127.0.0.1:1"
    assert surface(Duly(address)) == surface(AsyncDuly(address))
    assert inspect.signature(Duly) == inspect.signature(AsyncDuly)


def test_no_folder_holds_more_than_18_modules():
    folders = Counter(module.parent for module in (ROOT / "src").rglob("*.py"))
    assert [folder.name for folder, modules in folders.items() if modules > 18] == []


def test_every_route_has_a_handler():
    assert set(HANDLERS) == set(routes.ROUTES)


@pytest.mark.filterwarnings("ignore:Did not recognize type 'vector'")
def test_migrations_build_the_declared_schema(store):
    Duly(store).close()
    scripts = ScriptDirectory(str(ROOT / "src/duly/store/migrations"))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == opening.FORMATS

    def same_vector(context, found, declared, found_type, declared_type):
        return False if isinstance(declared_type, tables.Embedding) else None

    with connected(store) as connection:
        options = {"version_table": opening.VERSION_TABLE, "compare_type": same_vector}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []


def test_the_remote_client_retries_with_one_key_and_tolerates_news(new_store):
    with Duly(new_store("sqlite")) as duly:
        real = duly.remember("x", user_id="mira").model_dump(mode="json")
    keys = []

    def answer(method, path, body, headers):
        keys.append(body["idempotency_key"])
        return (503, {"detail": "Starting."}) if len(keys) == 1 else {**real, "status": "novel", "extra": 1}

    with stand_in(answer) as url, Duly(url, api_key=ADMIN_KEY) as remote:
        assert remote.remember("x", user_id="mira").status == "novel"
    assert len(keys) == 2 and len(set(keys)) == 1


def test_importing_and_help_load_nothing_heavy():
    imported = subprocess.run([sys.executable, "-Ximporttime", "-m", "duly", "--help"], capture_output=True, text=True)
    assert "recall" in imported.stdout
    assert not [name for name in ("onnxruntime", "pydantic_ai", "sqlalchemy", "fastapi") if name in imported.stderr]
