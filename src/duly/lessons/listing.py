"""The review queue, as a reviewer reads it."""

from collections.abc import Sequence

from duly.engine import present
from duly.engine.call import Call
from duly.engine.draft import Draft
from duly.engine.plan import Plan
from duly.engine.view import View
from duly.lessons import contradictions, overrides
from duly.lessons.tally import Tally
from duly.schema import findings as f
from duly.schema.claims import Candidate
from duly.schema.records import SHARED, MemoryRecord, ReviewRecord
from duly.schema.requests.base import ById
from duly.schema.requests.lessons import ListReviews
from duly.store.session import Session

_EVIDENCE = 50


def list_reviews(call: Call, request: ListReviews) -> f.ReviewList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.reviews.page(request.limit, request.cursor, status=request.status, user_id=user_id)
    return f.ReviewList(reviews=_show(call, records), next_cursor=cursor)


def get_review(call: Call, request: ById) -> f.Review:
    return _show(call, [call.owned(ReviewRecord, "review", request.id)])[0]


def _show(call: Call, records: Sequence[ReviewRecord]) -> list[f.Review]:
    with call.read() as session:
        shown = [_review(call, session, record) for record in records]
        proposed = session.memories.find(user_id=SHARED, status="proposed")
        vectors = session.memories.vectors(SHARED, [memory.id for memory in proposed])
    proposals = {memory.id: Candidate(memory, vectors[memory.id]) for memory in proposed if memory.id in vectors}
    for review in shown:
        if review.status == "open" and review.id in proposals:
            _add_contradictions(call, review, proposals[review.id].memory, list(proposals.values()))
    return shown


def _review(call: Call, session: Session, record: ReviewRecord) -> f.Review:
    ids = {key for key in (record.statement_id, record.replaces) if key}
    known = present.as_memories(call, session, found := session.memories.among("id", ids))
    whole = {memory.id: known.get(memory.memory_id) for memory in found}
    said = session.feedback.first(id=record.feedback_id) if record.feedback_id else None
    supporters, evidence = _support(session, record)
    return f.Review(
        id=record.id,
        kind=record.kind,
        status=record.status,
        memory=whole.get(record.statement_id or ""),
        replaces=whole.get(record.replaces or ""),
        supporters=supporters,
        evidence=evidence,
        about=record.about,
        feedback=present.feedback(said) if said else None,
        evaluation=f.EvaluationSummary(**record.evaluation) if record.evaluation else None,
        created_at=record.created_at,
    )


def _support(session: Session, record: ReviewRecord) -> tuple[int, list[f.Evidence]]:
    if record.kind == "ticket":
        return 1, [_evidence(session, record.user_id, record.feedback_id or "")]
    if record.kind == "correction":
        outcomes = overrides.corrections(session, record.id)
        return len(outcomes), [_evidence(session, outcome.user_id, outcome.id) for outcome in outcomes[:_EVIDENCE]]
    stances = session.stances.find(order=("created_at",), id=record.statement_id or "")
    count, wanted = Tally.of(stances), record.kind == "lesson"
    voices = [stance for stance in stances if stance.supports == wanted][:_EVIDENCE]
    evidence = [_evidence(session, voice.user_id, voice.outcome_id, voice.text, voice.occasion) for voice in voices]
    return count.supporters if wanted else count.opponents, evidence


def _evidence(
    session: Session, user_id: str, feedback_id: str, words: str | None = None, question: str | None = None
) -> f.Evidence:
    """Read from the user's own records, so that what they have erased is gone from here too."""
    given = session.feedback.first(user_id=user_id, id=feedback_id)
    receipt = session.receipts.first(id=given.receipt_id) if given and given.receipt_id else None
    text = given.text if given else {}
    fields = ("correction", "answer", "replacement", "comment", "reason")
    return f.Evidence(
        user_id=user_id or None,
        words=words or next((text[name] for name in fields if text.get(name)), None),
        question=question or (receipt.query if receipt else None),
        answer=text.get("output") or (receipt.output if receipt else None),
    )


def _add_contradictions(call: Call, review: f.Review, lesson: MemoryRecord, proposals: Sequence[Candidate]) -> None:
    draft = Draft(View(call, SHARED, lesson.group), Plan(SHARED))  # It is never committed.
    live = contradictions.among_live(draft, lesson)
    review.would_replace = [present.as_memory(call, [memory]) for memory in live.retire]
    review.may_contradict = [present.as_memory(call, [memory]) for memory in live.offer]
    review.rivals = [present.as_memory(call, [m]) for m in contradictions.among_proposals(draft, lesson, proposals)]
