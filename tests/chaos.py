"""Two servers and two workers under mixed load, while processes are killed, PostgreSQL is restarted and the
model hangs and fails. All of it is on loopback.

    python -m tests.chaos [--kills N] [--seed N] [--store sqlite|postgres]
"""

import argparse
import random
import subprocess
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2

from duly import Duly, UnavailableError
from tests.processes import Cluster, scratch_folder, spawn
from tests.support import ADMIN_KEY, closed_port, echo_facts, eventually, stand_in

USERS = 4


class User:
    """Sends each write until it is acknowledged, and checks every read against what was."""

    def __init__(self, name, urls, seed):
        self.name, self.random = name, random.Random(f"{seed} {name}")
        self.clients = [Duly(url, api_key=ADMIN_KEY, timeout=10) for url in urls]
        self.active, self.retired, self.runs = {}, set(), {}
        self.counts = Counter()

    def insist(self, operation):
        deadline = time.monotonic() + 180
        while True:
            try:
                return operation(self.random.choice(self.clients))
            except UnavailableError:
                assert time.monotonic() < deadline, "the servers did not recover"
                self.counts["retries"] += 1
                time.sleep(0.1)

    def step(self):
        key, kind = uuid.uuid4().hex, self.random.choice(["remember", "correct", "forget", "add"])
        text = f"{self.name} {key}"
        target = self.random.choice(list(self.active)) if self.active else None
        if kind == "add":
            run = self.insist(lambda d: d.memories.add(text, user_id=self.name, group="log", idempotency_key=key))
            self.runs[run.id] = text
        else:
            if kind == "remember" or target is None:
                outcome = self.insist(lambda d: d.remember(text, user_id=self.name, idempotency_key=key))
            elif kind == "correct":
                outcome = self.insist(lambda d: d.memories.feedback(target, "correct", text, idempotency_key=key))
            else:
                outcome = self.insist(lambda d: d.memories.forget([target], idempotency_key=key))
            assert outcome.changes, "a write was applied twice"
            for change in outcome.changes:
                if change.action == "created":
                    self.active[change.memory_id] = text
                else:
                    del self.active[change.memory_id]
        receipt = self.insist(lambda d: d.recall(self.name, user_id=self.name, limit=100))
        assert {memory.id: memory.content for memory in receipt.memories}.items() <= self.active.items(), "a stale read"
        assert len(receipt.memories) == min(100, len(self.active)), "a read missed an acknowledged write"
        self.counts.update(writes=1, reads=1)

    def verify(self):
        for run_id in self.runs:
            while (run := self.insist(lambda d, key=run_id: d.runs.wait(key, timeout=240))).status == "failed":
                assert run.error
                self.counts["failed runs retried"] += 1
                self.insist(lambda d, key=run_id: d.runs.retry(key))
        memories = [m for m in self.insist(lambda d: d.memories.export(self.name)).memories if m.status == "active"]
        assert sorted(m.content for m in memories) == sorted([*self.active.values(), *self.runs.values()])
        assert {memory.evidence for memory in memories} <= {1}
        self.counts["runs"] = len(self.runs)


def unruly_model(seed, calm):
    chance = random.Random(seed)

    def answer(method, path, body, headers):
        roll = 1 if calm.is_set() else chance.random()
        if roll < 0.05:
            calm.wait(5)
        # A killed worker may have sent no body.
        return (chance.choice([429, 500]), {}) if roll < 0.2 or not body else echo_facts(body)

    return answer


def run(kind, kills, seed):
    chance, calm = random.Random(seed), threading.Event()
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        store = str(folder / "chaos.db")
        if kind == "postgres":
            cluster = Cluster(stack.enter_context(scratch_folder()))
            cluster.start()
            stack.callback(cluster.crash)
            store = cluster.url
        (folder / "config.toml").write_text(
            '[groups.log]\npipeline = [{type = "extract"}, {type = "commit"}]\ntopics.Log = {}\n'
        )
        env = {
            "DULY_STORE": store,
            "DULY_CONFIG": str(folder / "config.toml"),
            "DULY_MODEL": "unruly",
            "DULY_MODEL_URL": stack.enter_context(stand_in(unruly_model(seed, calm))),
            "DULY_MODEL_TIMEOUT": "3",
            "DULY_LEASE_SECONDS": "3",
            "DULY_RETRY_SECONDS": "0.1",
            "DULY_FEEDBACK_PER_MINUTE": "0",
        }
        ports = [closed_port(), closed_port()]
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        commands = [*(("serve", "--port", port) for port in ports), ("worker",), ("worker",)]
        log = stack.enter_context((folder / "log").open("w"))

        def launch(at):
            return spawn(*commands[at], env=env, stdout=subprocess.DEVNULL, stderr=log)

        processes = [launch(at) for at in range(4)]  # All at once, on an empty database.
        stack.callback(lambda: [(process.kill(), process.wait()) for process in processes])
        users = [User(f"user{number}", urls, seed) for number in range(USERS)]

        def settle():
            for at, process in enumerate(processes):
                if process.poll() is not None:
                    processes[at] = launch(at)
            return all(status(url) == 200 for url in urls)

        def load(each):
            while not calm.wait(0.1):
                each.step()

        eventually(lambda: all(status(url) == 200 for url in urls), 120)
        assert all(process.poll() is None for process in processes), "starting together failed"
        with ThreadPoolExecutor(USERS) as pool:
            loads = [pool.submit(load, each) for each in users]
            try:
                for number in range(kills):
                    time.sleep(chance.uniform(0.3, 2))
                    victim = chance.choice(processes)
                    victim.kill()
                    victim.wait()
                    eventually(settle, 120)
                    if kind == "postgres" and number == kills // 2:
                        cluster.crash()
                        down = [status(url) for url in urls]
                        cluster.start()
                        assert down == [503, 503], down
                        eventually(settle, 120)
            finally:
                calm.set()
            for future in loads:
                future.result()
        for each in users:
            each.verify()
        assert "user0 " not in (folder / "log").read_text(), "a log holds memory text"
        return sum((each.counts for each in users), Counter(kills=kills))


def status(url):
    try:
        return httpx2.get(
            f"{url}/v1/groups", headers={"Authorization": f"Bearer {ADMIN_KEY}"}, verify=False
        ).status_code
    except httpx2.RequestError:
        time.sleep(0.2)
        return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--store", nargs="+", choices=["sqlite", "postgres"], default=["postgres", "sqlite"])
    options = parser.parse_args()
    for name in options.store:
        print(f"{name}, seed {options.seed}: ", end="", flush=True)
        print(f"every check held; {dict(run(name, options.kills, options.seed))}")
