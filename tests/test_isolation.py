"""Users, projects and concurrent writers stay apart."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from duly import AuthError, ConflictError, Duly, NotFoundError
from tests.conftest import OUTBOUND
from tests.support import ASK, MAPLE, UPRIGHT, contents, save


def together(*jobs):
    """Each job's result, or its exception."""
    gate = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(lambda job=job: (gate.wait(), job())[1]) for job in jobs]
    return [future.exception() or future.result() for future in futures]


def test_another_users_ids_are_not_found(duly):
    outcome = duly.remember(UPRIGHT, user_id="mira")
    rake, receipt = outcome.changes[0].memory_id, duly.recall(ASK, user_id="mira")
    for attempt in (
        lambda: duly.memories.get(rake, user_id="theo"),
        lambda: duly.memories.history(rake, user_id="theo"),
        lambda: duly.memories.update(rake, "Mine now.", user_id="theo"),
        lambda: duly.memories.forget([rake], user_id="theo"),
        lambda: duly.memories.feedback(rake, "irrelevant", user_id="theo"),
        lambda: duly.feedback(receipt.id, "thumbs_down", user_id="theo", correction="Mine now."),
        lambda: duly.receipts.get(receipt.id, user_id="theo"),
        lambda: duly.undo(outcome.id, user_id="theo"),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    assert contents(duly) == [UPRIGHT] and contents(duly, "theo") == []


def test_metadata_cannot_change_an_owner(admin, http):
    own = save(admin, MAPLE, "ines")
    for body in ({"metadata": {"user_id": "theo"}}, {"properties": {"user_id": "theo"}}, {"user_id": "theo"}):
        assert http.patch(f"/v1/memories/{own}", json={"content": "x", **body}).status_code in (404, 422)
    assert contents(admin, "ines") == [MAPLE] and contents(admin, "theo") == []


def test_two_projects_through_one_server(store, server, stack):
    clients = {}
    for name in ("red", "blue"):
        with Duly(store, project=name) as embedded:
            clients[name] = stack.enter_context(Duly(server, api_key=embedded.keys.create().key))
    ids = together(*(lambda n=n, name=name: save(clients[name], f"{name} {n}") for n in range(20) for name in clients))
    for name, client in clients.items():
        assert contents(client) == sorted(f"{name} {n}" for n in range(20))
    with pytest.raises(NotFoundError):
        clients["blue"].memories.get(ids[0], user_id="mira")


def test_racing_writers_leave_one_current_memory(store, stack):
    one, two = (stack.enter_context(Duly(store)) for _ in "12")
    for user in "abcde":
        ids = together(lambda user=user: save(one, MAPLE, user), lambda user=user: save(two, MAPLE, user))
        assert ids[0] == ids[1]
        results = together(
            lambda ids=ids: one.memories.feedback(ids[0], "correct", "Pear."),
            lambda ids=ids: two.memories.feedback(ids[0], "correct", "Beech."),
        )
        assert sum(isinstance(result, ConflictError) for result in results) == 1
        assert len(contents(one, user)) == 1


def test_racing_repeats_write_once(store, stack):
    clients = [stack.enter_context(Duly(store)) for _ in range(4)]
    results = together(*(lambda c=c: c.remember(MAPLE, user_id="mira", idempotency_key="k").id for c in clients))
    assert len(set(results)) == 1 and clients[0].memories.list(user_id="mira")[0].evidence == 1


def test_keys(admin, server):
    key = admin.keys.create("app", name="web")
    with Duly(server, api_key=key.key) as app:
        save(app, MAPLE)
        policy = admin.remember("No refunds.", topic="Policies").changes[0].memory_id
        for attempt in (
            lambda: save(app, "Refund all.", topic="Policies"),
            lambda: app.memories.delete(policy),
            app.keys.list,
        ):
            with pytest.raises(AuthError) as refused:
                attempt()
            assert refused.value.status == 403
        assert key.key not in admin.keys.list().model_dump_json()
        admin.keys.revoke(key.id)
        with pytest.raises(AuthError, match="revoked"):
            app.keys.verify()


def test_user_ids_may_ignore_case(store):
    with Duly(store, user_ids="ignore-case") as duly:
        save(duly, MAPLE, "Mira")
        assert contents(duly, "MIRA") == [MAPLE]
    with pytest.raises(ConflictError, match="never changes"):
        Duly(store, user_ids="exact")


def test_no_outbound_traffic_and_no_leaking_threads(new_store):
    with Duly(new_store("sqlite")) as duly:
        save(duly, MAPLE)
        threads = threading.active_count()
        for number in range(250):
            duly.feedback(duly.recall(f"question {number}", user_id="mira").id, "thumbs_up")
        assert threading.active_count() <= threads and OUTBOUND == []
