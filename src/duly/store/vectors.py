"""pgvector search for large scopes.

Each gets a partial HNSW index of its own, so other users' vectors cost it neither time nor recall, and small
scopes pay for no index. The index names its scope by a hash, which keeps user ids out of the catalog.
"""

import hashlib
from collections.abc import Sequence

import sqlalchemy as sa

from duly.schema.records import Vector
from duly.store.database import Database
from duly.store.postgres import Postgres
from duly.store.session import Session
from duly.store.tables import Embedding
from duly.store.tables import statements as T

_PREFIX = "duly_hnsw_"
_SCOPE = """md5(project_id || chr(31) || user_id || chr(31) || "group")"""
NEAREST = 200
_INDEXES = sa.text(
    "SELECT relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid "
    "WHERE indrelid = 'duly_statements'::regclass AND starts_with(relname, :prefix)"
).bindparams(prefix=_PREFIX)


def _digest(project_id: str, user_id: str, group: str) -> str:
    return hashlib.md5("\x1f".join((project_id, user_id, group)).encode(), usedforsecurity=False).hexdigest()


def _rows_of(digest: str) -> str:
    return f"{_SCOPE} = '{digest}' AND status = 'active'"


def maintain(database: Database, threshold: int | None) -> int:
    """Index the scopes that have reached the threshold, and drop the indexes of those well below it, or with
    no threshold all. Returns how many there are."""
    if not isinstance(database, Postgres):
        return 0
    scope = (T.c.project_id, T.c.user_id, T.c.group)
    with database.connect() as connection:
        built = {row.relname: row.indisvalid for row in connection.execute(_INDEXES)}
        sizes = sa.select(*scope, sa.func.count()).where(T.c.status == "active").group_by(*scope)
        rows = connection.execute(sizes.having(sa.func.count() >= threshold // 2)).all() if threshold else []
        dimensions = (Session(connection, "").fact("embedder") or "").partition(" ")[0]
        wanted = {
            _PREFIX + _digest(*key): tuple(key)
            for *key, size in rows
            if dimensions.isdecimal() and int(dimensions) <= 2000  # HNSW takes no more.
            if size >= (threshold or 0) or built.get(_PREFIX + _digest(*key))
        }
        for name in wanted:
            if not built.get(name):
                connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
                connection.exec_driver_sql(
                    f"CREATE INDEX CONCURRENTLY {name} ON {T.name} USING hnsw "
                    f"((vector::vector({dimensions})) vector_ip_ops) WHERE {_rows_of(name.removeprefix(_PREFIX))}"
                )
    _flag(database, list(wanted.values()))
    with database.connect() as connection:
        for name in set(built) - set(wanted):
            connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
    return len(wanted)


def _flag(database: Database, large: Sequence[tuple[str, ...]]) -> None:
    """Tell every process which scopes to search through the index."""
    with database.peek() as session:
        flagged = session.owners_with_large_groups()
    for project_id, user_id in {*flagged, *((project_id, user_id) for project_id, user_id, _ in large)}:
        groups = sorted(key[2] for key in large if key[:2] == (project_id, user_id))
        with database.write(project_id) as session:
            owner = session.owners.first(user_id=user_id)
            if owner and owner.large != groups:
                session.owners.update({"large": groups}, user_id=user_id)
                session.retire_caches(user_id)


def similarities(
    session: Session, user_id: str, group: str, query: Vector, ids: Sequence[str], *, nearest: bool
) -> list[tuple[str, float]]:
    """The cosine of each of `ids`, and if asked of the approximately nearest statements too."""
    distance = f"vector::vector({len(query)}) <#> CAST(:query AS vector({len(query)}))"
    select = f"SELECT id, -({distance}) FROM {T.name}"
    text = f"{select} WHERE project_id = :project AND user_id = :user AND id = ANY(:ids)"
    if nearest:
        session.connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {NEAREST}; SET LOCAL enable_seqscan = off")
        rows = _rows_of(_digest(session.project_id, user_id, group))
        text += f" UNION ALL ({select} WHERE {rows} ORDER BY {distance} LIMIT {NEAREST})"
    statement = sa.text(text).bindparams(sa.bindparam("query", query, type_=Embedding()))
    values = {"project": session.project_id, "user": user_id, "ids": list(ids)}
    return [(row[0], row[1]) for row in session.connection.execute(statement, values)]
