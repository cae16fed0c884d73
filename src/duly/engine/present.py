"""Records as callers see them. Text is joined in here, at read time, so that it is stored only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Any

from pydantic import BaseModel

from duly.engine.call import Call
from duly.engine.context import Line, quote, render
from duly.schema import results as r
from duly.schema.names import Action
from duly.schema.records import SHARED, Edit, FeedbackRecord, MemoryRecord, OutcomeRecord, ReceiptRecord
from duly.store.rows import field_names
from duly.store.session import Session

_ASK_FIRST = "I know nothing reliable about what you prefer here. What should I keep in mind?"
_SOFT = {"reinforced", "demoted"}


@cache
def _in_both(result: type[BaseModel], record: type) -> tuple[list[str], Callable[[Any], Any]]:
    names = [name for name in field_names(record) if name in result.model_fields]
    return names, attrgetter(*names)


def copied(result: type[BaseModel], record: Any, /, **others: Any) -> dict[str, Any]:
    """The values for a result: the record's fields of the same names, and then `others`."""
    names, values_of = _in_both(result, record.__class__)
    values = dict(zip(names, values_of(record), strict=True), **others)
    if values.get("user_id") == SHARED:
        values["user_id"] = None
    return values


def shown_parts(parts: Sequence[MemoryRecord]) -> list[MemoryRecord]:
    """A bounded memory shows its active parts or, when it has none, those that went last."""
    last = max(part.updated_at for part in parts)
    return _in_order([p for p in parts if p.status == "active"] or [p for p in parts if p.updated_at == last])


def _in_order(parts: Sequence[MemoryRecord]) -> list[MemoryRecord]:
    return sorted(parts, key=lambda part: (part.slot is None, part.slot or "", part.said_at, part.id))


def as_memory(
    call: Call, memories: Sequence[MemoryRecord], score: float | None = None, why: str | None = None
) -> r.Memory:
    """One memory from its record, or from all its parts."""
    return r.Memory.model_validate(_fields(call, memories, score, why))


def _fields(call: Call, memories: Sequence[MemoryRecord], score: float | None, why: str | None) -> dict[str, Any]:
    first = memories[0]
    values = copied(r.Memory, first, id=first.memory_id, project_id=call.project_id, parts=[], score=score, why=why)
    if first.parent_id:
        # A receipt has the lines that were shown, whatever has become of them.
        values.update(_bounded(memories, _in_order(memories) if why else shown_parts(memories)))
    values["deleted_at"] = values["updated_at"] if values["status"] == "deleted" else None
    return values


def _bounded(memories: Sequence[MemoryRecord], parts: Sequence[MemoryRecord]) -> dict[str, Any]:
    newest = max(parts, key=lambda part: (part.status == "active", part.updated_at))
    return {
        "content": "\n".join(part.content for part in parts),
        "parts": [copied(r.Part, part, field=part.slot) for part in parts],
        "created_at": min(part.created_at for part in memories),
        "updated_at": max(part.updated_at for part in memories),
        "said_at": newest.said_at,
        "status": newest.status,
        "pinned": all(part.pinned for part in parts),
        "confidence": newest.confidence,
        "evidence": newest.evidence,
        "version": sum(part.version for part in memories),
        "source": newest.source,
        "occasion": None,
        "subject": None,
        "supersedes": [],
        "superseded_by": None,
    }


def by_memory(memories: Iterable[MemoryRecord]) -> dict[str, list[MemoryRecord]]:
    grouped: dict[str, list[MemoryRecord]] = defaultdict(list)
    for memory in memories:
        grouped[memory.memory_id].append(memory)
    return dict(grouped)


def as_memories(call: Call, session: Session, found: Sequence[MemoryRecord]) -> dict[str, r.Memory]:
    """The memories that these records belong to, in their order, less those the caller may not see."""
    grouped = by_memory(memory for memory in found if call.sees(memory))
    bounded = [memory_id for memory_id, parts in grouped.items() if parts[0].parent_id]
    grouped.update(by_memory(session.memories.among("parent_id", bounded)))
    return {memory_id: as_memory(call, memories) for memory_id, memories in grouped.items()}


def memory_list(call: Call, session: Session, found: Sequence[MemoryRecord], cursor: str | None = None) -> r.MemoryList:
    shown = list(as_memories(call, session, found).values())
    return r.MemoryList(memories=shown, total=len(shown), next_cursor=cursor)


