"""Fills stores for the speed benchmark. Embedding a million texts would take half an hour, so large stores
reuse a pool of real texts with their real vectors, written straight through the storage layer."""

import random
from contextlib import closing
from functools import cache

from benchmarks import datasets, peers
from duly.engine.call import Call
from duly.engine.commit import apply
from duly.engine.plan import Plan
from duly.maintenance.startup import start
from duly.schema.records import MemoryRecord, RunRecord, Vectors, now
from duly.schema.run_items import Item, dump
from duly.schema.settings import load_settings

TRAINING = datasets.HELD_OUT.parents[2] / "training" / "data"
CASES = datasets.read_lines(TRAINING / "corrections.jsonl")
PER_USER = 100


@cache
def pool():
    texts = sorted({memory for case in CASES for memory in case["memories"]})[::2]
    random.Random(0).shuffle(texts)
    return texts, peers.embedder().embed(texts)


def queries():
    """Distinct for ever, so that no cache of queries can help."""
    for lap in range(10**6):
        yield from dict.fromkeys(f"{case['query']} {lap}" for case in CASES)


def rows(size, per_user=PER_USER):
    """(user, text, vector)"""
    texts, vectors = pool()
    return ((f"user{n // per_user}", texts[n % len(texts)], vectors[n % len(texts)]) for n in range(size))


def fill(store, size, per_user=PER_USER):
    runtime, admin = start(load_settings(store=store))
    with closing(runtime):
        call, plan = Call(runtime, admin), Plan("")
        for number, (user, text, vector) in enumerate(rows(size, per_user), 1):
            memory = MemoryRecord(
                user_id=user, group="default", topic="UserKnowledge", content=text, source={"actor": "user"}
            )
            plan.memories[memory.id], plan.vectors[memory.id] = memory, Vectors(vector)
            if number % 50_000 == 0 or number == size:
                with call.write() as session:
                    apply(call, session, plan)
                plan = Plan("")
    return store


def queue(store, size, users=5000):
    """A backlog of one-sentence runs."""
    runtime, admin = start(load_settings(store=store))
    steps = [{"type": name} for name in ("extract", "transform", "commit")]
    with closing(runtime), Call(runtime, admin).write() as session:
        session.runs.add(
            *(
                RunRecord(
                    user_id=f"writer{number % users}",
                    group="default",
                    input_type="string",
                    steps=steps,
                    items=dump([Item(kind="message", text=text, said_at=now(), origins=[str(number)])]),
                    due_at=now() if number < users else None,
                )
                for number, (_, text, _) in enumerate(rows(size))
            )
        )
