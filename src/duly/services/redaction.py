"""Removes the text of statements from every place that it was copied to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from duly.core.records import FeedbackRecord, ReceiptRecord, Statement, new_id
from duly.language.words import text_key
from duly.services import marks, queue
from duly.services.call import Call
from duly.services.runtime import Runtime
from duly.store.session import Session

_PENDING = "scrub"
_SHORTEST_QUOTE = 8


def mark_for_scrub(session: Session) -> None:
    session.set_fact(_PENDING, new_id())


def scrub(runtime: Runtime) -> None:
    """Finish an erasure. The marker commits with it and goes only once the files are clean."""
    with runtime.database.peek() as session:
        pending = session.fact(_PENDING)
    if pending:
        runtime.database.scrub()
        with runtime.database.write() as session:
            session.drop_fact(_PENDING, pending)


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
    mark_for_scrub(session)


def _redact_runs(
    session: Session, whose: dict[str, Any], origins: set[str], quotes: Callable[[object], bool], group: str | None
) -> None:
    for run in session.runs.scan(status__ne="completed", **whose):
        kept = [
            item
            for item in run.items
            if run.group != group and origins.isdisjoint(item.get("origins", ())) and not quotes(item["text"])
        ]
        if len(kept) < len(run.items):
            queue.strip(session, run, kept, "It was erased.")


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
