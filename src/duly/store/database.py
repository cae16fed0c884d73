"""Transactions, and what both databases have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from duly.core.errors import UnavailableError
from duly.store.session import Session

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Duplicate(Exception):
    """Another transaction has just written a row with the same unique key."""


class Database(ABC):
    """The driver runs in autocommit mode and transactions are begun here, alike on both databases."""

    label: str
    begin_read: str
    begin_write: str

    def __init__(self, url: sa.URL, timeout: float, **options: Any) -> None:
        self.engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            pool_timeout=timeout,
            hide_parameters=True,
            json_serializer=_encode,
            json_deserializer=from_json,
            **options,
        )

    @abstractmethod
    def lock_schema(self, connection: sa.Connection) -> None:
        """Keep other processes from migrating until this transaction ends."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove deleted text from the database's files, as far as the database allows."""

    @abstractmethod
    def examine(self) -> str:
        """Describe the database, or raise if it is damaged."""

    @abstractmethod
    def backup(self, target: Path) -> None: ...

    def writing(self, connection: sa.Connection, sync: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise Duplicate from None
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0].rstrip(".")
            hint = "; is the disk full?" if "I/O error" in cause else "."
            raise UnavailableError(f"The store {self.label} cannot be used: {cause}{hint}") from error

    @contextmanager
    def peek(self, project_id: str = "") -> Iterator[Session]:
        """A session whose statements each see their own snapshot."""
        with self.connect() as connection:
            yield Session(connection, project_id)

    @contextmanager
    def read(self, project_id: str = "") -> Iterator[Session]:
        """A session that sees one snapshot."""
        with self.connect() as connection, _transaction(connection, self.begin_read):
            yield Session(connection, project_id)

    @contextmanager
    def write(self, project_id: str = "") -> Iterator[Session]:
        with (
            self.connect() as connection,
            self.writing(connection, sync=True),
            _transaction(connection, self.begin_write),
        ):
            yield Session(connection, project_id)

    @contextmanager
    def note(self, project_id: str = "") -> Iterator[Session]:
        """For one statement on the request path. It survives a killed process, but SQLite does not wait
        for the disk, so a power cut may lose it."""
        with self.connect() as connection, self.writing(connection, sync=False):
            yield Session(connection, project_id)


@contextmanager
def _transaction(connection: sa.Connection, begin: str) -> Iterator[None]:
    connection.exec_driver_sql(begin)
    try:
        yield
        connection.exec_driver_sql("COMMIT")
    except BaseException:
        # After some faults the database has already rolled back, or the connection is gone.
        with suppress(sa.exc.SQLAlchemyError):
            connection.exec_driver_sql("ROLLBACK")
        raise
