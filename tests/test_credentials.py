"""Every route, with every kind of credential."""

import json
import re
import time
import uuid

import httpx2
import pytest

from duly import AuthError, Duly, RateLimitError
from tests.support import ADMIN_KEY, MAPLE, contents, save, say, serving

U = {"user_id": "mira"}
# The least credential that may call each route, and a body for it.
TABLE = {
    "POST /v1/remember": ("app", {**U, "content": "x"}),
    "POST /v1/recall": ("app", {**U, "query": "x"}),
    "POST /v1/feedback": ("token", {**U, "signal": "thumbs_up", "receipt_id": "{receipts}"}),
    "GET /v1/feedback": ("token", U),
    "POST /v1/forget": ("token", {**U, "memory_ids": ["{memories}"]}),
    "POST /v1/memories": ("app", {**U, "input": {"string": {"content": ["x"]}}}),
    "POST /v1/memories/search": ("token", {**U, "query": "maple"}),
    "POST /v1/memories/list": ("token", U),
    "GET /v1/memories/{id}": ("token", U),
    "PATCH /v1/memories/{id}": ("token", {"pinned": True}),
    "DELETE /v1/memories/{id}": ("token", U),
    "GET /v1/memories/{id}/history": ("token", {}),
    "POST /v1/memories/{id}/restore": ("token", {}),
    "POST /v1/memories/{id}/disable": ("admin", {}),
    "GET /v1/receipts": ("app", {}),
    "GET /v1/receipts/{id}": ("token", {}),
    "PATCH /v1/receipts/{id}": ("app", {"output": "x"}),
    "GET /v1/outcomes": ("token", {}),
    "GET /v1/outcomes/{id}": ("token", {}),
    "POST /v1/outcomes/{id}/confirm": ("token", {"retire": []}),
    "POST /v1/outcomes/{id}/undo": ("token", {}),
    "GET /v1/runs": ("app", {}),
    "GET /v1/runs/{id}": ("token", {}),
    "POST /v1/runs/{id}/retry": ("app", {}),
    "GET /v1/export": ("token", U),
    "DELETE /v1/users/{user_id}": ("token", {}),
    "GET /v1/erasure-preview": ("app", U),
    "GET /v1/groups": ("token", {}),
    "GET /v1/groups/by-name": ("token", {}),
    "GET /v1/auth/verify": ("token", {}),
    "GET /v1/auth/me": ("token", {}),
    "POST /v1/tokens": ("app", U),
    "GET /v1/reviews": ("admin", {"limit": 3}),
    "GET /v1/reviews/{id}": ("admin", {}),
    "POST /v1/reviews/{id}/approve": ("admin", {}),
    "POST /v1/reviews/{id}/reject": ("admin", {}),
    "POST /v1/reviews/{id}/evaluation": ("admin", {"version": 1, "cases": 1, "improved": 0, "regressed": 0}),
    "POST /v1/webhook": ("admin", {"url": "http://127.0.0.1:9/"}),
    "DELETE /v1/webhook": ("admin", {}),
    "POST /v1/evaluation/replay": ("admin", {**U, "query": "x"}),
    "GET /v1/evaluation/cases": ("admin", {}),
    "GET /v1/evaluation/metrics": ("admin", {}),
    "POST /v1/items": ("app", {"key": "k", "value": {}}),
    "POST /v1/items/delete": ("app", {"key": "k"}),
    "POST /v1/items/search": ("app", {}),
    "GET /v1/items/namespaces": ("app", {}),
    "GET /v1/audit": ("admin", {}),
    "GET /v1/keys": ("admin", {}),
    "POST /v1/keys": ("admin", {}),
    "POST /v1/keys/{id}/rotate": ("admin", {}),
    "DELETE /v1/keys/{id}": ("admin", {}),
    "GET /health": ("none", {}),
    "GET /ready": ("none", {}),
    "GET /metrics": ("none", {}),
}
RANKS = {"none": 0, "token": 1, "app": 2, "admin": 3}


def test_the_table_has_every_route(http):
    paths = http.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} == set(TABLE)


