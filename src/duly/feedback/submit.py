"""Where feedback arrives. It is read, classified once, and handed to the function for its kind."""

from collections.abc import Callable

from duly.access.limits import check_feedback_rate
from duly.engine import present
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.feedback import correction, sharing, votes
from duly.feedback.given import Given, read
from duly.feedback.intent import Kind
from duly.feedback.memory_feedback import memory_feedback
from duly.schema import results as r
from duly.schema import tracing
from duly.schema.errors import forbidden
from duly.schema.records import FeedbackRecord, OutcomeRecord, ReceiptRecord
from duly.schema.requests.loop import GiveFeedback, ListByReceipt
from duly.schema.routes import Role

_BY_KIND: dict[Kind, Callable[[Draft, Given], OutcomeRecord]] = {
    "ticket": sharing.open_ticket,
    "lesson": sharing.propose_lesson,
    "correction": correction.correct,
    "vote": votes.vote,
}
_TEXT = {"comment", "correction", "answer", "output", "edited_output", "fields", "span_id", "trace_id", "rating"}


def give_feedback(call: Call, request: GiveFeedback) -> r.Outcome:
    if call.caller.role is Role.user:
        _check_token(request)
    if request.on_memory:
        return memory_feedback(call, request)
    given = read(call, request)
    answer, intent = given.answer, given.intent
    tracing.regroup("feedback", answer.group)

    def decision(draft: Draft) -> OutcomeRecord:
        if answer.receipt:  # It may have been erased since it was found.
            call.owned(ReceiptRecord, "receipt", answer.receipt.id)
        if intent.kind != "vote":
            check_feedback_rate(draft)
        votes.withdraw_earlier(draft, given)
        outcome = _BY_KIND[intent.kind](draft, given)
        draft.plan.records.append(_record(given, outcome))
        return outcome

    outcome = decide(call, answer.user_id, answer.group, decision, actor=request.actor, signal=request.signal)
    if outcome.run_id:
        call.runtime.work_arrived.set()
    return present.outcome(call, outcome)


def _check_token(request: GiveFeedback) -> None:
    if request.signal == "score" or request.actor not in ("user", "agent") or request.trusted:
        raise forbidden("A user token cannot score, review or vouch.")
    if request.name or request.provenance:
        raise forbidden("A user token cannot set a name or provenance.")


def _record(given: Given, outcome: OutcomeRecord) -> FeedbackRecord:
    request, answer, intent = given.request, given.answer, given.intent

    def cited_and(action: str) -> list[str]:
        return [edit["id"] for edit in outcome.edits if edit["action"] == action and edit["id"] in answer.cited]

    text = request.model_dump(include=_TEXT, exclude_none=True)
    if request.edited_output and answer.output:
        text["output"] = answer.output
    return FeedbackRecord(
        user_id=answer.user_id,
        id=outcome.id,
        signal=request.signal,
        judge=answer.judge,
        actor=request.actor,
        group=answer.group,
        receipt_id=answer.receipt_id,
        answer=answer.key if intent.votes else None,
        vote=intent.vote,
        score=request.score,
        wrote=intent.kind != "vote",
        cited=answer.cited,
        stale=cited_and("superseded"),
        not_followed=given.repeated + (cited_and("reinforced") if intent.kind == "correction" else []),
        chips=request.chips,
        text=text,
    )


def list_feedback(call: Call, request: ListByReceipt) -> r.FeedbackList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.feedback.page(
            request.limit, request.cursor, user_id=user_id, judge=call.caller.user_id, receipt_id=request.receipt_id
        )
    return r.FeedbackList(feedback=[present.feedback(record) for record in records], next_cursor=cursor)
