"""The extract step: from messages to facts."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from duly.runs import off_the_record
from duly.runs.job import Job
from duly.schema.records import MemoryRecord, Tombstone
from duly.schema.run_items import NOT_OWN, Item
from duly.text import markup

_ONE_COMMIT = timedelta(milliseconds=2)
_LONGEST_LINE = 1000  # An import can bring a circle of replacements.


def extract(job: Job) -> None:
    run = job.run
    writable = job.group.writable(run.user_id, run.properties)
    topics = {name: t for name, t in job.group.extractable(run.user_id).items() if name in writable}
    speakers = {speaker for topic in topics.values() for speaker in topic.speakers}
    messages = _placed(job, [item for item in job.items if item.kind == "message"])
    turns = [turn for message in messages for turn in _turns(job, message)]
    for turn in turns:
        if turn.speaker not in speakers:
            job.skips.add(turn, f"No topic takes what the {turn.speaker.replace('_', ' ')} says.")
    found = job.interpreter.extract(turns, topics, job.skips)
    off_the_record.blank_receipts(job, turns)
    read = (message for message in messages if message.chat and message.text and not (message.context or message.again))
    job.read |= {origin for message in read for origin in message.origins}
    job.items = [item for item in job.items if item.kind != "message"] + found


def _turns(job: Job, message: Item) -> Iterator[Item]:
    if message.speaker != "user":
        yield message
        return
    own = markup.without_markup(message.text)
    if own != message.text:
        job.skips.add(message, NOT_OWN)
    for speaker, words in markup.turns(own):
        yield message.but(speaker=speaker, text=words if speaker in ("user", "assistant") else "")


def _placed(job: Job, messages: Sequence[Item]) -> list[Item]:
    """Apps resend the growing conversation. Only what is new in it counts, and the rest is its context."""
    with job.call.peek() as session:
        keys = {origin for message in messages if message.chat for origin in message.origins}
        marks = {mark.id: mark for mark in session.tombstones.among("id", keys, user_id=job.run.user_id)}
        seen = {key: mark.ids for key, mark in marks.items()}
        made = session.memories.among("id", {key for ids in seen.values() for key in ids})
    changed = {m.id: m for m in made if m.status != "active" or (m.by_person and m.version > 1)}
    just_said = _just_said(messages, marks)
    placed = []
    for message in messages:
        origin = message.origins[0]
        stale = [changed[key] for key in seen.get(origin, ()) if key in changed]
        repeated = message is just_said and not message.dated
        if message.context or origin not in seen or (stale and repeated and _only_chats_changed(job, stale)):
            placed.append(message)
            seen |= {} if message.context else {origin: []}
        elif repeated and not stale:
            placed.append(message.but(again=True))
        else:
            for memory in stale:
                job.skips.add(message, "Suppressed: it was said before, and has been changed since.", memory.memory_id)
            if not stale:
                job.skips.add(message, "It has been processed before.")
            placed.append(message.but(context=True))
    return placed


def _just_said(messages: Sequence[Item], marks: Mapping[str, Tombstone]) -> Item | None:
    """The user's latest message, unless it has been read at this place before: with the one before it, or after it."""
    said = [message for message in messages if message.speaker == "user" and not message.context]
    before, latest = [None, None, *(marks.get(message.origins[0]) for message in said)][-2:]
    resent = before and latest and before.created_at < latest.created_at + _ONE_COMMIT
    return said[-1] if said and not resent else None


def _only_chats_changed(job: Job, memories: Sequence[MemoryRecord]) -> bool:
    """Whether nobody has corrected or forgotten these, or any memory that replaced them."""
    with job.call.peek() as session:
        for _ in range(_LONGEST_LINE):
            if any(memory.by_person or memory.status not in ("active", "superseded") for memory in memories):
                return False
            successors = {memory.superseded_by or "" for memory in memories if memory.status == "superseded"}
            memories = session.memories.among("id", successors)
            if not memories:
                return not successors
    return False
