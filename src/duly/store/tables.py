"""The tables, with a column for each field of their records. The migrations make them, and a test compares the two."""

import dataclasses
from datetime import UTC, datetime
from types import NoneType
from typing import Any, get_args, get_origin

import numpy as np
import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Integer, Text
from sqlalchemy.engine import Dialect

from duly.schema import records as r
from duly.schema.records import Vector

metadata = sa.MetaData()
VERSION_TABLE = "duly_format"  # Alembic's, which holds the last migration.


class Time(sa.TypeDecorator[datetime]):
    """A moment in UTC. SQLite stores no zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Embedding(sa.types.UserDefinedType[Vector]):
    """pgvector's `vector` on PostgreSQL, and little-endian floats in a blob on SQLite."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "vector"

    def bind_processor(self, dialect: Dialect) -> Any:
        if dialect.name == "sqlite":
            return lambda value: None if value is None else value.astype("<f4").tobytes()
        return lambda value: None if value is None else f"[{','.join(['%.9g'] * len(value))}]" % tuple(value.tolist())


def decode(raw: bytes, postgres: bool) -> Vector:
    """PostgreSQL's side is the output of `vector_send`: a four-byte header, then big-endian floats."""
    return np.frombuffer(raw, ">f4", offset=4).astype(np.float32) if postgres else np.frombuffer(raw, "<f4")


_TYPES: dict[type, Any] = {str: Text, bool: Boolean, int: Integer, float: Float, datetime: Time, list: JSON, dict: JSON}


def _column(field: dataclasses.Field[Any]) -> Column[Any]:
    optional = NoneType in get_args(field.type)
    kind: Any = get_args(field.type)[0] if optional else field.type
    stored = BigInteger if field.name in ("revision", "purged") else _TYPES[get_origin(kind) or kind]
    return Column(field.name, stored, nullable=optional)


def _table(name: str, record: Any, *more: Column[Any], key: str = "project_id user_id id") -> sa.Table:
    columns = [Column("project_id", Text)] if "project_id" in key else []
    columns += map(_column, dataclasses.fields(record))
    return sa.Table(f"duly_{name}", metadata, *columns, *more, sa.PrimaryKeyConstraint(*key.split()))


def _index(table: sa.Table, *columns: str, where: str | None = None, unique: bool = False) -> None:
    """`where` names a column that must be set for a row to be indexed."""
    condition = sa.text(f"{where} IS NOT NULL") if where else None
    label = "_".join(column.removesuffix("_id") for column in columns if column != "project_id")
    sa.Index(
        f"{table.name}_by_{label}",
        *(table.c[column] for column in columns),
        unique=unique,
        sqlite_where=condition,
        postgresql_where=condition,
    )


facts = sa.Table("duly_facts", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))

projects = _table("projects", r.Project, key="id")
_index(projects, "name", unique=True)

owners = _table("owners", r.Owner, key="project_id user_id")

statements = _table("statements", r.MemoryRecord, Column("vector", Embedding), Column("occasion_vector", Embedding))
_index(statements, "project_id", "user_id", "revision")
_index(statements, "project_id", "user_id", "status", "updated_at")
_index(statements, "project_id", "parent_id", where="parent_id")
_index(statements, "project_id", "contributor", where="contributor")

versions = _table("versions", r.VersionRecord)
_index(versions, "project_id", "statement_id", "version")

receipts = _table("receipts", r.ReceiptRecord)
_index(receipts, "project_id", "trace_id", where="trace_id")
_index(receipts, "project_id", "completion_id", where="completion_id")

outcomes = _table("outcomes", r.OutcomeRecord)
_index(outcomes, "project_id", "receipt_id", where="receipt_id")
_index(outcomes, "project_id", "review_id", where="review_id")

feedback = _table("feedback", r.FeedbackRecord)
_index(feedback, "project_id", "answer", where="answer")
_index(feedback, "project_id", "judge")
_index(feedback, "project_id", "receipt_id", where="receipt_id")

runs = _table("runs", r.RunRecord)
_index(runs, "due_at", where="due_at")
_index(runs, "status", "created_at")
_index(runs, "project_id", "user_id", "group", "status", "created_at")
_index(runs, "project_id", "merged_into", where="merged_into")

stances = _table("stances", r.Stance)
_index(stances, "project_id", "id")

reviews = _table("reviews", r.ReviewRecord)
_index(reviews, "project_id", "id")
_index(reviews, "project_id", "status", "created_at")
_index(reviews, "notify_at", where="notify_at")

items = _table("items", r.ItemRecord)
_index(items, "project_id", "id")
_index(items, "project_id", "path")

audit = _table("audit", r.AuditRecord)

idempotency = _table("idempotency", r.IdempotencyRecord)
_index(idempotency, "project_id", "id", unique=True)
_index(idempotency, "project_id", "created_at")

marks = _table("marks", r.Tombstone)

keys = _table("keys", r.KeyRecord)
_index(keys, "digest", unique=True)

for _each in (statements, receipts, outcomes, feedback, runs, audit):
    _index(_each, "project_id", "created_at", "id")
    _index(_each, "project_id", "user_id", "created_at")
for _each in (statements, receipts, outcomes, feedback, runs):
    _index(_each, "project_id", "id")
