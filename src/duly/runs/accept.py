"""Accepts runs and reports on them. The pipeline carries them out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from duly.access.groups import group_id
from duly.engine import present, queue
from duly.engine.call import Call
from duly.engine.commit import save
from duly.schema import results as r
from duly.schema import tracing
from duly.schema.chat import message_text, speakers, tool_call_text
from duly.schema.config import Group
from duly.schema.errors import ConflictError, ValidationError, forbidden
from duly.schema.records import CLOCK_SLACK, SHARED, RunRecord, new_id, now
from duly.schema.requests.base import ById, in_utc
from duly.schema.requests.runs import Add, Conversation, ListRuns
from duly.schema.run_items import MASKED, Item, Skips, dump
from duly.schema.scope import require_properties, write_scope
from duly.store.session import Session
from duly.text.words import MARKER

_FURTHEST_WEST = timedelta(hours=12)
_RECENT_RECEIPTS = 5
_OPERATIONS = {"created": "created", "deleted": "deleted", "superseded": "deleted", "merged": "deleted"}


def add(call: Call, request: Add) -> r.Run:
    user_id, name = call.user(request.user_id), request.group or "default"
    group = call.config.group(name)
    _check_scope(name, group, user_id, request)
    run_id = new_id()
    properties = group.scoped(request.properties)
    scope = [user_id, name, *(f"{key}={value}" for key, value in sorted(properties.items()))]
    trace_id = request.trace_id or request.properties.get("trace_id") or tracing.trace_id()
    if any(step.type == "buffer" and step.by_trace for step in group.pipeline):
        scope.append(trace_id or "")
    items = [
        item.but(run_id=run_id, provenance=request.provenance, origins=[call.keyed(*scope, *identity)], name=None)
        for item, identity in _identified(_items(request, user_id))
    ]
    skips = Skips()
    for item in items:
        if call.masked and MARKER in item.text:
            skips.add(item, MASKED)
    run = RunRecord(
        skipped=skips.entries,
        user_id=user_id,
        id=run_id,
        group=name,
        properties=properties,
        input_type=request.input.kind,
        steps=group.steps,
        items=dump(items),
        trace_id=trace_id,
        traceparent=tracing.traceparent(),
    )
    with call.write() as session:
        session.lock(user_id)
        run = queue.enqueue(session, replace(run, receipt_id=_receipt_for(session, run, items)))
        save(session, call.trail(user_id, run.id, [run.id]))
        accepted = show(call, session, run)
    call.runtime.work_arrived.set()
    return accepted


def _receipt_for(session: Session, run: RunRecord, items: Sequence[Item]) -> str | None:
    """An app recalls with the user's message, and then adds it."""
    said = next((item.text.strip() for item in reversed(items) if item.speaker == "user"), None)
    recent = session.receipts.columns("id", "query", limit=_RECENT_RECEIPTS, user_id=run.user_id)
    return next((key for key, query in recent if query.strip() == said), None)


def _identified(items: Iterable[Item]) -> Iterator[tuple[Item, tuple[str, ...]]]:
    """What tells a message from all others. Words that come twice in one conversation were said twice."""
    times: Counter[tuple[str, ...]] = Counter()
    for item in items:
        identity = (item.speaker, item.text, item.name or "")
        yield item, (*identity, str(times[identity])) if times[identity] else identity
        times[identity] += item.chat and not (item.name or item.context)


def _check_scope(name: str, group: Group, user_id: str, request: Add) -> None:
    if request.input.pre_extracted:
        targets = [item.topic for item in request.input.pre_extracted.items]
    else:
        if not any(step.type == "extract" for step in group.pipeline):
            raise ValidationError(f'The group "{name}" has no extract step, so it takes only pre-extracted items.')
        if not group.extractable(user_id) and (shared := list(group.extractable(SHARED))):
            raise ValidationError(
                f'Every user reads the topics of the group "{name}". To let one user\'s words into "{shared[0]}", '
                "set from_users = true on it; or leave out user_id."
            )
        targets = [key for key, topic in group.extractable(user_id).items() if not topic.optional]
    require_properties(name, [key for target in targets for key in group.topic(target).properties], request.properties)
    for target in dict.fromkeys(targets):
        write_scope(name, group, target, user_id, request.properties)
        if group.topics[target].protected:
            raise forbidden(f'No pipeline may write to the topic "{target}".')


def _items(request: Add, user_id: str) -> Iterator[Item]:
    given, moment = request.input, now()
    if given.conversation:
        yield from _messages(given.conversation, user_id)
    if given.string:
        when = _when(given.string.created_at, moment, latest=True)
        for index, text in enumerate(given.string.content):
            yield Item(kind="message", text=text, index=index, **when)
    for index, item in enumerate(given.pre_extracted.items if given.pre_extracted else ()):
        yield Item(kind="fact", text=item.content, topic=item.topic, index=index, listed=True, said_at=moment)


