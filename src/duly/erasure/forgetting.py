"""Forgetting, which can be undone, and erasure, which cannot."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from duly.engine import present, tombstones
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.lookup import find, find_as_engram, lineage
from duly.engine.messages import count
from duly.erasure import redaction
from duly.lessons import promotion
from duly.schema import results as r
from duly.schema.errors import ValidationError
from duly.schema.records import SHARED, MemoryRecord, OutcomeRecord, Tombstone, now
from duly.schema.requests.memories import Forget, OneMemory
from duly.schema.scope import selects
from duly.store.session import Session
from duly.text.sameness import gist
from duly.text.words import fold

EVERYTHING = "Should I forget everything that I know about you?"
_ROLLBACK = timedelta(days=1)


def forget(call: Call, request: Forget) -> r.Outcome:
    user_id, group = call.user(request.user_id), request.group
    if request.everything and not (user_id or request.provenance):
        raise ValidationError("Without memory_ids, forget needs a user_id.")
    if request.hard and request.actor == "agent":
        raise ValidationError("An agent may forget only softly.")
    if request.memory_ids:
        named = [memories[0] for memories in find(call, request.memory_ids, request.user_id, group).values()]
        if len({(m.user_id, m.group) for m in named}) > 1:
            raise ValidationError("One forget covers the memories of one user and one group.")
        user_id, group = named[0].user_id, named[0].group

    def decision(draft: Draft) -> OutcomeRecord:
        if request.everything:
            targets = _everything(draft, request)
        else:
            targets = [m for found in find(call, request.memory_ids, request.user_id).values() for m in found]
        if targets and not request.hard and all(promotion.needs_review(draft, m.topic) for m in targets):
            reviews = [promotion.ask_to_retire(draft, memory) for memory in targets]
            return promotion.in_review(draft, reviews[0], promotion.PASSED_ON)
        for memory in targets:
            draft.may_change(memory)
        if request.hard:
            return _erase(draft, targets, whole=request.everything and not (request.properties or request.provenance))
        for memory in targets:
            if request.everything:
                draft.plan.change(memory, "deleted", status="deleted")
            elif memory.status == "active":
                draft.retire(memory, None)
        replaced = any(memory.status == "superseded" for memory in targets)
        return draft.conclude(nothing="It has already been replaced" if replaced else "There was nothing to forget")

    outcome = decide(call, user_id, group, decision, actor=request.actor, signal="forget")
    if request.hard:
        redaction.scrub(call.runtime)
    return present.outcome(call, outcome)


def all_of_user(draft: Draft) -> list[MemoryRecord]:
    """The user's own active memories in the group, as the plan leaves them. The oldest come first."""
    topics = draft.view.group.topics
    stored = draft.view.index(draft.plan.user_id).members({name: {} for name, topic in topics.items() if topic.open})
    return sorted(draft.live(stored, lambda m: m.user_id != SHARED), key=lambda m: m.said_at)


def forget_all(draft: Draft, memories: Sequence[MemoryRecord]) -> None:
    """What a user has asked for in a chat, and then confirmed."""
    for memory in memories:
        draft.plan.change(memory, "deleted", status="deleted")
        draft.plan.records.append(tombstones.gone(draft.call, memory))


def erase_memory(call: Call, request: OneMemory) -> r.Empty:
    first = find_as_engram(call, request)[0]
    if first.supersedes and "run_id" in first.source and now() - first.created_at < _ROLLBACK:
        decide(call, first.user_id, first.group, lambda draft: _release_replaced(draft, first.id), signal="restore")
    forget(call, Forget(memory_ids=[request.id], hard=True))
    return r.Empty()


def _release_replaced(draft: Draft, memory_id: str) -> None:
    """Engram's clients roll a run back by deleting what it created. In Engram that leaves the earlier fact, so here it
    comes back, or passes to the memory that has since replaced this one."""
    if memory := draft.get(memory_id):
        draft.may_change(memory)
        later = draft.get(memory.superseded_by)
        for old in draft.load(memory.supersedes).values():
            if later:
                draft.plan.link(old, later)
            else:
                draft.change(old, "restored", status="active", superseded_by=None)
        draft.plan.annotate(memory, supersedes=[])
    draft.conclude()


def _everything(draft: Draft, request: Forget) -> list[MemoryRecord]:
    view = draft.view
    keys = set(request.properties)
    if unknown := keys - set(view.group.property_names):
        raise ValidationError(f'No topic of this group is scoped by the property "{min(unknown)}".')
    topics = {name: t for name, t in view.group.topics.items() if keys <= set(t.properties)}
    selection = {name: request.properties for name, topic in topics.items() if not topic.protected or view.call.admin}
    with view.call.peek() as session:
        found = session.memories.find(user_id=view.user_id, group=view.name)
    if not (keys or request.provenance):
        draft.plan.records.append(Tombstone(user_id=view.user_id, id=tombstones.clean_slate(view.call, view.name)))
    return [
        memory
        for memory in found
        if selects(selection, memory)
        and request.provenance.items() <= memory.provenance.items()
        and (request.hard or memory.status in ("active", "proposed"))
        and not (memory.pinned and request.actor == "agent")
    ]


def _erase(draft: Draft, targets: Sequence[MemoryRecord], *, whole: bool) -> OutcomeRecord:
    plan = draft.plan
    twins = [] if whole else [twin for memory in targets for twin in draft.twins(memory)]
    with draft.call.peek() as session:
        doomed = lineage(session, [*targets, *twins], successors=False)
        doomed += [] if whole else _inactive_copies(session, draft, doomed, targets)
    for memory in doomed:
        plan.report(replace(memory, version=0), "deleted", memory.version)
    plan.purges = True
    plan.also_locks = {memory.user_id for memory in doomed}
    group = draft.view.name if whole else None
    draft.effects.append(lambda session: redaction.erase_memories(draft.call, session, plan.user_id, doomed, group))
    erased = len({memory.memory_id for memory in doomed})
    return draft.conclude(message=f"Erased {count(erased)} for good.")


def _inactive_copies(
    session: Session, draft: Draft, doomed: Sequence[MemoryRecord], targets: Sequence[MemoryRecord]
) -> list[MemoryRecord]:
    """The same words, forgotten or replaced on an earlier occasion."""

    def key(memory: MemoryRecord) -> object:
        return gist(memory.content, fold(memory.user_id)), frozenset(memory.properties.items())

    known, erased = {memory.id for memory in doomed}, set(map(key, targets))
    view = draft.view
    inactive = session.memories.scan(user_id=view.user_id, group=view.name, status__in=["deleted", "superseded"])
    topics = {m.topic for m in targets} | {name for name, topic in view.group.topics.items() if topic.open}
    return [m for m in inactive if m.id not in known and m.topic in topics and key(m) in erased]
