"""The promotion gate: the only way by which one user's words reach the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from duly.engine.draft import Draft
from duly.lessons.tally import Tally
from duly.schema.errors import ValidationError
from duly.schema.records import SHARED, MemoryFields, MemoryRecord, OutcomeRecord, ReviewRecord, Stance, derived_id
from duly.schema.scope import Scope, write_scope
from duly.store.filters import Where


def is_gated(draft: Draft, memory: MemoryRecord) -> bool:
    return draft.view.group.topic(memory.topic).gated


def needs_review(draft: Draft, topic: str) -> bool:
    return draft.view.group.topic(topic).gated and (not draft.call.admin or draft.plan.actor == "agent")


def lesson_scope(draft: Draft, topic: str | None, properties: dict[str, str]) -> Scope:
    gated = [name for name, rules in draft.view.group.topics.items() if rules.gated]
    if not gated or (topic and topic not in gated):
        raise ValidationError(f"Lessons are shared in a gated topic; this group has {', '.join(gated) or 'none'}.")
    return write_scope(draft.view.name, draft.view.group, topic or gated[0], SHARED, properties)


def review_of(draft: Draft, lesson: MemoryRecord) -> ReviewRecord | None:
    planned = (r for r in reversed(draft.plan.records) if isinstance(r, ReviewRecord) and r.id == lesson.id)
    with draft.call.peek() as session:
        return next(planned, None) or session.reviews.first(user_id=SHARED, id=lesson.id)


def tally(draft: Draft, lesson: MemoryRecord) -> Tally:
    with draft.call.peek() as session:
        stored = session.stances.find(id=lesson.id)
    return Tally.of([*stored, *(r for r in draft.plan.records if isinstance(r, Stance) and r.id == lesson.id)])


def _take_stance(draft: Draft, lesson: MemoryRecord, **values: Any) -> Tally:
    draft.plan.also_locks.add(SHARED)
    draft.plan.records.append(
        Stance(user_id=draft.plan.user_id, id=lesson.id, outcome_id=draft.plan.outcome_id, **values)
    )
    return tally(draft, lesson)


def propose(
    draft: Draft,
    scope: Scope,
    text: str,
    *,
    trusted: bool = False,
    replaces: MemoryRecord | None = None,
    **values: Unpack[MemoryFields],
) -> MemoryRecord:
    """Support the lesson that says this, or propose one. A rejected or disabled one takes the support and
    stays off. A lesson's review has the lesson's id."""
    plan, paths = draft.plan, sorted(values.get("applies_to", ()))
    supports = draft.call.runtime.interpreter.supports
    with draft.call.peek() as session:
        statuses = ["proposed", "active", "disabled"]
        texts = session.memories.columns("id", "content", user_id=SHARED, topic=scope.topic, status__in=statuses)
    texts = [*texts, *((memory.id, memory.content) for memory in plan.memories.values())]
    alike = draft.load([key for key, content in texts if supports(text, content)]).values()
    rivals = [m for m in alike if Scope.of(m) == scope and sorted(m.applies_to) == paths and m != replaces]
    lesson = min(rivals, key=lambda memory: memory.created_at, default=None)
    if lesson is None:
        values |= {"status": "proposed", "contributor": plan.user_id or None}
        lesson = draft.create(scope, text, **values)
        plan.edits.pop()  # Nothing has changed for anyone yet.
        target = replaces.id if replaces else None
        review = ReviewRecord(user_id=SHARED, id=lesson.id, group=scope.group, kind="lesson", statement_id=lesson.id)
        plan.records.append(replace(review, replaces=target))
    _take_stance(draft, lesson, supports=True, trusted=trusted, text=text)
    reconsider(draft, lesson)
    return plan.current(lesson)


def reconsider(draft: Draft, lesson: MemoryRecord) -> None:
    """Promote a proposed lesson if its topic's rules now allow it."""
    review = review_of(draft, lesson)
    # Replacing a lesson retires it, which support for the newcomer alone cannot do.
    if lesson.status == "proposed" and review and not review.replaces:
        topic = draft.view.group.topic(lesson.topic)
        if tally(draft, lesson).promotes(topic, review.passed(lesson)):
            promote(draft, lesson, review)


