"""Feedback on an answer."""

from typing import Any

from duly.core import gate, tracing
from duly.core import results as r
from duly.core.errors import ValidationError, forbidden
from duly.core.reconcile import Claim
from duly.core.records import FeedbackRecord, OutcomeRecord, RunRecord
from duly.core.requests.loop import GiveFeedback, ListByReceipt
from duly.core.routes import Role
from duly.core.scope import Scope
from duly.language import speech
from duly.language.embedder import embed_statements
from duly.services import learning, lessons, present, queue, sharing
from duly.services.answers import Answer, find_answer
from duly.services.call import Call
from duly.services.commit import decide
from duly.services.draft import Draft
from duly.services.memory_feedback import memory_feedback
from duly.services.throttle import check_feedback_rate
from duly.services.view import View
from duly.services.votes import cast_vote, withdraw_vote

_TEXT = {"comment", "correction", "answer", "output", "edited_output", "fields", "span_id", "trace_id"}


def give_feedback(call: Call, request: GiveFeedback) -> r.Outcome:
    if call.caller.role is Role.user and (
        request.signal == "score" or request.actor not in ("user", "agent") or request.trusted
    ):
        raise forbidden("A user token cannot score, review or vouch.")
    if call.caller.role is Role.user and (request.name or request.provenance):
        raise forbidden("A user token cannot set a name or provenance.")
    if request.on_memory:
        return memory_feedback(call, request)
    answer = find_answer(call, request)
    tracing.regroup("feedback", answer.group)
    # A score is evidence, never a rule, so its comment is not mined for one.
    mined = request.comment and not request.correction and request.signal not in ("score", "answer")
    lasting = request.comment if mined and _corrects(call, request.comment or "", answer) else None
    intent = gate.interpret(request, call.config.chips_of(answer.group), lasting, speech.says_nothing)
    aside = intent.correction == lasting and intent.vote >= 0
    claim = _claim(call, intent.correction, answer, aside) if intent.correction else None

    def decision(draft: Draft) -> OutcomeRecord:
        if answer.receipt:  # It may have been erased since it was found.
            call.owned(type(answer.receipt), "receipt", answer.receipt.id)
        return _decide(draft, request, answer, intent, claim)

    outcome = decide(call, answer.user_id, answer.group, decision, actor=request.actor, signal=request.signal)
    if outcome.run_id:
        call.runtime.work_arrived.set()
    return present.outcome(call, outcome)


def _corrects(call: Call, comment: str, answer: Answer) -> bool:
    view = View(call, answer.user_id, answer.group)
    shown = answer.active(view, list(dict.fromkeys(answer.matched + answer.cited)))
    return bool(comment.strip()) and call.runtime.local.corrects(comment, answer.occasion, answer.output, shown)


def _claim(call: Call, text: str, answer: Answer, aside: bool) -> Claim:
    text, occasion = text.strip(), answer.occasion
    [vectors] = embed_statements(call.runtime.embedder, [(text, occasion)])
    return Claim(text, vectors, True, occasion, answer.output, frozenset(answer.cited), aside=aside)


def _decide(
    draft: Draft, request: GiveFeedback, answer: Answer, intent: gate.Intent, claim: Claim | None
) -> OutcomeRecord:
    plan = draft.plan
    shares = request.share or bool(intent.correction and draft.view.group.combining)
    if intent.writes or shares or request.about:
        check_feedback_rate(draft)
    if intent.votes or intent.writes:
        withdraw_vote(draft, answer, request.signal, amends=intent.votes)
    ticket = sharing.ticket(draft, request, answer, intent)
    handed_on: dict[str, Any] = {"review_id": ticket} if ticket else {}
    if shares and not ticket:
        handed_on = {"review_id": None, **sharing.share(draft, request, answer, intent.correction or request.comment)}
    elif not ticket:
        _write(draft, request, answer, intent, claim)

    def cited_with(action: str) -> list[str]:
        return [edit["id"] for edit in plan.edits if edit["action"] == action and edit["id"] in answer.cited]

    receipt_id = answer.receipt.id if answer.receipt else None
    plan.records.append(
        FeedbackRecord(
            user_id=answer.user_id,
            id=plan.outcome_id,
            signal=request.signal,
            judge=answer.judge,
            actor=request.actor,
            group=answer.group,
            receipt_id=receipt_id,
            answer=answer.key if intent.votes else None,
            vote=intent.vote,
            score=request.score,
            wrote=intent.writes or shares or bool(request.about),
            cited=answer.cited,
            stale=cited_with("superseded"),
            not_followed=_repeated(draft, answer, intent) + (cited_with("reinforced") if intent.writes else []),
            chips=request.chips,
            text=request.model_dump(include=_TEXT | {"rating"}, exclude_none=True)
            | ({"output": answer.output} if request.edited_output and answer.output else {}),
        )
    )
    if handed_on:
        message = lessons.PASSED_ON if ticket else lessons.SUGGESTED
        return lessons.in_review(draft, message=message, receipt_id=receipt_id, **handed_on)
    run_id = _queue_refinement(draft, request, answer, claim)
    if intent.question and not (intent.writes and plan.conflicts):
        question = None if plan.conflicts else intent.question
        return draft.conclude(
            "needs_clarification", "Thanks; nothing has changed yet", question=question, receipt_id=receipt_id
        )
    nothing = "You have no vote on this answer now" if request.signal == "clear" else "Thanks, that is noted"
    changed = intent.writes or any(edit["action"] == "disabled" for edit in plan.edits)
    return draft.conclude(None if changed else "recorded", nothing, receipt_id=receipt_id, run_id=run_id)


