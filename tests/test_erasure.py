"""Erased means gone, and retention erases."""

import json
import sqlite3

import pytest

from duly import AuthError, Duly, UnavailableError
from duly.testing import ScriptedModel
from tests.support import (
    ADMIN_KEY,
    MAPLE,
    command,
    contents,
    correct,
    eventually,
    files_holding,
    save,
    say,
    serving,
    traces_of,
    user,
)

MARK = "zq7731"
CONFIG = """
[groups.default]
standard_topics = true
topics.Summary = {bounded = true, summary = true}
topics.Handbook = {user_scoped = false}
[groups.held]
pipeline = [{type = "buffer", count = 9}, {type = "extract"}, {type = "commit"}]
topics.Notes = {properties = ["repo"]}
"""
NOW = "[retention]\ndeleted_days = 0\nreceipts_days = 0\nruns_days = 0\n"


def write_through_every_path(duly, who):
    first = save(duly, f"My code is {MARK}.", who, name=MARK, provenance={MARK: MARK}, idempotency_key=MARK)
    save(duly, f"The office code is {MARK}.", who, topic="Handbook")
    receipt = duly.recall(f"Is it {MARK}?", user_id=who, trace_id=MARK, properties={"repo": MARK})
    duly.receipts.attach(receipt.id, output=MARK, goal=MARK, steps=[{"action": MARK}], metadata={MARK: MARK})
    duly.feedback(receipt.id, "thumbs_down", correction=f"No, my code is {MARK}-b.", comment=MARK, span_id=MARK)
    duly.feedback(receipt.id, "edit", edited_output=f"{MARK}!")
    duly.feedback(receipt.id, "profile", fields={MARK: MARK})
    duly.feedback(duly.recall("x", user_id="theo").id, "score", score=1, comment=MARK, user_id=who, actor="reviewer")
    duly.feedback(receipt.id, "comment", comment=f"Always say {MARK}.", share=True, name=MARK)
    duly.feedback(receipt.id, "comment", comment=MARK, about="product")
    duly.items.put([MARK], MARK, {MARK: MARK}, text=MARK, user_id=who)
    other = save(duly, f"Also {MARK}.", who)
    duly.memories.update(other, f"And {MARK}.")
    duly.undo(duly.memories.feedback(other, "correct", f"Or {MARK}.", reason=MARK).id)
    duly.memories.delete(first)
    say(duly, [{"content": f"Summary of {MARK}", "topic": "Summary"}], who)
    say(duly, f"This fails: {MARK}", who, "failed")
    held = duly.memories.add([user(MARK)], user_id=who, group="held", properties={"repo": MARK})
    eventually(lambda: duly.runs.get(held.id).status == "in_buffer")


def test_a_user_is_gone_from_every_table_and_file(store, toml):
    who, erased = f"user-{MARK}", []
    model = ScriptedModel().replies("extract", "not JSON", lambda _: (erased.append(duly.erase_user(who)), "{}")[1])
    with Duly(store, config=toml(CONFIG), model=model, max_attempts=1) as duly:
        save(duly, MAPLE, "theo")
        write_through_every_path(duly, who)
        assert len(traces_of(store, MARK)) > 8
        assert "erased" in say(duly, f"During a run: {MARK}", who, "failed").error
        eventually(lambda: erased)
        assert erased[0].memories >= 6 and erased[0].receipts == 1 and erased[0].runs >= 4
        assert traces_of(store, MARK) == []
        model.prompts.clear()
        say(duly, "A neutral turn.", who)
        assert MARK not in json.dumps(model.prompts) and contents(duly, "theo") == [MAPLE]


def test_no_copy_stays_in_the_middle_of_a_page(new_store):
    store = new_store("sqlite")
    with Duly(store) as duly:
        receipts = [duly.recall(f"mark{n % 5}x " * (n % 17 + 1), user_id=f"mark{n % 5}x") for n in range(250)]
        for number, receipt in enumerate(receipts[::3]):
            duly.receipts.attach(receipt.id, output=receipt.query * (number % 5))
        for number in range(5):
            duly.erase_user(f"mark{number}x")
            assert files_holding(store, f"mark{number}x") == []


