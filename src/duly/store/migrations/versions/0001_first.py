"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from duly.store.tables import Embedding

revision = "0001"
down_revision = None

_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "json": sa.JSON(),
    "boolean": sa.Boolean(),
    "integer": sa.Integer(),
    "bigint": sa.BigInteger(),
    "float": sa.Float(),
    "time": sa.DateTime(timezone=True),
    "vector": Embedding(),
}


def _table(name: str, key: str, **columns: str) -> None:
    """`columns` lists names by type. A name that ends in "?" may be null."""
    op.create_table(
        name,
        *(sa.Column(column, sa.Text(), primary_key=True) for column in key.split()),
        *(
            sa.Column(column.rstrip("?"), _TYPES[kind], nullable=column.endswith("?"))
            for kind, names in columns.items()
            for column in names.split()
        ),
    )


def _index(table: str, label: str, columns: str, where: str | None = None, unique: bool = False) -> None:
    condition = sa.text(f"{where} IS NOT NULL") if where else None
    op.create_index(
        f"{table}_by_{label}", table, columns.split(), unique=unique, sqlite_where=condition, postgresql_where=condition
    )


def upgrade() -> None:
    postgres = op.get_bind().dialect.name == "postgresql"
    if postgres:
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    _table("duly_facts", "name", text="value")
    _table(
        "duly_projects",
        "id",
        boolean="ignore_case",
        bigint="revision",
        time="created_at",
        text="name salt",
        json="config",
    )
    _index("duly_projects", "name", "name", unique=True)
    _table(
        "duly_owners",
        "project_id user_id",
        bigint="revision purged",
        time="created_at",
        text="epoch",
        json="large doubts",
    )
    _table(
        "duly_statements",
        "project_id user_id id",
        boolean="pinned by_person reworded",
        integer="evidence version",
        bigint="revision",
        float="confidence",
        time="created_at said_at updated_at",
        text="group topic status content parent_id? slot? occasion? superseded_by? name? contributor?",
        json="properties applies_to supersedes contests provenance source origins",
        vector="vector? occasion_vector?",
    )
    _index("duly_statements", "contributor", "project_id contributor", where="contributor")
    _index("duly_statements", "created_at_id", "project_id created_at id")
    _index("duly_statements", "id", "project_id id")
    _index("duly_statements", "parent", "project_id parent_id", where="parent_id")
    _index("duly_statements", "user_created_at", "project_id user_id created_at")
    _index("duly_statements", "user_revision", "project_id user_id revision")
    _index("duly_statements", "user_status_updated_at", "project_id user_id status updated_at")
    _table(
        "duly_versions",
        "project_id user_id id",
        integer="version",
        time="created_at",
        text="statement_id action",
        json="state source",
    )
    _index("duly_versions", "statement_version", "project_id statement_id version")
    _table(
        "duly_receipts",
        "project_id user_id id",
        boolean="asked policy_refusal",
        float="latency_ms",
        time="created_at",
        text="group query output? goal? trace_id?",
        json="properties shown omitted steps metadata held_out",
    )
    _index("duly_receipts", "created_at_id", "project_id created_at id")
    _index("duly_receipts", "id", "project_id id")
    _index("duly_receipts", "trace", "project_id trace_id", where="trace_id")
    _index("duly_receipts", "user_created_at", "project_id user_id created_at")
    _table(
        "duly_outcomes",
        "project_id user_id id",
        boolean="refinable",
        time="created_at",
        text="group status message question? receipt_id? run_id? review_id? undoes? undone_by?",
        json="edits nudges conflicts successors",
    )
    _index("duly_outcomes", "created_at_id", "project_id created_at id")
    _index("duly_outcomes", "id", "project_id id")
    _index("duly_outcomes", "receipt", "project_id receipt_id", where="receipt_id")
    _index("duly_outcomes", "user_created_at", "project_id user_id created_at")
    _table(
        "duly_feedback",
        "project_id user_id id",
        boolean="current wrote",
        integer="vote",
        float="score?",
        time="created_at",
        text="signal judge actor group receipt_id? answer?",
        json="cited stale not_followed chips text",
    )
    _index("duly_feedback", "answer", "project_id answer", where="answer")
    _index("duly_feedback", "created_at_id", "project_id created_at id")
    _index("duly_feedback", "id", "project_id id")
    _index("duly_feedback", "judge", "project_id judge")
    _index("duly_feedback", "receipt", "project_id receipt_id", where="receipt_id")
    _index("duly_feedback", "user_created_at", "project_id user_id created_at")
    _table(
        "duly_runs",
        "project_id user_id id",
        integer="step attempt tries",
        time="created_at updated_at due_at?",
        text="group input_type status buffer? merged_into? error? trace_id? traceparent?",
        json="steps items properties provenance skipped outcome_ids usage",
    )
    _index("duly_runs", "created_at_id", "project_id created_at id")
    _index("duly_runs", "due_at", "due_at", where="due_at")
    _index("duly_runs", "id", "project_id id")
    _index("duly_runs", "merged_into", "project_id merged_into", where="merged_into")
    _index("duly_runs", "status_created_at", "status created_at")
    _index("duly_runs", "user_created_at", "project_id user_id created_at")
    _index("duly_runs", "user_group_status_created_at", "project_id user_id group status created_at")
    _table(
        "duly_stances", "project_id user_id id", boolean="supports trusted", time="created_at", text="outcome_id text?"
    )
    _index("duly_stances", "id", "project_id id")
    _table(
        "duly_reviews",
        "project_id user_id id",
        integer="notices",
        time="created_at notify_at?",
        text="group kind status statement_id? replaces? about? feedback_id?",
        json="evaluation",
    )
    _index("duly_reviews", "id", "project_id id")
    _index("duly_reviews", "notify_at", "notify_at", where="notify_at")
    _index("duly_reviews", "status_created_at", "project_id status created_at")
    _table(
        "duly_items",
        "project_id user_id id",
        time="created_at updated_at",
        text="path key embedder embedding text?",
        json="namespace value",
    )
    _index("duly_items", "id", "project_id id")
    _index("duly_items", "path", "project_id path")
    _table(
        "duly_audit", "project_id user_id id", time="created_at", text="action credential actor outcome_id?", json="ids"
    )
    _index("duly_audit", "created_at_id", "project_id created_at id")
    _index("duly_audit", "user_created_at", "project_id user_id created_at")
    _table("duly_idempotency", "project_id user_id id", time="created_at", text="request_hash result")
    _index("duly_idempotency", "created_at", "project_id created_at")
    _index("duly_idempotency", "id", "project_id id", unique=True)
    _table("duly_marks", "project_id user_id id", time="created_at", json="ids")
    _table("duly_keys", "project_id user_id id", time="created_at expires_at?", text="name role digest hint")
    _index("duly_keys", "digest", "digest", unique=True)
    if postgres:
        # Keeps a vector in its row, so that reading a user's memories needs no second look-up.
        op.execute("ALTER TABLE duly_statements ALTER COLUMN vector SET STORAGE MAIN")
