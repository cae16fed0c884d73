"""SQLite: one file, shared by any number of processes on one machine."""

import os
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from duly.core.errors import UnavailableError, ValidationError
from duly.store.database import Database

if sys.platform == "win32":
    from filelock import FileLock as _file_lock
else:
    import fcntl

    @contextmanager
    def _file_lock(path: str) -> Iterator[None]:
        file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        finally:
            os.close(file)


class SQLite(Database):
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: str, timeout: float) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="duly-") if path == ":memory:" else None
        self.path = Path(self._scratch.name, "duly.db") if self._scratch else Path(path).expanduser().resolve()
        self.label = path
        if not self.path.parent.is_dir():
            raise UnavailableError(f"The store {path} cannot be created: its folder does not exist.")
        self._writer = threading.Lock()
        super().__init__(
            sa.URL.create("sqlite", database=str(self.path)),
            timeout,
            connect_args={"timeout": timeout, "check_same_thread": False},
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
        )
        sa.event.listen(self.engine, "connect", self._prepare)

    @staticmethod
    def _prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA secure_delete = ON")

    def use_wal(self) -> None:
        with self.connect() as connection:
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                with self.writing(connection.connection, sync=True):
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    @contextmanager
    def writing(self, connection: sa.PoolProxiedConnection, sync: bool) -> Iterator[None]:
        """Before 3.51.3, a checkpoint that overlaps another connection's write can corrupt the database.
        Checkpoints happen inside commits, so one lock across processes keeps them apart."""
        if connection.info.get("sync") != sync:
            connection.cursor().execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            connection.info["sync"] = sync
        with self._writer, _file_lock(f"{self.path}-lock"):
            yield

    def lock_schema(self, connection: sa.Connection) -> None:
        """A write transaction is already exclusive."""

    def examine(self) -> str:
        with self.connect() as connection:
            if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                raise UnavailableError(f"The store is damaged ({verdict}); restore a backup.")
        return f"SQLite {sqlite3.sqlite_version}, {self.path.stat().st_size / 1e6:,.1f} MB, intact."

    def backup(self, target: Path) -> None:
        """A compact copy of one snapshot, made while others read and write."""
        if target.exists() or not target.parent.is_dir():
            raise ValidationError(f"{target} exists already, or its folder does not; name a new file.")
        partial = target.with_name(f"{target.name}.partial")
        try:
            partial.unlink(missing_ok=True)
            with self.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)

    def scrub(self) -> None:
        """`secure_delete` is not enough: when rows move between pages, old copies stay in the unused middle of
        those pages. Only rebuilding the file removes them."""
        with self.connect() as connection, self.writing(connection.connection, sync=True):
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise UnavailableError(
                    "The rows are erased, but another reader keeps their text in SQLite's log; "
                    "once it has finished, `duly doctor` or the next start completes the erasure."
                )

    def close(self) -> None:
        super().close()
        if self._scratch:
            self._scratch.cleanup()
