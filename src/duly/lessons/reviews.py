"""The review queue."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from duly.engine import present
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.lessons import promotion
from duly.lessons.tally import Tally
from duly.schema import findings as f
from duly.schema import results as r
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.records import MemoryRecord, OutcomeRecord, ReviewRecord
from duly.schema.requests.base import ById
from duly.schema.requests.lessons import Approve, AttachEvaluation, ListReviews
from duly.store.session import Session


def _show(call: Call, session: Session, records: Sequence[ReviewRecord]) -> list[f.Review]:
    ids = {key for record in records for key in (record.statement_id, record.replaces) if key}
    known = present.as_memories(call, session, session.memories.among("id", ids))
    said = {row.id: row for row in session.feedback.among("id", {x.feedback_id for x in records if x.feedback_id})}
    shown = []
    for record in records:
        count = Tally.of(session.stances.find(id=record.statement_id or ""))
        shown.append(
            f.Review(
                id=record.id,
                kind=record.kind,
                status=record.status,
                memory=known.get(record.statement_id or ""),
                replaces=known.get(record.replaces or ""),
                supporters={"lesson": count.supporters, "retirement": count.opponents}.get(record.kind, 1),
                about=record.about,
                feedback=present.feedback(said[record.feedback_id]) if record.feedback_id in said else None,
                evaluation=f.EvaluationSummary(**record.evaluation) if record.evaluation else None,
                created_at=record.created_at,
            )
        )
    return shown


def list_reviews(call: Call, request: ListReviews) -> f.ReviewList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.reviews.page(request.limit, request.cursor, status=request.status, user_id=user_id)
        return f.ReviewList(reviews=_show(call, session, records), next_cursor=cursor)


def get_review(call: Call, request: ById) -> f.Review:
    record = call.owned(ReviewRecord, "review", request.id)
    with call.read() as session:
        return _show(call, session, [record])[0]


def _settle(
    call: Call, review_id: str, step: Callable[[Draft, ReviewRecord, MemoryRecord | None], None]
) -> OutcomeRecord:
    first = call.owned(ReviewRecord, "review", review_id)

    def decision(draft: Draft) -> OutcomeRecord:
        review = call.owned(ReviewRecord, "review", review_id)
        if review.status != "open":
            raise ConflictError(f"This review has already been {review.status}.")
        subject = draft.load([review.statement_id]).get(review.statement_id) if review.statement_id else None
        step(draft, review, subject if review.kind != "ticket" else None)
        return draft.conclude(nothing="The review is updated", review_id=review.id)

    return decide(call, first.user_id, first.group, decision, actor="reviewer", signal="review")


def approve(call: Call, request: Approve) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, lesson: MemoryRecord | None) -> None:
        if review.kind == "lesson" and lesson and lesson.status == "proposed":
            reworded = request.content is not None and request.content != lesson.content
            if draft.view.group.topic(lesson.topic).require_evaluation and (reworded or not review.passed(lesson)):
                raise ConflictError("This topic needs a passing `duly eval --review` of the lesson, as it is worded.")
            promotion.promote(draft, lesson, review, request.content)
            return
        if request.content:
            raise ValidationError("Only a proposed lesson can be reworded.")
        if review.kind == "retirement" and lesson and lesson.status == "active":
            draft.change(lesson, "disabled", status="disabled")
        draft.plan.records.append(replace(review, status="approved"))

    return present.outcome(call, _settle(call, request.id, step))


def reject(call: Call, request: ById) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, lesson: MemoryRecord | None) -> None:
        if lesson and lesson.status == "proposed":
            draft.change(lesson, "disabled", status="disabled")
        draft.plan.records.append(replace(review, status="rejected"))

    return present.outcome(call, _settle(call, request.id, step))


def attach_evaluation(call: Call, request: AttachEvaluation) -> r.Outcome:
    def step(draft: Draft, review: ReviewRecord, lesson: MemoryRecord | None) -> None:
        if lesson is None:
            raise ValidationError("A ticket cannot be evaluated.")
        result = request.model_dump(include={"version", "cases", "improved", "regressed"})
        passed = request.cases > 0 and not request.regressed
        draft.plan.records.append(replace(review, evaluation={**result, "passed": passed}))
        promotion.reconsider(draft, lesson)

    return present.outcome(call, _settle(call, request.id, step))
