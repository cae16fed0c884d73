"""Feedback that goes to people instead of into the user's own memory: tickets and shared lessons."""

from duly.core import tracing
from duly.core.chat import tool_call_text
from duly.core.config import Transform
from duly.core.errors import ValidationError
from duly.core.gate import Intent
from duly.core.items import Item, dump
from duly.core.records import SHARED, RunRecord
from duly.core.requests.loop import GiveFeedback
from duly.services import lessons, queue
from duly.services.answers import Answer
from duly.services.draft import Draft
from duly.store.session import Session

_MAX_STEPS, _STEP_CHARS = 10, 500


def ticket(draft: Draft, request: GiveFeedback, answer: Answer, intent: Intent) -> str | None:
    """Opens one, and returns its id, if the feedback is about the product or against a policy."""
    named = answer.active(draft.view, answer.cited) if answer.named else []
    policy = next((statement for statement in named if draft.view.group.topic(statement.topic).protected), None)
    objects = intent.vote < 0 or intent.writes or (request.comment and intent.vote == 0 and request.score is None)
    refused = answer.receipt and answer.receipt.policy_refusal
    about = request.about or ("policy" if objects and (policy or refused) else None)
    return lessons.open_ticket(draft, about, policy, answer.key or draft.plan.outcome_id) if about else None


def share(draft: Draft, request: GiveFeedback, answer: Answer, text: str | None) -> dict[str, str]:
    """Returns the id of the review or of the run that takes it from here."""
    if not (text and text.strip()):
        raise ValidationError("Sharing needs the lesson, in correction or comment.")
    if step := draft.view.group.combining:
        run = _pieces(draft, request, answer, text, step)
        draft.plan.also_locks.add(run.user_id)
        draft.effects.append(lambda session: queue.enqueue(session, run))
        return {"run_id": run.id}
    if not (answer.user_id or request.trusted or request.actor == "reviewer"):
        raise ValidationError("Sharing needs a user_id, so that supporters can be counted.")
    scope = lessons.lesson_scope(draft, request.topic, answer.properties)
    values = request.model_dump(include={"name", "applies_to", "trusted"})
    return {"review_id": lessons.propose(draft, scope, text.strip(), provenance=answer.provenance, **values).id}


def _pieces(draft: Draft, request: GiveFeedback, answer: Answer, text: str, step: Transform) -> RunRecord:
    """The correction, and what its receipt knows of the goal and the steps, join the trace's buffer."""
    group, receipt = draft.view.group, answer.receipt
    # A lesson is erased with one user, so it holds the receipt's words only if it is filed under that user.
    user_id = receipt.user_id or answer.user_id if receipt and request.actor != "user" else answer.user_id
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
        lessons.withdraw(draft, outcome)
    if run and run.status != "completed":
        # A proposal moves the shared revision, so one that lands first makes this plan stale.
        draft.plan.also_locks |= {SHARED, run.user_id}
        draft.effects.append(strip)
