"""Updating, forgetting and erasing."""

import pytest

from duly import ConflictError, Duly, NotFoundError, ValidationError
from tests.support import ASK, MAPLE, UPRIGHT, actions, contents, save, traces_of


def test_one_of_twenty_is_edited_and_the_rest_untouched(duly):
    ids = [save(duly, f"Bench drawer {number} holds clamps.") for number in range(20)]
    before = {memory.id: memory for memory in duly.memories.list(user_id="mira")}
    assert duly.memories.update(ids[7], "Bench drawer 7 holds chisels.").version == 2
    assert [m.id for m in duly.memories.list(user_id="mira") if m != before[m.id]] == [ids[7]]
    assert duly.memories.search("sharp woodworking blades", user_id="mira")[0].id == ids[7]


def test_soft_forgetting_can_be_restored(duly):
    rake = save(duly, UPRIGHT)
    assert actions(duly.memories.delete(rake)) == [("deleted", UPRIGHT)]
    assert duly.memories.search(ASK, user_id="mira") == []
    with pytest.raises(NotFoundError):
        duly.memories.get(rake, user_id="mira")
    with pytest.raises(ValidationError, match="deleted"):
        duly.memories.feedback(rake, "correct", "Anything.")
    assert duly.memories.get(rake, user_id="mira", include_inactive=True).deleted_at
    assert contents(duly, status="deleted") == [UPRIGHT]
    assert actions(duly.memories.restore(rake)) == [("restored", UPRIGHT)]
    assert duly.memories.search(ASK, user_id="mira")[0].id == rake


def test_forget_never_guesses(duly):
    cat = save(duly, "I have a cat.")
    assert duly.memories.forget([], user_id="mira").changes == []
    with pytest.raises(NotFoundError, match="no memory"):
        duly.memories.forget([cat, duly.recall("parrot", user_id="mira").id])
    with pytest.raises(ValidationError, match="user_id"):
        duly.memories.forget()
    with pytest.raises(ValidationError, match="None"):
        duly.memories.forget(None, user_id="mira")
    assert contents(duly) == ["I have a cat."]
    everything = duly.memories.forget(user_id="mira")
    assert contents(duly) == []
    duly.undo(everything.id)
    assert contents(duly) == ["I have a cat."]


def test_erasing_a_memory_takes_its_forerunners_and_what_quoted_it(open_duly):
    duly = open_duly()
    save(duly, MAPLE)
    first = duly.remember("My locker code is zq7731.", user_id="mira")
    receipt = duly.recall("Is my locker code zq7731?", user_id="mira")
    duly.receipts.attach(receipt.id, output="It is zq7731.")
    duly.feedback(receipt.id, "thumbs_up", comment="Yes! zq7731?")
    second = duly.memories.feedback(first.changes[0].memory_id, "correct", "It is zq7731-b.", reason="not zq7731")
    erased = duly.memories.erase(second.changes[0].memory_id)
    assert actions(erased) == [("deleted", None)] * 2
    assert traces_of(open_duly.store, "zq7731") == [] and contents(duly) == [MAPLE]
    for outcome in (second, erased):
        with pytest.raises(ConflictError, match="erased"):
            duly.undo(outcome.id)


def test_erasing_many_reports_them_all(store):
    with Duly(store) as duly:
        for number in range(1234):
            save(duly, f"n{number}")
        assert duly.erase_user("mira").memories == 1234
        assert duly.memories.list(user_id="mira") == duly.memories.search("n1", user_id="mira") == []


def test_only_the_exact_user_is_erased(duly):
    users = ["kim_l", "kim-l", "kim_lee", "KIM_L", "kim%", "a/../b", ".."]
    for user in users:
        save(duly, f"I am {user}.", user)
    assert [m.content for m in duly.memories.search("kim", user_id="kim_l")] == ["I am kim_l."]
    for blank in ("", " "):
        with pytest.raises(ValidationError):
            duly.erase_user(blank)
    for gone, user in enumerate(users, 1):
        assert duly.erase_user(user).memories == 1
        assert [bool(contents(duly, other)) for other in users] == [at >= gone for at in range(len(users))]


def test_the_audit_log_holds_no_memory_text(duly):
    rake = save(duly, UPRIGHT)
    outcome = duly.memories.feedback(rake, "correct", MAPLE, reason="typo")
    log = duly.audit.list()
    assert [entry.action for entry in log] == ["POST /v1/feedback", "POST /v1/remember"]
    assert (log[0].outcome_id, log[0].reason) == (outcome.id, "typo") and rake in log[0].ids
    assert "Mira" not in log.model_dump_json()
