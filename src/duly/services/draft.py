"""A plan in the making, laid over the view that it was decided on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from duly.core.errors import ConflictError, forbidden
from duly.core.messages import MASKED, describe
from duly.core.plan import Plan
from duly.core.reconcile import Candidate, Claim
from duly.core.records import SHARED, OutcomeRecord, Statement, Vectors, VersionRecord
from duly.core.routes import Role
from duly.core.scope import Scope, Selection, selects
from duly.language.embedder import embed_statements
from duly.language.sameness import same_fact
from duly.language.words import text_key
from duly.services import ranking
from duly.services.marks import gone
from duly.services.view import View
from duly.store.session import Session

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

    def may_change(self, statement: Statement) -> None:
        self.may_write(Scope.of(statement))
        if statement.pinned and self.plan.actor == "agent":
            raise forbidden("An agent cannot change a pinned memory.")

    def credit(self, topic: str, user_id: str) -> None:
        """What this plan writes to an open shared topic is in this user's words, and is erased with them."""
        if user_id and self.view.group.topic(topic).open:
            self.plan.contributor = user_id

    def load(self, ids: Collection[str]) -> dict[str, Statement]:
        """Statements of any status, as this plan leaves them. Erased ones are missing."""
        with self.call.peek() as session:
            stored = {s.id: s for s in session.statements.among("id", ids)}
        return stored | {key: self.plan.statements[key] for key in ids if key in self.plan.statements}

    def versions(self, ids: Collection[str]) -> list[VersionRecord]:
        with self.call.peek() as session:
            return session.versions.among("statement_id", ids)

    def _live(self, stored: Iterable[Statement], wanted: Callable[[Statement], bool]) -> list[Statement]:
        merged = {**{statement.id: statement for statement in stored}, **self.plan.statements}
        return [statement for statement in merged.values() if statement.status == "active" and wanted(statement)]

    def members(self, scope: Scope) -> list[Statement]:
        stored = self.view.index(scope.user_id).members({scope.topic: scope.properties})
        return self._live(stored, lambda statement: Scope.of(statement) == scope)

    def with_text(self, scope: Scope, text: str) -> Statement | None:
        key = text_key(text)
        stored = self.view.index(scope.user_id).with_text(text)
        return next(iter(self._live(stored, lambda s: text_key(s.content) == key and Scope.of(s) == scope)), None)

    def candidates(self, claim: Claim, owner: str, selection: Selection) -> list[Candidate]:
        """What a claim might repeat or contradict: its neighbours, those of its occasion, and what was cited."""
        index = self.view.index(owner)
        hits = ranking.best([index], selection, claim.text, claim.vectors.content, _NEIGHBOURS)
        if claim.vectors.occasion is not None:
            hits += ranking.best([index], selection, claim.occasion or "", claim.vectors.occasion, _NEIGHBOURS // 2)
        hits += ranking.best([index], selection, claim.text, None, _NEIGHBOURS // 2, alpha=0)
        stored = [*(statement for statement, _ in hits), *filter(None, map(index.get, sorted(claim.shown)))]
        near = self._live(stored, lambda s: s.user_id == owner and selects(selection, s))
        vectors = {**index.vectors(statement.id for statement in near), **self.plan.vectors}
        found = [Candidate(s, vectors[s.id]) for s in near if s.id in vectors]
        found.sort(key=lambda candidate: float(candidate.vectors.content @ claim.vectors.content))
        known = {statement.id for statement in stored}
        fresh = [candidate for candidate in found if candidate.statement.id not in known]
        return [candidate for candidate in found if candidate.statement.id in known] + fresh[-_NEIGHBOURS:]

    def twins(self, statement: Statement) -> list[Statement]:
        """The same owner's other copies of a fact, such as a duplicate or a line of the profile."""
        if statement.user_id == SHARED:
            return []
        index = self.view.index(statement.user_id)
        selection: Selection = {name: {} for name, topic in self.view.group.topics.items() if topic.open}
        hits = ranking.best([index], selection, statement.content, None, 3 * _NEIGHBOURS, alpha=0)
        return self._live(
            [*(found for found, _ in hits), *index.with_text(statement.content), *index.reworded_parts()],
            lambda other: (
                other.id != statement.id
                and other.user_id == statement.user_id
                and all(other.properties.get(key, value) == value for key, value in statement.properties.items())
                and other.applies_to == statement.applies_to
                and (same_fact(statement, other) or _summarises(other, statement))
            ),
        )

    def create(self, scope: Scope, content: str, vectors: Vectors | None = None, **values: Any) -> Statement:
        if self.view.group.topic(scope.topic).bounded and "parent_id" not in values:
            with self.call.peek() as session:
                values["parent_id"] = session.statements.bounded_id(scope) or scope.bounded_id(self.call.project_id)
        statement = Statement(
            user_id=scope.user_id,
            group=scope.group,
            topic=scope.topic,
            properties=scope.properties,
            content=content,
            **values,
        )
        if vectors is None:
            self._unembedded.add(statement.id)
        return self.plan.create(statement, vectors)

    def change(self, statement: Statement, action: str, **values: Any) -> Statement:
        old = self.plan.current(statement)
        new = self.plan.change(old, action, **values)
        if (new.content, new.occasion) != (old.content, old.occasion):
            self._unembedded.add(new.id)
        return new

    def set_subject(self, statement: Statement, subject: str | None) -> None:
        if subject != self.plan.current(statement).subject:
            self.plan.annotate(statement, subject=subject)
            self._unembedded.add(statement.id)

    def retire(self, statement: Statement, successor: Statement | None, action: str | None = None) -> None:
        """Supersede a statement, or with no successor forget it, together with its twins.

        A pinned twin is offered as a conflict instead.
        """
        for old in (statement, *self.twins(statement)):
            if self.plan.current(old).status != "active" or (successor and old.id == successor.id):
                continue
            if old.pinned and old is not statement:
                self.plan.contest(old, successor)
            elif successor:
                self.plan.link(old, successor, action or "superseded")
            else:
                self.plan.change(old, "deleted", status="deleted")

    def check_slots(self, revived: Sequence[Statement]) -> None:
        for statement in revived:
            if statement.slot and statement.status == "active":
                rivals = (s for s in self.members(Scope.of(statement)) if s.slot == statement.slot)
                if rival := next((s for s in rivals if s.id != statement.id), None):
                    later = rival.source.get("outcome_id", rival.id)
                    raise ConflictError(f"A later change ({later}) has set this anew; undo that first.")

    def finish(self) -> None:
        """Embed what is new, and mark what a person took away, so that no resent text brings it back."""
        if self.plan.by_person:
            self.plan.records += [gone(self.call, statement) for statement in self.plan.removed]
        statements = [self.plan.statements[statement_id] for statement_id in self._unembedded]
        vectors = embed_statements(self.call.runtime.embedder, [(s.content, s.background) for s in statements])
        self.plan.vectors.update(zip((statement.id for statement in statements), vectors, strict=True))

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


def _summarises(part: Statement, source: Statement) -> bool:
    """Whether a model wrote this line of a bounded memory from a message that also gave `source`."""
    return bool(part.parent_id and part.reworded and not source.parent_id and set(part.origins) & set(source.origins))
