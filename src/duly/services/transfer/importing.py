"""Imports a file in batches. Nothing that is there is overwritten, so a rerun is safe."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic

from duly.core.config import Config
from duly.core.errors import ValidationError
from duly.core.inputs import explain, plain
from duly.core.plan import Plan
from duly.core.records import Owner, Row, Statement, VersionRecord
from duly.core.scope import Scope
from duly.language.embedder import embed_statements
from duly.language.secrets import mask_fields
from duly.services import marks
from duly.services.call import Call
from duly.services.commit import apply
from duly.services.transfer import archive, foreign
from duly.services.transfer.readers import Line, column_name
from duly.store.session import Session

_BATCH = 256
_BATCH_CHARS = 2**21
# The columns of an export that hold what a person or a model wrote.
_FREE_TEXT = {
    *("content", "occasion", "subject", "name", "provenance", "state", "query", "output", "goal", "steps"),
    *("metadata", "text", "items"),
}


@dataclass
class Report:
    imported: int = 0
    present: int = 0  # Already there, or corrected, forgotten or erased since.
    other_rows: int = 0  # Receipts, outcomes and the like, in a Duly export.
    bad: int = 0
    masked: int = 0  # Rows out of which a secret was taken.


@dataclass
class Importer:
    call: Call
    config: Config
    ignore_case: bool
    defaults: dict[str, str | None]
    dry_run: bool
    complain: Callable[[str, str], None]
    advance: Callable[[int, None], None]
    report: Report = field(default_factory=Report)

    def run(self, lines: Iterable[Line], *, own_format: bool) -> Report:
        batch: list[Any] = []
        size = 0
        for number, (place, row) in enumerate(lines, 1):
            try:
                if isinstance(row, ValidationError):
                    raise row
                row = plain(row, self.call.runtime.settings.max_json_depth + 8)
                row = self._masked(row, own_format)
                batch.append(self._own(row) if own_format else self._foreign(row))
                size += len(str(row))
            except ValidationError as error:
                self.report.bad += 1
                self.complain(place, error.detail)
            if len(batch) >= _BATCH or size > _BATCH_CHARS:
                self._write(batch, own_format)
                self.advance(number, None)
                batch, size = [], 0
        self._write(batch, own_format)
        return self.report

    def _masked(self, row: Any, own_format: bool) -> Any:
        if self.call.runtime.settings.secrets == "keep" or not isinstance(row, dict):
            return row
        if not own_format:
            masked = mask_fields(row, [name for name in row if not _names_something(column_name(name))])
        elif isinstance(row.get("row"), dict):
            masked = {**row, "row": mask_fields(row["row"], _FREE_TEXT)}
        else:
            return row
        self.report.masked += masked != row
        return masked

    def _foreign(self, row: Any) -> Statement:
        return foreign.to_statement(self.call, self.config, row, self.defaults, self.ignore_case)

    def _own(self, row: Any) -> Any:
        if not isinstance(row.get("table"), str) or row["table"] not in archive.KINDS:
            raise ValidationError("It is not a row of a Duly export.")
        try:
            record = archive.adapter(row["table"]).validate_python(row.get("row"))
        except pydantic.ValidationError as error:
            raise ValidationError(explain(error)) from None
        if isinstance(record, Statement):
            self.config.group(record.group).topic(record.topic)
        return record

    def _write(self, batch: Sequence[Any], own_format: bool) -> None:
        statements = [record for record in batch if isinstance(record, Statement)]
        others = [record for record in batch if not isinstance(record, Statement)]
        with self.call.peek() as session:
            fresh = self._fresh(session, statements, own_format)
        if not self.dry_run:
            embedded = embed_statements(self.call.runtime.embedder, [(s.content, s.background) for s in fresh])
            vectors = {statement.id: new for statement, new in zip(fresh, embedded, strict=True)}
            with self.call.write() as session:
                owners = sorted({record.user_id for record in (*fresh, *others)})
                for user_id in owners:
                    session.lock(user_id)
                fresh = self._fresh(session, fresh, own_format)  # Again, now that nothing can change.
                if owners:
                    plan = Plan(owners[0], also_locks=set(owners), statements={s.id: s for s in fresh})
                    plan.vectors = {statement.id: vectors[statement.id] for statement in fresh}
                    plan.records = [] if own_format else [_first_version(statement) for statement in fresh]
                    apply(self.call, session, plan)
                    _add_rows(session, others)
        self.report.imported += len(fresh)
        self.report.present += len(statements) - len(fresh)
        self.report.other_rows += len(others)

    def _fresh(self, session: Session, statements: Sequence[Statement], own_format: bool) -> list[Statement]:
        call = self.call
        present = {statement.id for statement in session.statements.among("id", {s.id for s in statements})}
        fresh = {statement.id: statement for statement in reversed(statements) if statement.id not in present}
        keys = {
            s.id: [
                marks.of_id(call, s.id),
                *([] if own_format else [marks.of_text(call, s.user_id, s.group, s.content)]),
            ]
            for s in fresh.values()
        }
        users = list({statement.user_id for statement in fresh.values()})
        gone = {
            mark.id for mark in session.marks.among("id", {k for ks in keys.values() for k in ks}, user_id__in=users)
        }
        kept = [statement for statement in reversed(fresh.values()) if gone.isdisjoint(keys[statement.id])]
        return [_join_bounded(session, statement) for statement in kept]


def _names_something(column: str) -> bool:
    return column in ("id", "user", "userid", "group", "topic", "properties") or column.endswith("_id")


def _join_bounded(session: Session, statement: Statement) -> Statement:
    """A scope has one bounded memory, so a part joins the one that is there."""
    known = statement.parent_id and session.statements.bounded_id(Scope.of(statement))
    return replace(statement, parent_id=known) if known else statement


def _first_version(statement: Statement) -> Row:
    return VersionRecord(
        user_id=statement.user_id,
        statement_id=statement.id,
        version=1,
        action="created",
        state=statement.state,
        source=statement.source,
        created_at=statement.created_at,
    )


def _add_rows(session: Session, records: Sequence[Any]) -> None:
    by_kind: dict[type[Any], list[Any]] = defaultdict(list)
    for record in records:
        by_kind[type(record)].append(record)
    for owner in by_kind.pop(Owner, ()):
        known = session.lock(owner.user_id).doubts
        session.owners.update({"doubts": owner.doubts | known}, user_id=owner.user_id)
    # A version whose statement was passed over, having been erased here, holds the erased text.
    stored = {s.id for s in session.statements.among("id", {v.statement_id for v in by_kind[VersionRecord]})}
    by_kind[VersionRecord] = [version for version in by_kind[VersionRecord] if version.statement_id in stored]
    for kind, rows in by_kind.items():
        session.rows(kind).add(*rows, on_conflict="skip")
