"""Direct writes: remember, update, restore, and feedback on one memory."""

from collections.abc import Sequence

from duly.core import rank
from duly.core import results as r
from duly.core.errors import ConflictError, NotFoundError, ValidationError
from duly.core.reconcile import Claim, Verdict
from duly.core.records import FeedbackRecord, OutcomeRecord, ReceiptRecord, Statement, Vectors
from duly.core.requests.base import ById
from duly.core.requests.loop import GiveFeedback
from duly.core.requests.memories import OneMemory, Remember, UpdateMemory
from duly.core.scope import Scope
from duly.services import learning, lessons, present
from duly.services.call import Call
from duly.services.commit import decide
from duly.services.draft import Draft
from duly.services.reading import find
from duly.services.throttle import check_feedback_rate


def remember(call: Call, request: Remember) -> r.Outcome:
    vectors = Vectors(call.runtime.embedder.embed([request.content])[0])
    pinned = request.pinned and request.actor != "agent"

    def decision(draft: Draft) -> OutcomeRecord:
        topic = request.topic or learning.default_topic(draft, request.properties)
        if lessons.needs_review(draft, topic):
            described = request.model_dump(include={"applies_to", "name", "provenance"})
            lesson = lessons.propose(
                draft, lessons.lesson_scope(draft, topic, request.properties), request.content, **described
            )
            return lessons.in_review(draft, lesson.id, lessons.SUGGESTED)
        scope = learning.scope_for(draft, topic, request.properties)
        if same := draft.with_text(scope, request.content):
            learning.reinforce(draft, same)
            # A statement with no paths applies everywhere, so a repeat can only widen them.
            paths = list(dict.fromkeys(same.applies_to + request.applies_to)) if same.applies_to else []
            if (pinned and not same.pinned) or paths != same.applies_to:
                draft.may_change(same)
                draft.change(same, "updated", pinned=pinned or same.pinned, applies_to=paths)
        else:
            values = request.model_dump(include={"applies_to", "name", "provenance"})
            values["contributor"] = (
                user_id or None if not scope.user_id and draft.view.group.topics[topic].open else None
            )
            _warn_of_pins(draft, draft.create(scope, request.content, vectors, pinned=pinned, **values), vectors)
        return draft.conclude()

    user_id = call.user(request.user_id)
    return present.outcome(call, decide(call, user_id, request.group, decision, actor=request.actor, signal="remember"))


def _warn_of_pins(draft: Draft, new: Statement, vectors: Vectors) -> None:
    """Remembering replaces nothing, but a clash with a pinned memory is shown."""
    index = draft.view.index(new.user_id)
    if not any(statement.pinned for statement in list(index.marked.values())):
        return
    claim = Claim(new.content, vectors, explicit=False)
    selection = learning.rivals(draft, Scope.of(new), new.properties)
    candidates = [c for c in draft.candidates(claim, new.user_id, selection) if c.statement.id != new.id]
    verdicts = draft.call.runtime.local.judge(claim, candidates)
    for candidate in candidates:
        if candidate.statement.pinned and verdicts.get(candidate.statement.id, Verdict.SAME) is not Verdict.SAME:
            draft.plan.contest(candidate.statement, new)


def _targets(call: Call, request: ById, group: str | None, part_id: str | None) -> list[Statement]:
    """The active statements that a request points at."""
    statements = find(call, [request.id], request.user_id, group)[request.id]
    if part_id:
        statements = [statement for statement in statements if statement.id == part_id and statement.parent_id]
        if not statements:
            raise NotFoundError(f"The memory {request.id} has no part with the id {part_id}.")
    return present.shown_parts(statements)


def _require_active(statement: Statement, *, racing: bool) -> None:
    if statement.status == "superseded" and racing:
        raise ConflictError(f"This memory has already been replaced by {statement.superseded_by}.")
    if statement.status != "active":
        raise ValidationError(f"This memory is {statement.status}, and only an active one can be changed.")


def _only(statements: Sequence[Statement]) -> Statement:
    if len(statements) > 1:
        raise ValidationError("This memory has several parts; give the part_id of the one to change.")
    return statements[0]


def update(call: Call, request: UpdateMemory) -> r.Memory:
    first = _targets(call, request, request.group, request.part_id)[0]

    def decision(draft: Draft) -> None:
        targets = _targets(call, request, request.group, request.part_id)
        values = request.values
        if request.content:
            values["content"] = learning.as_line_of(_only(targets), request.content)
        for statement in targets:
            if not (statement.status == "proposed" and lessons.is_gated(draft, statement)):
                _require_active(statement, racing=True)
            draft.may_change(statement)
            if request.pinned and request.actor == "agent":
                raise ValidationError("An agent cannot pin a memory.")
            if any(getattr(statement, name) != value for name, value in values.items()):
                draft.change(statement, "updated", **values, said_at=draft.plan.time)
        draft.audit(request.id)

    decide(call, first.user_id, first.group, decision, actor=request.actor, signal="update")
    return current_memory(call, request.id)


