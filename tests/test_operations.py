"""Running Duly: faults, limits, scale and the operator's commands."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading

import httpx2
import pytest
import sqlalchemy as sa

from duly import Duly, UnavailableError, ValidationError
from tests import chaos
from tests.processes import UNPRIVILEGED, scratch_folder, server_process
from tests.support import (
    ADMIN_KEY,
    ASK,
    MAPLE,
    SHALLOWER,
    UPRIGHT,
    closed_port,
    command,
    connected,
    contents,
    correct,
    echo_facts,
    eventually,
    save,
    say,
    serving,
    stand_in,
    user,
)

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a running process")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_chaos(kind):
    if kind == "postgres" and "DULY_TEST_POSTGRES_BIN" not in os.environ:
        pytest.skip("needs PostgreSQL's programs: set DULY_TEST_POSTGRES_BIN to their folder")
    counts = chaos.run(kind, kills=3, seed=1)
    assert counts["writes"] > 0 and counts["runs"] > 0


@linux
def test_a_full_disk_under_sqlite(new_store):
    import resource

    store = new_store("sqlite")
    with server_process(store, stderr=subprocess.DEVNULL) as server, Duly(server.url, api_key=ADMIN_KEY) as duly:
        kept = [save(duly, MAPLE)]
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (os.path.getsize(f"{store}-wal") + 500_000, -1))
        with pytest.raises(UnavailableError, match=r"store .* disk"):
            for number in range(100):
                kept.append(save(duly, f"{number} " * 5000))
        assert len(duly.memories.search("maple", user_id="mira", retrieval_config={"limit": 100})) == len(kept)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (-1, -1))
        save(duly, UPRIGHT)
        assert len(contents(duly)) == len(kept) + 1
    assert "intact" in command("doctor", "--store", store).stdout


def test_a_full_disk_under_postgres(new_store):
    """A trigger raises PostgreSQL's disk_full half-way through a commit."""
    store = new_store("postgres")
    with Duly(store) as duly, connected(store) as connection:
        rake = save(duly, UPRIGHT)
        connection.exec_driver_sql("""
            CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
            CREATE TRIGGER no_room BEFORE INSERT ON duly_outcomes EXECUTE FUNCTION no_room()""")
        with pytest.raises(UnavailableError, match="No space left"):
            duly.memories.feedback(rake, "correct", SHALLOWER)
        assert contents(duly, include_inactive=True) == contents(duly) == [UPRIGHT]


@linux
def test_each_limit_under_a_memory_cap(store):
    import resource

    with server_process(store) as server, Duly(server.url, api_key=ADMIN_KEY) as duly:
        say(duly, "I keep bees.")
        with open(f"/proc/{server.pid}/status") as status:
            used = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (used + 600 * 2**20, -1))
        ids = [save(duly, "word " * 6400)] * 1000
        receipt = duly.recall("é " * 100_000, user_id="mira")
        deep = json.loads('{"a":' * 31 + "1" + "}" * 31)
        duly.receipts.attach(receipt.id, output="x" * (8 * 2**20 - 1000), metadata=deep)
        duly.feedback(receipt.id, "thumbs_down", correction="no, " * 8000)
        say(
            duly,
            [{"role": "assistant", "content": f"{number} " * 200} for number in range(4999)] + [user("'" * 500_000)],
        )
        duly.memories.forget(ids)
        for attempt in (
            lambda: save(duly, "x" * 32_001),
            lambda: duly.recall("x" * 200_001),
            lambda: duly.receipts.attach(receipt.id, output="x" * 8 * 2**20),
            lambda: duly.receipts.attach(receipt.id, metadata={"a": deep}),
            lambda: duly.memories.add([user("x")] * 5001, user_id="mira"),
            lambda: duly.memories.forget([*ids, ids[0]]),
        ):
            with pytest.raises(ValidationError, match="over the limit"):
                attempt()
        for text in (rb"\u0000", rb"\ud800"):
            body = b'{"user_id": "mira", "content": "' + text + b'"}'
            assert (
                httpx2.post(
                    f"{server.url}/v1/remember", content=body, headers={"Authorization": f"Bearer {ADMIN_KEY}"}
                ).status_code
                == 422
            )


def test_schemathesis_finds_no_server_error(server, tmp_path):
    arguments = ["run", f"{server}/openapi.json", "--header", f"Authorization: Bearer {ADMIN_KEY}", "--seed", "1"]
    arguments += ["--checks", "not_a_server_error", "--max-examples", "15", "--phases", "fuzzing", "--mode", "all"]
    arguments += [
        "--suppress-health-check",
        "all",
        "--generation-database",
        "none",
        "--exclude-path-regex",
        "/keys/|/webhook",
    ]
    program = shutil.which("schemathesis", path=os.path.dirname(sys.executable))
    done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


