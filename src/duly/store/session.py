"""One connection's view of one project."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from duly.schema import records as r
from duly.store import tables as t
from duly.store.memories import Memories
from duly.store.rows import Rows, field_names, insert

R = TypeVar("R")
TABLES: dict[type, sa.Table] = {r.MemoryRecord: t.statements}

_LOCK = (
    sa.select(*t.owners.c[field_names(r.Owner)])
    .where(t.owners.c.project_id == sa.bindparam("project"), t.owners.c.user_id == sa.bindparam("user"))
    .with_for_update()
)
_FACT = sa.select(t.facts.c.value).where(t.facts.c.name == sa.bindparam("name"))


class _Table(Generic[R]):
    def __init__(self, table: sa.Table, record: type[R]) -> None:
        TABLES[record] = table
        self.record = record

    def __get__(self, session: "Session", owner: type) -> Rows[R]:
        return session.rows(self.record)


class Session:
    owners = _Table(t.owners, r.Owner)
    versions = _Table(t.versions, r.VersionRecord)
    receipts = _Table(t.receipts, r.ReceiptRecord)
    outcomes = _Table(t.outcomes, r.OutcomeRecord)
    feedback = _Table(t.feedback, r.FeedbackRecord)
    runs = _Table(t.runs, r.RunRecord)
    stances = _Table(t.stances, r.Stance)
    reviews = _Table(t.reviews, r.ReviewRecord)
    items = _Table(t.items, r.ItemRecord)
    audit = _Table(t.audit, r.AuditRecord)
    idempotency = _Table(t.idempotency, r.IdempotencyRecord)
    tombstones = _Table(t.marks, r.Tombstone)
    keys = _Table(t.keys, r.KeyRecord)

    def __init__(self, connection: sa.Connection, project_id: str) -> None:
        self.connection = connection
        self.project_id = project_id

    @cached_property
    def memories(self) -> Memories:
        return Memories(self.connection, self.project_id, t.statements, r.MemoryRecord)

    def rows(self, record: type[R]) -> Rows[R]:
        return Rows(self.connection, self.project_id, TABLES[record], record)

    def save(self, records: Iterable[r.Row]) -> None:
        """Insert or replace records of any kinds."""
        by_kind: dict[type[r.Row], dict[tuple[str, str], r.Row]] = defaultdict(dict)
        for record in records:
            by_kind[type(record)][record.user_id, record.id] = record
        for kind, rows in by_kind.items():
            self.rows(kind).add(*rows.values(), on_conflict="replace")

    def lock(self, user_id: str) -> r.Owner:
        """Hold an owner's row until the transaction ends, creating it if need be."""
        while not (row := self.connection.execute(_LOCK, {"project": self.project_id, "user": user_id}).first()):
            self.owners.add(r.Owner(user_id=user_id), on_conflict="skip")
        return self.owners.build(row)

    def retire_caches(self, user_id: str | None = None) -> None:
        """Make every cache of one owner, or of the project, reload, and every plan in the making stale."""
        following = t.owners.c.revision + 1
        statement = t.owners.update().where(t.owners.c.project_id == self.project_id)
        if user_id is not None:
            statement = statement.where(t.owners.c.user_id == user_id)
        self.connection.execute(statement.values(revision=following, purged=following))

    # The rest is not bound to the session's project.

    def fact(self, name: str) -> str | None:
        value: str | None = self.connection.execute(_FACT, {"name": name}).scalar()
        return value

    def set_fact(self, name: str, value: str, *, keep: bool = False) -> None:
        statement = insert(t.facts, self.connection.dialect.name, "skip" if keep else "replace", ("value",))
        self.connection.execute(statement, {"name": name, "value": value})

    def swap_fact(self, name: str, old: str | None, new: str) -> bool:
        """Whether this call, and no other, changed it from `old`."""
        self.set_fact(name, "", keep=True)
        statement = t.facts.update().where(t.facts.c.name == name, t.facts.c.value == (old or ""))
        return bool(self.connection.execute(statement.values(value=new)).rowcount)

    def owners_with_large_groups(self) -> list[tuple[str, str]]:
        query = sa.select(t.owners.c.project_id, t.owners.c.user_id).where(sa.cast(t.owners.c.large, sa.Text) != "[]")
        return [(row[0], row[1]) for row in self.connection.execute(query)]

    def facts(self, prefix: str) -> dict[str, str]:
        rows = self.connection.execute(sa.select(t.facts).where(t.facts.c.name.startswith(prefix)))
        return {row.name: row.value for row in rows}

    def drop_fact(self, name: str, value: str) -> None:
        self.connection.execute(t.facts.delete().where(t.facts.c.name == name, t.facts.c.value == value))

    def revoke_expired_keys(self, moment: datetime) -> None:
        expired = (t.keys.c.expires_at <= moment, ~t.keys.c.revoked)
        self.connection.execute(t.keys.update().where(*expired).values(revoked=True))

    def projects(self, **where: str) -> list[r.Project]:
        rows = self.connection.execute(sa.select(t.projects).filter_by(**where).order_by(t.projects.c.name))
        return [r.Project(**row) for row in rows.mappings()]

    def has_project(self, name: str) -> bool:
        return self.connection.execute(sa.select(t.projects.c.id).filter_by(name=name)).first() is not None

    def add_project(self, project: r.Project) -> None:
        values = {name: getattr(project, name) for name in field_names(r.Project)}
        self.connection.execute(insert(t.projects, self.connection.dialect.name, "skip"), values)

    def touch_projects(self, ids: Sequence[str], **values: Any) -> None:
        """Make every process read these projects again."""
        statement = t.projects.update().where(t.projects.c.id.in_(ids))
        self.connection.execute(statement.values(revision=t.projects.c.revision + 1, **values))
