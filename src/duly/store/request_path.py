"""The three statements that every recall runs.

SQLAlchemy takes longer to run one of them than the database does, so each is compiled once and given
straight to the driver.
"""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from duly.schema.records import KeyRecord, ReceiptRecord, Stamp
from duly.store.database import Database
from duly.store.rows import field_names
from duly.store.tables import keys, owners, projects, receipts

_KEY = sa.select(*keys.c[field_names(KeyRecord)], keys.c.project_id).where(keys.c.digest == sa.bindparam("digest"))
_STAMPS = sa.select(
    owners.c.user_id,
    owners.c.epoch,
    owners.c.revision,
    sa.select(projects.c.revision).where(projects.c.id == sa.bindparam("project")).scalar_subquery(),
).where(
    owners.c.project_id == sa.bindparam("project"),
    owners.c.user_id.in_([sa.bindparam("user"), sa.literal_column("''")]),
)


class _Compiled:
    def __init__(self, statement: sa.Select[Any] | sa.Insert, dialect: sa.Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect)
        self._sql, self._positions = str(compiled), compiled.positiontup
        writers = (
            (key, bind.type.dialect_impl(dialect).bind_processor(dialect)) for key, bind in compiled.binds.items()
        )
        self._writers = {key: write for key, write in writers if write}
        self._readers = [
            c.type.dialect_impl(dialect).result_processor(dialect, None) for c in statement.exported_columns
        ]

    def run(self, connection: sa.PoolProxiedConnection, values: Mapping[str, Any]) -> list[list[Any]]:
        bound = dict(values)
        for key, write in self._writers.items():
            bound[key] = write(bound[key])
        cursor = connection.cursor()
        cursor.execute(self._sql, [bound[key] for key in self._positions] if self._positions else bound)
        rows = cursor.fetchall() if self._readers else ()
        return [
            [read(value) if read else value for read, value in zip(self._readers, row, strict=True)] for row in rows
        ]


class RequestPath:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._key, self._stamps, self._receipt = (
            _Compiled(statement, database.engine.dialect) for statement in (_KEY, _STAMPS, receipts.insert())
        )

    def key(self, digest: str) -> tuple[str, KeyRecord] | None:
        """The key with this digest, and its project."""
        with self._database.driver() as connection:
            rows = self._key.run(connection, {"digest": digest})
        return (rows[0][-1], KeyRecord(**dict(zip(field_names(KeyRecord), rows[0], strict=False)))) if rows else None

    def stamps(self, project_id: str, user_id: str) -> tuple[dict[str, Stamp], int]:
        """The stamps of a user and of the shared part, and the project's revision."""
        with self._database.driver() as connection:
            rows = self._stamps.run(connection, {"project": project_id, "user": user_id})
        return {row[0]: (row[1], row[2]) for row in rows}, rows[0][3]

    def add_receipt(self, project_id: str, receipt: ReceiptRecord) -> None:
        """It survives a killed process, but SQLite does not wait for the disk, so a power cut may lose it."""
        values = {name: getattr(receipt, name) for name in field_names(ReceiptRecord)}
        with self._database.driver() as connection, self._database.writing(connection, sync=False):
            self._receipt.run(connection, {**values, "project_id": project_id})
