"""Erases a user, and what they contributed to shared memories."""

from dataclasses import replace

from duly.core import results as r
from duly.core.plan import Plan
from duly.core.records import SHARED, RunRecord, Stance, Statement
from duly.core.requests.admin import OneUser
from duly.core.scope import Scope
from duly.language.words import text_key
from duly.services import lessons
from duly.services.call import Call
from duly.services.commit import apply, decide, save
from duly.services.draft import Draft
from duly.services.redaction import erase_statements, mark_for_scrub, scrub
from duly.store.session import TABLES, Session

_ERASED = "Its user was erased."


def erase_user(call: Call, request: OneUser) -> r.Erasure:
    user_id = call.user(request.user_id)
    call.stamps(user_id)
    with call.write() as session:
        session.lock(SHARED)
        session.lock(user_id)
        pending = session.runs.find(user_id=user_id, status__in=["running", "in_buffer"])
        shared, orphans = _erase_contributions(call, session, user_id)
        memories = session.statements.count(session.statements.one_per_memory(None), user_id=user_id)
        judged = session.feedback.find(judge=user_id, user_id__ne=user_id)
        session.feedback.delete_among("id", [row.id for row in judged], judge=user_id)
        removed = {
            table.name.removeprefix("duly_"): session.rows(kind).delete(user_id=user_id)
            for kind, table in TABLES.items()
        }
        erased = r.Erasure.model_validate(
            {**removed, "memories": memories + shared, "feedback": removed["feedback"] + len(judged)}
        )
        session.runs.add(*map(_cancelled, pending))
        for run in pending:  # Pieces that came with no user may have been merged into it.
            session.runs.update({"status": "failed", "error": _ERASED}, merged_into=run.id)
        # The entry names the user by a keyed hash, which proves the erasure to whoever knows the id.
        save(session, call.trail(SHARED, erased.model_dump_json(), [call.runtime.digest("user", user_id)]))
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


def _erase_contributions(call: Call, session: Session, user_id: str) -> tuple[int, list[tuple[Statement, Stance]]]:
    """Erase the shared statements that hold this user's words, and disable lessons that only they supported.

    Returns how many were erased, and the other users' support for those.
    """
    supported = [stance.id for stance in session.stances.find(user_id=user_id, supports=True)]
    edits = session.versions.find(*session.versions.holds("source", {"contributor": user_id}), user_id=SHARED)
    edited = session.statements.among("id", {version.statement_id for version in edits})
    theirs = list({s.id: s for s in (*session.statements.find(contributor=user_id), *edited)}.values())
    reviewed = {review.id for review in session.reviews.among("id", [s.id for s in theirs], kind="lesson")}
    others = session.stances.among("id", {*supported, *(s.id for s in theirs)}, supports=True, user_id__ne=user_id)
    doomed = {}
    for statement in theirs:
        # What a reviewer rewrote is the reviewer's. Only its earlier versions hold the user's words.
        versions = session.versions.find(order=("version",), statement_id=statement.id)
        if statement.id in reviewed and text_key(versions[0].state["content"]) not in text_key(statement.content):
            kept = {"content": statement.content, "name": None}
            session.save(replace(version, state=version.state | kept) for version in versions)
            session.statements.update(
                {"contributor": None, "name": None, "provenance": {}}, user_id=SHARED, id=statement.id
            )
        else:
            doomed[statement.id] = statement
    if doomed:
        erase_statements(call, session, SHARED, list(doomed.values()))
    plan = Plan(SHARED, "reviewer", "erasure", purges=True)
    for lesson in session.statements.among("id", set(supported) - {stance.id for stance in others}):
        if lesson.status in ("active", "proposed") and session.reviews.update({"status": "rejected"}, id=lesson.id):
            plan.change(lesson, "disabled", status="disabled")
    if theirs or supported:
        apply(call, session, plan)
    return len(doomed), [
        (doomed[s.id], s) for s in others if s.id in doomed and doomed[s.id].status in ("active", "proposed")
    ]


def _propose_again(call: Call, lesson: Statement, stance: Stance) -> None:
    """The lesson was in the erased user's words, so another supporter's own go through the gate afresh."""

    def decision(draft: Draft) -> None:
        text, scope = stance.text or "", Scope.of(lesson)
        lessons.propose(draft, scope, text, trusted=stance.trusted, applies_to=lesson.applies_to)

    if stance.text:
        decide(call, stance.user_id, lesson.group, decision, signal="erasure")
