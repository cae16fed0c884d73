"""A reviewer's decisions."""

from collections.abc import Callable
from dataclasses import replace

from duly.engine import present
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.lessons import contradictions, overrides, promotion
from duly.schema import results as r
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.records import MemoryRecord, OutcomeRecord, ReviewRecord
from duly.schema.requests.base import ById
from duly.schema.requests.lessons import Approve, AttachEvaluation
from duly.schema.scope import Scope
from duly.text.words import text_key


def _settle(call: Call, review_id: str, step: Callable[[Draft, ReviewRecord, MemoryRecord | None], None]) -> r.Outcome:
    first = call.owned(ReviewRecord, "review", review_id)

    def decision(draft: Draft) -> OutcomeRecord:
        review = call.owned(ReviewRecord, "review", review_id)
        if review.status != "open":
            raise ConflictError(f"This review has already been {review.status}.")
        subject = None if review.kind == "ticket" else draft.get(review.statement_id)
        step(draft, review, subject)
        return draft.conclude(nothing="The review is updated", review_id=review.id)

    return present.outcome(call, decide(call, first.user_id, first.group, decision, actor="reviewer", signal="review"))


def approve(call: Call, request: Approve) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, memory: MemoryRecord | None) -> None:
        status = memory.status if memory else None
        if memory and (review.kind, status) == ("lesson", "proposed"):
            _approve_lesson(draft, review, memory, request)
            return
        if memory and (review.kind, status) == ("correction", "active"):
            _approve_correction(draft, memory, request.content)
        elif request.content:
            raise ValidationError("Only a proposed lesson, or a shared memory that is still active, can be reworded.")
        elif memory and (review.kind, status) == ("retirement", "active"):
            draft.change(memory, "disabled", status="disabled")
        draft.plan.records.append(replace(review, status="approved"))

    return _settle(call, request.id, step)


def _approve_lesson(draft: Draft, review: ReviewRecord, lesson: MemoryRecord, request: Approve) -> None:
    topic = draft.view.group.topic(lesson.topic)
    reworded = request.content is not None and request.content != lesson.content
    if topic.require_evaluation and (reworded or not review.passed(lesson)):
        raise ConflictError("This topic needs a passing `duly eval --review` of the lesson, as it is worded.")
    if request.widen:
        draft.plan.annotate(lesson, properties={key: lesson.properties[key] for key in topic.properties})
        review = replace(review, narrower=lesson.properties)
    live = promotion.promote(draft, lesson, review, request.content)
    found = contradictions.among_live(draft, live, with_llm=True)
    named = draft.get(review.replaces)
    if named and named.status == "active" and named.id not in {memory.id for memory in found.retire}:
        found.retire.append(named)
    for old in found.retire:
        if old.memory_id not in request.keep:
            draft.plan.link(old, live)
            overrides.rule(draft, old, live)
    for old in found.offer:
        if old.memory_id not in request.keep and draft.plan.current(old).status == "active":
            draft.plan.contest(old, live)


def _approve_correction(draft: Draft, old: MemoryRecord, content: str | None) -> None:
    """Users' corrections are private, so only the reviewer's own choice of words is published."""
    if not content:
        raise ValidationError("Give the text that all users should get in place of this memory, as content.")
    kept = {name: getattr(old, name) for name in ("parent_id", "slot", "pinned", "applies_to", "name", "provenance")}
    authors = (c.user_id for c in overrides.private_copies(draft, old) if text_key(c.content) in text_key(content))
    kept["contributor"] = next(authors, None)
    if draft.view.group.topic(old.topic).require_evaluation:
        promotion.open_proposal(draft, Scope.of(old), content, old, **kept)
        return
    new = draft.create(Scope.of(old), content, **kept)
    draft.plan.link(old, new)
    overrides.rule(draft, old, new)


def reject(call: Call, request: ById) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, memory: MemoryRecord | None) -> None:
        if memory and memory.status == "proposed":
            draft.change(memory, "disabled", status="disabled")
        if memory and review.kind == "correction":
            overrides.rule(draft, memory, memory)
        draft.plan.records.append(replace(review, status="rejected"))

    return _settle(call, request.id, step)


def attach_evaluation(call: Call, request: AttachEvaluation) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, lesson: MemoryRecord | None) -> None:
        if lesson is None or review.kind == "correction":
            raise ValidationError(f"A {review.kind} cannot be evaluated.")
        result = request.model_dump(include={"version", "cases", "improved", "regressed"})
        exercised = request.cases if request.exercised is None else request.exercised
        result |= {"passed": bool(exercised and not request.regressed), "inconclusive": not exercised}
        draft.plan.records.append(replace(review, evaluation=result))
        promotion.reconsider(draft, lesson)

    return _settle(call, request.id, step)