def current_memory(call: Call, memory_id: str) -> r.Memory:
    return present.memory(call, find(call, [memory_id], None)[memory_id])


def restore(call: Call, request: OneMemory) -> r.Outcome:
    first = _targets(call, request, request.group, None)[0]

    def decision(draft: Draft) -> OutcomeRecord:
        restored = []
        for statement in _targets(call, request, request.group, None):
            draft.may_change(statement)
            if statement.status == "superseded":
                raise ConflictError(f"This memory was replaced by {statement.superseded_by}; undo that instead.")
            if statement.status in ("deleted", "disabled"):
                restored.append(draft.change(statement, "restored", status="active", said_at=draft.plan.time))
        draft.check_slots(restored)
        return draft.conclude(nothing="There was nothing to restore")

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="restore"))


def memory_feedback(call: Call, request: GiveFeedback) -> r.Outcome:
    pointer = ById(id=request.memory_id or "", user_id=request.user_id)
    first = _targets(call, pointer, request.group, request.part_id)[0]
    judge = call.user(request.user_id)

    def decision(draft: Draft) -> OutcomeRecord:
        check_feedback_rate(draft)
        targets = _targets(call, pointer, request.group, request.part_id)
        _require_active(targets[0], racing=request.signal == "correct")
        in_charge = call.admin and (request.actor == "reviewer" or (request.actor == "user" and not judge))
        shared = not draft.view.group.topic(first.topic).open and not in_charge
        review_id = None
        if shared or (request.signal == "irrelevant" and judge and not first.user_id):
            review_id = _on_shared(draft, request, targets[0])
        else:
            for statement in targets:
                draft.may_change(statement)
            _ON_MEMORY[request.signal](draft, request, targets)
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
                stale=[statement.id for statement in targets],
                cited=[statement.id for statement in targets],
                text=text,
            )
        )
        if review_id:
            message = lessons.SUGGESTED if lessons.is_gated(draft, first) else lessons.PASSED_ON
            return lessons.in_review(draft, review_id, message, receipt_id=receipt_id)
        return draft.conclude(receipt_id=receipt_id)

    owner = first.user_id or judge
    receipt_id = (
        call.owned(ReceiptRecord, "receipt", request.receipt_id, owner or None).id if request.receipt_id else None
    )
    return present.outcome(call, decide(call, owner, first.group, decision, actor=request.actor, signal=request.signal))


def _on_shared(draft: Draft, request: GiveFeedback, target: Statement) -> str | None:
    """A user cannot change what all users see. Returns the id of the review that this opens, if it opens one."""
    if draft.view.group.topic(target.topic).protected:
        return lessons.open_ticket(draft, "policy", target, target.id)
    review_id = None
    if request.signal == "irrelevant" and draft.plan.user_id:
        draft.plan.nudge(target, "demoted", doubts=rank.ASK_AT)  # It sinks for this user only.
    elif request.replacement:
        kept = {name: getattr(target, name) for name in ("applies_to", "name", "provenance")}
        review_id = lessons.propose(draft, Scope.of(target), request.replacement, replaces=target, **kept).id
    else:
        review_id = lessons.ask_to_retire(draft, target)
    lessons.oppose(draft, [target])
    return review_id


def _correct(draft: Draft, request: GiveFeedback, targets: Sequence[Statement]) -> None:
    old = _only(targets)
    text = learning.as_line_of(old, request.replacement or "")
    same = draft.with_text(Scope.of(old), text)
    if same and (same.id != old.id or text == old.content):
        new = learning.reinforce(draft, same)
    else:
        kept = ("parent_id", "slot", "pinned", "occasion", "applies_to", "name", "provenance")
        new = draft.create(Scope.of(old), text, **{name: getattr(old, name) for name in kept})
    draft.retire(old, new)


def _merge(draft: Draft, request: GiveFeedback, targets: Sequence[Statement]) -> None:
    old = _only(targets)
    other = request.duplicate_of or ""
    try:
        kept = present.shown_parts(find(draft.call, [other], old.user_id or None, old.group)[other])[0]
    except NotFoundError:
        raise ValidationError("duplicate_of is not a memory of this user and group.") from None
    if kept.memory_id == old.memory_id or kept.status != "active" or kept.user_id != old.user_id:
        raise ValidationError("duplicate_of must be another active memory of the same user.")
    draft.plan.link(old, kept, "merged")
    draft.plan.nudge(kept, "reinforced", confidence=learning.REINFORCEMENT, evidence=old.evidence)
    if old.pinned and not kept.pinned:
        draft.change(kept, "updated", pinned=True)


def _discard(draft: Draft, request: GiveFeedback, targets: Sequence[Statement]) -> None:
    for statement in targets:
        draft.retire(statement, None)


_ON_MEMORY = {"correct": _correct, "duplicate": _merge, "irrelevant": _discard}
