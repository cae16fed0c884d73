"""Opens a store by its address and brings its schema up to date."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from duly.schema.errors import UnavailableError, ValidationError
from duly.store.database import Database
from duly.store.postgres import Postgres
from duly.store.sqlite import SQLite
from duly.store.tables import VERSION_TABLE

FORMATS = ("0001", "0002")
"""Every migration, oldest first. It is repeated here so that opening a current store needs no Alembic."""


def _database(address: str, timeout: float) -> Database:
    if address.startswith(("postgresql://", "postgres://", "postgresql+")):
        return Postgres(address, timeout)
    if "://" in (path := address.removeprefix("sqlite:///")):
        raise ValidationError("This needs the store itself: a path to a SQLite file, or a postgresql:// URL.")
    return SQLite(path, timeout)


def open_database(address: str, timeout: float) -> Database:
    database = _database(address, timeout)
    try:
        with database.connect() as connection:
            current = _is_current(database, connection)
        if isinstance(database, SQLite):
            database.use_wal()
        with database.write() as session:
            if not current:
                _migrate(database, session.connection)
            database.keep_private(session.connection)
    except BaseException:
        database.close()
        raise
    return database


def has_project(address: str, name: str, timeout: float) -> bool:
    """Looks without creating anything."""
    with closing(_database(address, timeout)) as database:
        if isinstance(database, SQLite) and not database.path.exists():
            return False
        with database.peek() as session:
            return sa.inspect(session.connection).has_table(VERSION_TABLE) and session.has_project(name)


def _is_current(database: Database, connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found and found not in FORMATS:
        raise UnavailableError(
            f"The store {database.label} was written by a newer version of Duly (format {found}); upgrade Duly."
        )
    return bool(found == FORMATS[-1])


def _migrate(database: Database, connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    database.lock_schema(connection)
    if not _is_current(database, connection):
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
        database.before_migration(connection)
        command.upgrade(config, "head")
