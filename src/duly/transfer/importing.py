"""Imports a file in batches. Nothing that is there is overwritten, so a rerun is safe."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic

from duly.engine import tombstones
from duly.engine.call import Call
from duly.engine.commit import apply
from duly.engine.plan import Plan
from duly.schema.config import Config
from duly.schema.errors import ValidationError
from duly.schema.inputs import explain, plain
from duly.schema.records import MemoryRecord, Owner, Row, VersionRecord
from duly.schema.scope import Scope
from duly.store.session import Session
from duly.text.embedder import embed_memories
from duly.text.secrets import mask_fields
from duly.transfer import archive, foreign
from duly.transfer.readers import Line, column_name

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

    def _foreign(self, row: Any) -> MemoryRecord:
        return foreign.to_statement(self.call, self.config, row, self.defaults, self.ignore_case)

    def _own(self, row: Any) -> Any:
        if not isinstance(row.get("table"), str) or row["table"] not in archive.KINDS:
            raise ValidationError("It is not a row of a Duly export.")
        try:
            record = archive.adapter(row["table"]).validate_python(row.get("row"))
        except pydantic.ValidationError as error:
            raise ValidationError(explain(error)) from None
        if isinstance(record, MemoryRecord):
            self.config.group(record.group).topic(record.topic)
        return record

    def _write(self, batch: Sequence[Any], own_format: bool) -> None:
        memories = [record for record in batch if isinstance(record, MemoryRecord)]
        others = [record for record in batch if not isinstance(record, MemoryRecord)]
        with self.call.peek() as session:
            fresh = self._fresh(session, memories, own_format)
        if not self.dry_run:
            embedded = embed_memories(self.call.runtime.embedder, [(m.content, m.background) for m in fresh])
            vectors = {memory.id: new for memory, new in zip(fresh, embedded, strict=True)}
            with self.call.write() as session:
                owners = sorted({record.user_id for record in (*fresh, *others)})
                for user_id in owners:
                    session.lock(user_id)
                fresh = self._fresh(session, fresh, own_format)  # Again, now that nothing can change.
                if owners:
                    plan = Plan(owners[0], also_locks=set(owners), memories={m.id: m for m in fresh})
                    plan.vectors = {memory.id: vectors[memory.id] for memory in fresh}
                    plan.records = [] if own_format else [_first_version(memory) for memory in fresh]
                    apply(self.call, session, plan)
                    _add_rows(session, others)
        self.report.imported += len(fresh)
        self.report.present += len(memories) - len(fresh)
        self.report.other_rows += len(others)

    def _fresh(self, session: Session, memories: Sequence[MemoryRecord], own_format: bool) -> list[MemoryRecord]:
        call = self.call
        present = {memory.id for memory in session.memories.among("id", {m.id for m in memories})}
        fresh = {memory.id: memory for memory in reversed(memories) if memory.id not in present}
        keys = {
            m.id: [
                tombstones.of_id(call, m.id),
                *([] if own_format else [tombstones.of_text(call, m.user_id, m.group, m.content)]),
            ]
            for m in fresh.values()
        }
        users = list({memory.user_id for memory in fresh.values()})
        gone = {
            tombstone.id
            for tombstone in session.tombstones.among("id", {k for ks in keys.values() for k in ks}, user_id__in=users)
        }
        kept = [memory for memory in reversed(fresh.values()) if gone.isdisjoint(keys[memory.id])]
        return [_join_bounded(session, memory) for memory in kept]


def _names_something(column: str) -> bool:
    return column in ("id", "user", "userid", "group", "topic", "properties") or column.endswith("_id")


def _join_bounded(session: Session, memory: MemoryRecord) -> MemoryRecord:
    """A scope has one bounded memory, so a part joins the one that is there."""
    known = memory.parent_id and session.memories.bounded_id(Scope.of(memory))
    return replace(memory, parent_id=known) if known else memory


def _first_version(memory: MemoryRecord) -> Row:
    return VersionRecord(
        user_id=memory.user_id,
        statement_id=memory.id,
        version=1,
        action="created",
        state=memory.state,
        source=memory.source,
        created_at=memory.created_at,
    )


def _add_rows(session: Session, records: Sequence[Any]) -> None:
    by_kind: dict[type[Any], list[Any]] = defaultdict(list)
    for record in records:
        by_kind[type(record)].append(record)
    for owner in by_kind.pop(Owner, ()):
        known = session.lock(owner.user_id).doubts
        session.owners.update({"doubts": owner.doubts | known}, user_id=owner.user_id)
    # A version whose memory was passed over, having been erased here, holds the erased text.
    stored = {m.id for m in session.memories.among("id", {v.statement_id for v in by_kind[VersionRecord]})}
    by_kind[VersionRecord] = [version for version in by_kind[VersionRecord] if version.statement_id in stored]
    for kind, rows in by_kind.items():
        session.rows(kind).add(*rows, on_conflict="skip")
