"""Removes text from every place that it was copied to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from duly.core import results as r
from duly.core.plan import Plan
from duly.core.records import SHARED, FeedbackRecord, ReceiptRecord, RunRecord, Stance, Statement, new_id
from duly.core.requests.admin import OneUser
from duly.core.scope import Scope
from duly.language.words import text_key
from duly.services import lessons, marks
from duly.services.call import Call
from duly.services.commit import apply, decide, save
from duly.services.draft import Draft
from duly.services.runtime import Runtime
from duly.store.session import TABLES, Session

_PENDING = "scrub"
_ERASED = "Its user was erased."
_SHORTEST_QUOTE = 8


def scrub(runtime: Runtime) -> None:
    """Finish an erasure. The marker commits with it and goes only once the files are clean."""
    with runtime.database.peek() as session:
        pending = session.fact(_PENDING)
    if pending:
        runtime.database.scrub()
        with runtime.database.write() as session:
            session.drop_fact(_PENDING, pending)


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
        session.set_fact(_PENDING, new_id())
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
    theirs = session.statements.find(contributor=user_id)
    others = session.stances.among("id", {*supported, *(s.id for s in theirs)}, supports=True, user_id__ne=user_id)
    doomed = {}
    for statement in theirs:
        # What a reviewer rewrote is the reviewer's. Only its earlier versions hold the user's words.
        versions = session.versions.find(order=("version",), statement_id=statement.id)
        if statement.id in supported and text_key(versions[0].state["content"]) not in text_key(statement.content):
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


def erase_statements(
    call: Call, session: Session, user_id: str, doomed: Sequence[Statement], group: str | None = None
) -> None:
    """Erase statements and blank what was said around them. With `group`, all that was said in that group."""
    ids = {statement.id for statement in doomed}
    versions = session.versions.among("statement_id", ids)
    texts = {text_key(version.state["content"]) for version in versions}
    causes = {key for version in versions if (key := version.source.get("outcome_id"))}
    quotes = _quoting(set() if group else texts)
    # A shared memory may have been shown to anyone.
    whose: dict[str, Any] = {"user_id": user_id} if user_id else {}

    causes |= {stance.outcome_id for stance in session.stances.among("id", ids)}
    receipt_ids = {o.receipt_id for o in session.outcomes.among("id", causes)}
    for receipt in session.receipts.scan(**whose):
        shown = any(entry["id"] in ids for entry in receipt.shown)
        if shown or receipt.id in receipt_ids or receipt.group == group or quotes(_said(receipt)):
            receipt_ids.add(receipt.id)
            session.save([replace(receipt, query="", output=None, goal=None, steps=[], metadata={})])
    receipt_ids.discard(None)
    for given in session.feedback.scan(**whose):
        linked = given.id in causes or given.receipt_id in receipt_ids or ids.intersection(given.cited)
        if given.text and (linked or given.group == group or quotes(_said(given))):
            session.save([replace(given, text={})])

    session.stances.delete_among("id", ids)
    session.reviews.delete_among("statement_id", ids, kind__ne="ticket")
    session.versions.delete_among("statement_id", ids)
    session.statements.delete_among("id", ids)
    _blank_occasions(session, whose, quotes)
    _redact_runs(session, whose, {origin for statement in doomed for origin in statement.origins}, quotes, group)
    session.save(marks.erased(call, doomed, versions))
    session.set_fact(_PENDING, new_id())


def _redact_runs(
    session: Session, whose: dict[str, Any], origins: set[str], quotes: Callable[[object], bool], group: str | None
) -> None:
    """Drop the text from runs that have not finished, and fence off any worker that already holds it."""
    for run in session.runs.scan(status__ne="completed", **whose):
        kept = [
            item
            for item in run.items
            if run.group != group and origins.isdisjoint(item.get("origins", ())) and not quotes(item["text"])
        ]
        if len(kept) < len(run.items):
            values = {
                "items": kept,
                "attempt": run.attempt + 1,
                "skipped": [*run.skipped, {"reason": "It was erased."}],
            }
            session.runs.update(values, user_id=run.user_id, id=run.id)


def _said(record: ReceiptRecord | FeedbackRecord) -> object:
    if isinstance(record, FeedbackRecord):
        return record.text
    return [record.query, record.output, record.goal, record.steps, record.metadata]


def _quoting(texts: set[str]) -> Callable[[object], bool]:
    """A test of whether any text within a JSON value repeats one of `texts`."""
    needles = [text for text in texts if len(text) >= _SHORTEST_QUOTE]

    def quotes(value: object) -> bool:
        if isinstance(value, dict):
            return quotes([*value, *value.values()])
        if isinstance(value, list):
            return any(map(quotes, value))
        return isinstance(value, str) and any(map(text_key(value).__contains__, needles))

    return quotes


def _blank_occasions(session: Session, whose: dict[str, Any], quotes: Callable[[object], bool]) -> None:
    for statement in session.statements.scan(**whose, occasion__ne=None):
        if quotes(statement.occasion):
            blank = {"occasion": None, "occasion_vector": None}
            session.retire_caches(statement.user_id)
            session.statements.update(blank, user_id=statement.user_id, id=statement.id)
            versions = session.versions.find(statement_id=statement.id)
            session.save(replace(version, state=version.state | {"occasion": None}) for version in versions)
