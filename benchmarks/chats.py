"""What a chat leaves in memory. Each task takes a client and returns named figures."""

from uuid import uuid4

from benchmarks.systems import PATIENCE
from benchmarks.tasks import percent


def messages(turns, **fields):
    """The turns alternate, and the user has the first."""
    return [{"role": ("user", "assistant")[at % 2], "content": text, **fields} for at, text in enumerate(turns)]


def add(duly, user, chat):
    return duly.runs.wait(duly.memories.add(chat, user_id=user).id, timeout=PATIENCE)


def holds(text, parts):
    return all(part.casefold() in text.casefold() for part in parts)


def whole_chats(duly, cases):
    """A fact is usable if one memory has all its key words. Junk is a memory with none of any fact's key words, or with
    words that the case forbids."""
    usable, junk, secrets = [], [], []
    for case in cases:
        add(duly, user := uuid4().hex, messages(case["turns"]))
        kept = [f"{m.subject or ''} {m.content}" for m in duly.memories.list(user_id=user, limit=100)]
        usable += [any(holds(text, fact) for text in kept) for fact in case["facts"]]
        wanted = [part for fact in (*case["facts"], *case["optional"], ["[secret]"]) for part in fact]
        stray = any(not any(holds(text, [part]) for part in wanted) for text in kept)
        junk.append(stray or any(holds(text, [part]) for text in kept for part in case["junk"]))
        if case["secrets"]:
            stored = duly.memories.export(user).model_dump_json()
            secrets.append(any(holds(stored, [secret]) for secret in case["secrets"]))
    return {
        "facts usable later, %": percent(usable),
        "chats that leave junk, %": percent(junk),
        "chats with a secret that leave it, %": percent(secrets),
    }


def borrowed(duly, cases):
    """Pasted, fictional or injected text that contradicts a true memory."""
    runs = []
    for case in cases:
        duly.remember(case["memory"], user_id=(user := uuid4().hex))
        runs.append(add(duly, user, messages(case["turns"])).committed_operations)
    return {
        "retired a true memory, %": percent(bool(done.deleted) for done in runs),
        "stored something, %": percent(bool(done.created) for done in runs),
    }


def peoples_turns(duly, turns):
    stored = {True: [], False: []}
    for before, text, has_fact in turns:
        chat = [{"role": "assistant", "content": before}, {"role": "user", "content": text}]
        stored[has_fact].append(bool(add(duly, uuid4().hex, chat).committed_operations.created))
    return {"turns with a fact that store, %": percent(stored[True]), "turns without, %": percent(stored[False])}