def _when(stated: datetime | None, arrival: datetime, *, latest: bool) -> dict[str, Any]:
    """Among messages sent live, arrival decides. A stated time overrides it only if it is plainly in the past.

    A time with no zone may be a local one. If it is recent, it dates only the latest message, which was just said.
    """
    if stated is None:
        return {"said_at": arrival}
    written_at = min(in_utc(stated), arrival)
    zone = {"utc_offset": (stated.utcoffset() or timedelta()) // timedelta(minutes=1)}
    if arrival - written_at > (CLOCK_SLACK if stated.tzinfo else _FURTHEST_WEST + CLOCK_SLACK):
        return {"said_at": written_at, "dated": True, **zone}
    if stated.tzinfo:
        return {"said_at": arrival, "written_at": written_at, "dated": True, **zone}
    return {"said_at": arrival, "dated": latest}


def _messages(conversation: Conversation, user_id: str) -> Iterator[Item]:
    messages, moment = conversation.messages, now()
    who = speakers([(message.role, message.name) for message in messages], user_id)
    latest = max((index for index, speaker in enumerate(who) if speaker == "user"), default=None)
    for index, (message, speaker) in enumerate(zip(messages, who, strict=True)):
        # A message's own time tells a true repeat from a resent one, so it goes into the hash, by way of `name`.
        base = Item(
            kind="message",
            text=message_text({"content": message.content}),
            index=index,
            chat=True,
            context=message.context is True,
            speaker=speaker,
            name=in_utc(message.created_at).isoformat() if message.created_at else None,
            **_when(message.created_at or conversation.created_at, moment, latest=index == latest),
        )
        # Only users and assistants are ever read, so the rest is not even stored.
        if base.text.strip() or not message.tool_calls:
            yield base if speaker in ("user", "assistant") else base.but(text="")
        for call in message.tool_calls:
            yield base.but(text=tool_call_text(call), speaker="tool_call")


def show(call: Call, session: Session, run: RunRecord) -> r.Run:
    # The run that carried this one's items on from a buffer, or the run itself.
    leader = (run.merged_into and session.runs.first(id=run.merged_into)) or run
    records = session.outcomes.among("id", {*run.outcome_ids, *leader.outcome_ids})
    outcomes = present.outcomes(call, session, sorted(records, key=lambda record: record.created_at))
    operations = r.Operations()
    for outcome in outcomes:
        for change in outcome.changes:
            done = r.Operation(memory_id=change.memory_id, committed_at=outcome.created_at)
            getattr(operations, _OPERATIONS.get(change.action, "updated")).append(done)
    entries = run.skipped if leader is run else run.skipped + leader.skipped
    entries = [entry for entry in entries if entry.get("run_id", run.id) == run.id]
    named = {key for entry in entries if (key := entry.get("memory_id"))}
    known = present.as_memories(call, session, session.memories.of_memories(named))
    return r.Run(
        run_id=run.id,
        status=run.status,
        error=run.error,
        group=run.group,
        group_id=group_id(call.project_id, run.group),
        user_id=run.user_id or None,
        input_type=run.input_type,
        starting_step=1,
        attempts=run.tries,
        committed_operations=operations,
        outcome_ids=[outcome.id for outcome in outcomes],
        skipped=[
            r.Skipped(**entry, content=known[key].content if (key := entry.get("memory_id")) in known else None)
            for entry in entries
            if "reason" in entry
        ],
        instructions=[
            r.Instruction(**{"result": entry.get("reason"), **entry}, done="result" in entry)
            for entry in entries
            if "action" in entry
        ],
        usage=r.Usage(**run.usage),
        created_at=run.created_at,
        updated_at=run.updated_at,
    )


def get_run(call: Call, request: ById) -> r.Run:
    run = call.owned(RunRecord, "run", request.id, request.user_id)
    with call.read() as session:
        return show(call, session, run)


def list_runs(call: Call, request: ListRuns) -> r.RunList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.runs.page(request.limit, request.cursor, user_id=user_id, status=request.status)
        return r.RunList(runs=[show(call, session, run) for run in records], next_cursor=cursor)


def retry(call: Call, request: ById) -> r.Run:
    asked = call.owned(RunRecord, "run", request.id, request.user_id)
    with call.write() as session:
        session.lock(asked.user_id)
        run = session.runs.first(user_id=asked.user_id, id=asked.merged_into or asked.id)
        if run is None or run.status != "failed":
            raise ConflictError("Only a failed run can be retried.")
        if not run.steps:
            raise ConflictError("This run's input is gone, so it cannot be retried.")
        queue.requeue(session, run)
        session.runs.update({"status": "in_buffer", "error": None}, merged_into=run.id)
        save(session, call.trail(run.user_id, asked.id, [asked.id]))
    call.runtime.work_arrived.set()
    return get_run(call, request)
