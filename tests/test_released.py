"""Programs written against a release keep working, and what a release stored still opens."""

import gzip

import pytest

from duly import Duly
from duly.language.fingerprint import fingerprint
from tests import surface
from tests.support import ASK, SHALLOWER, UPRIGHT, command, contents, say, user
from tests.surface import breaks


def test_the_check_sees_a_break():
    assert breaks({"f", "f(a) = 1", "g"}, {"f", "f(a) = 2", "f(b) required", "h", "h(c) required"}) == [
        "f(a) = 1",
        "f(b) required",
        "g",
    ]


def test_the_surface_is_kept_and_its_additions_are_recorded():
    for released, current in surface.compared():
        assert breaks(released, current) == []
        assert sorted(current - released) == [], "If these are meant to be public, run `python -m tests.surface`."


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


def test_marks_are_still_hashes_of_the_same_words():
    """Erased text cannot be hashed again, so a change here would let it come back."""
    texts = ("No, as I said: The user has 2 cats, -5°C & $40 (don't ask)!", "Mira likes Ｔｅａ 👍", "我喜欢茶", "?!")
    assert [fingerprint(text, "mira") for text in texts] == [
        ("have", "2", "cat", "5", "c", "40", "not", "ask", "-", "$"),
        ("like", "tea"),
        ("我喜欢茶",),
        ("?",),
    ]
