"""Programs written against a release keep working, and what a release stored still opens."""

import gzip
import json
import re

import pytest

from duly import Duly
from duly.server import openapi
from tests import surface
from tests.support import ASK, SHALLOWER, UPRIGHT, command, contents, say, user


def breaks(released, current):
    """What has gone or changed, and what is newly required of something that was there."""
    gone = {line for line in released - current if line.removesuffix(" required") not in current}
    owners = {
        re.split(r"[(?.]\w+\)?( at \d+)? required$", line)[0].strip(): line
        for line in current - released
        if line.endswith(" required")
    }
    return sorted(gone | {line for owner, line in owners.items() if owner in released})


def test_the_check_sees_a_break():
    assert breaks({"f", "f(a) = 1", "g"}, {"f", "f(a) = 2", "f(b) required", "h", "h(c) required"}) == [
        "f(a) = 1",
        "f(b) required",
        "g",
    ]


def test_the_python_api_and_the_command():
    assert breaks(set((surface.RELEASED / "api.txt").read_text().splitlines()), surface.python_lines()) == []


def test_the_http_api():
    released = json.loads((surface.RELEASED / "openapi.json").read_text())
    assert breaks(surface.http_lines(released), surface.http_lines(openapi.document())) == []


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
