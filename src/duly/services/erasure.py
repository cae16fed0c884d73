"""Removes text from every place that it was copied to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from duly.core import results as r
from duly.core.records import SHARED, FeedbackRecord, Mark, ReceiptRecord, Statement, new_id
from duly.core.requests.admin import EraseUser
from duly.language.words import text_key
from duly.services.call import Call
from duly.services.commit import save
from duly.services.runtime import Runtime
from duly.store.session import TABLES, Session

_PENDING = "scrub"
_SHORTEST_QUOTE = 8


def scrub(runtime: Runtime) -> None:
    """Finish an erasure. The marker commits with it and goes only once the files are clean."""
    with runtime.database.peek() as session:
        pending = session.fact(_PENDING)
    if pending:
        runtime.database.scrub()
        with runtime.database.write() as session:
            session.drop_fact(_PENDING, pending)


def clean_slate(runtime: Runtime, group: str) -> str:
    """The id of the mark that says when a user last had a whole group forgotten."""
    return runtime.digest("clean slate", group)


def erased_text(runtime: Runtime, user_id: str, text: str) -> str:
    return runtime.digest("erased", user_id, text_key(text))


def erase_user(call: Call, request: EraseUser) -> r.Erasure:
    user_id = call.user(request.user_id)
    with call.write() as session:
        session.lock(user_id)
        memories = session.statements.count(session.statements.one_per_memory(None), user_id=user_id)
        judged = session.feedback.find(judge=user_id, user_id__ne=user_id)
        session.feedback.delete_among("id", [row.id for row in judged], judge=user_id)
        removed = {
            table.name.removeprefix("duly_"): session.rows(kind).delete(user_id=user_id)
            for kind, table in TABLES.items()
        }
        erased = r.Erasure.model_validate(
            {**removed, "memories": memories, "feedback": removed["feedback"] + len(judged)}
        )
        # The entry names the user by a keyed hash, which proves the erasure to whoever knows the id.
        save(session, call.trail(SHARED, erased.model_dump_json(), [call.runtime.digest("user", user_id)]))
        session.set_fact(_PENDING, new_id())
    call.runtime.cache.drop(call.project_id, user_id)
    scrub(call.runtime)
    return erased


def erase_statements(
    runtime: Runtime, session: Session, user_id: str, doomed: Sequence[Statement], group: str | None = None
) -> None:
    """Erase statements and blank what was said around them. With `group`, all that was said in that group."""
    ids = {statement.id for statement in doomed}
    versions = session.versions.among("statement_id", ids)
    texts = {text_key(version.state["content"]) for version in versions}
    causes = {key for version in versions if (key := version.source.get("outcome_id"))}
    quotes = _quoting(set() if group else texts)
    # A shared memory may have been shown to anyone.
    whose: dict[str, Any] = {"user_id": user_id} if user_id else {}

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

    session.versions.delete_among("statement_id", ids)
    session.statements.delete_among("id", ids)
    _blank_occasions(session, user_id, quotes)
    session.save(Mark(user_id=user_id, id=erased_text(runtime, user_id, text)) for text in texts)
    session.set_fact(_PENDING, new_id())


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


def _blank_occasions(session: Session, user_id: str, quotes: Callable[[object], bool]) -> None:
    for statement in session.statements.scan(user_id=user_id, occasion__ne=None):
        if quotes(statement.occasion):
            session.statements.update({"occasion": None, "occasion_vector": None}, user_id=user_id, id=statement.id)
            versions = session.versions.find(statement_id=statement.id)
            session.save(replace(version, state=version.state | {"occasion": None}) for version in versions)
