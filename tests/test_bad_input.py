"""Bad input gets one clear sentence and changes nothing."""

import pytest

from duly import ConflictError, Duly, UnavailableError, ValidationError
from tests.support import MAPLE, closed_port, command, connected, contents, save

SOME_ID = "8f14e45f-ceea-467f-a0e6-1c1b3e1e0000"


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_requests(duly):
    receipt = duly.recall("anything", user_id="mira")
    for attempt, named in (
        (lambda: save(duly, "  "), "content"),
        (lambda: save(duly, 7), "content"),
        (lambda: save(duly, b"bytes"), "bytes"),
        (lambda: save(duly, "a\x00b"), "NUL"),
        (lambda: save(duly, "a\ud800b"), "surrogate"),
        (lambda: save(duly, "x", "\ud800"), "surrogate"),
        (lambda: save(duly, "x" * 32_001), "32,000"),
        (lambda: save(duly, "x", None), "user_id"),
        (lambda: save(duly, "x", topic="Nope"), "Nope"),
        (lambda: save(duly, "x", group="marketing"), "marketing"),
        (lambda: duly.recall("x" * 200_001), "200,000"),
        (lambda: duly.recall("x", limit=0), "limit"),
        (lambda: duly.memories.get("m_1"), "UUID"),
        (lambda: duly.memories.forget([SOME_ID] * 1001), "1,000"),
        (lambda: duly.memories.feedback(SOME_ID, "correct"), "replacement"),
        (lambda: duly.feedback(receipt.id, "meh"), "thumbs_up"),
        (lambda: duly.feedback(receipt.id, "rating", rating=6), "rating"),
        (lambda: duly.feedback(receipt.id, "score", score=float("nan")), "finite"),
        (lambda: duly.receipts.attach(receipt.id, metadata=nested(40)), "32 levels"),
        (lambda: duly.receipts.attach(receipt.id, output="x" * 9 * 2**20), "8,388,608"),
    ):
        with pytest.raises(ValidationError, match=named) as refused:
            attempt()
        assert "\n" not in refused.value.detail and len(refused.value.detail) < 300
    assert duly.audit.list() == []
    assert duly.recall("é" * 200_000, user_id="mira").memories == [] and save(duly, "é" * 32_000)


def test_http(http):
    for body, status in (
        (b"{", 422),
        (b"[]", 422),
        (b"\xff\xfe\xfd", 422),
        (b"[" * 100_000, 422),
        (b" " * 9 * 2**20, 413),
    ):
        response = http.post("/v1/remember", content=body)
        assert (response.status_code, response.headers["content-type"]) == (
            status,
            "application/problem+json",
        )
    for body in ({"user_id": "mira", "ids": []}, {"user_id": "mira", "memory_ids": None}):
        assert http.post("/v1/forget", json=body).status_code == 422
    assert http.post("/v1/remember", content=b"{", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert http.get("/v1/groups/").status_code == 404


def test_stores_that_cannot_be_used(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database, and not to be overwritten. " * 9)
    unreachable = f"postgresql://duly:hunter2@127.0.0.1:{closed_port()}/duly"
    for store in (tmp_path, tmp_path / "missing" / "a.db", tmp_path / "notes.txt", unreachable):
        with pytest.raises(UnavailableError, match="store") as refused:
            Duly(store)
        assert "hunter2" not in refused.value.detail
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with (
        pytest.raises(UnavailableError, match="did not answer"),
        Duly(f"http://127.0.0.1:{closed_port()}") as remote,
    ):
        remote.recall("x")
    with pytest.raises(ValidationError, match="embeder"):
        Duly(tmp_path / "a.db", embeder="x")


def test_a_store_from_a_newer_version(store):
    Duly(store).close()
    with connected(store) as connection:
        connection.exec_driver_sql("UPDATE duly_format SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer version"):
        Duly(store)


def test_a_model_that_cannot_be_downloaded(tmp_path):
    offline = {
        "HF_ENDPOINT": f"http://127.0.0.1:{closed_port()}",
        "DULY_MODEL_CACHE": str(tmp_path / "models"),
    }
    done = command("remember", MAPLE, "--user", "mira", "--store", tmp_path / "a.db", env=offline, check=False)
    assert done.returncode == 1 and "could not be downloaded" in done.stderr and "Traceback" not in done.stderr
    with Duly(tmp_path / "a.db") as duly:
        assert contents(duly) == []


def test_configuration(store, toml):
    notes = "[groups.notes.topics.Notes]\n"
    for text, named in (
        ("[groups", "not valid TOML"),
        (notes + "bouned = true", "bouned"),
        (notes + "gated = true", "gated"),
    ):
        with pytest.raises(ValidationError, match=named):
            Duly(store, config=toml(text))
    with Duly(store, config=toml("\ufeff" + notes.replace("\n", "\r\n"))) as duly, Duly(store) as other:
        save(other, MAPLE, group="notes")
        before = duly.groups.get("notes")
        for text in (notes + "user_scoped = false", ""):
            with pytest.raises(ConflictError, match="holds memories"):
                Duly(store, config=toml(text))
        Duly(store, config=toml(notes + 'description = "New"')).close()
        [topic] = other.groups.get("notes").topics
        assert (topic.description, topic.topic_id) == ("New", before.topics[0].topic_id)
