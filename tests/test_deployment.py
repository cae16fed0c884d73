"""Managed PostgreSQL, and its backups."""

import os
import subprocess
from pathlib import Path

import pytest

from duly import Duly
from tests.support import connected, contents, save

AZURE = """
CREATE EXTENSION vector;
CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'only an admin may'; END $$;
CREATE EVENT TRIGGER azure ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION refuse();
"""


def test_an_extension_that_exists_is_not_created_again(new_store):
    with connected(store := new_store("postgres")) as connection:
        connection.exec_driver_sql(AZURE)
    with Duly(store) as duly:
        assert save(duly, "I keep bees.")


def test_pg_dump_and_restore(new_store, tmp_path):
    if "DULY_TEST_POSTGRES_BIN" not in os.environ:
        pytest.skip("needs PostgreSQL's programs: set DULY_TEST_POSTGRES_BIN")
    tools, source, target = Path(os.environ["DULY_TEST_POSTGRES_BIN"]), new_store("postgres"), new_store("postgres")
    with Duly(source) as duly:
        outcome = duly.memories.feedback(save(duly, "I keep bees."), "correct", "I keep wasps.")
        subprocess.run([tools / "pg_dump", "--format", "custom", "--file", tmp_path / "dump", source], check=True)
    subprocess.run([tools / "pg_restore", "--dbname", target, tmp_path / "dump"], check=True)
    with Duly(target) as duly:
        assert "wasps" in duly.recall("insects", user_id="mira").context
        duly.undo(outcome.id)
        assert contents(duly) == ["I keep bees."]
