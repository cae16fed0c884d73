"""What an import has to do once all rows are in: repeat the source's erasures, and leave one version of each fact."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime

from duly.engine import tombstones
from duly.engine.call import Call
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.engine.runtime import keyed_hash
from duly.erasure import redaction, users
from duly.schema.records import SHARED, MemoryRecord
from duly.schema.requests.admin import OneUser
from duly.transfer.engram import slice_name
from duly.transfer.merging import changed_here

_LONGEST_LINE = 1000  # A file can hold a circle of replacements.


def repeat_erasures(call: Call, salt: str, erased_at: Mapping[str, datetime], dry_run: bool) -> int:
    """`erased_at` has the export's tombstones. Returns how many memories they remove here."""
    with call.peek() as session:
        owners = [user_id for [user_id] in session.owners.columns("user_id")]
    total = 0
    for user_id in owners:
        left_at = erased_at.get(keyed_hash(salt, tombstones.ERASED_USER, user_id))
        with call.peek() as session:
            rows = session.memories.columns("id", "created_at", user_id=user_id)
            stayed_away = left_at and not any(
                table.first(user_id=user_id, created_at__gt=left_at) for table in (session.memories, session.receipts)
            )
        ids = [key for key, made in rows if keyed_hash(salt, "id", key) in erased_at or (left_at and made < left_at)]
        total += len(ids)
        if stayed_away and not dry_run:
            users.erase_user(call, OneUser(user_id=user_id), at=left_at)
        elif ids and not dry_run:
            with call.write() as session:
                session.lock(user_id)
                redaction.erase_memories(call, session, user_id, session.memories.among("id", ids))
                session.retire_caches(user_id)
                session.save(call.trail(user_id, "", ids))
    redaction.scrub(call.runtime)
    return total


def forget_missing(call: Call, read_at: Mapping[str, datetime], seen: Collection[str], dry_run: bool) -> int:
    """Forget what came from Engram, and was no longer in its slice when that was read whole."""

    def missing(memory: MemoryRecord) -> bool:
        moment = read_at.get(slice_name(memory.group, memory.topic, memory.user_id))
        ours = memory.source.get("from") == "engram" and not changed_here(memory)
        return bool(ours and moment and memory.updated_at < moment and memory.id not in seen)

    def forget(draft: Draft, memory: MemoryRecord) -> None:
        gone = draft.plan.change(memory, "deleted", status="deleted")
        draft.plan.memories[memory.id] = replace(gone, imported=gone.version)
        draft.plan.removed.clear()  # No person took it away here, so it needs no tombstone.

    with call.peek() as session:
        gone = [memory for memory in session.memories.scan(status="active") if missing(memory)]
    _for_each(call, [] if dry_run else gone, forget)
    return len(gone)


def link_successors(call: Call, replaced: Collection[str]) -> None:
    """A foreign row names what replaced it, but not what it replaced."""

    def link(draft: Draft, old: MemoryRecord) -> None:
        for new in draft.load([old.superseded_by or ""]).values():
            if new.user_id == old.user_id and old.id not in new.supersedes:
                draft.plan.annotate(new, supersedes=[*new.supersedes, old.id])

    with call.peek() as session:
        found = session.memories.among("id", replaced)
    _for_each(call, found, link)


def settle_rivals(call: Call, rivals: Mapping[str, str], slotted: Collection[str]) -> None:
    """`rivals` maps the file's replacement of a memory to the one made here, which holds. Of two values for one profile
    field, the newer holds."""
    winners: dict[str, MemoryRecord] = {}
    with call.peek() as session:

        def latest(key: str) -> list[MemoryRecord]:
            line = session.memories.among("id", [key])
            for _ in range(_LONGEST_LINE):
                if not (line and line[0].superseded_by):
                    break
                line = session.memories.among("id", [line[0].superseded_by])
            return line

        for theirs, ours in rivals.items():
            winners |= {loser.id: winner for loser in latest(theirs) for winner in latest(ours) if loser != winner}
        fields: dict[object, list[MemoryRecord]] = defaultdict(list)
        for memory in session.memories.among("user_id", set(slotted) - {SHARED}, status="active"):
            if memory.slot and memory.id not in winners:
                place = (memory.user_id, memory.group, memory.topic, frozenset(memory.properties.items()), memory.slot)
                fields[place].append(memory)
        for values in fields.values():
            *older, newest = sorted(values, key=lambda memory: (memory.pinned, memory.said_at))
            winners |= dict.fromkeys((memory.id for memory in older), newest)
        losers = session.memories.among("id", winners, status="active")
    _for_each(
        call, losers, lambda draft, loser: draft.plan.link(loser, draft.load([winners[loser.id].id]).popitem()[1])
    )


def _for_each(call: Call, memories: list[MemoryRecord], change: Callable[[Draft, MemoryRecord], None]) -> None:
    """One commit for each user and group, on the memories as they are by then."""
    by_owner: dict[tuple[str, str], list[str]] = defaultdict(list)
    for memory in memories:
        by_owner[memory.user_id, memory.group].append(memory.id)
    for (user_id, group), ids in by_owner.items():

        def decision(draft: Draft, ids: list[str] = ids) -> None:
            for memory in draft.load(ids).values():
                change(draft, memory)
            if draft.plan.edits:
                draft.conclude()

        decide(call, user_id, group, decision, signal="import")
