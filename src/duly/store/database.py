"""Transactions, and what both databases have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from duly.schema.errors import UnavailableError
from duly.store.forking import ForkGuard
from duly.store.session import Session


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
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=from_json,
            **options,
        )
        self._in_use = ForkGuard(self.close_idle, timeout)
        self._faults = (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError, self.engine.dialect.loaded_dbapi.Error)

    @abstractmethod
    def lock_schema(self, connection: sa.Connection) -> None:
        """Keep other processes from migrating until this transaction ends."""

    @abstractmethod
    def scrub(self, *, wait: bool) -> None:
        """Remove deleted text from the database's files, as far as the database allows. `wait` is whether to wait for
        readers that are in the way."""

    def before_migration(self, connection: sa.Connection) -> None:
        return

    def keep_private(self, connection: sa.Connection) -> None:
        """Take away other roles' rights to Duly's tables, where the database has roles."""
        return

    @abstractmethod
    def examine(self) -> str:
        """Describe the database, or raise if it is damaged."""

    @abstractmethod
    def backup(self, target: Path) -> None: ...

    def writing(self, connection: sa.PoolProxiedConnection, sync: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def close_idle(self) -> None:
        self.engine.dispose()

    def close(self) -> None:
        self.close_idle()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self._in_use, self.engine.connect() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise Duplicate from None
        except self._faults as error:
            raise self._unavailable(error) from error

    @contextmanager
    def driver(self) -> Iterator[sa.PoolProxiedConnection]:
        """The driver's own connection. The pool finds out at the next checkout whether a fault has broken it."""
        try:
            with self._in_use:
                connection = self._take()
                try:
                    yield connection
                finally:
                    self._give_back(connection)
        except self._faults as error:
            raise self._unavailable(error) from error

    def _take(self) -> sa.PoolProxiedConnection:
        return self.engine.raw_connection()

    def _give_back(self, connection: sa.PoolProxiedConnection) -> None:
        connection.close()

    def _unavailable(self, error: Exception) -> UnavailableError:
        cause = str(getattr(error, "orig", error)).strip().splitlines()[0].rstrip(".")
        hint = "; is the disk full?" if "I/O error" in cause else "."
        return UnavailableError(f"The store {self.label} cannot be used: {cause}{hint}")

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
            self.writing(connection.connection, sync=True),
            _transaction(connection, self.begin_write),
        ):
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
