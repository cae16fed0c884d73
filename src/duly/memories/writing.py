"""Direct writes: remember, update, restore and disable."""

from typing import Any

from duly.engine import present, reconcile
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.lookup import find, only_part, require_active, targets_of
from duly.lessons import contradictions, promotion
from duly.schema import results as r
from duly.schema.claims import Claim, Verdict
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.records import MemoryRecord, OutcomeRecord, Vectors
from duly.schema.requests.memories import OneMemory, Remember, UpdateMemory
from duly.schema.scope import Scope


def remember(call: Call, request: Remember) -> r.Outcome:
    vectors = Vectors(call.runtime.embedder.embed([request.content])[0])
    pinned = request.pinned and request.actor != "agent"
    described = request.model_dump(include={"applies_to", "name", "provenance", "expires_at"})
    user_id = call.user(request.user_id)

    def decision(draft: Draft) -> OutcomeRecord:
        topic = request.topic or draft.view.default_topic(request.properties)
        if promotion.needs_review(draft, topic):
            scope = promotion.lesson_scope(draft, topic, request.properties)
            lesson = promotion.propose(draft, scope, request.content, **described)
            return promotion.in_review(draft, lesson.id, promotion.SUGGESTED)
        scope = reconcile.scope_for(draft, topic, request.properties)
        if same := draft.with_text(scope, request.content):
            reconcile.reinforce(draft, same)
            if request.expires_at and request.expires_at != same.expires_at:
                draft.may_change(same)
                draft.change(same, "updated", expires_at=request.expires_at)
            # A memory with no paths applies everywhere, so a repeat can only widen them.
            both = same.applies_to and request.applies_to
            paths = list(dict.fromkeys(same.applies_to + request.applies_to)) if both else []
            if (pinned and not same.pinned) or paths != same.applies_to:
                draft.may_change(same)
                draft.change(same, "updated", pinned=pinned or same.pinned, applies_to=paths)
        else:
            draft.credit(topic, user_id)
            new = draft.create(scope, request.content, vectors, pinned=pinned, **described)
            if promotion.is_gated(draft, new):
                contradictions.mark(draft, new)
            else:
                _warn_of_pins(draft, new, vectors)
        return draft.conclude()

    return present.outcome(call, decide(call, user_id, request.group, decision, actor=request.actor, signal="remember"))


def _warn_of_pins(draft: Draft, new: MemoryRecord, vectors: Vectors) -> None:
    """Remembering replaces nothing, but a clash with a pinned memory is shown."""
    index = draft.view.index(new.user_id)
    if not any(memory.pinned for memory in list(index.marked.values())):
        return
    claim = Claim(new.content, vectors, explicit=False)
    selection = reconcile.rivals(draft, Scope.of(new), new.properties)
    candidates = [c for c in draft.candidates(claim, new.user_id, selection) if c.memory.id != new.id]
    verdicts = draft.call.runtime.interpreter.judge(claim, candidates)
    for candidate in candidates:
        if candidate.memory.pinned and verdicts.get(candidate.memory.id, Verdict.SAME) is not Verdict.SAME:
            draft.plan.contest(candidate.memory, new)


def update(call: Call, request: UpdateMemory) -> r.Memory:
    first = targets_of(call, request, request.group, request.part_id)[0]

    def decision(draft: Draft) -> None:
        targets = targets_of(call, request, request.group, request.part_id)
        values = request.values
        if request.content:
            draft.credit(first.topic, call.user(request.user_id))
            values["content"] = reconcile.as_line_of(only_part(targets), request.content)
        renewed = request.content or request.pinned
        anew: dict[str, Any] = {"said_at": draft.plan.time, "ends_at": None} if renewed else {}
        for memory in targets:
            if not (memory.status == "proposed" and promotion.is_gated(draft, memory)):
                require_active(memory, racing=True)
            draft.may_change(memory)
            if request.pinned and request.actor == "agent":
                raise ValidationError("An agent cannot pin a memory.")
            if any(getattr(memory, name) != value for name, value in values.items()):
                draft.change(memory, "updated", **(values | anew))
        draft.audit(request.id)

    decide(call, first.user_id, first.group, decision, actor=request.actor, signal="update")
    return current_memory(call, request.id)


def current_memory(call: Call, memory_id: str) -> r.Memory:
    return present.as_memory(call, find(call, [memory_id], None)[memory_id])


def restore(call: Call, request: OneMemory) -> r.Outcome:
    first = targets_of(call, request, request.group, None)[0]

    def decision(draft: Draft) -> OutcomeRecord:
        restored = []
        for memory in targets_of(call, request, request.group, None):
            draft.may_change(memory)
            if memory.status == "superseded":
                raise ConflictError(f"This memory was replaced by {memory.superseded_by}; undo that instead.")
            if memory.status in ("deleted", "disabled") and promotion.is_gated(draft, memory):
                promotion.restore(draft, memory)
            elif memory.status in ("deleted", "disabled"):
                restored.append(draft.change(memory, "restored", status="active", said_at=draft.plan.time))
        draft.check_slots(restored)
        return draft.conclude(nothing="There was nothing to restore")

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="restore"))


def disable(call: Call, request: OneMemory) -> r.Outcome:
    first = targets_of(call, request, request.group, None)[0]

    def decision(draft: Draft) -> OutcomeRecord:
        [lesson, *_] = targets_of(call, request, request.group, None)
        if not promotion.is_gated(draft, lesson):
            raise ConflictError("Only a lesson can be disabled; forget any other memory.")
        require_active(lesson, racing=True)
        draft.change(lesson, "disabled", status="disabled")
        return draft.conclude()

    return present.outcome(call, decide(call, first.user_id, first.group, decision, signal="disable"))