def outcomes(call: Call, session: Session, records: Sequence[OutcomeRecord]) -> list[r.Outcome]:
    ids = {key for record in records for key in (*(edit["id"] for edit in record.edits), *record.conflicts)}
    memories = {memory.id: memory for memory in session.memories.among("id", ids)}
    known = as_memories(call, session, list(memories.values()))
    given = {row.id: row for row in session.feedback.among("id", [record.id for record in records])}
    out = []
    for record in records:
        open_conflicts = [
            memories[key]
            for key in record.conflicts
            if key in memories and memories[key].status in ("active", "proposed") and memories[key].memory_id in known
        ]
        question, feedback = record.question, given.get(record.id)
        if record.status == "needs_confirmation" and not open_conflicts:
            question = None
        if open_conflicts and not question:
            asking = "Is this still true" if open_conflicts[0].status == "active" else "Should I remember this"
            question = f"{asking}: {quote(open_conflicts[0].content)}?"
        chips = call.config.chips_of(record.group) if record.status == "needs_clarification" else {}
        values = copied(r.Outcome, record, question=question, not_followed=feedback.not_followed if feedback else [])
        values["changes"] = _changes(record.edits, memories, known)
        values["conflicts"] = [as_memory(call, parts) for parts in by_memory(open_conflicts).values()]
        out.append(r.Outcome(**values, chips=[r.ChipOption(name=name, label=c.label) for name, c in chips.items()]))
    return out


def outcome(call: Call, record: OutcomeRecord) -> r.Outcome:
    with call.read() as session:
        return outcomes(call, session, [record])[0]


def _changes(edits: Sequence[Edit], memories: dict[str, MemoryRecord], known: dict[str, r.Memory]) -> list[r.Change]:
    """One change for each memory, however many of its parts changed."""
    changes: dict[str, r.Change] = {}
    for edit in edits:
        memory_id, action = edit["memory_id"], edit["action"]
        change = changes.setdefault(
            memory_id, r.Change(action=action, memory_id=memory_id, memory=known.get(memory_id))
        )
        if edit["id"] == memory_id:
            if change.action != "created" and action not in _SOFT:
                change.action = action
            continue
        part = memories.get(edit["id"]) if change.memory else None
        change.parts.append(r.PartChange(action=action, part_id=edit["id"], content=part.content if part else None))
        change.action = _whole_action(change)
    return list(changes.values())


def _whole_action(change: r.Change) -> Action:
    """A bounded memory is created, deleted or restored only when all of it is."""
    actions = {part.action for part in change.parts}
    covered = {part.part_id for part in change.parts}
    whole = change.memory is None or covered >= {part.id for part in change.memory.parts}
    return actions.pop() if len(actions) == 1 and (whole or actions <= _SOFT) else "updated"


def without_secrets(call: Call, memory: MemoryRecord) -> MemoryRecord:
    masked = call.runtime.masked
    content = masked(memory.content)
    occasion, subject = memory.occasion and masked(memory.occasion), memory.subject and masked(memory.subject)
    if (content, occasion, subject) == (memory.content, memory.occasion, memory.subject):
        return memory
    return replace(memory, content=content, occasion=occasion, subject=subject)


def receipt(
    call: Call,
    record: ReceiptRecord,
    lines: Sequence[Line],
    given: Sequence[r.Outcome] = (),
    warnings: Sequence[str] = (),
) -> r.Receipt:
    masked: list[Line] = []
    grouped: dict[str, tuple[Line, list[MemoryRecord]]] = {}  # The first line of each memory, and all its parts.
    for line in lines:
        memory = without_secrets(call, line.memory)
        masked.append(line if memory is line.memory else line._replace(memory=memory))
        grouped.setdefault(memory.memory_id, (line, []))[1].append(memory)
    shown = [_fields(call, parts, first.score, first.why) for first, parts in grouped.values()]
    values = copied(r.Receipt, record, memories=shown, context=render(masked), outcomes=given, warnings=warnings)
    return r.Receipt(**values, question=_ASK_FIRST if record.asked else None)


def stored_receipt(call: Call, session: Session, record: ReceiptRecord) -> r.Receipt:
    """Shows each memory with the text it had then and the status it has now."""
    current = {m.id: m for m in session.memories.among("id", [shown["id"] for shown in record.shown]) if call.sees(m)}
    moved = [
        shown["id"]
        for shown in record.shown
        if shown["id"] in current and current[shown["id"]].version != shown["version"]
    ]
    then = {(v.statement_id, v.version): v.state for v in session.versions.among("statement_id", moved)}
    topics = call.config.topics_of(record.group)
    policies = {name for name, topic in topics.items() if topic.protected}
    lines = []
    for shown in record.shown:
        if memory := current.get(shown["id"]):
            if state := then.get((shown["id"], shown["version"])):
                memory = replace(memory, content=state["content"], version=shown["version"])
            lines.append(Line(memory, shown["why"], shown["score"], memory.topic in policies, shown.get("contested")))
    given = session.outcomes.find(order=("created_at",), receipt_id=record.id, user_id=record.user_id)
    return receipt(call, record, lines, outcomes(call, session, given))


def feedback(record: FeedbackRecord) -> r.Feedback:
    return r.Feedback(**copied(r.Feedback, record, user_id=record.judge or None, cited_memory_ids=record.cited))
