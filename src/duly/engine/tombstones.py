"""Tombstones: keyed hashes that keep corrected, forgotten and erased text from coming back."""

from collections.abc import Sequence

from duly.engine.call import Call
from duly.schema.records import MemoryRecord, Tombstone, VersionRecord
from duly.text.fingerprint import fingerprint
from duly.text.words import fold

ERASED_USER = "erased user"


def of_text(call: Call, user_id: str, group: str, text: str) -> str:
    return call.keyed("text", user_id, group, *fingerprint(text, fold(user_id)))


def of_id(call: Call, record_id: str) -> str:
    return call.keyed("id", record_id)


def of_user(call: Call, user_id: str) -> str:
    """Its tombstone keeps an old export from bringing an erased user back."""
    return call.keyed(ERASED_USER, user_id)


def clean_slate(call: Call, group: str) -> str:
    """Its tombstone says when a user last had a whole group forgotten."""
    return call.keyed("clean slate", group)


def gone(call: Call, memory: MemoryRecord) -> Tombstone:
    key = of_text(call, memory.user_id, memory.group, memory.content)
    return Tombstone(user_id=memory.user_id, id=key, ids=[memory.id])


def erased(call: Call, memories: Sequence[MemoryRecord], versions: Sequence[VersionRecord]) -> list[Tombstone]:
    groups = {memory.id: memory.group for memory in memories}
    return [
        *(Tombstone(user_id=memory.user_id, id=of_id(call, memory.id)) for memory in memories),
        *(
            Tombstone(user_id=v.user_id, id=of_text(call, v.user_id, groups[v.statement_id], v.state["content"]))
            for v in versions
        ),
    ]
