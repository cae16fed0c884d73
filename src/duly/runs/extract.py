"""The extract step: from messages to facts."""

from collections.abc import Iterator, Sequence

from duly.runs.job import Job
from duly.schema.records import MemoryRecord
from duly.schema.run_items import NOT_OWN, Item
from duly.text import markup

_LONGEST_LINE = 1000  # An import can bring a circle of replacements.


def extract(job: Job) -> None:
    run = job.run
    writable = job.group.writable(run.user_id, run.properties)
    topics = {name: t for name, t in job.group.extractable(run.user_id).items() if name in writable}
    speakers = {speaker for topic in topics.values() for speaker in topic.speakers}
    messages = _unseen(job, [item for item in job.items if item.kind == "message"])
    turns = [turn for message in messages for turn in _turns(job, message)]
    for turn in turns:
        if turn.speaker not in speakers:
            job.skips.add(turn, f"No topic takes what the {turn.speaker.replace('_', ' ')} says.")
    found = job.interpreter.extract(turns, topics, job.skips)
    job.read |= {origin for message in messages if message.chat and message.text for origin in message.origins}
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


def _unseen(job: Job, messages: Sequence[Item]) -> list[Item]:
    """Apps resend the growing conversation, and only what is new in it counts."""
    with job.call.peek() as session:
        keys = {origin for message in messages if message.chat for origin in message.origins}
        seen = {
            tombstone.id: tombstone.ids for tombstone in session.tombstones.among("id", keys, user_id=job.run.user_id)
        }
        made = session.memories.among("id", {key for ids in seen.values() for key in ids})
    changed = {m.id: m for m in made if m.status != "active" or (m.by_person and m.version > 1)}
    # The user's latest message was just said, unless the one before it is old too, or its own time shows that it is.
    said = [message for message in messages if message.speaker == "user"]
    just_said = said[-1:] if len(said) == 1 or (said and said[-2].origins[0] not in seen) else []
    fresh = []
    for message in messages:
        origin = message.origins[0]
        if origin not in seen:
            fresh.append(message)
            seen[origin] = []
            continue
        stale = [changed[key] for key in seen[origin] if key in changed]
        if stale and message in just_said and not message.dated and _only_chats_changed(job, stale):
            fresh.append(message)
            continue
        for memory in stale:
            job.skips.add(message, "Suppressed: it was said before, and has been changed since.", memory.memory_id)
        if not stale:
            job.skips.add(message, "It has been processed before.")
    return fresh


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
