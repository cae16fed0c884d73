"""Times Duly beside the bare embedding and its peers, in one run, with one embedder and distinct queries."""

import argparse
import os
import random
import re
import signal
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from statistics import mean, median, quantiles

import httpx2
import numpy as np
import psycopg

from benchmarks import load, peers, seeding, systems
from duly import Duly
from tests.processes import server_process
from tests.support import ADMIN_KEY, connected, serving_app
from tests.support import user as said
from tests.upstream import Upstream

QUERIES = seeding.queries()
BURST, WARM_UP = 10, 4


def report(measure, value):
    print(f"| {measure} | {value} |", flush=True)


def timed(operation, *arguments):
    started = time.perf_counter()
    operation(*arguments)
    return 1000 * (time.perf_counter() - started)


def floor(query):
    peers.embedder().embed([query])


def race(rounds=600, **contenders):
    """Each contender's median, in ms. They take turns in short bursts, so that drift in the machine hits all."""
    times = {name: [] for name in ("floor", *contenders)}
    for _ in range(rounds // BURST + WARM_UP):
        for name, operation in {"floor": floor, **contenders}.items():
            times[name] += [timed(operation, next(QUERIES)) for _ in range(BURST)]
    return {name: median(values[WARM_UP * BURST :]) for name, values in times.items()}


def beside_floor(steps):
    """The times that `steps` yields, and the floor's median between them."""
    pairs = [(taken, [timed(floor, next(QUERIES)) for _ in range(3)][-1]) for taken in steps]
    return [taken for taken, _ in pairs], median(lowest for _, lowest in pairs)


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
        with Duly(seeding.fill(f"{folder}/{size}.db", size)) as duly, closing(filled_mem0(size)) as peer:
            found = race(
                duly=searcher(duly, 10),
                recall=lambda query: duly.recall(query, user_id=f"user{random.randrange(10)}"),
                mem0=lambda query: peer.search(f"user{random.randrange(10)}", query, 10),
            )
        search, recall = found["duly"], found["recall"]
        report(f"{size:,} memories: the floor", f"{found['floor']:.2f} ms")
        report("… hybrid search", f"{search:.2f} ms, {search / found['floor']:.2f}× the floor")
        report("… mem0 embedded", f"{found['mem0']:.1f} ms, {found['mem0'] / search:.1f}× Duly")
        report(
            "… recall with its receipt",
            f"{recall:.2f} ms, {recall / search:.2f}× a search, {recall / found['floor']:.2f}× the floor",
        )


def correction(folder, options):
    def until_visible(receipt, case):
        duly.feedback(receipt.id, "thumbs_down", correction=case["correction"])
        duly.memories.search(next(QUERIES), user_id=receipt.user_id)

    with Duly(seeding.fill(f"{folder}/corrected.db", 10_000)) as duly:
        times, lowest = beside_floor(
            timed(until_visible, duly.recall(case["query"], user_id=f"user{number % 100}"), case)
            for number, case in enumerate(random.Random(0).sample(seeding.CASES, 500))
        )
    slow = quantiles(times, n=20)[-1]
    report(
        "Correction until visible, p95", f"{slow:.1f} ms, {slow / lowest:.1f}× the floor; median {median(times):.1f} ms"
    )


def adding(folder, options):
    """Extraction should cost as much for each message of a long chat as of a shorter one. Under about a hundred,
    a message costs less, because few memories are near it."""
    texts, seconds = iter(seeding.pool()[0]), {}
    with Duly(f"{folder}/added.db") as duly:
        for size in (3, 100, 1000):
            chat, started = [{"role": "user", "content": next(texts)} for _ in range(size)], time.process_time()
            duly.runs.wait(duly.memories.add(chat, user_id=f"user{size}").id, timeout=600)
            seconds[size] = time.process_time() - started
    short, long = seconds[100], seconds[1000]
    report("`add` of 100 and of 1,000 messages, CPU time", f"{short:.1f} and {long:.1f} s, {long / short:.1f}×")


def large_user(folder, options):
    def after_a_write():
        duly.remember(next(QUERIES), user_id="user0")
        return timed(searcher(duly, 1), next(QUERIES))

    with Duly(seeding.fill(f"{folder}/one.db", 50_000, 50_000)) as duly:
        first = timed(searcher(duly, 1), next(QUERIES))
        times, lowest = beside_floor(after_a_write() for _ in range(100))
    usual = median(times)
    report("One user with 50,000, straight after a write", f"{usual:.1f} ms, {usual / lowest:.1f}× the floor")
    report("… the first read, which fills the cache", f"{first / 1000:.1f} s")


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
    """The two servers take turns, and Duly's is frozen in between, so that its runs do not slow the other."""
    bodies = ({"query": query, "user_id": f"user{n % 100}"} for n, query in enumerate(QUERIES))
    store = seeding.fill(f"{folder}/http.db", 10_000)
    seeding.queue(store, 20_000)
    turns, seconds, bare, ours, runs = 6, 5, [], [], []
    with load.bare_server() as bare_url, server_process(store) as server:
        for _ in range(turns + 1):
            before = _queued(store)
            ours.append(load.hammer(server.url, ADMIN_KEY, bodies, seconds))
            runs.append((before - _queued(store)) / seconds)
            server.send_signal(signal.SIGSTOP)
            bare.append(load.hammer(bare_url, "", bodies, seconds))
            server.send_signal(signal.SIGCONT)
    rate, highest = (mean(rate for rate, _ in results[1:]) for results in (ours, bare))
    errors = sum(errors for _, errors in ours)
    report(
        "HTTP recalls, 32 clients, with runs in progress",
        f"{rate:.0f}/s, {rate / highest:.0%} of the bare route's {highest:.0f}/s; {errors} errors; "
        f"{mean(runs[1:]):.0f} runs/s",
    )


def gateway(folder, options):
    """Until the first token, from an upstream that answers at once."""

    def first_token(url, query):
        body = {"model": "m", "stream": True, "user": f"user{random.randrange(10)}", "messages": [said(query)]}
        started = time.perf_counter()
        with client.stream("POST", f"{url}/chat/completions", json=body) as reply:
            arrivals = [time.perf_counter() for line in reply.iter_lines() if "content" in line]
        return 1000 * (arrivals[0] - started)

    def recall(query):
        client.post(f"{server.url}/v1/recall", json={"query": query, "user_id": f"user{random.randrange(10)}"})

    def medians():
        rounds = [
            (timed(recall, next(QUERIES)), first_token(direct, next(QUERIES)), first_token(relayed, next(QUERIES)))
            for _ in range(300)
        ]
        return [median(times[50:]) for times in zip(*rounds, strict=True)]

    upstream, headers = Upstream(), {"Authorization": f"Bearer {ADMIN_KEY}"}
    with serving_app(upstream.app) as address, httpx2.Client(headers=headers, limits=httpx2.Limits()) as client:
        settings = {"DULY_GATEWAY_URL": (direct := f"{address}/v1"), "DULY_WORKERS": "0"}
        with server_process(seeding.fill(f"{folder}/gateway.db", 10_000), env=settings) as server, ExitStack() as held:
            relayed = f"{server.url}/openai/v1"
            recalled, bare, through = medians()
            added = through - bare
            report("Gateway: added before the first token", f"{added:.1f} ms, {added / recalled:.2f}× an HTTP recall")
            upstream.holding = True
            for _ in range(200):
                body = {"stream": True, "messages": [said(next(QUERIES))]}
                held.enter_context(client.stream("POST", f"{relayed}/chat/completions", json=body))
            crowded = median(timed(recall, next(QUERIES)) for _ in range(200))
            report("… an HTTP recall, alone and beside 200 open streams", f"{recalled:.1f} and {crowded:.1f} ms")


def _queued(store):
    with connected(store) as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM duly_runs WHERE status = 'running'").scalar()


def backlog(folder, options):
    store = f"{folder}/backlog.db"
    seeding.queue(store, options.backlog)
    with Duly(store) as duly:
        samples = [(time.monotonic(), 0)]
        while samples[-1][1] < options.backlog:
            time.sleep(2)
            samples.append((time.monotonic(), options.backlog - _queued(store)))
        failed = len(duly.runs.list(status="failed"))
    moments, drained = zip(*samples, strict=True)
    tenth = options.backlog / 10
    rates = tenth / np.diff(np.interp(tenth * np.arange(11), drained, moments))
    report(
        f"A backlog of {options.backlog:,} runs",
        f"{(moments[-1] - moments[0]) / 60:.1f} min, {failed} failed; "
        f"runs a second in each tenth: {', '.join(f'{rate:.0f}' for rate in rates)}",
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
    every = (embedded, correction, adding, postgres, large_user, scale, http, gateway, backlog)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--largest", type=int, default=1_000_000)
    parser.add_argument("--backlog", type=int, default=100_000)
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](folder, options)


if __name__ == "__main__":
    main()
