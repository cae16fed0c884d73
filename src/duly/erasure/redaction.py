"""Removes the text of memories from every place that it was copied to."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from duly.engine import queue, tombstones
from duly.engine.call import Call
from duly.engine.runtime import Runtime
from duly.erasure.quotes import Quotes
from duly.schema.records import SHARED, MemoryRecord, ReceiptRecord, VersionRecord, new_id
from duly.store.session import Session

_PENDING = "scrub"
_SAID = ("query", "output", "goal", "steps", "metadata")


def mark_for_scrub(session: Session) -> None:
    session.set_fact(_PENDING, new_id())


def scrub(runtime: Runtime, *, wait: bool = True) -> None:
    """Finish an erasure. The marker commits with it and goes only once the files are clean."""
    with runtime.database.peek() as session:
        pending = session.fact(_PENDING)
    if pending:
        runtime.database.scrub(wait=wait)
        with runtime.database.write() as session:
            session.drop_fact(_PENDING, pending)


def erase_memories(
    call: Call,
    session: Session,
    user_id: str,
    doomed: Sequence[MemoryRecord],
    group: str | None = None,
    spared: Collection[str] = (),
) -> None:
    """Erase memories, and their words from what was said around them. With `group`, all that their owner said in
    that group goes too. `spared` names feedback that is to stay as it is."""
    ids = {memory.id for memory in doomed}
    versions = session.versions.among("statement_id", ids)
    quotes = Quotes([] if group else versions)
    if user_id:
        _blank_own(session, user_id, ids, versions, quotes, group)
        authors = {user_id}
    else:
        _cut_from_everyone(session, versions, spared)
        contributors = (*(m.contributor for m in doomed), *(v.source.get("contributor") for v in versions))
        authors = {SHARED, *filter(None, contributors)}
    session.stances.delete_among("id", ids)
    session.reviews.delete_among("statement_id", ids, kind__ne="ticket")
    session.versions.delete_among("statement_id", ids)
    session.memories.delete_among("id", ids)
    _blank_subjects(session, doomed)
    origins = {origin for memory in doomed for origin in memory.origins}
    for author in authors:  # What another user is saying for themselves is theirs, whatever it repeats.
        _redact_runs(session, author, origins, quotes, group if author == user_id else None)
    session.save(tombstones.erased(call, doomed, versions))
    mark_for_scrub(session)


def _blank_own(
    session: Session, user_id: str, ids: set[str], versions: Sequence[VersionRecord], quotes: Quotes, group: str | None
) -> None:
    """An answer can say a memory in any words, so the text of its user's receipts and feedback goes whole."""
    causes = {key for version in versions if (key := version.source.get("outcome_id"))}
    receipt_ids = {outcome.receipt_id for outcome in session.outcomes.among("id", causes) if outcome.receipt_id}
    for receipt in session.receipts.scan(user_id=user_id):
        linked = receipt.id in receipt_ids or any(entry["id"] in ids for entry in receipt.shown)
        if linked or receipt.group == group or quotes.said_in(list(_said(receipt).values())):
            receipt_ids.add(receipt.id)
            session.save([blank(receipt)])
    for given in session.feedback.scan(user_id=user_id):
        linked = given.id in causes or given.receipt_id in receipt_ids or not ids.isdisjoint(given.cited)
        if given.text and (linked or given.group == group or quotes.said_in(list(given.text.values()))):
            session.save([replace(given, text={})])
    for memory in session.memories.scan(user_id=user_id, occasion__ne=None):
        if quotes.said_in(memory.occasion):
            _set_occasion(session, memory, None)


def _cut_from_everyone(session: Session, versions: Sequence[VersionRecord], spared: Collection[str]) -> None:
    """A shared memory may have been shown to anyone. Their records are their own, so only its very words go, and only
    if it was ever live. The feedback that wrote it goes whole."""
    live = {version.statement_id for version in versions if version.state["status"] == "active"}
    quotes = Quotes([version for version in versions if version.statement_id in live])
    wrote = {version.source.get("outcome_id", "") for version in versions if version.action in ("created", "updated")}
    # All writers wait for this, so the database narrows the search first.
    for receipt in session.receipts.scan(*session.receipts.mentioning(_SAID, quotes.telltales)):
        if quotes.quoted_in(list(_said(receipt).values())):
            session.save([replace(receipt, **{name: quotes.cut(value) for name, value in _said(receipt).items()})])
    erased = {version.statement_id for version in versions}
    for given in session.feedback.scan(*session.feedback.mentioning(["text"], quotes.telltales)):
        proposed = session.stances.find(user_id=given.user_id, outcome_id=given.id, supports=True)
        if given.id not in spared and all(stance.id in erased for stance in proposed):
            session.save([replace(given, text={name: quotes.cut(value) for name, value in given.text.items()})])
    session.save(replace(given, text={}) for given in session.feedback.among("id", wrote - set(spared)))
    for memory in session.memories.scan(occasion__ne=None):
        if quotes.quoted_in(memory.occasion):
            _set_occasion(session, memory, quotes.cut(memory.occasion))


def _redact_runs(session: Session, user_id: str, origins: set[str], quotes: Quotes, group: str | None) -> None:
    for run in session.runs.scan(status__ne="completed", user_id=user_id):
        kept = []
        for item in run.items if run.group != group else ():
            text = quotes.without_sources(item["text"])
            if origins.isdisjoint(item.get("origins", ())) and (text or not item["text"]):
                kept.append({**item, "text": text})
        if kept != run.items:
            queue.strip(session, run, kept, "It was erased.")


def blank(receipt: ReceiptRecord) -> ReceiptRecord:
    return replace(receipt, query="", output=None, goal=None, steps=[], metadata={})


def _said(receipt: ReceiptRecord) -> dict[str, Any]:
    return {name: getattr(receipt, name) for name in _SAID}


def _set_occasion(session: Session, memory: MemoryRecord, occasion: str | None) -> None:
    session.retire_caches(memory.user_id)
    values = {"occasion": occasion, "occasion_vector": None}
    session.memories.update(values, user_id=memory.user_id, id=memory.id)
    versions = session.versions.find(statement_id=memory.id)
    session.save(replace(version, state=version.state | {"occasion": occasion}) for version in versions)


def _blank_subjects(session: Session, doomed: Sequence[MemoryRecord]) -> None:
    """A subject is made of the words of a memory that was replaced, and is handed on down the line."""
    following = {memory.superseded_by for memory in doomed if memory.superseded_by}
    while heirs := session.memories.among("id", following, subject__ne=None):
        for heir in heirs:
            session.retire_caches(heir.user_id)
            session.memories.update({"subject": None, "occasion_vector": None}, user_id=heir.user_id, id=heir.id)
        following = {heir.superseded_by for heir in heirs if heir.superseded_by}
