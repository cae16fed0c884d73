"""Puts something newly said among what is stored: as a repeat, a replacement or a new memory."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from duly.engine import tombstones
from duly.engine.draft import Draft
from duly.schema.claims import Candidate, Claim, Resolution, Verdict
from duly.schema.records import MemoryFields, MemoryRecord
from duly.schema.scope import Scope, Selection, write_scope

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


def reinforce(draft: Draft, memory: MemoryRecord) -> MemoryRecord:
    draft.plan.nudge(memory, "reinforced", confidence=REINFORCEMENT, evidence=1)
    if draft.plan.by_person:
        # Saying it again makes it recent, so that a message from before cannot replace it.
        draft.plan.annotate(memory, said_at=draft.plan.time, ends_at=None)
    return memory


def learn(
    draft: Draft, claim: Claim, scope: Scope, resolution: Resolution, **values: Unpack[MemoryFields]
) -> MemoryRecord:
    """Carry out a resolution. A replacement takes the topic and the paths of what it replaces."""
    if resolution.same:
        # Recalled text comes back in transcripts, so a repeat that a pipeline finds is no evidence.
        memory = resolution.same if draft.plan.run_id else reinforce(draft, resolution.same)
    else:
        heir = next((old for old in resolution.retire if not old.parent_id), None)
        if heir and not draft.view.group.topic(scope.topic).bounded:
            scope, values = Scope.of(heir), {"applies_to": heir.applies_to, "slot": heir.slot, **values}
        values |= {"occasion": claim.occasion, "said_at": claim.said_at}
        memory = draft.create(scope, claim.text, claim.vectors, **values)
    for old in resolution.retire:
        draft.retire(old, memory)
    if resolution.retire:
        name_subject(draft, memory, claim.output)
    for old in resolution.offer:
        if draft.plan.current(old).status == "active":
            draft.plan.contest(old, memory)
    return draft.plan.current(memory)


def name_subject(draft: Draft, memory: MemoryRecord, answer: str | None = None) -> None:
    """Keeps what a fragment is about, which would otherwise be lost with the memories that it replaces."""
    memory = draft.plan.current(memory)
    if memory.source.get("outcome_id") == draft.plan.outcome_id:  # An older memory keeps the one that it has.
        replaced = list(draft.load(memory.supersedes).values())
        subject = draft.call.runtime.interpreter.subject(memory, replaced, answer) if replaced else None
        draft.set_subject(memory, subject)


def own_candidates(draft: Draft, claim: Claim) -> list[Candidate]:
    own: Selection = {name: {} for name, topic in draft.view.group.topics.items() if topic.open and topic.user_scoped}
    return draft.candidates(claim, draft.view.user_id, own)


def forget_named(
    draft: Draft, claim: Claim, what: str, candidates: Sequence[Candidate], *, sure: bool = True
) -> list[MemoryRecord]:
    """Forget the user's memories that these words name, and ask about those that they may. Returns both."""
    older = [candidate for candidate in candidates if candidate.memory.said_at <= claim.said_at]
    verdicts = draft.call.runtime.interpreter.named(what, older)
    named = [candidate.memory for candidate in older if candidate.memory.id in verdicts]
    for memory in named:
        if sure and not memory.pinned and verdicts[memory.id] is Verdict.REPLACED:
            draft.retire(memory, None)
            draft.plan.records.append(tombstones.gone(draft.call, memory))
    for memory in named:
        if draft.plan.current(memory).status == "active":
            draft.plan.contest(memory, None)
    return named


def fill_slot(draft: Draft, scope: Scope, slot: str, text: str | None) -> MemoryRecord | None:
    """Set or clear a profile field or a chip's slot. A pinned value holds until a person confirms."""
    held = next((memory for memory in draft.members(scope) if memory.slot == slot), None)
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


def as_line_of(part: MemoryRecord, text: str) -> str:
    """New text for a profile field may be the bare value."""
    if not (part.parent_id and part.slot) or text.casefold().startswith(f"{part.slot.casefold()}:"):
        return text
    return field_line(part.slot, text)
