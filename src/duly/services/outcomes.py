"""Outcomes: reading them, settling their conflicts and undoing them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from duly.core import results as r
from duly.core.errors import ConflictError, ValidationError
from duly.core.messages import describe
from duly.core.records import Edit, OutcomeRecord, Statement, VersionRecord
from duly.core.requests.base import ById
from duly.core.requests.loop import Confirm, ListByReceipt
from duly.services import lessons, present
from duly.services.call import Call
from duly.services.commit import decide
from duly.services.draft import Draft


def _outcome(call: Call, request: ById) -> OutcomeRecord:
    return call.owned(OutcomeRecord, "outcome", request.id, request.user_id)


def get_outcome(call: Call, request: ById) -> r.Outcome:
    return present.outcome(call, _outcome(call, request))


def list_outcomes(call: Call, request: ListByReceipt) -> r.OutcomeList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.outcomes.page(
            request.limit, request.cursor, user_id=user_id, receipt_id=request.receipt_id
        )
        return r.OutcomeList(outcomes=present.outcomes(call, session, records), next_cursor=cursor)


def withdraw_nudges(draft: Draft, outcome: OutcomeRecord) -> OutcomeRecord:
    statements = draft.load([nudge["id"] for nudge in outcome.nudges])
    for nudge in outcome.nudges:
        if nudge["id"] in statements:
            draft.plan.withdraw(statements[nudge["id"]], nudge)
    lessons.withdraw(draft, outcome)
    return replace(outcome, nudges=[])


def amend(draft: Draft, outcome: OutcomeRecord, **values: Any) -> OutcomeRecord:
    """Add this plan to an earlier outcome, so that one undo reverses both."""
    plan = draft.plan
    edits = outcome.edits + plan.edits
    amended = replace(
        outcome,
        edits=edits,
        nudges=outcome.nudges + plan.nudges,
        conflicts=plan.conflicts,
        successors=plan.successors,
        status="needs_confirmation" if plan.conflicts else "applied" if edits else "recorded",
        message=describe(edits, len(plan.conflicts)),
        question=None,
        **values,
    )
    plan.records.append(amended)
    draft.audit(outcome.id, outcome.id)
    return amended


def confirm(call: Call, request: Confirm) -> r.Outcome:
    first = _outcome(call, request)

    def decision(draft: Draft) -> OutcomeRecord:
        outcome = _outcome(call, request)
        if outcome.undone_by or not outcome.conflicts:
            raise ConflictError("This outcome has no conflicts left to settle.")
        draft.plan.outcome_id = outcome.id
        statements = draft.load({*outcome.conflicts, *outcome.successors.values()})
        offered = [statements[key] for key in outcome.conflicts if key in statements]
        if stray := set(request.retire) - {key for s in offered for key in (s.id, s.memory_id)}:
            raise ValidationError(f"{min(stray)} is not among this outcome's conflicts.")
        for old in offered:
            successor = statements.get(outcome.successors.get(old.id, ""))
            chosen = old.id in request.retire or old.memory_id in request.retire
            _settle(draft, outcome, old, successor and draft.plan.current(successor), chosen)
        return amend(draft, outcome, refinable=False)

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="confirm"))


def _settle(draft: Draft, outcome: OutcomeRecord, old: Statement, successor: Statement | None, retire: bool) -> None:
    if successor:
        draft.plan.annotate(successor, contests=[key for key in successor.contests if key != old.id])
    if old.status == "proposed":  # An inferred preference, which keeping accepts.
        draft.change(old, "deleted" if retire else "created", status="deleted" if retire else "active")
        return
    waiting = successor is not None and successor.status == "proposed"
    if not retire:
        if successor and waiting:
            draft.change(successor, "deleted", status="deleted")
        elif not successor and (doubts := draft.view.index(outcome.user_id).doubts.get(old.id)):
            draft.plan.nudge(old, None, doubts=-doubts)
        return
    if old.id in outcome.successors and not (successor and (waiting or successor.status == "active")):
        raise ConflictError("The memory that would replace it has itself been replaced or forgotten.")
    if draft.plan.current(old).status == "active":
        then = {v.version: v.state["content"] for v in _versions(draft, [old.id])}
        if then.get(outcome.conflicts[old.id], old.content) != old.content:
            raise ConflictError(f"The memory {old.memory_id} has been edited since it was offered.")
        draft.may_change(old)
        draft.retire(old, successor)
        if successor and old.pinned and not waiting:
            draft.change(successor, "updated", pinned=True)
    if successor and waiting:
        draft.check_slots([draft.change(successor, "updated", status="active", pinned=old.pinned)])


def _versions(draft: Draft, ids: Sequence[str]) -> list[VersionRecord]:
    with draft.call.peek() as session:
        return session.versions.among("statement_id", ids)


def undo(call: Call, request: ById) -> r.Outcome:
    first = _outcome(call, request)

    def decision(draft: Draft) -> OutcomeRecord:
        outcome = _outcome(call, request)
        if outcome.undone_by:
            raise ConflictError(f"This outcome was already undone by {outcome.undone_by}.")
        with call.peek() as session:
            feedback = session.feedback.first(user_id=outcome.user_id, id=outcome.id)
        if feedback:
            draft.plan.records.append(replace(feedback, current=False))
            draft.effects.append(
                lambda session: session.reviews.delete(user_id=outcome.user_id, feedback_id=outcome.id)
            )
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


def _revert(draft: Draft, edits: Sequence[Edit]) -> list[Statement]:
    """Put each statement back as it was before, provided that it is still as the outcome left it."""
    versioned = [edit for edit in edits if edit["before"] != edit["after"]]
    before = {edit["id"]: edit["before"] for edit in reversed(versioned)}
    after = {edit["id"]: edit["after"] for edit in versioned}
    statements = draft.load(after)
    versions = {(v.statement_id, v.version): v for v in _versions(draft, list(after))}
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
        draft.may_change(statement)
        state = versions[key, before[key]].state if before[key] else {"status": "deleted"}
        if statement.state | state != statement.state:
            action = "updated" if state["status"] == statement.status else _ACTIONS.get(state["status"], "updated")
            said_at = draft.plan.time if state["status"] == "active" else statement.said_at
            reverted.append(draft.change(statement, action, **state, said_at=said_at))
            _relink(draft, statement, state.get("superseded_by"))
    return reverted


_ACTIONS = {"active": "restored", "deleted": "deleted", "superseded": "superseded", "disabled": "disabled"}


def _relink(draft: Draft, old: Statement, successor_id: str | None) -> None:
    """Keeps each successor's `supersedes` in step with `superseded_by`."""
    for successor in draft.load({key for key in (old.superseded_by, successor_id) if key}).values():
        others = [key for key in successor.supersedes if key != old.id]
        draft.plan.annotate(successor, supersedes=[*others, old.id] if successor.id == successor_id else others)
