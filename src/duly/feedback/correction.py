"""Feedback that writes the user's own memories: a correction, a chip's preference or a profile field."""

from duly.engine import reconcile
from duly.engine.draft import Draft
from duly.feedback.given import Given
from duly.feedback.target import Answer
from duly.feedback.votes import oppose_cited, thank
from duly.lessons import overrides
from duly.schema.claims import Claim, resolve
from duly.schema.errors import ValidationError
from duly.schema.records import MemoryRecord, OutcomeRecord
from duly.schema.scope import Scope


def correct(draft: Draft, given: Given) -> OutcomeRecord:
    answer, intent = given.answer, given.intent
    if not answer.user_id:
        raise ValidationError("This receipt has no user, so feedback that writes a memory needs a user_id.")
    for chip in intent.preferences:
        topic = chip.topic if chip.topic in draft.view.group.topics else draft.view.default_topic(answer.properties)
        reconcile.fill_slot(draft, _own_scope(draft, topic, answer), chip.slot or chip.label, chip.preference)
    for name, value in intent.fields.items():
        line = value and reconcile.field_line(name, value)
        reconcile.fill_slot(draft, _own_scope(draft, "UserProfile", answer), name, line)
    learned = review_id = None
    if given.claim and (what := draft.call.runtime.interpreter.to_forget(given.claim.text)):
        _forget(draft, given.claim, what)
    elif given.claim:
        learned = _learn(draft, answer, given.claim)
        review_id = overrides.note(draft, given.claim, learned)
    oppose_cited(draft, given)
    return thank(draft, given, learned, review_id)


def _learn(draft: Draft, answer: Answer, claim: Claim) -> MemoryRecord:
    """Judge the correction against the user's memories, and store it in place of those that it makes false."""
    interpreter = draft.call.runtime.interpreter
    writable = draft.view.group.writable(answer.user_id, answer.properties)
    own = {name: t for name, t in writable.items() if t.user_scoped and not (t.bounded or t.transient)}
    topic = interpreter.route(claim.vectors.content, own) if own else draft.view.default_topic(answer.properties)
    scope = _own_scope(draft, topic, answer)
    candidates = draft.candidates(claim, scope.user_id, reconcile.rivals(draft, scope, answer.properties))
    resolution = resolve((candidate.memory for candidate in candidates), interpreter.judge(claim, candidates))
    return reconcile.learn(draft, claim, scope, resolution, provenance=answer.provenance)


def _forget(draft: Draft, claim: Claim, what: str) -> None:
    """If no memory holds those words, ask about the nearest."""
    candidates = reconcile.own_candidates(draft, claim)
    if candidates and not reconcile.forget_named(draft, claim, what, candidates):
        nearest = max(candidates, key=lambda c: float(c.vectors.content @ claim.vectors.content))
        draft.plan.contest(nearest.memory, None)


def _own_scope(draft: Draft, topic: str, answer: Answer) -> Scope:
    scope = reconcile.scope_for(draft, topic, answer.properties)
    if not scope.user_id:
        raise ValidationError("This group has no topic for a user's own memories, and feedback cannot teach others.")
    return scope
