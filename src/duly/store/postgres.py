"""PostgreSQL with pgvector. Nothing is kept in a server session, so PgBouncer may pool by transaction."""

import math
import selectors
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from duly.schema.errors import UnavailableError, ValidationError
from duly.store.database import Database
from duly.store.tables import VERSION_TABLE, metadata

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # One system call, where epoll takes four.
_MIGRATION_LOCK = int.from_bytes(b"duly")
# Both names come back quoted for use in a statement. A role that is not the owner cannot revoke, and sees none.
_GRANTS = sa.text("""
    SELECT DISTINCT c.oid::regclass::text, CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    FROM pg_class c, aclexplode(c.relacl) a
    WHERE c.relkind = 'r' AND c.relname = ANY(:tables) AND pg_table_is_visible(c.oid)
        AND pg_has_role(c.relowner, 'USAGE') AND a.grantee <> c.relowner
        AND a.grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
""").bindparams(tables=[*metadata.tables, VERSION_TABLE])


class Postgres(Database):
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, address: str, timeout: float) -> None:
        if not find_spec("psycopg"):
            raise UnavailableError('PostgreSQL needs the extra "postgres": install Duly with [postgres].')
        try:
            url = sa.make_url(address).set(drivername="postgresql+psycopg")
        except (sa.exc.ArgumentError, ValueError):
            raise ValidationError("The store's URL must look like postgresql://user:password@host/name.") from None
        self.label = "on PostgreSQL"
        super().__init__(
            url,
            timeout,
            connect_args={
                "prepare_threshold": None,
                "connect_timeout": math.ceil(min(timeout, 5)),
                "tcp_user_timeout": round(1000 * timeout),
            },
            pool_size=10,
            max_overflow=10,
            pool_recycle=240,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        sa.event.listen(self.engine, "checkout", self._check_alive)

    @staticmethod
    def _check_alive(connection: Any, *_: object) -> None:
        """An idle connection has nothing to read unless the server has closed it. Seeing that costs no round
        trip, and makes the pool open another."""
        if connection.closed:
            raise sa.exc.DisconnectionError
        with _Selector() as selector:
            selector.register(connection.fileno(), selectors.EVENT_READ)
            if selector.select(0):
                raise sa.exc.DisconnectionError

    def lock_schema(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def before_migration(self, connection: sa.Connection) -> None:
        """The first migration creates the extension if it is missing. Azure refuses even that to a role that is not an
        admin, so where the extension exists the statement is left out."""
        if connection.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'vector'").first():

            @sa.event.listens_for(connection, "before_cursor_execute", retval=True)
            def skip(_: object, cursor: object, statement: str, parameters: Any, *rest: object) -> tuple[str, Any]:
                return "SELECT 1" if statement.startswith("CREATE EXTENSION") else statement, parameters

    def keep_private(self, connection: sa.Connection) -> None:
        """Default privileges, such as Supabase's for `anon`, reach new tables, and restored ones too."""
        if connection.execute(_GRANTS).first():
            self.lock_schema(connection)
            for table, role in connection.execute(_GRANTS).all():
                connection.exec_driver_sql(f"REVOKE ALL ON {table} FROM {role} CASCADE".replace("%", "%%"))

    def scrub(self, *, wait: bool) -> None:
        """Dead rows stay in PostgreSQL's files until they are vacuumed, which is the operator's to schedule."""

    def examine(self) -> str:
        with self.connect() as connection:
            server, extension = connection.exec_driver_sql(
                "SELECT current_setting('server_version'), extversion FROM pg_extension WHERE extname = 'vector'"
            ).one()
        return f"PostgreSQL {server} with pgvector {extension}."

    def backup(self, target: Path) -> None:
        raise ValidationError("Back PostgreSQL up with pg_dump, or write a portable copy with `duly export`.")
