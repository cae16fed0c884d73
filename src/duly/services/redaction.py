"""Removes the text of statements from every place that it was copied to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from duly.core.records import FeedbackRecord, ReceiptRecord, Statement, VersionRecord, new_id
from duly.language.words import text_key
from duly.services import marks, queue
from duly.services.call import Call
from duly.services.runtime import Runtime
from duly.store.session import Session

_PENDING = "scrub"
_SHORTEST_QUOTE = 8


class _Quotes:
    """Finds the erased texts in what was said. Users other than the authors can have quoted only what was shown."""

    def __init__(self, owner: str, doomed: Sequence[Statement], versions: Sequence[VersionRecord]) -> None:
        contributors = (*(s.contributor for s in doomed), *(v.source.get("contributor") for v in versions))
        self.authors = {owner, *filter(None, contributors)}
        texts = [(text_key(v.state["content"]), v.state["status"]) for v in versions]
        self._all = {text for text, _ in texts if len(text) >= _SHORTEST_QUOTE}
        self._shown = self._all & {text for text, status in texts if status == "active"}

    def found(self, user_id: str, value: object) -> bool:
        """Whether any text within one user's JSON value repeats one of them."""
        if isinstance(value, dict):
            return self.found(user_id, [*value, *value.values()])
        if isinstance(value, list):
            return any(self.found(user_id, inner) for inner in value)
        texts = self._all if user_id in self.authors else self._shown
        return isinstance(value, str) and any(map(text_key(value).__contains__, texts))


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
    causes = {key for version in versions if (key := version.source.get("outcome_id"))}
    quotes = _Quotes(user_id, doomed, [] if group else versions)
    # A shared memory may have been shown to anyone.
    whose: dict[str, Any] = {"user_id": user_id} if user_id else {}

    causes |= {stance.outcome_id for stance in session.stances.among("id", ids)}
    receipt_ids = {o.receipt_id for o in session.outcomes.among("id", causes)}
    for receipt in session.receipts.scan(**whose):
        shown = any(entry["id"] in ids for entry in receipt.shown)
        if (
            shown
            or receipt.id in receipt_ids
            or receipt.group == group
            or quotes.found(receipt.user_id, _said(receipt))
        ):
            receipt_ids.add(receipt.id)
            session.save([replace(receipt, query="", output=None, goal=None, steps=[], metadata={})])
    receipt_ids.discard(None)
    for given in session.feedback.scan(**whose):
        linked = given.id in causes or given.receipt_id in receipt_ids or ids.intersection(given.cited)
        if given.text and (linked or given.group == group or quotes.found(given.user_id, _said(given))):
            session.save([replace(given, text={})])

    session.stances.delete_among("id", ids)
    session.reviews.delete_among("statement_id", ids, kind__ne="ticket")
    session.versions.delete_among("statement_id", ids)
    session.statements.delete_among("id", ids)
    _blank_occasions(session, whose, quotes)
    _blank_subjects(session, doomed)
    _redact_runs(session, whose, {origin for statement in doomed for origin in statement.origins}, quotes, group)
    session.save(marks.erased(call, doomed, versions))
    mark_for_scrub(session)


def _redact_runs(
    session: Session, whose: dict[str, Any], origins: set[str], quotes: _Quotes, group: str | None
) -> None:
    for run in session.runs.scan(status__ne="completed", **whose):
        kept = [
            item
            for item in run.items
            if run.group != group
            and origins.isdisjoint(item.get("origins", ()))
            # What another user is saying for themselves is theirs, whatever it repeats.
            and not (run.user_id in quotes.authors and quotes.found(run.user_id, item["text"]))
        ]
        if len(kept) < len(run.items):
            queue.strip(session, run, kept, "It was erased.")


def _said(record: ReceiptRecord | FeedbackRecord) -> object:
    if isinstance(record, FeedbackRecord):
        return record.text
    return [record.query, record.output, record.goal, record.steps, record.metadata]


def _blank_occasions(session: Session, whose: dict[str, Any], quotes: _Quotes) -> None:
    for statement in session.statements.scan(**whose, occasion__ne=None):
        if quotes.found(statement.user_id, statement.occasion):
            blank = {"occasion": None, "occasion_vector": None}
            session.retire_caches(statement.user_id)
            session.statements.update(blank, user_id=statement.user_id, id=statement.id)
            versions = session.versions.find(statement_id=statement.id)
            session.save(replace(version, state=version.state | {"occasion": None}) for version in versions)


def _blank_subjects(session: Session, doomed: Sequence[Statement]) -> None:
    """A subject is made of the words of a memory that was replaced, and is handed on down the line."""
    following = {statement.superseded_by for statement in doomed if statement.superseded_by}
    while heirs := session.statements.among("id", following, subject__ne=None):
        for heir in heirs:
            session.retire_caches(heir.user_id)
            session.statements.update({"subject": None, "occasion_vector": None}, user_id=heir.user_id, id=heir.id)
        following = {heir.superseded_by for heir in heirs if heir.superseded_by}