def test_behind_pgbouncer(new_store):
    target = sa.make_url(new_store("postgres"))
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs pgbouncer")
    port = closed_port()
    with scratch_folder() as folder:
        password = f"password={target.password}" if target.password else ""
        (folder / "ini").write_text(
            f"[databases]\n* = host={target.host} port={target.port or 5432} user={target.username} {password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        with subprocess.Popen([program, folder / "ini"], stderr=subprocess.PIPE, text=True, **UNPRIVILEGED) as bouncer:
            try:
                assert any("process up" in line for line in bouncer.stderr)
                with Duly(f"postgresql://{target.username}@127.0.0.1:{port}/{target.database}") as duly:
                    for name in "abcdefgh":
                        say(duly, UPRIGHT, name)
                        correct(duly, ASK, SHALLOWER, name)
                        assert [memory.content for memory in duly.recall(ASK, user_id=name).memories] == [SHALLOWER]
            finally:
                bouncer.kill()


def test_a_large_scope_is_searched_through_pgvector(new_store, tmp_path):
    store, chance = new_store("postgres"), random.Random(1)
    words = f"{MAPLE} river piano tax garden winter engine bread doctor chess train paint salary camera".split()
    texts = list({" ".join(chance.sample(words, 5)) for _ in range(1200)})
    (tmp_path / "rows.csv").write_text("\n".join(["content", *texts]))
    command("import", tmp_path / "rows.csv", "--user", "mira", "--store", store)
    with Duly(store) as duly:

        def results():
            asked = [(f"{word} and such", kind) for word in words for kind in ("vector", "hybrid")]
            return [
                {m.id for m in duly.memories.search(query, user_id="mira", retrieval_config=kind)}
                for query, kind in asked
            ]

        exact = results()
        assert (
            json.loads(command("prune", "--store", store, "--json", env={"DULY_LARGE_SCOPE": "1000"}).stdout)[
                "vector_indexes"
            ]
            == 1
        )
        assert sum(len(a & b) for a, b in zip(exact, results(), strict=True)) >= 0.95 * 10 * len(exact)
        save(duly, UPRIGHT)
        correct(duly, ASK, SHALLOWER)
        found = [memory.content for memory in duly.recall(ASK, user_id="mira").memories]
        assert found[0] == SHALLOWER and UPRIGHT not in found
    with connected(store) as connection:
        scans = "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE starts_with(indexrelname, 'duly_hnsw')"
        assert eventually(lambda: connection.exec_driver_sql(scans).scalar())


def test_backup_of_a_live_store(new_store, tmp_path):
    store, copy = new_store("sqlite"), tmp_path / "copy.db"
    with Duly(store) as duly:
        save(duly, MAPLE)
        command("backup", copy, "--store", store)
        save(duly, UPRIGHT)
        assert "exists already" in command("backup", copy, "--store", store, check=False).stderr
    with Duly(copy) as restored:
        assert contents(restored) == [MAPLE]


def test_doctor(store):
    with Duly(store, workers=0) as duly:
        save(duly, MAPLE)
        duly.memories.add("I keep bees.", user_id="mira")
    model = {"DULY_MODEL": "m", "DULY_MODEL_URL": f"http://127.0.0.1:{closed_port()}/v1"}
    done = command("doctor", "--store", store, "--json", env=model, check=False)
    results = {finding["check"]: finding["result"] for finding in json.loads(done.stdout)}
    assert results == {
        "store": "ok",
        "embedder": "ok",
        "LLM": "failed",
        "erasure": "ok",
        "secrets": "ok",
        "runs": "warning",
    }
    assert done.returncode == 1


def test_metrics_logs_and_a_graceful_stop(store, stack):
    asked, go = threading.Event(), threading.Event()
    model = stack.enter_context(stand_in(lambda *request: (asked.set(), go.wait(30), echo_facts(request[2]))[-1]))
    env = {"DULY_LOG_LEVEL": "debug", "DULY_MODEL": "m", "DULY_MODEL_URL": model}
    with server_process(store, env=env, stderr=subprocess.PIPE) as server, Duly(server.url, api_key=ADMIN_KEY) as duly:
        duly.erase_user("secret-user")
        duly.memories.add("I keep secret bees.", user_id="mira")
        assert asked.wait(60)
        metrics = httpx2.get(f"{server.url}/metrics").text
        server.terminate()
        eventually(lambda: chaos.status(server.url) is None or server.poll() is not None)
        go.set()
        log = server.communicate(timeout=60)[1]
    assert server.returncode == 0 and "secret" not in log + metrics
    assert "DELETE /v1/users/{user_id}" in [json.loads(line).get("route") for line in log.splitlines()]
    assert (
        'duly_requests_total{route="POST /v1/memories",status="200"} 1' in metrics and "duly_queued_runs 1" in metrics
    )
    with Duly(store, workers=0) as duly:
        assert contents(duly) == ["I keep secret bees."]


def test_the_cache_keeps_to_its_size_but_holds_the_scope_in_use(store, stack):
    server = stack.enter_context(serving(store, cache_bytes=1))
    duly = stack.enter_context(Duly(server, api_key=ADMIN_KEY))
    for name, count in (("large", 20), ("small", 1)):
        for number in range(count):
            save(duly, f"Note {number} of this user.", name)

    def cached_after_reading(name):
        assert duly.memories.search("note", user_id=name)
        return float(re.search(r"^duly_cache_bytes (\S+)", httpx2.get(f"{server}/metrics").text, re.M)[1])

    small, large, small_again = map(cached_after_reading, ("small", "large", "small"))
    assert large > 5 * small and small_again == small