def promote(draft: Draft, lesson: MemoryRecord, review: ReviewRecord, content: str | None = None) -> None:
    active = draft.change(lesson, "promoted", status="active", content=content or lesson.content)
    for old in draft.load([review.replaces] if review.replaces else []).values():
        if old.status == "active":
            draft.plan.link(old, active)
    draft.plan.records.append(replace(review, status="approved"))


def oppose(draft: Draft, memories: Sequence[MemoryRecord]) -> None:
    """Count this user against the lessons that their feedback names, and disable those that too many oppose."""
    for lesson in memories:
        if is_gated(draft, lesson) and draft.plan.user_id:
            count = _take_stance(draft, lesson, supports=False)
            if count.disables(draft.view.group.topic(lesson.topic)) and not lesson.pinned:
                draft.change(lesson, "disabled", status="disabled")


def ask_to_retire(draft: Draft, lesson: MemoryRecord) -> str:
    """Returns the review's id, which is the same for everyone who asks about this version."""
    review_id = derived_id(draft.call.project_id, "retire", lesson.id, str(lesson.version))
    review = ReviewRecord(user_id=SHARED, id=review_id, group=lesson.group, kind="retirement", statement_id=lesson.id)
    draft.effects.append(lambda session: session.reviews.add(review, on_conflict="skip"))
    return review_id


def open_ticket(draft: Draft, about: str, policy: MemoryRecord | None, subject: str) -> str:
    """One ticket for each user and subject. It belongs to the user, and so is erased with them."""
    plan = draft.plan
    ticket = ReviewRecord(
        user_id=plan.user_id,
        id=derived_id(draft.call.project_id, "ticket", draft.call.keyed(plan.user_id, about, subject)),
        group=draft.view.name,
        kind="ticket",
        about=about,
        statement_id=policy.id if policy else None,
        feedback_id=plan.outcome_id,
    )
    with draft.call.peek() as session:
        earlier = session.reviews.first(user_id=plan.user_id, id=ticket.id, status="open")
    plan.records.append(replace(earlier, feedback_id=plan.outcome_id) if earlier else ticket)
    return ticket.id


def withdraw(draft: Draft, outcome: OutcomeRecord) -> None:
    """Take back the stances of an outcome. A proposal that nobody supports any more goes too."""
    with draft.call.peek() as session:
        stances = session.stances.find(user_id=outcome.user_id, outcome_id=outcome.id)
    if stances:
        draft.plan.also_locks.add(SHARED)
        draft.effects.append(lambda session: session.stances.delete(user_id=outcome.user_id, outcome_id=outcome.id))
    for lesson in draft.load([stance.id for stance in stances if stance.supports]).values():
        if (
            lesson.status == "proposed"
            and tally(draft, lesson).supporters == 1
            and (review := review_of(draft, lesson))
        ):
            draft.change(lesson, "deleted", status="deleted")
            draft.plan.edits.pop()
            draft.plan.records.append(replace(review, status="rejected"))


def withdraw_retirement(draft: Draft, outcome: OutcomeRecord) -> None:
    """A request to retire a lesson goes when the last who asked for it takes that back."""
    if outcome.review_id and outcome.status == "in_review":
        request: Where = {"user_id": SHARED, "id": outcome.review_id, "kind": "retirement", "status": "open"}
        with draft.call.peek() as session:
            if (
                session.reviews.count(**request)
                and session.outcomes.count(review_id=outcome.review_id, undone_by=None) == 1
            ):
                draft.effects.append(lambda session: session.reviews.delete(**request))


def in_review(draft: Draft, review_id: str | None, message: str, **values: Any) -> OutcomeRecord:
    if any(edit["action"] in ("promoted", "disabled") for edit in draft.plan.edits):
        return draft.conclude(review_id=review_id, **values)
    return draft.conclude("in_review", message=message, review_id=review_id, **values)


SUGGESTED = "Thanks; your suggestion is noted, and other users will not see it unless it is accepted."
PASSED_ON = "Thanks; this has been passed on to a person, and no memory has changed."