def _write(draft: Draft, request: GiveFeedback, answer: Answer, intent: gate.Intent, claim: Claim | None) -> None:
    if intent.writes and not answer.user_id:
        raise ValidationError("This receipt has no user, so feedback that writes a memory needs a user_id.")
    _write_preferences(draft, answer, intent)
    if claim and not _repeated(draft, answer, intent):
        _correct(draft, answer, claim)
    if not intent.writes and request.actor != "evaluator":
        cast_vote(draft, answer, intent.vote)
    if answer.named and intent.vote < 0 and not _repeated(draft, answer, intent):
        lessons.oppose(draft, answer.active(draft.view, answer.cited))


def _repeated(draft: Draft, answer: Answer, intent: gate.Intent) -> list[str]:
    """The shared memories that were shown, and that the correction only says again."""
    shared = (statement for statement in answer.active(draft.view, answer.cited) if not statement.user_id)
    text, supports = intent.correction, draft.call.runtime.local.supports
    return [s.id for s in shared if text and supports(text, s.content) and supports(s.content, text)]


def _queue_refinement(draft: Draft, request: GiveFeedback, answer: Answer, claim: Claim | None) -> str | None:
    """Feedback never waits for an LLM: the local decision commits, and a run then looks again."""
    edited = request.edited_output and answer.output and answer.user_id
    if not draft.call.runtime.model or not (claim or edited):
        return None
    run = RunRecord(
        user_id=answer.user_id,
        group=answer.group,
        properties=answer.properties,
        input_type="feedback",
        steps=[{"type": "refine"}],
        items=[],
        outcome_ids=[draft.plan.outcome_id],
        traceparent=tracing.traceparent(),
    )
    draft.effects.append(lambda session: queue.enqueue(session, run))
    return run.id


def _write_preferences(draft: Draft, answer: Answer, intent: gate.Intent) -> None:
    topics = draft.view.group.topics
    for chip in intent.preferences:
        topic = chip.topic if chip.topic in topics else draft.view.default_topic(answer.properties)
        scope = _own_scope(draft, topic, answer)
        learning.fill_slot(draft, scope, chip.slot or chip.label, chip.preference)
    if intent.fields:
        scope = _own_scope(draft, "UserProfile", answer)
        for name, value in intent.fields.items():
            learning.fill_slot(draft, scope, name, value and learning.field_line(name, value))


def _own_scope(draft: Draft, topic: str, answer: Answer) -> Scope:
    scope = learning.scope_for(draft, topic, answer.properties)
    if not scope.user_id:
        raise ValidationError("This group has no topic for a user's own memories, and feedback cannot teach others.")
    return scope


def _correct(draft: Draft, answer: Answer, claim: Claim) -> None:
    if what := speech.to_forget_about_self(claim.text):
        candidates = learning.own_candidates(draft, claim)
        if candidates and not learning.forget_named(draft, claim, what, candidates):
            nearest = max(candidates, key=lambda c: float(c.vectors.content @ claim.vectors.content))
            draft.plan.contest(nearest.statement, None)
        return
    local = draft.call.runtime.local
    writable = draft.view.group.writable(answer.user_id, answer.properties)
    own = {
        name: topic for name, topic in writable.items() if topic.user_scoped and not (topic.bounded or topic.transient)
    }
    topic = local.route(claim.vectors.content, own) if own else draft.view.default_topic(answer.properties)
    scope = _own_scope(draft, topic, answer)
    resolution = learning.weigh(draft, claim, scope, answer.properties)
    learning.learn(draft, claim, scope, resolution, provenance=answer.provenance)


def list_feedback(call: Call, request: ListByReceipt) -> r.FeedbackList:
    with call.read() as session:
        records, cursor = session.feedback.page(
            request.limit,
            request.cursor,
            user_id=call.user(request.user_id) or None,
            judge=call.caller.user_id,
            receipt_id=request.receipt_id,
        )
    return r.FeedbackList(feedback=[present.feedback(record) for record in records], next_cursor=cursor)
