"""Reads and writes one table's records, always within one project."""

import base64
import dataclasses
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar, Unpack

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from duly.schema.errors import ValidationError
from duly.store.filters import Where

R = TypeVar("R")
Condition = sa.ColumnElement[bool]
Shape = tuple[tuple[str, bool], ...]

BATCH = 500

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "gt": operator.gt,
    "ge": operator.ge,
    "in": lambda column, values: column.in_(values),
}


def batches(values: Collection[R]) -> Iterator[list[R]]:
    items = list(values)
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


@cache
def field_names(record: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(record))


def _conditions(table: sa.Table, shape: Shape) -> list[Condition]:
    conditions = []
    for key, null in (("project_id", False), *shape):
        name, _, kind = key.partition("__")
        column = table.c[name]
        value = None if null else sa.bindparam(f"w_{key}", type_=column.type, expanding=kind == "in")
        conditions.append(_OPERATORS[kind](column, value))
    return conditions


# Building a statement costs more than running it, so each shape is built once.
@lru_cache(1024)
def _select(table: sa.Table, record: Any, shape: Shape, order: tuple[str, ...], limit: int | None) -> Any:
    ordering = [table.c[name[1:]].desc() if name[0] == "-" else table.c[name] for name in order]
    columns = table.c[field_names(record)]
    return sa.select(*columns).where(*_conditions(table, shape)).order_by(*ordering).limit(limit)


@lru_cache(1024)
def _update(table: sa.Table, shape: Shape) -> Any:
    return table.update().where(*_conditions(table, shape))


@cache
def insert(table: sa.Table, dialect: str, on_conflict: str = "fail", columns: tuple[str, ...] = ()) -> Any:
    statement = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    if on_conflict == "skip":
        return statement.on_conflict_do_nothing()
    if on_conflict == "replace":
        values = {name: statement.excluded[name] for name in columns if not table.c[name].primary_key}
        return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
    return statement


