"""Feedback that goes to people instead of into the user's own memory: tickets and shared lessons."""

from duly.engine import queue
from duly.engine.draft import Draft
from duly.feedback.given import Given
from duly.feedback.target import Answer
from duly.lessons import promotion
from duly.schema import tracing
from duly.schema.chat import tool_call_text
from duly.schema.config import Transform
from duly.schema.errors import ValidationError
from duly.schema.records import SHARED, OutcomeRecord, RunRecord
from duly.schema.requests.loop import GiveFeedback
from duly.schema.run_items import Item, dump
from duly.store.session import Session

_MAX_STEPS, _STEP_CHARS = 10, 500


def open_ticket(draft: Draft, given: Given) -> OutcomeRecord:
    subject = given.answer.key or draft.plan.outcome_id
    review_id = promotion.open_ticket(draft, given.request.about or "policy", given.policy, subject)
    return promotion.in_review(draft, review_id, promotion.PASSED_ON, receipt_id=given.answer.receipt_id)


def propose_lesson(draft: Draft, given: Given) -> OutcomeRecord:
    request, answer = given.request, given.answer
    text = given.intent.correction or (request.comment or "").strip()
    if not text:
        raise ValidationError("Sharing needs the lesson, in correction or comment.")
    if step := draft.view.group.combining:
        run = _pieces(draft, request, answer, text, step)
        draft.plan.also_locks.add(run.user_id)
        draft.effects.append(lambda session: queue.enqueue(session, run))
        return promotion.in_review(draft, None, promotion.SUGGESTED, receipt_id=answer.receipt_id, run_id=run.id)
    if not (answer.user_id or request.trusted or request.actor == "reviewer"):
        raise ValidationError("Sharing needs a user_id, so that supporters can be counted.")
    scope = promotion.lesson_scope(draft, request.topic, answer.properties, widen=request.widen)
    values = request.model_dump(include={"name", "applies_to", "trusted"})
    finding = answer.output if draft.view.group.is_public else None  # What the whole team saw, and this replies to.
    if finding and request.applies_to:  # "This is fine here" means nothing without its finding.
        values["occasion"] = finding[:_STEP_CHARS]
    unreviewed = not draft.view.group.topic(scope.topic).require_approval
    interpreter = draft.call.runtime.interpreter
    if finding and unreviewed and not interpreter.teaches(text, finding):
        if not (request.correction or interpreter.corrects(text, None, None, [])):
            message = "Thanks; that teaches no rule, so none was proposed."
            return draft.conclude("recorded", message=message, receipt_id=answer.receipt_id)
        values["trusted"] = False  # In doubt it is kept, but one voice does not make it live.
    lesson = promotion.propose(draft, scope, text, provenance=answer.provenance, **values)
    return promotion.in_review(draft, lesson.id, promotion.SUGGESTED, receipt_id=answer.receipt_id)


def _pieces(draft: Draft, request: GiveFeedback, answer: Answer, text: str, step: Transform) -> RunRecord:
    """The correction, and what its receipt knows of the goal and the steps, join the trace's buffer."""
    group, receipt = draft.view.group, answer.receipt
    # A lesson is erased with one user, so it holds the receipt's words only if it is filed under that user.
    user_id = answer.user_id
    if receipt and receipt.user_id and request.actor != "user":
        user_id = receipt.user_id
    own = receipt is not None and receipt.user_id in (user_id, SHARED)
    others = {name: topic for name, topic in group.topics.items() if topic.transient and name != step.requires}
    goal = next((name for name, topic in others.items() if "user" in topic.speakers), None)
    acts = next((name for name, topic in others.items() if "tool_call" in topic.speakers), None)
    pieces = [(goal, receipt.goal or answer.occasion)] if receipt and own else []
    for taken in answer.steps[-_MAX_STEPS:] if own else ():
        action = taken.get("action") or taken.get("tool_call")
        pieces.append((acts, tool_call_text(action) if isinstance(action, dict) else action and str(action)))
    base = Item(kind="fact", text=text, said_at=draft.plan.time, provenance=answer.provenance)
    items = [base.but(topic=topic, text=piece[:_STEP_CHARS]) for topic, piece in pieces if topic and piece]
    return RunRecord(
        user_id=user_id,
        group=answer.group,
        properties=group.scoped(answer.properties),
        input_type="pre_extracted",
        steps=group.steps,
        items=dump([*items, base.but(topic=step.requires, trusted=request.trusted)]),
        trace_id=request.trace_id or (receipt.trace_id if receipt else None),
        traceparent=tracing.traceparent(),
    )


def take_back(draft: Draft, run_id: str) -> None:
    """Withdraw what the run of some feedback has proposed or, if it has yet to, leave it nothing to propose."""

    def strip(session: Session) -> None:
        if current := session.runs.first(id=run_id, status__ne="completed"):
            queue.strip(session, current, [], "The feedback was undone.")

    with draft.call.peek() as session:
        run = session.runs.first(id=run_id)
        proposals = session.outcomes.among("id", run.outcome_ids if run else ())
    for outcome in proposals:
        promotion.withdraw(draft, outcome)
    if run and run.status != "completed":
        # A proposal moves the shared revision, so one that lands first makes this plan stale.
        draft.plan.also_locks |= {SHARED, run.user_id}
        draft.effects.append(strip)
