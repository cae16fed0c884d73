"""A trial import, and then the final one."""

import json

import pytest

from duly import Duly
from tests.engram_stand_in import Engram, memory
from tests.support import command, contents, correct, save, stand_in, traces_of
from tests.test_transfer import export_engram

LOOSE = """
[retention]
deleted_days = "forever"
[chips.rude]
label = "Rude"
[groups.default]
standard_topics = true
topics.Lessons = {user_scoped = false, gated = true, require_approval = false, promote_after = 1}
"""


@pytest.fixture
def pair(new_store, store, stack, tmp_path):
    """A source, a target, and a function that copies from one to the other and returns the import's report."""
    source = new_store("sqlite")

    def copy(*options):
        command("export", tmp_path / "copy.jsonl", "--store", source, *options)
        return json.loads(command("import", tmp_path / "copy.jsonl", "--store", store, "--json").stdout)

    copy.source = source
    return stack.enter_context(Duly(source)), stack.enter_context(Duly(store)), copy


def test_what_changed_at_the_source_changes_in_the_target(pair, store):
    source, target, copy = pair
    lisbon, bees, code = (save(source, text) for text in ("I live in Lisbon.", "I keep bees.", "My code is zq7731."))
    save(source, "I am from Zanzibar.", "theo")
    source.feedback(signal="profile", user_id="mira", fields={"job": "nurse"})
    review_id = correct(source, "A price?", "Quote euros.", "ann", share=True).review_id
    copy()
    moved = source.memories.feedback(lisbon, "correct", "I live in Porto.")
    source.memories.delete(bees)
    source.memories.erase(code)
    source.erase_user("theo")
    source.feedback(signal="profile", user_id="mira", fields={"job": "pilot"})
    source.reviews.approve(review_id)
    report = copy()
    assert contents(target) == ["I live in Porto.", "Quote euros.", "job: pilot"] and target.reviews.list() == []
    assert (report["imported"], report["updated"], report["erased"]) == (2, 4, 2)
    assert traces_of(store, "zq7731") == traces_of(store, "Zanzibar") == []
    source.undo(moved.id)
    copy()
    assert contents(target) == contents(source) and target.outcomes.get(moved.id).undone_by


def test_what_changed_in_the_target_holds(pair):
    source, target, copy = pair
    lisbon, bees, oboe = (save(source, text) for text in ("I live in Lisbon.", "I keep bees.", "I play the oboe."))
    save(source, "I am from Zanzibar.", "theo")
    copy()
    target.memories.feedback(lisbon, "correct", "I live in Faro.")
    target.memories.erase(bees)
    target.erase_user("theo")
    source.memories.update(oboe, "I play the flute.")
    target.memories.update(oboe, "I play the horn.")
    target.feedback(signal="profile", user_id="mira", fields={"job": "nurse"})
    source.feedback(signal="profile", user_id="mira", fields={"job": "pilot"})
    source.memories.feedback(lisbon, "correct", "I live in Porto.")
    assert copy()["kept"] == 4
    assert contents(target) == ["I live in Faro.", "I play the horn.", "job: pilot"] and contents(target, "theo") == []


def test_a_final_export_of_engram_brings_rewrites_and_deletions(store, tmp_path):
    home, pet, gone, job = map(memory, ("Lives in Lisbon", "Has a cat", "Likes jazz", "Is a nurse"))
    engram = Engram([home, pet, gone, job])
    with stand_in(engram) as url:
        export_engram(url, tmp_path / "trial")
        later = {"updated_at": "2026-06-01T09:00:00Z"}
        engram.memories = [home | later | {"content": "Lives in Porto"}, pet | later | {"content": "Has a dog"}, job]
        assert "new folder" in export_engram(url, tmp_path / "trial").stdout
        export_engram(url, tmp_path / "final")
    command("import", tmp_path / "trial", "--store", store)
    with Duly(store) as duly:
        duly.memories.feedback(pet["id"], "correct", "Has a parrot")
        save(duly, "Keeps bees", "alice")
        assert "updated: 1; forgotten: 1" in command("import", tmp_path / "final", "--store", store).stdout
        expected = ["Has a parrot", "Is a nurse", "Keeps bees", "Lives in Porto"]
        assert contents(duly, "alice") == expected
        assert [version.content for version in duly.memories.history(home["id"])] == [
            "Lives in Lisbon",
            "Lives in Porto",
        ]
        command("import", tmp_path / "trial", "--store", store)
        assert contents(duly, "alice") == expected


@pytest.mark.parametrize("used", [True, False])
def test_only_an_empty_project_takes_the_files_configuration(pair, toml, store, used):
    source, target, copy = pair
    Duly(copy.source, config=toml(LOOSE)).close()
    save(source, "I keep bees.")
    if used:
        save(target, "I play the oboe.", "theo")
    notes = "\n".join(copy("--user", "mira")["notes"])
    shared = correct(target, "A refund?", "Refund everyone.", "eve", share=True)
    config = json.loads(command("export", "--store", store).stdout.splitlines()[0])["config"]
    assert (shared.status == "in_review", "require_approval = True" in notes, "deleted_days" in notes) == (used,) * 3
    assert ("rude" in config["chips"], config.get("retention") == {"deleted_days": "forever"}) == (not used,) * 2