class Rows(Generic[R]):
    def __init__(self, connection: sa.Connection, project_id: str, table: sa.Table, record: type[R]) -> None:
        self.connection = connection
        self.project_id = project_id
        self.table = table
        self.record: Any = record

    def _bind(self, where: Mapping[str, Any]) -> tuple[Shape, dict[str, Any]]:
        shape = tuple((key, value is None) for key, value in where.items())
        values = {f"w_{key}": value for key, value in where.items() if value is not None}
        return shape, {"w_project_id": self.project_id, **values}

    def build(self, row: Sequence[Any]) -> R:
        record: R = self.record(**dict(zip(field_names(self.record), row, strict=False)))
        return record

    def values(self, record: R) -> dict[str, Any]:
        return {"project_id": self.project_id, **{name: getattr(record, name) for name in field_names(self.record)}}

    def find(
        self, *extra: Condition, order: tuple[str, ...] = (), limit: int | None = None, **where: Unpack[Where]
    ) -> list[R]:
        shape, values = self._bind(where)
        statement = _select(self.table, self.record, shape, order, limit)
        rows = self.connection.execute(statement.where(*extra) if extra else statement, values)
        return [self.build(row) for row in rows.all()]

    def first(self, order: tuple[str, ...] = (), **where: Unpack[Where]) -> R | None:
        return next(iter(self.find(order=order, limit=1, **where)), None)

    def among(self, column: str, values: Collection[str], **where: Unpack[Where]) -> list[R]:
        """Rows whose `column` is one of any number of values."""
        filters: list[dict[str, Any]] = [{**where, f"{column}__in": batch} for batch in batches(values)]
        return [row for each in filters for row in self.find(**each)]

    def scan(self, *extra: Condition, **where: Unpack[Where]) -> Iterator[R]:
        """All matching rows in key order, a batch at a time."""
        names = tuple(column.name for column in self.table.primary_key if column.name not in ("project_id", *where))
        key = sa.tuple_(*self.table.c[names])
        after: list[Condition] = []
        while rows := self.find(*extra, *after, order=names, limit=BATCH, **where):
            yield from rows
            if len(rows) < BATCH:
                return
            after = [key > tuple(getattr(rows[-1], name) for name in names)]

    def page(
        self, limit: int, cursor: str | None, *extra: Condition, **where: Unpack[Where]
    ) -> tuple[list[R], str | None]:
        """Newest first. Filters whose value is None are left out."""
        if cursor:
            extra = (*extra, sa.tuple_(self.table.c.created_at, self.table.c.id) < read_cursor(cursor))
        given: dict[str, Any] = {key: value for key, value in where.items() if value is not None}
        rows: list[Any] = self.find(*extra, order=("-created_at", "-id"), limit=limit + 1, **given)
        if len(rows) <= limit:
            return rows, None
        return rows[:limit], write_cursor(rows[limit - 1].created_at, rows[limit - 1].id)

    def columns(self, *names: str, limit: int | None = None, **where: Unpack[Where]) -> Sequence[Sequence[Any]]:
        """Some columns, which cost far less than whole records. Newest first."""
        shape, values = self._bind(where)
        statement = sa.select(*self.table.c[names]).where(*_conditions(self.table, shape))
        return self.connection.execute(statement.order_by(self.table.c.created_at.desc()).limit(limit), values).all()

    def count(self, *extra: Condition, **where: Unpack[Where]) -> int:
        shape, values = self._bind(where)
        statement = sa.select(sa.func.count()).where(*_conditions(self.table, shape), *extra)
        return self.connection.execute(statement, values).scalar_one()

    def add(self, *records: R, on_conflict: str = "fail") -> None:
        """`on_conflict` is "fail", "skip" or "replace"."""
        if records:
            statement = insert(self.table, self.connection.dialect.name, on_conflict, field_names(self.record))
            self.connection.execute(statement, [self.values(record) for record in records])

    def update(self, values: Mapping[str, Any], **where: Unpack[Where]) -> int:
        shape, bound = self._bind(where)
        return self.connection.execute(_update(self.table, shape), {**bound, **values}).rowcount

    def delete(self, *extra: Condition, **where: Unpack[Where]) -> int:
        shape, values = self._bind(where)
        statement = self.table.delete().where(*_conditions(self.table, shape), *extra)
        return self.connection.execute(statement, values).rowcount

    def delete_among(self, column: str, values: Collection[str], **where: Unpack[Where]) -> int:
        return sum(self.delete(**{f"{column}__in": batch}, **where) for batch in batches(values))

    def containing(self, columns: Sequence[str], words: str | None) -> list[Condition]:
        """That each word is in one of the columns, in any case. SQLite knows the case of ASCII letters alone, and
        PostgreSQL that of its locale's."""

        def holds(column: sa.Column[Any], word: str) -> Condition:
            if word.isascii():
                return column.icontains(word, autoescape=True)
            cases = ({letter, letter.lower(), letter.upper()} for letter in word)
            return column.regexp_match("".join(f"(?:{'|'.join(map(re.escape, sorted(each)))})" for each in cases))

        return [sa.or_(*(holds(self.table.c[name], word) for name in columns)) for word in (words or "").split()]

    def mentioning(self, columns: Sequence[str], words: Sequence[str] | None) -> list[Condition]:
        """That any of the columns holds any of the words. None is no condition."""
        texts = [sa.cast(self.table.c[name], sa.Text) for name in columns]
        return [] if words is None else [sa.or_(sa.false(), *(t.ilike(f"%{word}%") for t in texts for word in words))]

    def holds(self, column: str, values: Mapping[str, str]) -> list[Condition]:
        """Conditions that a JSON column has these entries."""
        # A JSON path would do, but SQLite's cannot name a key that holds a quote.
        each = sa.func.json_each if self.connection.dialect.name == "sqlite" else sa.func.json_each_text
        entries = each(self.table.c[column]).table_valued("key", "value")
        return [
            sa.exists().select_from(entries).where(entries.c.key == key, entries.c.value == value)
            for key, value in values.items()
        ]


def write_cursor(created_at: datetime, last_id: str) -> str:
    return base64.urlsafe_b64encode(f"{created_at.isoformat()} {last_id}".encode()).decode()


def read_cursor(cursor: str) -> tuple[datetime, str]:
    try:
        moment, last_id = base64.urlsafe_b64decode(cursor).decode("ascii").split(" ")
        if last_id.isprintable():
            return datetime.fromisoformat(moment).astimezone(UTC), last_id
    except (ValueError, OverflowError):
        pass
    raise ValidationError("cursor is not one that this server gave out.")
