"""Settles an outcome's conflicts."""

from duly.engine import present, reconcile
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.outcomes import amend, find_outcome
from duly.erasure import forgetting
from duly.schema import results as r
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.records import MemoryRecord, OutcomeRecord
from duly.schema.requests.loop import Confirm


def confirm(call: Call, request: Confirm) -> r.Outcome:
    first = find_outcome(call, request)

    def decision(draft: Draft) -> OutcomeRecord:
        outcome = find_outcome(call, request)
        if outcome.undone_by or not outcome.conflicts:
            raise ConflictError("This outcome has no conflicts left to settle.")
        draft.plan.outcome_id = outcome.id
        memories = draft.load({*outcome.conflicts, *outcome.successors.values()})
        offered = [memories[key] for key in outcome.conflicts if key in memories]
        if stray := set(request.retire) - {key for m in offered for key in (m.id, m.memory_id)}:
            raise ValidationError(f"{min(stray)} is not among this outcome's conflicts.")
        chosen = {m.id for m in offered if m.id in request.retire or m.memory_id in request.retire}
        if outcome.question == forgetting.EVERYTHING and len(chosen) == len(offered):
            held = forgetting.all_of_user(draft)
            forgetting.forget_all(draft, [memory for memory in held if memory.created_at <= outcome.created_at])
        for old in offered:
            successor = memories.get(outcome.successors.get(old.id, ""))
            _settle(draft, outcome, old, successor and draft.plan.current(successor), old.id in chosen)
        return amend(draft, outcome, refinable=False)

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="confirm"))


def _settle(
    draft: Draft, outcome: OutcomeRecord, old: MemoryRecord, successor: MemoryRecord | None, retire: bool
) -> None:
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
        then = {v.version: v.state["content"] for v in draft.versions([old.id])}
        if then.get(outcome.conflicts[old.id], old.content) != old.content:
            raise ConflictError(f"The memory {old.memory_id} has been edited since it was offered.")
        draft.may_change(old)
        draft.retire(old, successor)
        if successor and not waiting:
            reconcile.name_subject(draft, successor)
        if successor and old.pinned and not waiting:
            draft.change(successor, "updated", pinned=True)
    if successor and waiting:
        draft.check_slots([draft.change(successor, "updated", status="active", pinned=old.pinned)])
