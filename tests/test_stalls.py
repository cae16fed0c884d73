"""Forks, suspended processes, cancelled waits and clocks that go back hold nothing up."""

import asyncio
import socket
import sqlite3
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from duly import AsyncDuly, AuthError, Duly, RateLimitError, UnavailableError
from duly.store import tables
from duly.text import words
from duly.text.judge.model import shipped
from tests.support import ADMIN_KEY, connected, contents, correct, save, say, serving, user

FORKING = """
import os, sys, traceback
from duly import Duly

duly = Duly(sys.argv[1], api_key=sys.argv[2])
names = ["ann", "bo", "cy"]
for name in names:
    duly.remember(f"My name is {name}.", user_id=name)

def work(name):
    for _ in range(25):
        assert [m.content for m in duly.recall("name", user_id=name).memories] == [f"My name is {name}."]
    assert duly.runs.wait(duly.memories.add("I keep bees.", user_id=name).id, timeout=100).status == "completed"

parent_closed, tell = os.pipe()
for name in names:
    if not os.fork():
        os.close(tell)
        if name == "cy":
            os.read(parent_closed, 1)
        work(name)
        sys.exit(0)  # As gunicorn's workers do, so that finalisers run.
assert [os.wait()[1], os.wait()[1]] == [0, 0]
assert len(duly.memories.list(user_id="ann")) == 2
if sys.argv[1] != ":memory:":
    duly.close()
os.close(tell)
assert os.wait()[1] == 0
"""


def forks(address):
    done = subprocess.run(
        [sys.executable, "-c", FORKING, address, ADMIN_KEY], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


def test_a_remote_client_survives_a_fork(server):
    forks(server)


def test_an_embedded_client_survives_a_fork_and_outlives_its_parent(store):
    forks(store)
    with Duly(store) as duly:
        assert contents(duly, "cy") == ["I keep bees.", "My name is cy."]


def test_a_child_leaves_its_parents_scratch_store_alone():
    forks(":memory:")


@pytest.mark.parametrize("pile", ["\u0301\u0316" * 300, "\u0f73" * 500, "\u0301\uff9e" * 300])
def test_stacked_accents_are_sorted_before_the_quadratic_normaliser_sees_them(pile):
    ordered = words._PILE.sub(words._in_canonical_order, f"a{pile}z")
    assert unicodedata.is_normalized("NFKD", ordered)
    assert words.fold(f"A{pile}Z") == unicodedata.normalize("NFKC", f"A{pile}Z").casefold()


def test_a_suspended_writer_times_others_out(new_store):
    store = new_store("sqlite")
    hold = "import fcntl, sys; f = open(sys.argv[1], 'w'); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()"
    with Duly(store, timeout=0.2, workers=0) as duly:
        arguments = [sys.executable, "-c", hold, f"{store}-lock"]
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            with pytest.raises(UnavailableError, match="DULY_TIMEOUT"):
                duly.recall("bees", user_id="mira")
            assert duly.memories.search("bees", user_id="mira") == []
            holder.communicate(b"\n")
        assert duly.recall("bees", user_id="mira").memories == []


def test_a_blocked_erasure_does_not_rebuild_the_file(new_store):
    store = new_store("sqlite")
    with Duly(store, timeout=0.2, workers=0) as duly:
        for number in range(10):
            duly.items.put(["big"], str(number), {"text": "x" * 500_000})
        duly.erase_user("nobody")
        reader = sqlite3.connect(store)
        reader.executescript("BEGIN; SELECT * FROM duly_items;")
        for _ in range(3):
            with pytest.raises(UnavailableError, match="another reader"):
                duly.erase_user("mira")
        assert Path(f"{store}-wal").stat().st_size < Path(store).stat().st_size / 4
        reader.close()


def test_a_cancelled_wait_holds_no_thread(store):
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with AsyncDuly(store, workers=0) as duly:
            run = await duly.memories.add("I keep bees.", user_id="mira")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(duly.runs.wait(run.id, timeout=120), 0.2)
            assert (await asyncio.wait_for(duly.runs.get(run.id), 60)).status == "running"

    asyncio.run(main())


def set_the_clock_back(store):
    """Which is to say that every stored time moves an hour ahead."""
    with connected(store) as connection:
        for table in (tables.runs, tables.feedback, tables.keys, tables.statements):
            times = [column for column in table.c if isinstance(column.type, tables.Time)]
            for row in connection.execute(sa.select(table.c.id, *times)).all():
                ahead = {c.name: row._mapping[c] + timedelta(hours=1) for c in times if row._mapping[c]}
                connection.execute(table.update().where(table.c.id == row.id).values(ahead))


def test_a_clock_that_goes_back_stops_no_run_shuts_no_limit_and_revives_no_key(store):
    with Duly(store) as duly:
        say(duly, "My desk is on floor 2.")
    with Duly(store, workers=0, feedback_per_minute=1) as idle:
        revoked, rotated = idle.keys.create(), idle.keys.create()
        idle.keys.revoke(revoked.id)
        idle.keys.rotate(rotated.id, grace_seconds=0)
        run = idle.memories.add("I keep bees.", user_id="theo")
        correct(idle, "A drink?", "I drink tea.", "ann")
        with pytest.raises(RateLimitError):
            correct(idle, "A meal?", "I eat fish.", "ann")
        set_the_clock_back(store)
        assert correct(idle, "A meal?", "I eat fish.", "ann").changes
    with serving(store) as url, Duly(url, api_key=ADMIN_KEY) as duly:
        assert duly.runs.wait(run.id).status == "completed"
        say(duly, "My desk is on floor 5.")
        assert contents(duly) == ["My desk is on floor 5."]
        for key in (revoked, rotated):
            with pytest.raises(AuthError):
                Duly(url, api_key=key.key).keys.verify()


@pytest.mark.parametrize("path", ["/v1/remember", "/console/sign-in"])
def test_a_stalled_upload_is_closed(new_store, stack, path):
    url = stack.enter_context(serving(new_store("sqlite"), timeout=0.3, workers=0))
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{{".encode())
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(
    ("behind", "zone", "floor"),
    [
        (timedelta(hours=8), None, 5),
        (timedelta(seconds=40), UTC, 5),
        (timedelta(hours=8), UTC, 2),
        (timedelta(days=2), None, 2),
    ],
)
def test_among_live_messages_arrival_decides(store, behind, zone, floor):
    with Duly(store) as duly:
        say(duly, [user("My desk is on floor 2.")])
        say(duly, [user("My desk is on floor 5.", created_at=(datetime.now(UTC) - behind).replace(tzinfo=zone))])
        assert contents(duly) == [f"My desk is on floor {floor}."]


def test_a_live_message_from_before_a_correction_still_loses(store):
    with Duly(store) as duly:
        old, said_at = save(duly, "My desk is on floor 2."), datetime.now(UTC)
        duly.memories.feedback(old, "correct", "My desk is on floor 5.")
        say(duly, [user("My desk is on floor 2.", created_at=said_at)])
        assert contents(duly) == ["My desk is on floor 5."]


def test_a_long_input_gives_the_judge_a_bounded_share_of_work_for_each_fact(store, monkeypatch):
    read, sizes = shipped().read, []
    monkeypatch.setattr(
        shipped(), "read", lambda text, memories=(), *more: sizes.append(len(memories)) or read(text, memories, *more)
    )
    with Duly(store) as duly:
        say(duly, [user("Thanks a lot. " * 5000), *(user(f"I own a book by author {n}.") for n in range(30))])
    assert len(sizes) <= 1 + 3 * 30 and max(sizes) <= 6