def test_every_route_with_every_credential(store, server, admin, http):
    with Duly(store, project="other") as other:
        foreign = other.keys.create("admin").key
    app, revoked = admin.keys.create("app"), admin.keys.create("admin")
    with Duly(server, api_key=revoked.key) as doomed:
        orphan = doomed.tokens.create("mira").token
    admin.keys.revoke(revoked.id)
    expired = admin.tokens.create("mira", ttl_seconds=1).token
    time.sleep(1.05)

    def fresh():
        outcome = admin.remember(f"{MAPLE} {uuid.uuid4()}", user_id="mira")
        ids = {"memories": outcome.changes[0].memory_id, "outcomes": outcome.id, "keys": admin.keys.create().id}
        ids["reviews"] = admin.feedback(signal="comment", comment=outcome.id, share=True, user_id=outcome.id).review_id
        return {
            **ids,
            "receipts": admin.recall("maple", user_id="mira").id,
            "runs": say(admin, "ok").id,
            "users": "mira",
        }

    def send(line, credential, ids):
        method, path = line.split()
        path = re.sub(r"{\w+}", ids.get(path.split("/")[2] if "{" in path else "", str(uuid.uuid4())), path)
        body = json.loads(re.sub(r"{(receipts|memories)}", lambda found: ids[found[1]], json.dumps(TABLE[line][1])))
        headers = {"Authorization": f"Bearer {credential}" if credential else ""}
        return http.request(
            method, path, headers=headers, **{"json" if method in ("POST", "PATCH") else "params": body}
        )

    for line, (least, _) in TABLE.items():
        ids, token = fresh(), admin.tokens.create("mira").token
        for bad in (None, "wrong", revoked.key, expired, orphan, token[:-1] + "g"):
            assert send(line, bad, ids).status_code == (200 if least == "none" else 401), line
        for stranger in (foreign, admin.tokens.create("theo").token):
            response = send(line, stranger, ids)
            assert "maple for" not in response.text, line
            assert "{id}" not in line or response.status_code in (403, 404), line
        assert admin.memories.get(ids["memories"], user_id="mira").version == 1, line
        for kind, credential in (("token", token), ("app", app.key), ("admin", ADMIN_KEY)):
            response = send(line, credential, ids)
            allowed = (200, 204, 404, 409) if RANKS[kind] > RANKS[least] else (200, 204, 409)
            assert response.status_code in (allowed if RANKS[kind] >= RANKS[least] else (403,)), (
                line,
                kind,
                response.text,
            )


def test_a_token_reads_no_policy_and_changes_nothing_shared(server, admin):
    policy, lesson = (save(admin, f"Secret {topic}.", None, topic=topic) for topic in ("Policies", "Lessons"))
    receipt = admin.recall("secret", user_id="mira")
    with Duly(server, api_key=admin.tokens.create("mira").token) as browser:
        seen = (browser.receipts.get(receipt.id), browser.memories.list(), browser.memories.search("secret"))
        assert not any("Secret Policies" in result.model_dump_json() for result in seen)
        for attempt in (
            lambda: browser.feedback(receipt.id, "score", score=1),
            lambda: browser.feedback(receipt.id, "thumbs_up", actor="reviewer"),
            lambda: browser.memories.list(topics=["Policies"]),
            lambda: browser.memories.erase(lesson),
        ):
            with pytest.raises(AuthError):
                attempt()
    assert (
        httpx2.get(
            f"{server}/v1/memories/{policy}", headers={"Authorization": f"Bearer {admin.tokens.create('mira').token}"}
        ).status_code
        == 404
    )
    assert len(contents(admin)) == 2


def test_rotation(server, admin):
    old = admin.keys.create(name="web")
    new = admin.keys.rotate(old.id)
    newest = admin.keys.rotate(new.id, grace_seconds=0)
    assert newest.name == "web"
    for key in (old, newest):
        Duly(server, api_key=key.key).keys.verify()
    with pytest.raises(AuthError):
        Duly(server, api_key=new.key).keys.verify()


def test_requests_are_limited_for_each_key(store):
    with serving(store, requests_per_minute=2) as url, Duly(url, api_key=ADMIN_KEY) as admin:
        key = admin.keys.create().key
        admin.keys.verify()
        with pytest.raises(RateLimitError, match="DULY_REQUESTS_PER_MINUTE"):
            admin.keys.verify()
        Duly(url, api_key=key).keys.verify()
