"""The extract step: from messages to facts."""

from collections.abc import Sequence

from duly.runs.job import Job
from duly.schema.run_items import Item


def extract(job: Job) -> None:
    run = job.run
    writable = job.group.writable(run.user_id, run.properties)
    topics = {name: t for name, t in job.group.extractable(run.user_id).items() if name in writable}
    speakers = {speaker for topic in topics.values() for speaker in topic.speakers}
    messages = _unseen(job, [item for item in job.items if item.kind == "message"])
    for message in messages:
        if message.speaker not in speakers:
            job.skips.add(message, f"No topic takes what the {message.speaker.replace('_', ' ')} says.")
    found = job.interpreter.extract(messages, topics, job.skips)
    job.read |= {origin for message in messages if message.chat and message.text for origin in message.origins}
    job.items = [item for item in job.items if item.kind != "message"] + found


def _unseen(job: Job, messages: Sequence[Item]) -> list[Item]:
    """Apps resend the growing conversation, and only what is new in it counts."""
    with job.call.peek() as session:
        keys = {origin for message in messages if message.chat for origin in message.origins}
        seen = {
            tombstone.id: tombstone.ids for tombstone in session.tombstones.among("id", keys, user_id=job.run.user_id)
        }
        made = session.memories.among("id", {key for ids in seen.values() for key in ids})
    changed = {m.id: m for m in made if m.status != "active" or (m.by_person and m.version > 1)}
    fresh = []
    for message in messages:
        origin = message.origins[0]
        if origin not in seen:
            fresh.append(message)
            seen[origin] = []
            continue
        stale = [changed[key] for key in seen[origin] if key in changed]
        for memory in stale:
            job.skips.add(message, "Suppressed: it was said before, and has been changed since.", memory.memory_id)
        if not stale:
            job.skips.add(message, "It has been processed before.")
    return fresh
