"""The schema. Every table of user data is keyed by project, user and id, in that order."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Integer, Text
from sqlalchemy.engine import Dialect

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


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _rows(name: str, *columns: Column[Any]) -> sa.Table:
    keys = [Column(key, Text, primary_key=True) for key in ("project_id", "user_id", "id")]
    return sa.Table(f"duly_{name}", metadata, *keys, Column("created_at", Time, nullable=False), *columns)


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


facts = sa.Table("duly_facts", metadata, Column("name", Text, primary_key=True), *_required(Text, "value"))

projects = sa.Table(
    "duly_projects",
    metadata,
    Column("id", Text, primary_key=True),
    *_required(Text, "name", "salt"),
    *_required(Boolean, "ignore_case"),
    *_required(JSON, "config"),
    *_required(BigInteger, "revision"),
    *_required(Time, "created_at"),
)

_index(projects, "name", unique=True)

owners = sa.Table(
    "duly_owners",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    *_required(Text, "epoch"),
    *_required(BigInteger, "revision", "purged"),
    *_required(JSON, "large", "doubts", "set_aside"),
    *_required(Time, "created_at"),
)

statements = _rows(
    "statements",
    *_required(Text, "group", "topic", "status", "content"),
    *_optional(Text, "parent_id", "slot", "occasion", "subject", "superseded_by", "name", "contributor"),
    *_required(JSON, "properties", "applies_to", "supersedes", "contests", "provenance", "source", "origins"),
    *_required(Boolean, "pinned", "by_person", "reworded"),
    *_required(Float, "confidence"),
    *_required(Integer, "evidence", "version", "imported", "utc_offset"),
    *_required(BigInteger, "revision"),
    *_required(Time, "said_at", "updated_at"),
    *_optional(Time, "expires_at", "ends_at"),
    *_optional(Embedding, "vector", "occasion_vector"),
)
_index(statements, "project_id", "user_id", "revision")
_index(statements, "project_id", "user_id", "status", "updated_at")
_index(statements, "project_id", "parent_id", where="parent_id")
_index(statements, "project_id", "contributor", where="contributor")

versions = _rows(
    "versions",
    *_required(Text, "statement_id", "action"),
    *_required(Integer, "version"),
    *_required(JSON, "state", "source"),
)
_index(versions, "project_id", "statement_id", "version")

receipts = _rows(
    "receipts",
    *_required(Text, "group", "query"),
    *_optional(Text, "output", "goal", "trace_id", "completion_id"),
    *_required(JSON, "properties", "shown", "omitted", "steps", "metadata", "held_out"),
    *_required(Boolean, "asked", "policy_refusal"),
    *_required(Float, "latency_ms"),
)
_index(receipts, "project_id", "trace_id", where="trace_id")
_index(receipts, "project_id", "completion_id", where="completion_id")

outcomes = _rows(
    "outcomes",
    *_required(Text, "group", "status", "message"),
    *_required(Boolean, "refinable"),
    *_required(JSON, "edits", "nudges", "conflicts", "successors"),
    *_optional(Text, "question", "receipt_id", "run_id", "review_id", "undoes", "undone_by"),
)
_index(outcomes, "project_id", "receipt_id", where="receipt_id")
_index(outcomes, "project_id", "review_id", where="review_id")

feedback = _rows(
    "feedback",
    *_required(Text, "signal", "judge", "actor", "group"),
    *_optional(Text, "receipt_id", "answer"),
    *_required(Integer, "vote"),
    *_optional(Float, "score"),
    *_required(Boolean, "current", "wrote"),
    *_required(JSON, "cited", "stale", "not_followed", "chips", "text"),
)
_index(feedback, "project_id", "answer", where="answer")
_index(feedback, "project_id", "judge")
_index(feedback, "project_id", "receipt_id", where="receipt_id")

runs = _rows(
    "runs",
    *_required(Text, "group", "input_type", "status"),
    *_optional(Text, "buffer", "merged_into", "error", "trace_id", "receipt_id", "traceparent"),
    *_required(JSON, "steps", "items", "properties", "skipped", "outcome_ids", "usage"),
    *_required(Integer, "step", "attempt", "tries"),
    *_required(Time, "updated_at"),
    *_optional(Time, "due_at"),
)
_index(runs, "due_at", where="due_at")
_index(runs, "status", "created_at")
_index(runs, "project_id", "user_id", "group", "status", "created_at")
_index(runs, "project_id", "merged_into", where="merged_into")

stances = _rows(
    "stances",
    *_required(Boolean, "supports", "trusted"),
    *_required(Text, "outcome_id"),
    *_optional(Text, "text", "occasion"),
)
_index(stances, "project_id", "id")

reviews = _rows(
    "reviews",
    *_required(Text, "group", "kind", "status"),
    *_optional(Text, "statement_id", "replaces", "about", "feedback_id"),
    *_required(JSON, "evaluation", "narrower"),
    *_required(Integer, "notices"),
    *_optional(Time, "notify_at"),
)
_index(reviews, "project_id", "id")
_index(reviews, "project_id", "status", "created_at")
_index(reviews, "notify_at", where="notify_at")

items = _rows(
    "items",
    *_required(Text, "path", "key", "embedder", "embedding"),
    *_optional(Text, "text"),
    *_required(JSON, "namespace", "value"),
    *_required(Time, "updated_at"),
)
_index(items, "project_id", "id")
_index(items, "project_id", "path")

audit = _rows(
    "audit", *_required(Text, "action", "credential", "actor"), *_optional(Text, "outcome_id"), *_required(JSON, "ids")
)

idempotency = _rows("idempotency", *_required(Text, "request_hash", "result"))
_index(idempotency, "project_id", "id", unique=True)
_index(idempotency, "project_id", "created_at")

marks = _rows("marks", *_required(JSON, "ids"))

keys = _rows(
    "keys",
    *_required(Text, "name", "role", "digest", "hint"),
    *_required(Boolean, "revoked"),
    *_optional(Time, "expires_at"),
)
_index(keys, "digest", unique=True)

for _table in (statements, receipts, outcomes, feedback, runs, audit):
    _index(_table, "project_id", "created_at", "id")
    _index(_table, "project_id", "user_id", "created_at")
for _table in (statements, receipts, outcomes, feedback, runs):
    _index(_table, "project_id", "id")
