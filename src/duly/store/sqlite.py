"""SQLite: one file, shared by any number of processes on one machine."""

import os
import shutil
import sqlite3
import tempfile
import time
import weakref
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import sqlalchemy as sa

from duly.schema.errors import UnavailableError, ValidationError
from duly.store.database import Database
from duly.store.write_lock import WriteLock

_LOOK_AGAIN_SECONDS = 0.2


class SQLite(Database):
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: str, timeout: float) -> None:
        scratch = tempfile.mkdtemp(prefix="duly-") if path == ":memory:" else None
        self._remove_scratch = weakref.finalize(self, _remove, scratch, os.getpid())
        self.path = Path(scratch, "duly.db") if scratch else Path(path).expanduser().resolve()
        self.label = path
        if not self.path.parent.is_dir():
            raise UnavailableError(f"The store {path} cannot be created: its folder does not exist.")
        self._timeout = timeout
        self._spare: SimpleQueue[sa.PoolProxiedConnection] = SimpleQueue()
        self._writer = WriteLock(f"{self.path}-lock", timeout)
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

    def _take(self) -> sa.PoolProxiedConnection:
        try:
            return self._spare.get_nowait()
        except Empty:
            return super()._take()

    def _give_back(self, connection: sa.PoolProxiedConnection) -> None:
        """One stays out of the pool, because a recall's two visits to the pool cost as much as its ranking."""
        if self._spare.empty():
            self._spare.put(connection)
        else:
            connection.close()

    def close_idle(self) -> None:
        with suppress(Empty):
            while True:
                self._spare.get_nowait().close()
        super().close_idle()

    def use_wal(self) -> None:
        with self.connect() as connection:
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                with self.writing(connection.connection, sync=True):
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def writing(self, connection: sa.PoolProxiedConnection, sync: bool) -> AbstractContextManager[None]:
        """Before 3.51.3, a checkpoint that overlaps another connection's write can corrupt the database.
        Checkpoints happen inside commits, so one lock across processes keeps them apart."""
        if connection.info.get("sync") != sync:
            connection.cursor().execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            connection.info["sync"] = sync
        return self._writer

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

    def scrub(self, *, wait: bool) -> None:
        """`secure_delete` is not enough: when rows move between pages, old copies stay in the unused middle of
        those pages. Only rebuilding the file removes them. While a reader holds on to the log, a rebuild would only
        add a copy of the whole store to it, so the log is emptied first."""
        deadline = time.monotonic() + (self._timeout if wait else 3 * _LOOK_AGAIN_SECONDS)
        self._empty_log(deadline)
        with self.connect() as connection, self.writing(connection.connection, sync=True):
            connection.exec_driver_sql("VACUUM")
        self._empty_log(max(deadline, time.monotonic() + 10 * _LOOK_AGAIN_SECONDS))

    def _empty_log(self, deadline: float) -> None:
        """Waits for readers outside the write lock, so that recalls go on meanwhile."""
        while True:
            with self.connect() as connection, self.writing(connection.connection, sync=True):
                connection.exec_driver_sql("PRAGMA busy_timeout = 10")
                try:
                    blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(1000 * self._timeout)}")
            if not blocked:
                return
            if time.monotonic() > deadline:
                raise UnavailableError(
                    "The rows are erased, but another reader keeps their text in SQLite's log; "
                    "once it has finished, `duly doctor` or the next start completes the erasure."
                )
            time.sleep(_LOOK_AGAIN_SECONDS)

    def close(self) -> None:
        super().close()
        self._remove_scratch()


def _remove(scratch: str | None, creator: int) -> None:
    """A forked child leaves its parent's store alone."""
    if scratch and os.getpid() == creator:
        shutil.rmtree(scratch, ignore_errors=True)
