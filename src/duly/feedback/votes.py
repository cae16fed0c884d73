"""What a vote does to the memories behind an answer, and what the user is told."""

from dataclasses import replace

from duly.engine import queue
from duly.engine.draft import Draft
from duly.feedback.given import Given
from duly.feedback.undo import withdraw_nudges
from duly.lessons import promotion
from duly.schema import tracing
from duly.schema.records import MemoryRecord, OutcomeRecord, RunRecord
from duly.search import scores

_PRAISE, _BLAME = 0.02, -0.1
_FOLLOWS, _PLAINLY = 0.5, 0.15  # The least cosine of an answer with its rule, and its lead over the next rule.


def withdraw_earlier(draft: Draft, given: Given) -> None:
    """A judge has one vote on an answer, so a new vote replaces the last. A correction that is not itself a vote
    only takes back the effect of a bare thumbs-down, since it now says what was wrong."""
    answer, intent, signal = given.answer, given.intent, given.request.signal
    if answer.key is None or not (intent.votes or intent.correction or intent.preferences or intent.fields):
        return
    with draft.call.peek() as session:
        votes = session.feedback.find(user_id=answer.user_id, answer=answer.key, current=True)
        votes = [vote for vote in votes if signal == "clear" or (vote.signal == "score") == (signal == "score")]
        bare = [vote.id for vote in votes if not vote.wrote and (intent.votes or vote.vote < 0)]
        earlier = session.outcomes.among("id", bare, user_id=answer.user_id)
    for outcome in earlier:
        draft.plan.records.append(withdraw_nudges(draft, outcome))
    if intent.votes:
        draft.plan.records += [replace(vote, current=False) for vote in votes]


def vote(draft: Draft, given: Given) -> OutcomeRecord:
    answer = given.answer
    counts = answer.user_id and given.request.actor != "evaluator"
    matched = draft.view.active(answer.matched) if counts else []
    if given.intent.vote > 0:
        for memory in matched:
            draft.plan.nudge(memory, "reinforced" if memory.user_id else None, confidence=_PRAISE)
    elif given.intent.vote < 0:
        # Blaming every match alike would change no rank, so a vote that cites none falls on the best one.
        for memory in matched if answer.named else matched[:1]:
            _blame(draft, memory, draft.view.index(answer.user_id).doubts.get(memory.id, 0))
    oppose_cited(draft, given)
    return thank(draft, given)


def _blame(draft: Draft, memory: MemoryRecord, earlier: int) -> None:
    doubts = earlier + draft.plan.doubts[memory.id] + 1
    if doubts < scores.DEMOTE_AT or memory.pinned:
        draft.plan.nudge(memory, None, doubts=1)
    else:
        draft.plan.nudge(memory, "demoted", confidence=_BLAME, doubts=1)
    if doubts >= scores.ASK_AT and memory.user_id:
        draft.plan.contest(memory, None)


def oppose_cited(draft: Draft, given: Given) -> None:
    """A thumbs-down counts against the lessons that it cites, unless its correction only says them again."""
    if given.intent.vote < 0 and not given.repeated:
        cited = draft.view.active(given.answer.cited)
        promotion.oppose(draft, cited if given.answer.named else _followed(draft, given.answer.output, cited))


def _followed(draft: Draft, output: str | None, shown: list[MemoryRecord]) -> list[MemoryRecord]:
    """The one lesson that an answer plainly follows. What a reviewer had to approve is not voted out on a guess."""
    topics = draft.view.group.topics
    rules = [memory for memory in shown if topics[memory.topic].gated and not topics[memory.topic].require_approval]
    if not (output and rules):
        return []
    answer, *texts = draft.call.runtime.vectors.embed([output, *(rule.content for rule in rules)])
    closeness = [float(answer @ text) for text in texts]
    best, second, *_ = [*sorted(closeness, reverse=True), 0.0]
    return [rules[closeness.index(best)]] if best >= _FOLLOWS and best - second >= _PLAINLY else []


def thank(
    draft: Draft, given: Given, learned: MemoryRecord | None = None, review_id: str | None = None
) -> OutcomeRecord:
    """Concludes a vote or a correction. `learned` is the memory that now holds the correction."""
    plan, intent, receipt_id = draft.plan, given.intent, given.answer.receipt_id
    corrected = intent.kind == "correction"
    run_id = _ask_llm_later(draft, given, learned)
    if intent.question and not (corrected and plan.conflicts):
        question = None if plan.conflicts else intent.question
        nothing = "Thanks; nothing has changed yet"
        return draft.conclude("needs_clarification", nothing, question=question, receipt_id=receipt_id, run_id=run_id)
    nothing = "You have no vote on this answer now" if given.request.signal == "clear" else "Thanks, that is noted"
    changed = corrected or any(edit["action"] == "disabled" for edit in plan.edits)
    status = None if changed else "recorded"
    return draft.conclude(status, nothing, receipt_id=receipt_id, run_id=run_id, review_id=review_id)


def _ask_llm_later(draft: Draft, given: Given, learned: MemoryRecord | None) -> str | None:
    """Feedback never waits for an LLM: the local decision commits, and a run then looks again."""
    answer = given.answer
    edited = given.request.edited_output and answer.output and answer.user_id
    if not draft.call.runtime.model or not (learned or edited):
        return None
    run = RunRecord(
        user_id=answer.user_id,
        group=answer.group,
        properties=answer.properties,
        input_type="feedback",
        steps=[{"type": "refine", "memory_id": learned and learned.id}],
        items=[],
        outcome_ids=[draft.plan.outcome_id],
        traceparent=tracing.traceparent(),
    )
    draft.effects.append(lambda session: queue.enqueue(session, run))
    return run.id
