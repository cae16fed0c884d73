"""Undo: puts back what an outcome changed."""

from collections.abc import Container, Sequence
from dataclasses import replace

from duly.core import results as r
from duly.core.errors import ConflictError, forbidden
from duly.core.records import Edit, OutcomeRecord, Statement
from duly.core.requests.base import ById
from duly.core.routes import Role
from duly.services import lessons, present, sharing
from duly.services.call import Call
from duly.services.commit import decide
from duly.services.draft import Draft
from duly.services.outcomes import find_outcome


def withdraw_nudges(draft: Draft, outcome: OutcomeRecord) -> OutcomeRecord:
    statements = draft.load([nudge["id"] for nudge in outcome.nudges])
    for nudge in outcome.nudges:
        if nudge["id"] in statements:
            draft.plan.withdraw(statements[nudge["id"]], nudge)
    lessons.withdraw(draft, outcome)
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
        lessons.withdraw_retirement(draft, outcome)
        reverted = _revert(draft, outcome.edits)
        draft.check_slots(reverted)
        for lesson in reverted:
            if lesson.status == "proposed" and (review := lessons.review_of(draft, lesson)):
                draft.plan.records.append(replace(review, status="open"))
        for old, successor in outcome.successors.items():
            for statement in draft.load([successor]).values():
                draft.plan.annotate(statement, contests=[key for key in statement.contests if key != old])
        undone = withdraw_nudges(draft, outcome)
        draft.plan.records.append(replace(undone, undone_by=draft.plan.outcome_id, conflicts={}, refinable=False))
        return draft.conclude("applied", "Undone", undoes=outcome.id, receipt_id=outcome.receipt_id)

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="undo"))


def _is_an_outsiders(call: Call, outcome: OutcomeRecord) -> bool:
    with call.peek() as session:
        entry = session.audit.first(("created_at",), user_id=outcome.user_id, outcome_id=outcome.id)
        scored = session.feedback.count(user_id=outcome.user_id, id=outcome.id, signal="score")
    return bool(scored) or (entry is not None and entry.actor in ("reviewer", "evaluator"))


def _revert(draft: Draft, edits: Sequence[Edit]) -> list[Statement]:
    """Put each statement back as it was before, provided that it is still as the outcome left it."""
    versioned = [edit for edit in edits if edit["before"] != edit["after"]]
    before = {edit["id"]: edit["before"] for edit in reversed(versioned)}
    after = {edit["id"]: edit["after"] for edit in versioned}
    statements = draft.load(after)
    versions = {(v.statement_id, v.version): v for v in draft.versions(list(after))}
    reverted = []
    for key in after:
        statement = statements.get(key)
        if statement is None or (key, after[key]) not in versions:
            raise ConflictError("A memory of this outcome has been erased, so it cannot be undone.")
        if statement.state != versions[key, after[key]].state:
            source = versions[key, statement.version].source
            later = (
                f"edit of the memory {statement.memory_id}"
                if source.get("signal") == "update"
                else f"outcome {source.get('outcome_id')}"
            )
            raise ConflictError(f"The later {later} stands in the way; reverse that first.")
        if not before[key]:
            _refuse_if_heir(draft, statement, after)
        draft.may_change(statement)
        state = versions[key, before[key]].state if before[key] else {"status": "deleted"}
        if statement.state | state != statement.state:
            action = "updated" if state["status"] == statement.status else _ACTIONS.get(state["status"], "updated")
            said_at = draft.plan.time if state["status"] == "active" else statement.said_at
            reverted.append(draft.change(statement, action, **state, said_at=said_at))
            _relink(draft, statement, state.get("superseded_by"))
    return reverted


def _refuse_if_heir(draft: Draft, statement: Statement, own: Container[str]) -> None:
    """Taking away a statement that a later outcome merged another into would lose them both."""
    for old in draft.load([key for key in statement.supersedes if key not in own]).values():
        later = max(draft.versions([old.id]), key=lambda version: version.version).source.get("outcome_id")
        raise ConflictError(f"The later outcome {later} stands in the way; reverse that first.")


_ACTIONS = {"active": "restored", "deleted": "deleted", "superseded": "superseded", "disabled": "disabled"}


def _relink(draft: Draft, old: Statement, successor_id: str | None) -> None:
    """Keeps each successor's `supersedes` in step with `superseded_by`."""
    for successor in draft.load({key for key in (old.superseded_by, successor_id) if key}).values():
        others = [key for key in successor.supersedes if key != old.id]
        draft.plan.annotate(successor, supersedes=[*others, old.id] if successor.id == successor_id else others)
