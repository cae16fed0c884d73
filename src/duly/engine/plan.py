"""A plan: everything that one commit will write, built without touching the store."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Unpack

from duly.schema.names import Action
from duly.schema.records import Edit, MemoryFields, MemoryRecord, Nudge, Row, Stamp, Vectors, VersionRecord, new_id, now


@dataclass
class Plan:
    user_id: str
    actor: str = "user"
    signal: str | None = None
    run_id: str | None = None
    outcome_id: str = field(default_factory=new_id)
    time: datetime = field(default_factory=now)

    contributor: str | None = None  # The user whose words it puts into shared memories.
    read: dict[str, Stamp] = field(default_factory=dict)
    also_locks: set[str] = field(default_factory=set)
    purges: bool = False  # Whether rows are removed, which makes every cache of these owners reload.
    memories: dict[str, MemoryRecord] = field(default_factory=dict)
    removed: list[MemoryRecord] = field(default_factory=list)  # As they read while they were active.
    vectors: dict[str, Vectors] = field(default_factory=dict)
    records: list[Row] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    nudges: list[Nudge] = field(default_factory=list)
    doubts: Counter[str] = field(default_factory=Counter)
    set_aside: dict[tuple[str, str], bool] = field(default_factory=dict)  # By memory and receipt; False undoes it.
    conflicts: dict[str, int] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> dict[str, str]:
        values = {"signal": self.signal, "outcome_id": self.outcome_id, "run_id": self.run_id}
        return {"actor": self.actor, **{key: value for key, value in values.items() if value}}

    @property
    def by_person(self) -> bool:
        """An LLM's second look at a correction is part of that correction."""
        return self.actor != "agent" and (self.run_id is None or self.signal == "refine")

    def current(self, memory: MemoryRecord) -> MemoryRecord:
        return self.memories.get(memory.id, memory)

    def create(self, memory: MemoryRecord, vectors: Vectors | None = None) -> MemoryRecord:
        made = replace(
            memory,
            source=self.source,
            contributor=memory.contributor or (None if memory.user_id else self.contributor),
            by_person=self.by_person,
            created_at=self.time,
            updated_at=self.time,
        )
        if vectors:
            self.vectors[made.id] = vectors
        return self._version(made, "created", before=0)

    def change(self, memory: MemoryRecord, action: Action, **values: Unpack[MemoryFields]) -> MemoryRecord:
        old = self.current(memory)
        values["by_person"] = self.by_person
        new = replace(old, **values, version=old.version + 1, updated_at=self.time)
        if old.status == "active" and (new.status, new.content) != (old.status, old.content):
            self.removed.append(old)
        return self._version(new, action, before=old.version)

    def link(self, old: MemoryRecord, successor: MemoryRecord, action: Action = "superseded") -> None:
        self.change(old, action, status="superseded", superseded_by=successor.id)
        self.annotate(successor, supersedes=[*self.current(successor).supersedes, old.id])

    def contest(self, old: MemoryRecord, successor: MemoryRecord | None) -> None:
        """Keep a memory, and ask whether the successor replaces it or, with none, whether to forget it."""
        self.conflicts[old.id] = self.current(old).version
        if successor:
            self.successors[old.id] = successor.id
            self.annotate(successor, contests=sorted({*self.current(successor).contests, old.id}))

    def annotate(self, memory: MemoryRecord, **values: Unpack[MemoryFields]) -> None:
        """Change fields that have no versions."""
        self.memories[memory.id] = replace(self.current(memory), **values)

    def nudge(
        self, memory: MemoryRecord, action: Action | None, confidence: float = 0, evidence: int = 0, doubts: int = 0
    ) -> None:
        """Adjust a memory's standing, and report it as `action`."""
        before = self.current(memory)
        nudge = Nudge(id=memory.id, confidence=confidence, evidence=evidence, doubts=doubts)
        self._shift(before, nudge, 1)
        self.nudges.append({**nudge, "confidence": self.current(memory).confidence - before.confidence})
        if action:
            self.report(before, action, before.version)

    def keep_away(self, memory: MemoryRecord, receipt_id: str) -> None:
        """Leave a memory out of requests like this receipt's."""
        self.set_aside[memory.id, receipt_id] = True
        self.nudges.append(Nudge(id=memory.id, confidence=0, evidence=0, doubts=0, aside=receipt_id))
        self.report(memory, "demoted", memory.version)

    def withdraw(self, memory: MemoryRecord, nudge: Nudge) -> None:
        if "aside" in nudge:
            self.set_aside[memory.id, nudge["aside"]] = False
        self._shift(self.current(memory), nudge, -1)

    def report(self, memory: MemoryRecord, action: Action, before: int) -> None:
        self.edits.append(
            Edit(action=action, id=memory.id, memory_id=memory.memory_id, before=before, after=memory.version)
        )

    def _shift(self, memory: MemoryRecord, nudge: Nudge, sign: int) -> None:
        if nudge["doubts"]:
            self.doubts[memory.id] += sign * nudge["doubts"]
        # One user's opinion never moves a shared memory for the others.
        if memory.user_id == self.user_id and (nudge["confidence"] or nudge["evidence"]):
            confidence = round(min(1.0, max(0.05, memory.confidence + sign * nudge["confidence"])), 4)
            self.annotate(memory, confidence=confidence, evidence=memory.evidence + sign * nudge["evidence"])

    def _version(self, memory: MemoryRecord, action: Action, before: int) -> MemoryRecord:
        self.memories[memory.id] = memory
        self.report(memory, action, before)
        edited = action == "updated" and not memory.user_id
        credit = {"contributor": self.contributor} if edited and self.contributor else {}
        self.records.append(
            VersionRecord(
                user_id=memory.user_id,
                statement_id=memory.id,
                version=memory.version,
                action=action,
                state=memory.state,
                source=self.source | credit,
                created_at=self.time,
            )
        )
        return memory