def test_a_blocked_scrub_is_reported_and_resumed(new_store):
    store = new_store("sqlite")
    with Duly(store, timeout=0.2, workers=0) as duly:
        save(duly, f"My code is {MARK}.")
        reader = sqlite3.connect(store)
        reader.executescript("BEGIN; SELECT * FROM duly_statements;")
        with pytest.raises(UnavailableError, match="another reader"):
            duly.erase_user("mira")
        reader.rollback()
        assert files_holding(store, MARK)
        Duly(store).close()
        assert files_holding(store, MARK) == []
        reader.close()


def test_a_profile_keeps_only_what_was_not_erased(store):
    with Duly(store) as duly:
        allergy = save(duly, f"My allergy is {MARK}.")
        duly.feedback(signal="profile", user_id="mira", fields={"allergy": MARK, "hobby": "kites"})
        queued = Duly(store, workers=0)
        duly.close()
        run = queued.memories.add([user(f"My allergy is {MARK}."), user("I keep bees.")], user_id="mira")
        queued.memories.erase(allergy)
        assert traces_of(store, MARK) == []
        queued.close()
    with Duly(store) as duly:
        duly.runs.wait(run.id)
        assert contents(duly) == ["I keep bees.", "hobby: kites"]


def test_erasure_voids_tokens(store):
    with serving(store) as url, Duly(url, api_key=ADMIN_KEY) as admin:
        browser = Duly(url, api_key=admin.tokens.create("mira").token)
        browser.erase_user("mira")
        save(admin, MAPLE)
        with pytest.raises(AuthError, match="erased"):
            browser.memories.list()


def test_prune(store, toml):
    with Duly(store, workers=1) as duly:
        save(duly, MAPLE)
        duly.memories.delete(save(duly, f"My code is {MARK}."))
        cited, _ = (duly.recall("maple", user_id="mira") for _ in "12")
        duly.feedback(cited.id, "thumbs_up")
        say(duly, "Thanks!")
        assert not any(json.loads(command("prune", "--store", store, "--json").stdout).values())
        Duly(store, config=toml(NOW)).close()
        counts = json.loads(command("prune", "--store", store, "--json").stdout)
        assert (counts["memories"], counts["receipts"], counts["runs"]) == (1, 1, 1)
        assert [receipt.id for receipt in duly.receipts.list()] == [cited.id]
        assert contents(duly) == [MAPLE] and traces_of(store, MARK) == []


def test_the_worker_prunes(store, toml):
    with Duly(store, config=toml(NOW), prune_seconds=0.1) as duly:
        duly.memories.delete(save(duly, MAPLE))
        assert eventually(lambda: contents(duly, include_inactive=True) == [])


def test_earlier_copies_go_too(store):
    with Duly(store) as duly:
        duly.memories.forget(save(duly, "My locker is Zanzibar."))
        duly.memories.feedback(save(duly, "My locker is Zanzibar."), "correct", "I have no locker.")
        duly.memories.erase(save(duly, "My locker is Zanzibar."))
        assert contents(duly, include_inactive=True) == ["I have no locker."]
    assert traces_of(store, "Zanzibar") == []


@pytest.mark.parametrize("approved", [False, True])
def test_erasing_a_lessons_author_leaves_others_their_own_words(store, approved):
    with Duly(store, workers=0) as duly:
        review_id = correct(duly, "How far?", "Use metric units", "ann", share=True).review_id
        run = duly.memories.add("I am allergic to peanuts. Please use metric units.", user_id="bob")
        receipt = duly.recall("Use metric units: how far is Leeds?", user_id="bob")
        if approved:
            duly.reviews.approve(review_id)
        duly.erase_user("ann")
        assert duly.receipts.get(receipt.id).query == ("[erased]: how far is Leeds?" if approved else receipt.query)
    with Duly(store) as duly:
        duly.runs.wait(run.id)
        assert "I am allergic to peanuts." in contents(duly, "bob")


@pytest.mark.parametrize("how", ["correct", "update"])
def test_a_users_edit_of_a_shared_memory_is_erased_with_them(store, toml, how):
    with Duly(store, config=toml("[groups.default.topics.Notes]\nuser_scoped = false")) as duly:
        note = save(duly, "The door is on the left.", None)
        if how == "correct":
            duly.memories.feedback(note, "correct", "The door says Zanzibar.", user_id="ann")
        else:
            duly.memories.update(note, "The door says Zanzibar.", user_id="ann")
        duly.erase_user("ann")
    assert traces_of(store, "Zanzibar") == []


def test_any_user_id_can_be_erased_over_http(admin):
    save(admin, "I keep bees.", "a/b\nc")
    assert admin.erase_user("a/b\nc").memories == 1
