"""Imports rows in batches. A rerun is safe, and a later export brings the store up to date."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import pydantic

from duly.engine import tombstones
from duly.engine.call import Call
from duly.engine.commit import apply
from duly.engine.plan import Plan
from duly.schema.config import Config
from duly.schema.errors import DulyError, ValidationError
from duly.schema.inputs import explain, plain
from duly.schema.records import SHARED, MemoryRecord, Owner, Tombstone, VersionRecord, now
from duly.schema.scope import Scope
from duly.store.session import Session
from duly.text.embedder import embed_memories
from duly.text.secrets import mask_fields
from duly.transfer import aftermath, archive, foreign, merging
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
    updated: int = 0  # The file had a newer state.
    forgotten: int = 0  # Engram no longer has them.
    erased: int = 0  # They were erased at the source.
    present: int = 0  # Already there, or changed, corrected, forgotten or erased here since.
    kept: int = 0  # Those of `present` that the file would have changed or brought back.
    other_rows: int = 0  # Receipts, outcomes and the like, in a Duly export.
    bad: int = 0
    masked: int = 0  # Rows out of which a secret was taken.
    assistants: int = 0  # Rows in an assistant's words, which are imported as disabled.

    @property
    def notes(self) -> list[str]:
        counted = {
            "Changed, corrected or erased here, and so left as they are": self.kept,
            "Rows in which a secret, such as a key or a card number, became [secret]": self.masked,
            "In an assistant's words, and so disabled until you restore them": self.assistants,
        }
        return [f"{note}: {number:,}." for note, number in counted.items() if number]


@dataclass
class Importer:
    call: Call
    config: Config
    options: foreign.Options
    own_format: bool
    dry_run: bool
    complain: Callable[[str, str], None]
    report: Report = field(default_factory=Report)
    tombstones: dict[str, datetime] = field(default_factory=dict)  # Those of the file that may mark an erasure.
    seen: set[str] = field(default_factory=set)  # The ids of Engram's memories.
    _rivals: dict[str, str] = field(default_factory=dict)
    _replaced: set[str] = field(default_factory=set)
    _slotted: set[str] = field(default_factory=set)
    _started: datetime = field(default_factory=now)

    def run(self, lines: Iterable[Line], advance: Callable[[int, None], None]) -> Report:
        batch: list[Any] = []
        size = 0
        try:
            for number, (place, row) in enumerate(lines, 1):
                try:
                    batch.append(self._record(row))
                    size += len(str(row))
                except ValidationError as error:
                    self.report.bad += 1
                    self.complain(place, error.detail)
                if len(batch) >= _BATCH or size > _BATCH_CHARS:
                    self._write(batch)
                    advance(number, None)
                    batch, size = [], 0
            self._write(batch)
        except DulyError as error:
            done = 0 if self.dry_run else self.report.imported + self.report.updated
            error.detail += f" Memories that went in before that: {done:,}. A rerun adds the rest."
            raise
        if not self.dry_run:
            aftermath.link_successors(self.call, self._replaced)
            aftermath.settle_rivals(self.call, self._rivals, self._slotted)
        return self.report

    def _record(self, row: Any) -> Any:
        if isinstance(row, ValidationError):
            raise row
        row = self._masked(plain(row, self.call.runtime.settings.max_json_depth + 8))
        if not self.own_format:
            return foreign.to_memory(self.call, self.config, row, self.options)
        if not isinstance(row.get("table"), str) or row["table"] not in archive.KINDS:
            raise ValidationError("It is not a row of a Duly export.")
        try:
            record = archive.adapter(row["table"]).validate_python(row.get("row"))
        except pydantic.ValidationError as error:
            raise ValidationError(explain(error)) from None
        if isinstance(record, MemoryRecord):
            self.config.group(record.group).topic(record.topic)
        if isinstance(record, Tombstone) and not record.ids:
            self.tombstones[record.id] = record.created_at
        return record

    def _masked(self, row: dict[str, Any]) -> dict[str, Any]:
        if self.call.runtime.settings.secrets == "keep":
            return row
        if not self.own_format:
            masked = mask_fields(row, [name for name in row if not foreign.names_something(column_name(name))])
        elif isinstance(row.get("row"), dict):
            masked = {**row, "row": mask_fields(row["row"], _FREE_TEXT)}
        else:
            return row
        self.report.masked += masked != row
        return masked

    def _write(self, batch: Sequence[Any]) -> None:
        memories = [record for record in batch if isinstance(record, MemoryRecord)]
        with self.call.peek() as session:
            writes, fates = self._decide(session, memories)
        if not self.dry_run:
            embedded = embed_memories(self.call.runtime.embedder, [(m.content, m.background) for m in writes])
            vectors = {memory.id: new for memory, new in zip(writes, embedded, strict=True)}
            with self.call.write() as session:
                others = self._not_erased(session, [row for row in batch if not isinstance(row, MemoryRecord)])
                owners = sorted({record.user_id for record in (*writes, *others)})
                for user_id in owners:
                    session.lock(user_id)
                writes, fates = self._decide(session, memories)  # Again, now that nothing can change.
                writes = [memory for memory in writes if memory.id in vectors]
                if owners:
                    plan = Plan(owners[0], also_locks=set(owners), memories={m.id: m for m in writes})
                    plan.vectors = {memory.id: vectors[memory.id] for memory in writes}
                    plan.records = [] if self.own_format else list(map(_version, writes))
                    apply(self.call, session, plan)
                    _add_rows(session, others)
        self._count(memories, writes, fates)
        self.report.other_rows += len(batch) - len(memories)

    def _count(self, memories: Sequence[MemoryRecord], writes: Sequence[MemoryRecord], fates: Counter[str]) -> None:
        report = self.report
        report.imported += fates["imported"]
        report.updated += fates["updated"]
        report.kept += fates["kept"]
        report.present += len(memories) - fates["imported"] - fates["updated"]
        report.assistants += sum(foreign.is_assistants(memory) for memory in writes)
        self.seen.update(memory.id for memory in memories if memory.source.get("from") == "engram")
        self._slotted.update(memory.user_id for memory in writes if memory.slot)
        self._replaced.update(memory.id for memory in writes if memory.superseded_by and not self.own_format)

    def _decide(self, session: Session, memories: Sequence[MemoryRecord]) -> tuple[list[MemoryRecord], Counter[str]]:
        """What to write, and how many memories met each fate."""
        incoming = {memory.id: memory for memory in reversed(memories)}
        known = {memory.id: memory for memory in session.memories.among("id", incoming)}
        new = self._not_erased(session, [memory for memory in incoming.values() if memory.id not in known])
        writes = [_join_bounded(session, memory) for memory in new]
        fates = Counter(imported=len(new), kept=len(incoming) - len(known) - len(new))
        for stored in known.values():
            theirs = incoming[stored.id]
            fate = merging.fate(stored, theirs, dated=theirs.updated_at < self._started)
            fates[fate] += 1
            if fate == "updated":
                own = replace(theirs, parent_id=stored.parent_id, version=max(theirs.version, stored.version))
                writes.append(own if self.own_format else merging.rewritten(stored, theirs))
            elif fate == "kept" and stored.superseded_by and theirs.superseded_by:
                self._rivals[theirs.superseded_by] = stored.superseded_by
        return [replace(memory, imported=memory.version) for memory in writes], fates

    def _not_erased(self, session: Session, records: Sequence[Any]) -> list[Any]:
        """Those that no tombstone stands against. An erased user may come back only with rows dated after that."""
        call = self.call

        def keys(record: Any) -> list[str]:
            if not isinstance(record, MemoryRecord):
                return []
            by_id = tombstones.of_id(call, record.id)
            if self.own_format:
                return [by_id]
            return [by_id, tombstones.of_text(call, record.user_id, record.group, record.content)]

        users = {record.user_id: tombstones.of_user(call, record.user_id) for record in records}
        wanted = {*users.values(), *(key for record in records for key in keys(record))}
        found = {t.id: t.created_at for t in session.tombstones.among("id", wanted, user_id__in=[SHARED, *users])}
        return [
            record
            for record in records
            if found.keys().isdisjoint(keys(record))
            and not ((left_at := found.get(users[record.user_id])) and not left_at < record.created_at < self._started)
        ]


def _join_bounded(session: Session, memory: MemoryRecord) -> MemoryRecord:
    """A scope has one bounded memory, so a part joins the one that is there."""
    known = memory.parent_id and session.memories.bounded_id(Scope.of(memory))
    return replace(memory, parent_id=known) if known else memory


def _version(memory: MemoryRecord) -> VersionRecord:
    first = memory.version == 1
    return VersionRecord(
        user_id=memory.user_id,
        statement_id=memory.id,
        version=memory.version,
        action="created" if first else "updated",
        state=memory.state,
        source=memory.source,
        created_at=memory.created_at if first else memory.updated_at,
    )


def _add_rows(session: Session, records: Sequence[Any]) -> None:
    by_kind: dict[type[Any], list[Any]] = defaultdict(list)
    for record in records:
        by_kind[type(record)].append(record)
    for owner in by_kind.pop(Owner, ()):
        known = session.lock(owner.user_id)
        merged = {"doubts": owner.doubts | known.doubts, "set_aside": owner.set_aside | known.set_aside}
        session.owners.update(merged, user_id=owner.user_id)
    by_kind[VersionRecord] = _versions_that_fit(session, by_kind[VersionRecord])
    for kind, rows in by_kind.items():
        users = list({row.user_id for row in rows})
        stored = {(r.user_id, r.id): r for r in session.rows(kind).among("id", {r.id for r in rows}, user_id__in=users)}
        session.save(row for row in rows if merging.has_moved_on(stored.get((row.user_id, row.id)), row))
        session.rows(kind).add(*rows, on_conflict="skip")


def _versions_that_fit(session: Session, versions: Sequence[VersionRecord]) -> list[VersionRecord]:
    """One whose memory was erased here holds the erased text. One that a change made here has displaced would give its
    memory two versions of one number."""
    ids = {version.statement_id for version in versions}
    latest = {memory.id: memory.version for memory in session.memories.among("id", ids)}
    taken = {(version.statement_id, version.version) for version in session.versions.among("statement_id", ids)}
    return [
        v for v in versions if v.version <= latest.get(v.statement_id, 0) and (v.statement_id, v.version) not in taken
    ]
