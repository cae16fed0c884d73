"""Puts something newly said among what is stored: as a repeat, a replacement or a new memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from duly.core.reconcile import Candidate, Claim, Resolution, resolve
from duly.core.records import Statement
from duly.core.scope import Scope, Selection, write_scope
from duly.language.naming import covers, named_by
from duly.services import marks
from duly.services.draft import Draft

REINFORCEMENT = 0.05


def scope_for(draft: Draft, topic: str, properties: Mapping[str, str]) -> Scope:
    scope = write_scope(draft.view.name, draft.view.group, topic, draft.view.user_id, properties)
    draft.may_write(scope)
    return scope


def rivals(draft: Draft, scope: Scope, properties: Mapping[str, str]) -> Selection:
    """The topics in which a write to this scope may replace something: the same owner's open ones."""
    topics = draft.view.group.writable(scope.user_id, properties)
    return {
        name: {key: properties[key] for key in topic.properties}
        for name, topic in topics.items()
        if topic.user_scoped == bool(scope.user_id) and not topic.summary
    }


def weigh(draft: Draft, claim: Claim, scope: Scope, properties: Mapping[str, str]) -> Resolution:
    candidates = draft.candidates(claim, scope.user_id, rivals(draft, scope, properties))
    return resolve((c.statement for c in candidates), draft.call.runtime.local.judge(claim, candidates))


def reinforce(draft: Draft, statement: Statement) -> Statement:
    draft.plan.nudge(statement, "reinforced", confidence=REINFORCEMENT, evidence=1)
    if draft.plan.by_person:
        # Saying it again makes it recent, so that a message from before cannot replace it.
        draft.plan.annotate(statement, said_at=draft.plan.time)
    return statement


def learn(draft: Draft, claim: Claim, scope: Scope, resolution: Resolution, **values: Any) -> Statement:
    """Carry out a resolution. A replacement takes the topic and the paths of what it replaces."""
    if resolution.same:
        # Recalled text comes back in transcripts, so a repeat that a pipeline finds is no evidence.
        statement = resolution.same if draft.plan.run_id else reinforce(draft, resolution.same)
    else:
        heir = next((old for old in resolution.retire if not old.parent_id), None)
        if heir and not draft.view.group.topic(scope.topic).bounded:
            scope, values = Scope.of(heir), {"applies_to": heir.applies_to, "slot": heir.slot, **values}
        statement = draft.create(
            scope, claim.text, claim.vectors, occasion=claim.occasion, said_at=claim.said_at, **values
        )
    for old in resolution.retire:
        draft.retire(old, statement)
    if resolution.retire:
        name_subject(draft, statement, claim.output)
    for old in resolution.offer:
        if draft.plan.current(old).status == "active":
            draft.plan.contest(old, statement)
    return draft.plan.current(statement)


def name_subject(draft: Draft, statement: Statement, answer: str | None = None) -> None:
    """Keeps what a fragment is about, which would otherwise be lost with the memories that it replaces."""
    statement = draft.plan.current(statement)
    if statement.source.get("outcome_id") == draft.plan.outcome_id:  # An older memory keeps the one that it has.
        replaced = list(draft.load(statement.supersedes).values())
        draft.set_subject(
            statement, draft.call.runtime.local.subject(statement, replaced, answer) if replaced else None
        )


def own_candidates(draft: Draft, claim: Claim) -> list[Candidate]:
    topics = draft.view.group.topics
    return draft.candidates(
        claim, draft.view.user_id, {name: {} for name, t in topics.items() if t.open and t.user_scoped}
    )


def forget_named(draft: Draft, claim: Claim, what: str, candidates: Sequence[Candidate]) -> bool:
    """Forget the user's statements that hold these words. Returns whether there were any."""
    named = [s for s in named_by(what, candidates) if s.said_at <= claim.said_at]
    for statement in named:
        if statement.pinned or not covers(what, statement.content):
            draft.plan.contest(statement, None)
        else:
            draft.retire(statement, None)
            draft.plan.records.append(marks.gone(draft.call, statement))
    return bool(named)


def fill_slot(draft: Draft, scope: Scope, slot: str, text: str | None) -> Statement | None:
    """Set or clear a profile field or a chip's slot. A pinned value holds until a person confirms."""
    held = next((statement for statement in draft.members(scope) if statement.slot == slot), None)
    if held and held.content == text:
        return reinforce(draft, held)
    if held and held.pinned:
        draft.plan.contest(held, draft.create(scope, text, slot=slot, status="proposed") if text else None)
        return None
    new = draft.create(scope, text, slot=slot) if text else None
    if held:
        draft.retire(held, new)
    return new


def field_line(name: str, value: str) -> str:
    return f"{name}: {value}"


def as_line_of(part: Statement, text: str) -> str:
    """New text for a profile field may be the bare value."""
    if not (part.parent_id and part.slot) or text.casefold().startswith(f"{part.slot.casefold()}:"):
        return text
    return field_line(part.slot, text)
