"""Erases a user, and what they contributed to shared memories."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from duly.engine import present, tombstones
from duly.engine.call import Call
from duly.engine.commit import apply, decide, save
from duly.engine.draft import Draft
from duly.engine.plan import Plan
from duly.erasure.redaction import erase_memories, mark_for_scrub, scrub
from duly.lessons import overrides, promotion
from duly.schema import results as r
from duly.schema.records import SHARED, MemoryRecord, RunRecord, Stance, Tombstone, now
from duly.schema.requests.admin import OneUser
from duly.schema.scope import Scope
from duly.store.session import TABLES, Session
from duly.text.words import text_key

_ERASED = "Its user was erased."
USER_ERASED = "erased"  # The result of an idempotency key that has outlived its user.


def erase_user(call: Call, request: OneUser, at: datetime | None = None) -> r.Erasure:
    """`at` is when the user was erased elsewhere, if an import is repeating that."""
    user_id = call.user(request.user_id)
    call.stamps(user_id)
    with call.write() as session:
        session.lock(SHARED)
        session.lock(user_id)
        pending = session.runs.find(user_id=user_id, status__in=["running", "in_buffer"])
        shared, orphans = _erase_contributions(call, session, user_id)
        own = session.memories.count_whole(user_id=user_id)
        judged = session.feedback.find(judge=user_id, user_id__ne=user_id)
        session.feedback.delete_among("id", [row.id for row in judged], judge=user_id)
        supported = {key for (key,) in session.outcomes.columns("review_id", user_id=user_id) if key}
        used_keys = session.idempotency.find(user_id=user_id)
        removed = {
            table.name.removeprefix("duly_"): session.rows(kind).delete(user_id=user_id)
            for kind, table in TABLES.items()
        }
        for review_id in supported:
            overrides.close_if_unsupported(session, review_id)
        erased = r.Erasure.model_validate(
            {**removed, "memories": own + shared, "feedback": removed["feedback"] + len(judged)}
        )
        # A key is a keyed hash that names nobody. Without it, a late retry would store the text again.
        session.idempotency.add(*(replace(k, user_id=SHARED, request_hash="", result=USER_ERASED) for k in used_keys))
        session.runs.add(*map(_cancelled, pending))
        for run in pending:  # Pieces that came with no user may have been merged into it.
            session.runs.update({"status": "failed", "error": _ERASED}, merged_into=run.id)
        # The entry names the user by a keyed hash, which proves the erasure to whoever knows the id.
        save(session, call.trail(SHARED, erased.model_dump_json(), [call.runtime.digest("user", user_id)]))
        session.save([Tombstone(user_id=SHARED, id=tombstones.of_user(call, user_id), created_at=at or now())])
        mark_for_scrub(session)
    call.runtime.cache.drop(call.project_id, user_id)
    for lesson, stance in orphans:
        _propose_again(Call(call.runtime, replace(call.caller, user_id=None), call.action), lesson, stance)
    scrub(call.runtime)
    return erased


def _cancelled(run: RunRecord) -> RunRecord:
    """All that stays of an erased user's unfinished run: its id, and why it failed."""
    return RunRecord(
        user_id=SHARED,
        id=run.id,
        group=run.group,
        input_type=run.input_type,
        steps=[],
        items=[],
        status="failed",
        error=_ERASED,
    )


@dataclass(frozen=True)
class _Contributions:
    """What one user has given to the shared memories."""

    in_their_words: list[MemoryRecord]
    reworded: list[MemoryRecord]  # By a reviewer, so that only the earlier versions hold the user's words.
    only_theirs: list[MemoryRecord]  # Lessons in other words that nobody else supports.
    other_support: list[Stance]


def _contributions(session: Session, user_id: str) -> _Contributions:
    supported = {stance.id for stance in session.stances.find(user_id=user_id, supports=True)}
    edits = session.versions.find(*session.versions.holds("source", {"contributor": user_id}), user_id=SHARED)
    edited = session.memories.among("id", {version.statement_id for version in edits})
    theirs = {m.id: m for m in (*session.memories.find(contributor=user_id), *edited)}
    reviewed = {review.id for review in session.reviews.among("id", {*theirs, *supported}, kind="lesson")}
    first = {v.statement_id: v.state["content"] for v in session.versions.among("statement_id", theirs, version=1)}
    reworded = {
        key for key in reviewed & set(theirs) if text_key(first.get(key, "")) not in text_key(theirs[key].content)
    }
    doomed = set(theirs) - reworded
    others = session.stances.among("id", {*supported, *theirs}, supports=True, user_id__ne=user_id)
    alone = (supported & reviewed) - doomed - {stance.id for stance in others}
    return _Contributions(
        [theirs[key] for key in doomed],
        [theirs[key] for key in reworded],
        session.memories.among("id", alone, status__in=["active", "proposed"]),
        others,
    )


def preview(call: Call, request: OneUser) -> r.MemoryList:
    with call.read() as session:
        found = _contributions(session, call.user(request.user_id))
        live = [memory for memory in (*found.in_their_words, *found.only_theirs) if memory.status == "active"]
        return present.memory_list(call, session, sorted(live, key=lambda m: m.created_at))


def _erase_contributions(call: Call, session: Session, user_id: str) -> tuple[int, list[tuple[MemoryRecord, Stance]]]:
    """Erase the shared memories that hold this user's words, and disable lessons that only they supported.

    Returns how many were erased, and the other users' support for those.
    """
    found = _contributions(session, user_id)
    anonymous: dict[str, Any] = {"contributor": None, "name": None, "provenance": {}}
    for memory in found.reworded:
        kept = {"content": memory.content, "name": None}
        versions = session.versions.find(statement_id=memory.id)
        session.save(replace(version, state=version.state | kept) for version in versions)
        session.memories.update(anonymous, user_id=SHARED, id=memory.id)
    if found.in_their_words:
        # A supporter's proposal is in their own words, even where those are the same.
        spared = {stance.outcome_id for stance in found.other_support}
        erase_memories(call, session, SHARED, found.in_their_words, spared=spared)
    plan = Plan(SHARED, "reviewer", "erasure", purges=bool(found.in_their_words or found.reworded))
    for lesson in session.memories.among("id", [memory.id for memory in found.only_theirs]):
        session.reviews.update({"status": "rejected"}, id=lesson.id)
        plan.change(lesson, "disabled", status="disabled")
    apply(call, session, plan)  # Even an empty one, so that a promotion that counted this user starts again.
    live = {m.id: m for m in found.in_their_words if m.status in ("active", "proposed")}
    return len(found.in_their_words), [(live[stance.id], stance) for stance in found.other_support if stance.id in live]


def _propose_again(call: Call, lesson: MemoryRecord, stance: Stance) -> None:
    """The lesson was in the erased user's words, so another supporter's own go through the gate afresh."""

    def decision(draft: Draft) -> None:
        text, scope = stance.text or "", Scope.of(lesson)
        promotion.propose(draft, scope, text, trusted=stance.trusted, applies_to=lesson.applies_to)

    if stance.text:
        decide(call, stance.user_id, lesson.group, decision, signal="erasure")
