"""Forgetting, which can be undone, and erasure, which cannot."""

from collections.abc import Sequence
from dataclasses import replace

from duly.core import results as r
from duly.core.errors import ValidationError
from duly.core.messages import count
from duly.core.records import Mark, OutcomeRecord, Statement
from duly.core.requests.memories import Forget, OneMemory
from duly.core.scope import selects
from duly.language.sameness import gist
from duly.language.words import fold
from duly.services import lessons, marks, present, redaction
from duly.services.call import Call
from duly.services.commit import decide
from duly.services.draft import Draft
from duly.services.lookup import find, find_as_engram, lineage
from duly.store.session import Session


def forget(call: Call, request: Forget) -> r.Outcome:
    user_id, group = call.user(request.user_id), request.group
    if request.everything and not (user_id or request.provenance):
        raise ValidationError("Without memory_ids, forget needs a user_id.")
    if request.hard and request.actor == "agent":
        raise ValidationError("An agent may forget only softly.")
    if request.memory_ids:
        named = [statements[0] for statements in find(call, request.memory_ids, request.user_id, group).values()]
        if len({(s.user_id, s.group) for s in named}) > 1:
            raise ValidationError("One forget covers the memories of one user and one group.")
        user_id, group = named[0].user_id, named[0].group

    def decision(draft: Draft) -> OutcomeRecord:
        if request.everything:
            targets = _everything(draft, request)
        else:
            targets = [s for found in find(call, request.memory_ids, request.user_id).values() for s in found]
        if targets and not request.hard and all(lessons.needs_review(draft, s.topic) for s in targets):
            reviews = [lessons.ask_to_retire(draft, statement) for statement in targets]
            return lessons.in_review(draft, reviews[0], lessons.PASSED_ON)
        for statement in targets:
            draft.may_change(statement)
        if request.hard:
            return _erase(draft, targets, whole=request.everything and not (request.properties or request.provenance))
        for statement in targets:
            if request.everything:
                draft.plan.change(statement, "deleted", status="deleted")
            elif statement.status == "active":
                draft.retire(statement, None)
        replaced = any(statement.status == "superseded" for statement in targets)
        return draft.conclude(nothing="It has already been replaced" if replaced else "There was nothing to forget")

    outcome = decide(call, user_id, group, decision, actor=request.actor, signal="forget")
    if request.hard:
        redaction.scrub(call.runtime)
    return present.outcome(call, outcome)


def erase_memory(call: Call, request: OneMemory) -> r.Empty:
    find_as_engram(call, request)
    forget(call, Forget(memory_ids=[request.id], hard=True))
    return r.Empty()


def _everything(draft: Draft, request: Forget) -> list[Statement]:
    view = draft.view
    keys = set(request.properties)
    if unknown := keys - set(view.group.property_names):
        raise ValidationError(f'No topic of this group is scoped by the property "{min(unknown)}".')
    topics = {name: t for name, t in view.group.topics.items() if keys <= set(t.properties)}
    selection = {name: request.properties for name, topic in topics.items() if not topic.protected or view.call.admin}
    with view.call.peek() as session:
        found = session.statements.find(user_id=view.user_id, group=view.name)
    if not (keys or request.provenance):
        draft.plan.records.append(Mark(user_id=view.user_id, id=marks.clean_slate(view.call, view.name)))
    return [
        statement
        for statement in found
        if selects(selection, statement)
        and request.provenance.items() <= statement.provenance.items()
        and (request.hard or statement.status in ("active", "proposed"))
        and not (statement.pinned and request.actor == "agent")
    ]


def _erase(draft: Draft, targets: Sequence[Statement], *, whole: bool) -> OutcomeRecord:
    plan = draft.plan
    twins = [] if whole else [twin for statement in targets for twin in draft.twins(statement)]
    with draft.call.peek() as session:
        doomed = lineage(session, [*targets, *twins], successors=False)
        doomed += [] if whole else _inactive_copies(session, draft, doomed, targets)
    for statement in doomed:
        plan.report(replace(statement, version=0), "deleted", statement.version)
    plan.purges = True
    plan.also_locks = {statement.user_id for statement in doomed}
    group = draft.view.name if whole else None
    draft.effects.append(lambda session: redaction.erase_statements(draft.call, session, plan.user_id, doomed, group))
    erased = len({statement.memory_id for statement in doomed})
    return draft.conclude(message=f"Erased {count(erased)} for good.")


def _inactive_copies(
    session: Session, draft: Draft, doomed: Sequence[Statement], targets: Sequence[Statement]
) -> list[Statement]:
    """The same words, forgotten or replaced on an earlier occasion."""

    def key(statement: Statement) -> object:
        return gist(statement.content, fold(statement.user_id)), frozenset(statement.properties.items())

    known, erased = {statement.id for statement in doomed}, set(map(key, targets))
    view = draft.view
    inactive = session.statements.scan(user_id=view.user_id, group=view.name, status__in=["deleted", "superseded"])
    topics = {s.topic for s in targets} | {name for name, topic in view.group.topics.items() if topic.open}
    return [s for s in inactive if s.id not in known and s.topic in topics and key(s) in erased]
