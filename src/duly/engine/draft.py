"""A plan in the making, laid over the view that it was decided on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Unpack

from duly.engine.messages import describe
from duly.engine.plan import Plan
from duly.engine.tombstones import gone
from duly.engine.view import View
from duly.schema.claims import Candidate, Claim
from duly.schema.errors import ConflictError, forbidden
from duly.schema.names import Action
from duly.schema.records import SHARED, MemoryFields, MemoryRecord, OutcomeRecord, Vectors, VersionRecord
from duly.schema.routes import Role
from duly.schema.run_items import MASKED
from duly.schema.scope import Scope, Selection, selects
from duly.search import ranking
from duly.store.session import Session
from duly.text.embedder import embed_memories
from duly.text.sameness import same_fact
from duly.text.words import text_key

_NEIGHBOURS = 8


class Draft:
    def __init__(self, view: View, plan: Plan) -> None:
        self.view = view
        self.call = view.call
        self.plan = plan
        self.effects: list[Callable[[Session], object]] = []  # Run inside the commit, once the locks are held.
        self._unembedded: set[str] = set()

    def may_write(self, scope: Scope) -> None:
        topic = self.call.config.group(scope.group).topic(scope.topic)
        if not topic.open and (not self.call.admin or self.plan.actor == "agent"):
            advice = "; feedback on a memory there opens a review." if topic.gated else "."
            raise forbidden(f'Only an admin, and no agent, may change the topic "{scope.topic}"{advice}')
        if scope.user_id == SHARED and self.call.caller.role is Role.user:
            raise forbidden("A user token cannot change shared memories.")

    def may_change(self, memory: MemoryRecord) -> None:
        self.may_write(Scope.of(memory))
        if memory.pinned and self.plan.actor == "agent":
            raise forbidden("An agent cannot change a pinned memory.")

    def credit(self, topic: str, user_id: str) -> None:
        """What this plan writes to an open shared topic is in this user's words, and is erased with them."""
        if user_id and self.view.group.topic(topic).open:
            self.plan.contributor = user_id

    def load(self, ids: Collection[str]) -> dict[str, MemoryRecord]:
        """Memories of any status, as this plan leaves them. Erased ones are missing."""
        with self.call.peek() as session:
            stored = {m.id: m for m in session.memories.among("id", ids)}
        return stored | {key: self.plan.memories[key] for key in ids if key in self.plan.memories}

    def get(self, record_id: str | None) -> MemoryRecord | None:
        return self.load([record_id]).get(record_id) if record_id else None

    def versions(self, ids: Collection[str]) -> list[VersionRecord]:
        with self.call.peek() as session:
            return session.versions.among("statement_id", ids)

    def live(self, stored: Iterable[MemoryRecord], wanted: Callable[[MemoryRecord], bool]) -> list[MemoryRecord]:
        merged = {**{memory.id: memory for memory in stored}, **self.plan.memories}
        return [memory for memory in merged.values() if memory.status == "active" and wanted(memory)]

    def members(self, scope: Scope) -> list[MemoryRecord]:
        stored = self.view.index(scope.user_id).members({scope.topic: scope.properties})
        return self.live(stored, lambda memory: Scope.of(memory) == scope)

    def with_text(self, scope: Scope, text: str) -> MemoryRecord | None:
        key = text_key(text)
        stored = self.view.index(scope.user_id).with_text(text)
        return next(iter(self.live(stored, lambda m: text_key(m.content) == key and Scope.of(m) == scope)), None)

    def candidates(self, claim: Claim, owner: str, selection: Selection) -> list[Candidate]:
        """What a claim might repeat or contradict: its neighbours, those of its occasion, and what was cited."""
        index = self.view.index(owner)
        hits = ranking.best([index], selection, claim.text, claim.vectors.content, _NEIGHBOURS)
        if claim.vectors.occasion is not None:
            hits += ranking.best([index], selection, claim.occasion or "", claim.vectors.occasion, _NEIGHBOURS // 2)
        hits += ranking.best([index], selection, claim.text, None, _NEIGHBOURS // 2, alpha=0)
        stored = [*(memory for memory, _ in hits), *filter(None, map(index.get, sorted(claim.shown)))]
        near = self.live(stored, lambda m: m.user_id == owner and selects(selection, m))
        vectors = {**index.vectors(memory.id for memory in near), **self.plan.vectors}
        found = [Candidate(m, vectors[m.id]) for m in near if m.id in vectors]
        found.sort(key=lambda candidate: float(candidate.vectors.content @ claim.vectors.content))
        known = {memory.id for memory in stored}
        fresh = [candidate for candidate in found if candidate.memory.id not in known]
        return [candidate for candidate in found if candidate.memory.id in known] + fresh[-_NEIGHBOURS:]

    def twins(self, memory: MemoryRecord) -> list[MemoryRecord]:
        """The same owner's other copies of a fact, such as a duplicate or a line of the profile."""
        if memory.user_id == SHARED:
            return []
        index = self.view.index(memory.user_id)
        selection: Selection = {name: {} for name, topic in self.view.group.topics.items() if topic.open}
        hits = ranking.best([index], selection, memory.content, None, 3 * _NEIGHBOURS, alpha=0)
        return self.live(
            [*(found for found, _ in hits), *index.with_text(memory.content), *index.reworded_parts()],
            lambda other: (
                other.id != memory.id
                and other.user_id == memory.user_id
                and all(other.properties.get(key, value) == value for key, value in memory.properties.items())
                and other.applies_to == memory.applies_to
                and (same_fact(memory, other) or _summarises(other, memory))
            ),
        )

    def create(
        self, scope: Scope, text: str, vectors: Vectors | None = None, **values: Unpack[MemoryFields]
    ) -> MemoryRecord:
        if self.view.group.topic(scope.topic).bounded and "parent_id" not in values:
            with self.call.peek() as session:
                values["parent_id"] = session.memories.bounded_id(scope) or scope.bounded_id(self.call.project_id)
        values |= {"content": text, "properties": scope.properties}
        memory = MemoryRecord(user_id=scope.user_id, group=scope.group, topic=scope.topic, **values)
        if vectors is None:
            self._unembedded.add(memory.id)
        return self.plan.create(memory, vectors)

    def change(self, memory: MemoryRecord, action: Action, **values: Unpack[MemoryFields]) -> MemoryRecord:
        old = self.plan.current(memory)
        new = self.plan.change(old, action, **values)
        if (new.content, new.occasion) != (old.content, old.occasion):
            self._unembedded.add(new.id)
        return new

    def set_subject(self, memory: MemoryRecord, subject: str | None) -> None:
        if subject != self.plan.current(memory).subject:
            self.plan.annotate(memory, subject=subject)
            self._unembedded.add(memory.id)

    def retire(self, memory: MemoryRecord, successor: MemoryRecord | None) -> None:
        """Supersede a memory, or with no successor forget it, together with its twins.

        A pinned twin is offered as a conflict instead.
        """
        for old in (memory, *self.twins(memory)):
            if self.plan.current(old).status != "active" or (successor and old.id == successor.id):
                continue
            if old.pinned and old is not memory:
                self.plan.contest(old, successor)
            elif successor:
                self.plan.link(old, successor)
            else:
                self.plan.change(old, "deleted", status="deleted")

    def check_slots(self, revived: Sequence[MemoryRecord]) -> None:
        for memory in revived:
            if memory.slot and memory.status == "active":
                rivals = (m for m in self.members(Scope.of(memory)) if m.slot == memory.slot)
                if rival := next((m for m in rivals if m.id != memory.id), None):
                    later = rival.source.get("outcome_id", rival.id)
                    raise ConflictError(f"A later change ({later}) has set this anew; undo that first.")

    def finish(self) -> None:
        """Embed what is new, and mark what a person took away, so that no resent text brings it back."""
        if self.plan.by_person:
            self.plan.records += [gone(self.call, memory) for memory in self.plan.removed]
        memories = [self.plan.memories[record_id] for record_id in self._unembedded]
        vectors = embed_memories(self.call.runtime.embedder, [(m.content, m.background) for m in memories])
        self.plan.vectors.update(zip((memory.id for memory in memories), vectors, strict=True))

    def conclude(self, status: str | None = None, nothing: str = "Nothing changed", **values: Any) -> OutcomeRecord:
        """Record what this plan does as an outcome."""
        plan = self.plan
        values.setdefault("message", describe(plan.edits, len(plan.conflicts), nothing))
        if self.call.masked:
            values["message"] += f" {MASKED}"
        outcome = OutcomeRecord(
            user_id=plan.user_id,
            id=plan.outcome_id,
            group=self.view.name,
            status=status or ("needs_confirmation" if plan.conflicts else "applied" if plan.edits else "recorded"),
            edits=plan.edits,
            nudges=plan.nudges,
            conflicts=plan.conflicts,
            successors=plan.successors,
            **{"run_id": plan.run_id, **values},
        )
        plan.records.append(outcome)
        self.audit(outcome.id, outcome.id)
        return outcome

    def audit(self, result: str, outcome_id: str | None = None) -> None:
        ids = list(dict.fromkeys(edit["memory_id"] for edit in self.plan.edits))
        self.plan.records += self.call.trail(self.plan.user_id, result, ids, self.plan.actor, outcome_id)


def _summarises(part: MemoryRecord, source: MemoryRecord) -> bool:
    """Whether a model wrote this line of a bounded memory from a message that also gave `source`."""
    return bool(part.parent_id and part.reworded and not source.parent_id and set(part.origins) & set(source.origins))
