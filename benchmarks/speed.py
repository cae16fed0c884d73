"""Times Duly beside the bare embedding and its peers, in one run, with one embedder and distinct queries."""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from itertools import count, pairwise
from pathlib import Path
from statistics import median, quantiles

import httpx2
import psycopg

from benchmarks import load, peers, seeding, systems
from duly import Duly
from tests.processes import server_process
from tests.support import ADMIN_KEY, closed_port, connected, eventually

QUERIES = seeding.queries()


def report(measure, value):
    print(f"| {measure} | {value} |", flush=True)


def timed(operation, *arguments):
    started = time.perf_counter()
    operation(*arguments)
    return 1000 * (time.perf_counter() - started)


def race(rounds=300, **contenders):
    """Each contender's median, in ms. They take turns in short bursts, so that drift in the machine hits all."""
    times = {name: [] for name in ("floor", *contenders)}
    contenders["floor"] = lambda query: peers.embedder().embed([query])
    for _ in range(rounds // 20 + 1):
        for name, operation in contenders.items():
            times[name] += [timed(operation, next(QUERIES)) for _ in range(20)]
    return {name: median(values[20:]) for name, values in times.items()}


def searcher(duly, users):
    """Over ten users, who stay cached, or over an iterator of users who are not."""
    pick = (lambda: f"user{random.randrange(users)}") if isinstance(users, int) else users.__next__
    return lambda query: duly.memories.search(query, user_id=pick())


def filled_mem0(size, vector_store=None):
    peer = systems.Mem0(vector_store)
    batch = list(seeding.rows(size))
    payloads = [{"user_id": user, "data": text} for user, text, _ in batch]
    ids = [str(uuid.uuid4()) for _ in batch]
    peer.memory.vector_store.insert([vector.tolist() for _, _, vector in batch], payloads=payloads, ids=ids)
    assert len(peer.search("user0", "a check", 10)) == 10
    return peer


def embedded(folder, options):
    for size in (1000, 10_000):
        with (
            Duly(seeding.fill(f"{folder}/{size}.db", size), feedback_per_minute=0) as duly,
            closing(filled_mem0(size)) as peer,
        ):
            ours = race(
                duly=searcher(duly, 10), recall=lambda query: duly.recall(query, user_id=f"user{random.randrange(10)}")
            )
            theirs = race(40, mem0=lambda query: peer.search(f"user{random.randrange(10)}", query, 10))["mem0"]
            report(f"{size:,} memories: the floor", f"{ours['floor']:.2f} ms")
            report("… hybrid search", f"{ours['duly']:.2f} ms, {ours['duly'] / ours['floor']:.2f}× the floor")
            report("… mem0 embedded", f"{theirs:.1f} ms, {theirs / ours['duly']:.1f}× Duly")
            report(
                "… recall with its receipt", f"{ours['recall']:.2f} ms, {ours['recall'] / ours['duly']:.2f}× a search"
            )
    with Duly(f"{folder}/10000.db", feedback_per_minute=0) as duly:
        times = []
        for number, case in enumerate(random.Random(0).sample(seeding.CASES, 300)):
            receipt = duly.recall(case["query"], user_id=f"user{number % 100}")

            def until_visible(receipt=receipt, case=case):
                duly.feedback(receipt.id, "thumbs_down", correction=case["correction"])
                duly.memories.search(case["query"], user_id=receipt.user_id)

            times.append(timed(until_visible))
        slow, floor = quantiles(times, n=20)[-1], race()["floor"]
        report(
            "Correction until visible, p95",
            f"{slow:.1f} ms, {slow / floor:.1f}× the floor (median {median(times):.1f} ms)",
        )


def large_user(folder, options):
    with Duly(seeding.fill(f"{folder}/one.db", 50_000, 50_000)) as duly:
        times = []
        for _ in range(60):
            duly.remember(next(QUERIES), user_id="user0")
            times.append(timed(searcher(duly, 1), next(QUERIES)))
        report(
            "One user with 50,000, straight after a write",
            f"{median(times):.1f} ms, {median(times) / race()['floor']:.1f}× the floor",
        )


def scale(folder, options):
    small, large = (seeding.fill(f"{folder}/scale{size}.db", size) for size in (10_000, options.largest))
    with Duly(small) as a, Duly(large) as b, Duly(small, cache_bytes=1) as c, Duly(large, cache_bytes=1) as d:
        users = options.largest // seeding.PER_USER
        found = race(
            a=searcher(a, 10),
            b=searcher(b, 10),
            c=searcher(c, (f"user{n % 100}" for n in count())),
            d=searcher(d, (f"user{n * 37 % users}" for n in count())),
        )
    for label, x, y in (("cached", "a", "b"), ("uncached", "c", "d")):
        report(
            f"10,000 → {options.largest:,} memories, {label} users",
            f"{found[x]:.2f} → {found[y]:.2f} ms, {found[y] / found[x]:.2f}×",
        )
    with server_process(large) as server:
        bodies = ({"query": query, "user_id": f"user{n % users}"} for n, query in enumerate(QUERIES))
        load.hammer(server.url, ADMIN_KEY, bodies, 20)
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        report("Server's peak memory there, with its cache full", f"{peak * 1.024 / 1000:.0f} MB")


def http(folder, options):
    bodies = ({"query": query, "user_id": f"user{n % 100}"} for n, query in enumerate(QUERIES))
    port = closed_port()
    arguments = ["benchmarks.load:bare", "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen([sys.executable, "-m", "uvicorn", *arguments]) as bare:
        try:
            eventually(lambda: _answers(f"http://127.0.0.1:{port}/none"))
            floor = [load.hammer(f"http://127.0.0.1:{port}", "", bodies, seconds) for seconds in (2, 8)][1][0]
        finally:
            bare.kill()
    store = seeding.fill(f"{folder}/http.db", 10_000)
    seeding.queue(store, 10_000)
    with server_process(store) as server:
        load.hammer(server.url, ADMIN_KEY, bodies, 3)
        before = _queued(store)
        rate, errors = load.hammer(server.url, ADMIN_KEY, bodies, 8)
        done = before - _queued(store)
    report(
        "HTTP recalls, 32 clients, with runs in progress",
        f"{rate:.0f}/s, {rate / floor:.0%} of the bare route's {floor:.0f}/s; {errors} errors; {done / 8:.0f} runs/s",
    )


def _answers(url):
    try:
        return httpx2.get(url)
    except httpx2.RequestError:
        return None


def _queued(store):
    with connected(store) as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM duly_runs WHERE status = 'running'").scalar()


def backlog(folder, options):
    store = f"{folder}/backlog.db"
    seeding.queue(store, options.backlog)
    with Duly(store):
        samples = [(time.monotonic(), options.backlog)]
        while samples[-1][1] and samples[-1][0] - samples[0][0] < options.drain_seconds:
            time.sleep(5)
            samples.append((time.monotonic(), _queued(store)))
    rates = [(a[1] - b[1]) / (b[0] - a[0]) for a, b in pairwise(samples) if b[1]] or [0]
    drained = options.backlog - samples[-1][1]
    report(
        f"A backlog of {options.backlog:,} runs",
        f"{drained:,} drained; {median(rates):.0f}/s, from {min(rates):.0f} to {max(rates):.0f} in 5 s windows",
    )


@contextmanager
def database():
    server, name = os.environ["DULY_TEST_POSTGRES"], f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def postgres(folder, options):
    from langgraph.store.base import PutOp
    from langgraph.store.postgres import PostgresStore

    known = dict(zip(*seeding.pool(), strict=True))

    def embed(texts):
        return [(known[text] if text in known else peers.embedder().embed([text])[0]).tolist() for text in texts]

    index = {"dims": peers.DIMENSIONS, "embed": embed, "fields": ["text"]}
    with (
        database() as url,
        Duly(seeding.fill(url, 10_000)) as duly,
        PostgresStore.from_conn_string(url, index=index) as graph,
    ):
        graph.setup()
        puts = [PutOp((user,), str(n), {"text": text}) for n, (user, text, _) in enumerate(seeding.rows(10_000))]
        for start in range(0, len(puts), 1000):
            graph.batch(puts[start : start + 1000])
        peer = filled_mem0(10_000, {"provider": "pgvector", "config": {"connection_string": url, "hnsw": False}})
        with connected(url) as connection:
            connection.exec_driver_sql("ANALYZE")
        found = race(
            duly=searcher(duly, 10),
            recall=lambda query: duly.recall(query, user_id=f"user{random.randrange(10)}"),
            mem0=lambda query: peer.search(f"user{random.randrange(10)}", query, 10),
            graph=lambda query: graph.search((f"user{random.randrange(10)}",), query=query, limit=10),
        )
        peer.memory.vector_store.connection_pool.close()
    report(
        "PostgreSQL, 10,000 memories: Duly's search; its recall", f"{found['duly']:.2f} ms; {found['recall']:.2f} ms"
    )
    report("… mem0 on pgvector; LangGraph's PostgresStore", f"{found['mem0']:.2f} ms; {found['graph']:.2f} ms")


def main():
    parts = {part.__name__: part for part in (embedded, postgres, large_user, scale, http, backlog)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--largest", type=int, default=1_000_000)
    parser.add_argument("--backlog", type=int, default=100_000)
    parser.add_argument("--drain-seconds", type=float, default=60, help="how long to watch the backlog drain")
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](folder, options)


if __name__ == "__main__":
    main()
