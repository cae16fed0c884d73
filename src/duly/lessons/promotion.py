"""The promotion gate: the only way by which one user's words reach the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from duly.engine.draft import Draft
from duly.lessons import contradictions
from duly.lessons.tally import Tally
from duly.schema.errors import ValidationError
from duly.schema.records import SHARED, MemoryFields, MemoryRecord, OutcomeRecord, ReviewRecord, Stance, derived_id
from duly.schema.scope import Scope, write_scope
from duly.store.filters import Where

_COMPARED = 3  # How many of the nearest lessons a proposal may be found to repeat.


def is_gated(draft: Draft, memory: MemoryRecord) -> bool:
    return draft.view.group.topic(memory.topic).gated


def needs_review(draft: Draft, topic: str) -> bool:
    return draft.view.group.topic(topic).gated and (not draft.call.admin or draft.plan.actor == "agent")


def lesson_scope(draft: Draft, topic: str | None, properties: dict[str, str], *, widen: bool = False) -> Scope:
    """A lesson holds where it was taught, unless it is widened."""
    gated = [name for name, rules in draft.view.group.topics.items() if rules.gated]
    if not gated or (topic and topic not in gated):
        raise ValidationError(f"Lessons are shared in a gated topic; this group has {', '.join(gated) or 'none'}.")
    scope = write_scope(draft.view.name, draft.view.group, topic or gated[0], SHARED, properties)
    place = {key: properties[key] for key in draft.view.group.place_properties if key in properties and not widen}
    return replace(scope, properties=scope.properties | place)


def review_of(draft: Draft, lesson: MemoryRecord) -> ReviewRecord | None:
    planned = (r for r in reversed(draft.plan.records) if isinstance(r, ReviewRecord) and r.id == lesson.id)
    with draft.call.peek() as session:
        return next(planned, None) or session.reviews.first(user_id=SHARED, id=lesson.id)


def tally(draft: Draft, lesson: MemoryRecord) -> Tally:
    with draft.call.peek() as session:
        stored = session.stances.find(id=lesson.id)
    return Tally.of([*stored, *(r for r in draft.plan.records if isinstance(r, Stance) and r.id == lesson.id)])


def _take_stance(draft: Draft, lesson: MemoryRecord, **values: Any) -> None:
    draft.plan.also_locks.add(SHARED)
    draft.plan.records.append(
        Stance(user_id=draft.plan.user_id, id=lesson.id, outcome_id=draft.plan.outcome_id, **values)
    )


def propose(
    draft: Draft,
    scope: Scope,
    text: str,
    *,
    trusted: bool = False,
    replaces: MemoryRecord | None = None,
    trace: str | None = None,
    **values: Unpack[MemoryFields],
) -> MemoryRecord:
    """Support the lesson that says this, or propose one. A rejected or disabled one takes the support and
    stays off. A lesson's review has the lesson's id."""
    lesson = _saying_the_same(draft, scope, text, values, replaces)
    if lesson is None:
        values["contributor"] = draft.plan.user_id or None
        lesson = open_proposal(draft, scope, text, replaces, **values)
    _take_stance(draft, lesson, supports=True, trusted=trusted, text=text, occasion=trace)
    reconsider(draft, lesson)
    return draft.plan.current(lesson)


def _saying_the_same(
    draft: Draft, scope: Scope, text: str, values: MemoryFields, replaces: MemoryRecord | None
) -> MemoryRecord | None:
    runtime, place = draft.call.runtime, (scope, sorted(values.get("applies_to", ())), values.get("occasion"))
    with draft.call.peek() as session:
        stored = session.memories.find(user_id=SHARED, topic=scope.topic, status__in=["proposed", "active", "disabled"])
        vectors = session.memories.vectors(SHARED, [memory.id for memory in stored])
    said = runtime.vectors.embed([text])[0]
    nearest = sorted(
        (m for m in stored if m.id in vectors and (Scope.of(m), sorted(m.applies_to), m.occasion) == place),
        key=lambda memory: -float(vectors[memory.id].content @ said),
    )[:_COMPARED]
    planned = [m for m in draft.plan.memories.values() if (Scope.of(m), sorted(m.applies_to), m.occasion) == place]
    others = (draft.plan.current(memory) for memory in (*nearest, *planned) if memory != replaces)
    return next((memory for memory in others if runtime.interpreter.supports(text, memory.content)), None)


def open_proposal(
    draft: Draft, scope: Scope, text: str, replaces: MemoryRecord | None, **values: Unpack[MemoryFields]
) -> MemoryRecord:
    values["status"] = "proposed"
    lesson = draft.create(scope, text, **values)
    draft.plan.edits.pop()  # Nothing has changed for anyone yet.
    review = ReviewRecord(user_id=SHARED, id=lesson.id, group=scope.group, kind="lesson", statement_id=lesson.id)
    draft.plan.records.append(replace(review, replaces=replaces.id if replaces else None))
    return lesson


def reconsider(draft: Draft, lesson: MemoryRecord) -> None:
    """Promote a proposed lesson if its topic's rules now allow it. One that would retire or contradict another always
    waits for a reviewer."""
    review = review_of(draft, lesson)
    if lesson.status != "proposed" or not review or review.replaces:
        return
    if tally(draft, lesson).promotes(draft.view.group.topic(lesson.topic), review.passed(lesson)):
        found = contradictions.among_live(draft, lesson)
        if not (found.retire or found.offer):
            promote(draft, lesson, review)


def promote(draft: Draft, lesson: MemoryRecord, review: ReviewRecord, content: str | None = None) -> MemoryRecord:
    draft.plan.records.append(replace(review, status="approved"))
    return draft.change(lesson, "promoted", status="active", content=content or lesson.content)


def restore(draft: Draft, lesson: MemoryRecord) -> None:
    """A lesson that never passed the gate goes back to it."""
    review = review_of(draft, lesson)
    if review and review.status != "approved":
        draft.change(lesson, "restored", status="proposed")
        draft.plan.records.append(replace(review, status="open"))
    else:
        contradictions.mark(draft, draft.change(lesson, "restored", status="active", said_at=draft.plan.time))


def oppose(draft: Draft, memories: Sequence[MemoryRecord]) -> None:
    """Count this user against the lessons that their feedback names, and disable those that too many oppose."""
    for lesson in memories:
        if is_gated(draft, lesson) and draft.plan.user_id:
            _take_stance(draft, lesson, supports=False)
            if tally(draft, lesson).disables(draft.view.group.topic(lesson.topic)) and not lesson.pinned:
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
        abandoned = lesson.status == "proposed" and tally(draft, lesson).supporters == 1
        if abandoned and (review := review_of(draft, lesson)):
            draft.change(lesson, "deleted", status="deleted")
            draft.plan.edits.pop()
            draft.plan.records.append(replace(review, status="rejected"))


def withdraw_request(draft: Draft, outcome: OutcomeRecord) -> None:
    """A review on retiring or correcting a memory goes when the last who asked for it takes that back."""
    if outcome.review_id:
        request: Where = {"user_id": SHARED, "id": outcome.review_id, "status": "open"}
        with draft.call.peek() as session:
            review = session.reviews.first(**request)
            askers = session.outcomes.count(review_id=outcome.review_id, undone_by=None)
        asked = outcome.status == "in_review" or outcome.user_id != SHARED
        if asked and review and review.kind in ("retirement", "correction") and askers == 1:
            draft.effects.append(lambda session: session.reviews.delete(**request))


def in_review(draft: Draft, review_id: str | None, message: str, **values: Any) -> OutcomeRecord:
    if any(edit["action"] in ("promoted", "disabled") for edit in draft.plan.edits):
        return draft.conclude(review_id=review_id, **values)
    return draft.conclude("in_review", message=message, review_id=review_id, **values)


SUGGESTED = "Thanks; your suggestion is noted, and other users will not see it unless it is accepted."
PASSED_ON = "Thanks; this has been passed on to a person, and no memory has changed."
