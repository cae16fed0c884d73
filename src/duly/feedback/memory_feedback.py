"""Feedback on one memory: it is wrong, a duplicate or irrelevant."""

from collections.abc import Sequence

from duly.access.limits import check_feedback_rate
from duly.engine import present, reconcile
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.lookup import find, only_part, require_active, targets_of
from duly.lessons import promotion
from duly.schema import results as r
from duly.schema import tracing
from duly.schema.errors import NotFoundError, ValidationError, forbidden
from duly.schema.records import FeedbackRecord, MemoryRecord, OutcomeRecord, ReceiptRecord
from duly.schema.requests.base import ById
from duly.schema.requests.loop import GiveFeedback
from duly.schema.scope import Scope
from duly.search import scores


def memory_feedback(call: Call, request: GiveFeedback) -> r.Outcome:
    pointer = ById(id=request.memory_id or "", user_id=request.user_id)
    first = targets_of(call, pointer, request.group, request.part_id)[0]
    judge = call.user(request.user_id)
    tracing.regroup("feedback", first.group)
    owner = first.user_id or judge
    receipt = call.owned(ReceiptRecord, "receipt", request.receipt_id, owner or None) if request.receipt_id else None
    receipt_id = receipt.id if receipt else None
    aside = receipt is not None and request.signal == "irrelevant"
    if receipt and aside:
        owner = owner or receipt.user_id
        if not owner:
            raise ValidationError("The receipt has no user, so there is nobody to leave the memory out for.")

    def decision(draft: Draft) -> OutcomeRecord:
        check_feedback_rate(draft)
        targets = targets_of(call, pointer, request.group, request.part_id)
        require_active(targets[0], racing=request.signal == "correct")
        in_charge = call.admin and (request.actor == "reviewer" or (request.actor == "user" and not judge))
        shared = not draft.view.group.topic(first.topic).open and not in_charge
        review_id = None
        if receipt_id and aside and not draft.view.group.topic(first.topic).protected:
            _set_aside(draft, request, targets, receipt_id)
        elif shared or aside or (request.signal == "irrelevant" and judge and not first.user_id):
            review_id = _on_shared(draft, request, targets[0])
        else:
            draft.credit(first.topic, judge)
            _change(draft, request, targets)
        text = request.model_dump(include={"replacement", "reason"}, exclude_none=True)
        draft.plan.records.append(
            FeedbackRecord(
                user_id=draft.plan.user_id,
                id=draft.plan.outcome_id,
                signal=request.signal,
                judge=judge or first.user_id,
                actor=request.actor,
                group=first.group,
                wrote=True,
                receipt_id=receipt_id,
                stale=[] if aside else [memory.id for memory in targets],
                cited=[memory.id for memory in targets],
                text=text,
            )
        )
        if review_id:
            message = promotion.SUGGESTED if promotion.is_gated(draft, first) else promotion.PASSED_ON
            return promotion.in_review(draft, review_id, message, receipt_id=receipt_id)
        if aside:
            return draft.conclude(receipt_id=receipt_id, message="It will be left out of requests like this one.")
        return draft.conclude(receipt_id=receipt_id)

    return present.outcome(call, decide(call, owner, first.group, decision, actor=request.actor, signal=request.signal))


def _set_aside(draft: Draft, request: GiveFeedback, targets: Sequence[MemoryRecord], receipt_id: str) -> None:
    for memory in targets:
        if memory.pinned and request.actor == "agent":
            raise forbidden("An agent cannot change a pinned memory.")
        draft.plan.keep_away(memory, receipt_id)


def _on_shared(draft: Draft, request: GiveFeedback, target: MemoryRecord) -> str | None:
    """A user cannot change what all users see. Returns the id of the review that this opens, if it opens one."""
    if draft.view.group.topic(target.topic).protected:
        return promotion.open_ticket(draft, "policy", target, target.id)
    review_id = None
    if request.signal == "irrelevant" and draft.plan.user_id:
        draft.plan.nudge(target, "demoted", doubts=scores.ASK_AT)  # It sinks for this user only.
    elif request.replacement:
        kept = {name: getattr(target, name) for name in ("applies_to", "name", "provenance")}
        review_id = promotion.propose(draft, Scope.of(target), request.replacement, replaces=target, **kept).id
    else:
        review_id = promotion.ask_to_retire(draft, target)
    promotion.oppose(draft, [target])
    return review_id


def _change(draft: Draft, request: GiveFeedback, targets: Sequence[MemoryRecord]) -> None:
    for memory in targets:
        draft.may_change(memory)
    if request.signal == "correct":
        _correct(draft, only_part(targets), request.replacement or "")
    elif request.signal == "duplicate":
        _merge(draft, only_part(targets), request.duplicate_of or "")
    else:
        for memory in targets:
            draft.retire(memory, None)


def _correct(draft: Draft, old: MemoryRecord, replacement: str) -> None:
    text = reconcile.as_line_of(old, replacement)
    same = draft.with_text(Scope.of(old), text)
    if same and (same.id != old.id or text == old.content):
        new = reconcile.reinforce(draft, same)
        if old.pinned and not same.pinned:
            new = draft.change(same, "updated", pinned=True)
    else:
        kept = ("parent_id", "slot", "pinned", "occasion", "subject", "applies_to", "name", "provenance", "expires_at")
        new = draft.create(Scope.of(old), text, **{name: getattr(old, name) for name in kept})
    draft.retire(old, new)


def _merge(draft: Draft, old: MemoryRecord, other: str) -> None:
    try:
        kept = present.shown_parts(find(draft.call, [other], old.user_id or None, old.group)[other])[0]
    except NotFoundError:
        raise ValidationError("duplicate_of is not a memory of this user and group.") from None
    if kept.memory_id == old.memory_id or kept.status != "active" or kept.user_id != old.user_id:
        raise ValidationError("duplicate_of must be another active memory of the same user.")
    draft.plan.link(old, kept, "merged")
    draft.plan.nudge(kept, "reinforced", confidence=reconcile.REINFORCEMENT, evidence=old.evidence)
    if old.pinned and not kept.pinned:
        draft.change(kept, "updated", pinned=True)
