"""A plan: everything that one commit will write, built without touching the store."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from duly.core.records import Edit, Nudge, Row, Statement, Vectors, VersionRecord, new_id, now

Stamp = tuple[str | None, int]
"""An owner's epoch and revision, as read. The epoch is None for an owner who has no row yet."""


@dataclass
class Plan:
    user_id: str
    actor: str = "user"
    signal: str | None = None
    run_id: str | None = None
    outcome_id: str = field(default_factory=new_id)
    time: datetime = field(default_factory=now)

    contributor: str | None = None  # The user whose words it puts into shared statements.
    read: dict[str, Stamp] = field(default_factory=dict)
    also_locks: set[str] = field(default_factory=set)
    purges: bool = False  # Whether rows are removed, which makes every cache of these owners reload.
    statements: dict[str, Statement] = field(default_factory=dict)
    removed: list[Statement] = field(default_factory=list)  # As they read while they were active.
    vectors: dict[str, Vectors] = field(default_factory=dict)
    records: list[Row] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    nudges: list[Nudge] = field(default_factory=list)
    doubts: dict[str, int] = field(default_factory=dict)
    conflicts: dict[str, int] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> dict[str, str]:
        values = {"signal": self.signal, "outcome_id": self.outcome_id, "run_id": self.run_id}
        return {"actor": self.actor, **{key: value for key, value in values.items() if value}}

    @property
    def by_person(self) -> bool:
        return self.actor != "agent" and self.run_id is None

    def current(self, statement: Statement) -> Statement:
        return self.statements.get(statement.id, statement)

    def create(self, statement: Statement, vectors: Vectors | None = None) -> Statement:
        made = replace(
            statement,
            source=self.source,
            contributor=statement.contributor or (None if statement.user_id else self.contributor),
            by_person=self.by_person,
            created_at=self.time,
            updated_at=self.time,
        )
        if vectors:
            self.vectors[made.id] = vectors
        return self._version(made, "created", before=0)

    def change(self, statement: Statement, action: str, **values: Any) -> Statement:
        old = self.current(statement)
        new = replace(old, **values, version=old.version + 1, updated_at=self.time, by_person=self.by_person)
        if old.status == "active" and (new.status, new.content) != (old.status, old.content):
            self.removed.append(old)
        return self._version(new, action, before=old.version)

    def link(self, old: Statement, successor: Statement, action: str = "superseded") -> None:
        self.change(old, action, status="superseded", superseded_by=successor.id)
        self.annotate(successor, supersedes=[*self.current(successor).supersedes, old.id])

    def contest(self, old: Statement, successor: Statement | None) -> None:
        """Keep a statement, and ask whether the successor replaces it or, with none, whether to forget it."""
        self.conflicts[old.id] = self.current(old).version
        if successor:
            self.successors[old.id] = successor.id
            self.annotate(successor, contests=sorted({*self.current(successor).contests, old.id}))

    def annotate(self, statement: Statement, **values: Any) -> None:
        """Change fields that have no versions."""
        self.statements[statement.id] = replace(self.current(statement), **values)

    def nudge(
        self,
        statement: Statement,
        action: str | None,
        confidence: float = 0,
        evidence: int = 0,
        doubts: int = 0,
    ) -> None:
        """Adjust a statement's standing, and report it as `action`."""
        before = self.current(statement)
        nudge = Nudge(id=statement.id, confidence=confidence, evidence=evidence, doubts=doubts)
        self._shift(before, nudge, 1)
        self.nudges.append({**nudge, "confidence": self.current(statement).confidence - before.confidence})
        if action:
            self.report(before, action, before.version)

    def withdraw(self, statement: Statement, nudge: Nudge) -> None:
        self._shift(self.current(statement), nudge, -1)

    def report(self, statement: Statement, action: str, before: int) -> None:
        self.edits.append(
            Edit(
                action=action,
                id=statement.id,
                memory_id=statement.memory_id,
                before=before,
                after=statement.version,
            )
        )

    def _shift(self, statement: Statement, nudge: Nudge, sign: int) -> None:
        if nudge["doubts"]:
            self.doubts[statement.id] = self.doubts.get(statement.id, 0) + sign * nudge["doubts"]
        # One user's opinion never moves a shared memory for the others.
        if statement.user_id == self.user_id and (nudge["confidence"] or nudge["evidence"]):
            confidence = round(min(1.0, max(0.05, statement.confidence + sign * nudge["confidence"])), 4)
            self.annotate(statement, confidence=confidence, evidence=statement.evidence + sign * nudge["evidence"])

    def _version(self, statement: Statement, action: str, before: int) -> Statement:
        self.statements[statement.id] = statement
        self.report(statement, action, before)
        edited = action == "updated" and not statement.user_id
        credit = {"contributor": self.contributor} if edited and self.contributor else {}
        self.records.append(
            VersionRecord(
                user_id=statement.user_id,
                statement_id=statement.id,
                version=statement.version,
                action=action,
                state=statement.state,
                source=self.source | credit,
                created_at=self.time,
            )
        )
        return statement
