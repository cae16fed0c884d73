"""Undo: puts back what an outcome changed."""

from collections.abc import Container, Sequence
from dataclasses import replace

from duly.engine import present
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.outcomes import find_outcome
from duly.feedback import sharing
from duly.lessons import overrides, promotion
from duly.schema import results as r
from duly.schema.errors import ConflictError, forbidden
from duly.schema.names import Action
from duly.schema.records import Edit, MemoryRecord, OutcomeRecord
from duly.schema.requests.base import ById
from duly.schema.routes import Role


def withdraw_nudges(draft: Draft, outcome: OutcomeRecord) -> OutcomeRecord:
    memories = draft.load([nudge["id"] for nudge in outcome.nudges])
    for nudge in outcome.nudges:
        if nudge["id"] in memories:
            draft.plan.withdraw(memories[nudge["id"]], nudge)
    promotion.withdraw(draft, outcome)
    return replace(outcome, nudges=[])


def undo(call: Call, request: ById) -> r.Outcome:
    first = find_outcome(call, request)
    if call.caller.role is Role.user and _is_an_outsiders(call, first):
        raise forbidden("A user token cannot undo what a reviewer or an evaluator did.")

    def decision(draft: Draft) -> OutcomeRecord:
        outcome = find_outcome(call, request)
        if outcome.undone_by:
            raise ConflictError(f"This outcome was already undone by {outcome.undone_by}.")
        with call.peek() as session:
            feedback = session.feedback.first(user_id=outcome.user_id, id=outcome.id)
        if feedback:
            draft.plan.records.append(replace(feedback, current=False))
            draft.effects.append(
                lambda session: session.reviews.delete(user_id=outcome.user_id, feedback_id=outcome.id)
            )
            if outcome.run_id and outcome.status == "in_review":
                sharing.take_back(draft, outcome.run_id)
        promotion.withdraw_request(draft, outcome)
        reverted = _revert(draft, outcome.edits)
        draft.check_slots(reverted)
        overrides.reopen(draft, outcome, reverted)
        for lesson in reverted:
            review = None if lesson.user_id else promotion.review_of(draft, lesson)
            if review and lesson.status == "proposed":
                draft.plan.annotate(lesson, properties=review.narrower or lesson.properties)
                draft.plan.records.append(replace(review, status="open", narrower={}))
            elif review and review.status == "open":
                draft.plan.records.append(replace(review, status="rejected"))
        for old, successor in outcome.successors.items():
            if memory := draft.get(successor):
                draft.plan.annotate(memory, contests=[key for key in memory.contests if key != old])
        undone = withdraw_nudges(draft, outcome)
        draft.plan.records.append(replace(undone, undone_by=draft.plan.outcome_id, conflicts={}, refinable=False))
        return draft.conclude("applied", "Undone", undoes=outcome.id, receipt_id=outcome.receipt_id)

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="undo"))


def _is_an_outsiders(call: Call, outcome: OutcomeRecord) -> bool:
    with call.peek() as session:
        entry = session.audit.first(("created_at",), user_id=outcome.user_id, outcome_id=outcome.id)
        scored = session.feedback.count(user_id=outcome.user_id, id=outcome.id, signal="score")
    return bool(scored) or (entry is not None and entry.actor in ("reviewer", "evaluator"))


def _revert(draft: Draft, edits: Sequence[Edit]) -> list[MemoryRecord]:
    """Put each memory back as it was before, provided that it is still as the outcome left it."""
    versioned = [edit for edit in edits if edit["before"] != edit["after"]]
    before = {edit["id"]: edit["before"] for edit in reversed(versioned)}
    after = {edit["id"]: edit["after"] for edit in versioned}
    memories = draft.load(after)
    versions = {(v.statement_id, v.version): v for v in draft.versions(list(after))}
    reverted = []
    for key in after:
        memory = memories.get(key)
        if memory is None or (key, after[key]) not in versions:
            raise ConflictError("A memory of this outcome has been erased, so it cannot be undone.")
        if memory.state != versions[key, after[key]].state:
            source = versions[key, memory.version].source
            later = (
                f"edit of the memory {memory.memory_id}"
                if source.get("signal") == "update"
                else f"outcome {source.get('outcome_id')}"
            )
            raise ConflictError(f"The later {later} stands in the way; reverse that first.")
        if not before[key]:
            _refuse_if_heir(draft, memory, after)
        draft.may_change(memory)
        state = versions[key, before[key]].fields if before[key] else {"status": "deleted"}
        if replace(memory, **state) != memory:
            action: Action = "updated" if state["status"] == memory.status else _ACTIONS.get(state["status"], "updated")
            said_at = draft.plan.time if state["status"] == "active" else memory.said_at
            reverted.append(draft.change(memory, action, **state, said_at=said_at))
            _relink(draft, memory, state.get("superseded_by"))
    return reverted


def _refuse_if_heir(draft: Draft, memory: MemoryRecord, own: Container[str]) -> None:
    """Taking away a memory that a later outcome merged another into would lose them both."""
    for old in draft.load([key for key in memory.supersedes if key not in own]).values():
        later = max(draft.versions([old.id]), key=lambda version: version.version).source.get("outcome_id")
        raise ConflictError(f"The later outcome {later} stands in the way; reverse that first.")


_ACTIONS: dict[str, Action] = {
    "active": "restored",
    "deleted": "deleted",
    "superseded": "superseded",
    "disabled": "disabled",
}


def _relink(draft: Draft, old: MemoryRecord, successor_id: str | None) -> None:
    """Keeps each successor's `supersedes` in step with `superseded_by`."""
    for successor in draft.load({key for key in (old.superseded_by, successor_id) if key}).values():
        others = [key for key in successor.supersedes if key != old.id]
        draft.plan.annotate(successor, supersedes=[*others, old.id] if successor.id == successor_id else others)
