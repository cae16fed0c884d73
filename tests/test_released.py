"""Programs written against a release keep working, and what a release stored still opens."""

import base64
import gzip
import hmac
import json
import time

import pytest

from duly import Duly
from duly.text.fingerprint import fingerprint
from tests import surface
from tests.support import ADMIN_KEY, ASK, SHALLOWER, UPRIGHT, command, connected, contents, say, serving, user
from tests.surface import breaks


def test_the_check_sees_a_break():
    assert breaks({"f", "f(a) = 1", "g"}, {"f", "f(a) = 2", "f(b) required", "h", "h(c) required"}) == [
        "f(a) = 1",
        "f(b) required",
        "g",
    ]


def test_what_the_released_docs_show_is_kept():
    assert breaks(set(surface.PROMISED.read_text().splitlines()), surface.current()) == []


def test_a_token_of_the_release_still_verifies(new_store):
    """It is Base64 of its claims, and then their keyed hash."""
    with serving(store := new_store("sqlite")) as url, Duly(url, api_key=ADMIN_KEY) as admin, connected(store) as raw:
        secret = raw.exec_driver_sql("SELECT value FROM duly_facts WHERE name = 'secret'").scalar()
        project_id = admin.keys.verify().project_id
        admin.remember("I keep bees.", user_id="mira")
        epoch = raw.exec_driver_sql("SELECT epoch FROM duly_owners WHERE user_id = 'mira'").scalar()
        claims = json.dumps([time.time() + 900, project_id, "embedded", "mira", epoch])
        payload = base64.urlsafe_b64encode(claims.encode()).decode().rstrip("=")
        signature = hmac.new(secret.encode(), f"token\x00{payload}".encode(), "sha256").hexdigest()[:40]
        assert Duly(url, api_key=f"dulyu_{payload}.{signature}").keys.verify().user_id == "mira"


@pytest.mark.parametrize("form", ["file", "export to sqlite", "export to postgres"])
def test_a_store_of_format_0001(new_store, form):
    store = new_store("postgres" if "postgres" in form else "sqlite")
    if form == "file":
        with open(store, "wb") as file:
            file.write(gzip.decompress((surface.RELEASED / "store-0001.db.gz").read_bytes()))
    else:
        command("import", surface.RELEASED / "export-1.jsonl", "--store", store)
    with Duly(store, prune_seconds=1e6) as duly:
        [queued] = [run for run in duly.runs.list() if run.input_type == "string"]
        assert duly.runs.wait(queued.id).status == "completed"
        assert contents(duly) == ["I play the oboe.", SHALLOWER, "city: Leeds"]
        assert duly.memories.search(ASK, user_id="mira")[0].content == SHALLOWER
        assert "Suppressed" in say(duly, [user("I keep bees.")]).skipped[0].reason
        [receipt] = duly.receipts.list()
        assert UPRIGHT in receipt.context and duly.items.search(["notes"], key="k")[0].value == {"a": 1}
        duly.undo(receipt.outcomes[0].id)
        duly.reviews.approve(duly.reviews.list()[0].id)
        assert contents(duly) == ["Give prices including tax.", "I play the oboe.", UPRIGHT, "city: Leeds"]


def test_tombstones_are_still_hashes_of_the_same_words():
    """Erased text cannot be hashed again, so a change here would let it come back."""
    texts = ("No, as I said: The user has 2 cats, -5°C & $40 (don't ask)!", "Mira likes Ｔｅａ 👍", "我喜欢茶", "?!")
    assert [fingerprint(text, "mira") for text in texts] == [
        ("have", "2", "cat", "5", "c", "40", "not", "ask", "-", "$"),
        ("like", "tea"),
        ("我喜欢茶",),
        ("?",),
    ]
