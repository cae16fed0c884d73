"""A correction holds, harms nothing else, and can be undone."""

import pytest

from duly import ConflictError, Duly, RateLimitError, ValidationError
from tests.support import ASK, MAPLE, SHALLOWER, UPRIGHT, actions, contents, correct, save


def test_the_loop(open_duly):
    duly = open_duly()
    old = save(duly, UPRIGHT)
    save(duly, MAPLE)
    receipt = duly.recall(ASK, user_id="mira")

    bare = duly.feedback(receipt.id, "thumbs_down")
    assert (bare.status, bare.changes) == ("needs_clarification", [])
    assert bare.question and "too_long" in [chip.name for chip in bare.chips]

    outcome = duly.feedback(receipt.id, "thumbs_down", correction=SHALLOWER)
    assert outcome.status == "applied"
    assert actions(outcome) == [("created", SHALLOWER), ("superseded", UPRIGHT)]
    after = open_duly().recall(ASK, user_id="mira")
    assert [memory.content for memory in after.memories] == [SHALLOWER, MAPLE]
    assert (after.memories[0].supersedes, after.memories[0].occasion) == ([old], ASK)
    assert after.memories[0].source.outcome_id == outcome.id

    undone = duly.undo(outcome.id)
    assert undone.undoes == outcome.id and duly.outcomes.get(outcome.id).undone_by == undone.id
    assert contents(duly) == [UPRIGHT, MAPLE]
    with pytest.raises(ConflictError, match=undone.id):
        duly.undo(outcome.id)


@pytest.mark.parametrize(
    ("stale", "true", "query", "correction"),
    [
        (
            "Mira enjoys early meetings.",
            "Mira works from Leeds.",
            "When shall we meet?",
            "I can't stand early meetings",
        ),
        ("Our CI runs on Jenkins.", "We write Go.", "Add a CI step", "We moved from Jenkins to Buildkite."),
        (
            "Mira likes a dark oil varnish.",
            "Mira carves scrolls.",
            "Pick a varnish",
            "Too dark. I want a pale varnish.",
        ),
        (
            "I drink coffee at breakfast.",
            "I eat toast.",
            "Make me a drink",
            "I don't drink coffee anymore, only tea.",
        ),
    ],
)
def test_other_subjects(store, stale, true, query, correction):
    with Duly(store) as duly:
        save(duly, stale)
        save(duly, true)
        assert actions(correct(duly, query, correction)) == [("created", correction), ("superseded", stale)]
        assert duly.memories.search(query, user_id="mira")[0].content == correction


def test_by_id_and_by_answer_agree(duly):
    old, new = "Invoices go out on Mondays.", "Invoices go out on Thursdays."
    by_id = duly.memories.feedback(save(duly, old, "a"), "correct", new, reason="we moved it")
    retired = save(duly, old, "b")
    by_answer = correct(duly, "When do invoices go out?", new, "b")
    assert actions(by_id) == actions(by_answer) == [("created", new), ("superseded", old)]
    assert retired in [change.memory_id for change in by_answer.changes]


def test_a_partly_contradicted_memory_is_offered_and_stays(duly):
    both = save(duly, "I am vegetarian and allergic to peanuts.")
    outcome = correct(duly, "What should I cook?", "I'm not vegetarian anymore.")
    assert outcome.status == "needs_confirmation" and [m.id for m in outcome.conflicts] == [both]
    context = duly.recall("Am I allergic to anything?", user_id="mira").context
    assert context.index("anymore") < context.index("newer") < context.index("peanuts") < context.index("older")

    with pytest.raises(ValidationError, match="not among"):
        duly.confirm(outcome.id, [outcome.id])
    kept = duly.confirm(outcome.id, [])
    assert (kept.id, kept.status, kept.conflicts) == (outcome.id, "applied", [])
    assert "older" not in duly.recall("Am I allergic to anything?", user_id="mira").context
    with pytest.raises(ConflictError):
        duly.confirm(outcome.id, [both])


def test_a_pin_is_only_offered_and_undo_reverses_the_confirmation(duly):
    pinned = save(duly, UPRIGHT, pinned=True)
    outcome = correct(duly, ASK, SHALLOWER)
    assert [memory.id for memory in outcome.conflicts] == [pinned] and len(contents(duly)) == 2
    assert actions(duly.confirm(outcome.id, [pinned])) == [("created", SHALLOWER), ("superseded", UPRIGHT)]
    duly.undo(outcome.id)
    assert contents(duly) == [UPRIGHT] and duly.memories.get(pinned, user_id="mira").pinned


def test_an_addition_retires_nothing(duly):
    save(duly, "I have a dog.")
    assert actions(correct(duly, "What do my pets need?", "I also have a cat.")) == [("created", "I also have a cat.")]


def test_an_explicit_correction_needs_no_contradiction(duly):
    outcome = duly.memories.feedback(save(duly, "has a kayak"), "correct", "gave the kayak away")
    assert outcome.status == "applied" and contents(duly) == ["gave the kayak away"]


def test_repeated_corrections_leave_one_memory(duly):
    save(duly, "Deploys use host alpha.")
    for _ in range(3):
        correct(duly, "Which host do deploys use?", "It is beta, not alpha.")
    [memory] = duly.memories.list(user_id="mira")
    assert "beta" in memory.content and memory.evidence == 3


@pytest.mark.parametrize("again", ["use metric units", "I told you, use metric units!"])
def test_recalled_but_not_followed(duly, again):
    rule = save(duly, "Use metric units.")
    before = duly.memories.get(rule, user_id="mira").confidence
    outcome = correct(duly, "How long is a violin neck?", again)
    assert actions(outcome) == [("reinforced", "Use metric units.")] and outcome.not_followed == [rule]
    assert duly.memories.get(rule, user_id="mira").confidence > before


def test_a_correction_reaches_duplicates_and_the_profile(duly):
    first = save(duly, "I am vegetarian.")
    save(duly, "The user is a vegetarian")
    duly.feedback(signal="profile", user_id="mira", fields={"diet": "vegetarian", "city": "Leeds"})
    outcome = duly.memories.feedback(first, "correct", "I eat fish.")
    assert contents(duly) == ["I eat fish.", "city: Leeds"]
    duly.undo(outcome.id)
    assert contents(duly) == ["I am vegetarian.", "The user is a vegetarian", "city: Leeds\ndiet: vegetarian"]


def test_undo_restores_everything_and_is_blocked_by_later_changes(duly):
    first = save(duly, "Tabs in Makefiles.", applies_to=["Makefile"], provenance={"source": "review"})
    duly.remember("Tabs in Makefiles.", user_id="mira")
    before = duly.memories.get(first, user_id="mira")
    one = duly.memories.feedback(first, "correct", "Tabs everywhere.")
    two = duly.memories.feedback(one.changes[0].memory_id, "correct", "Spaces everywhere.")
    with pytest.raises(ConflictError, match=two.id):
        duly.undo(one.id)
    duly.undo(two.id)
    duly.feedback(duly.recall("tabs", user_id="mira").id, "thumbs_up")  # Confidence is no obstacle.
    duly.undo(one.id)
    moved = {"version", "updated_at", "said_at"}
    assert duly.memories.get(first, user_id="mira").model_dump(exclude=moved) == before.model_dump(exclude=moved)
    assert [memory.id for memory in duly.memories.search("tabs", user_id="mira")] == [first]


def test_an_edit_blocks_undo(duly):
    outcome = duly.remember(MAPLE, user_id="mira")
    duly.memories.update(outcome.changes[0].memory_id, "Mira uses pear.")
    with pytest.raises(ConflictError, match="edit"):
        duly.undo(outcome.id)


def test_history_links_forerunners_and_successors(duly):
    old = save(duly, UPRIGHT)
    outcome = correct(duly, ASK, SHALLOWER)
    new = outcome.changes[0].memory_id
    assert duly.memories.history(old) == duly.memories.history(new)
    last = [version for version in duly.memories.history(new) if version.memory_id == old][-1]
    assert (last.status, last.superseded_by, last.source.outcome_id) == ("superseded", new, outcome.id)


def test_in_another_language_it_asks(duly):
    old = save(duly, "Ich wohne in Hamburg.")
    outcome = correct(duly, "Wo wohne ich?", "Nein, ich wohne jetzt nicht mehr in Hamburg, sondern in Köln.")
    assert [memory.id for memory in outcome.conflicts] == [old]


def test_the_rate_limit_counts_writes_for_each_user(open_duly):
    duly = open_duly(feedback_per_minute=2)
    receipt = duly.recall(ASK, user_id="mira")
    for chip in ("too_long", "too_short"):
        duly.feedback(receipt.id, "thumbs_down", chips=[chip])
    with pytest.raises(RateLimitError, match="DULY_FEEDBACK_PER_MINUTE") as refused:
        duly.feedback(receipt.id, "thumbs_down", correction=SHALLOWER)
    assert 0 < refused.value.retry_after <= 60
    assert duly.feedback(receipt.id, "thumbs_up").status == "recorded"
    assert correct(duly, ASK, SHALLOWER, "theo").status == "applied"


def test_idempotency(duly):
    receipt = duly.recall(ASK, user_id="mira")
    first, again = (duly.feedback(receipt.id, "thumbs_down", correction=SHALLOWER, idempotency_key="k") for _ in "12")
    assert first == again and duly.memories.list(user_id="mira")[0].evidence == 1
    with pytest.raises(ConflictError, match="different request"):
        duly.feedback(receipt.id, "thumbs_down", correction="Something else.", idempotency_key="k")
    assert duly.remember(MAPLE, user_id="theo", idempotency_key="k").id != first.id


@pytest.mark.parametrize(
    ("true", "query", "correction"),
    [
        ("I am allergic to peanuts.", "Suggest a snack", "No peanuts! I told you I'm allergic."),
        ("I am allergic to peanuts.", "Suggest a snack", "I can't eat peanuts."),
        ("I am allergic to peanuts.", "What am I allergic to?", "My son is allergic to eggs, not peanuts."),
        ("The user hates celery.", "A soup for tonight", "No celery!"),
        ("I am vegetarian.", "A soup for tonight", "That isn't vegetarian."),
    ],
)
def test_agreement_retires_nothing(new_store, true, query, correction):
    with Duly(new_store("sqlite")) as duly:
        for memory in (true, "I drink oat milk lattes.", "I live in Leeds."):
            save(duly, memory)
        assert actions(correct(duly, query, correction)) in ([("created", correction)], [("reinforced", true)])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use HTTP for internal links.", "Use HTTPS for internal links."),
        ("William is my dentist.", "Williams is my dentist."),
        ("Sign off with 👍", "Sign off with 🙏"),
    ],
)
def test_a_letter_or_a_symbol_makes_another_fact(store, one, other):
    with Duly(store) as duly:
        save(duly, one, pinned=True)
        created = correct(duly, "Write the note", other).changes[0]
        assert created.action == "created"
        duly.memories.erase(created.memory_id)
        assert contents(duly) == [one]


def test_a_correction_that_says_nothing_or_asks_to_forget_is_no_memory(duly):
    save(duly, "I keep bees.")
    wife = save(duly, "My wife is called Ana.")
    assert correct(duly, "Who is my wife?", "That's wrong.").status == "needs_clarification"
    for reply in ({"answer": "I don't know"}, {"comment": " ", "chips": ["wrong_fact"]}):
        assert duly.feedback(signal="answer", user_id="mira", **reply).changes == []
    assert [memory.id for memory in correct(duly, "Who is my wife?", "Forget my wife's name.").conflicts] == [wife]
    assert actions(correct(duly, "A hobby?", "Forget that I keep bees.")) == [("deleted", "I keep bees.")]
    assert contents(duly) == ["My wife is called Ana."]
    for rule in ("Don't save my files in the repository.", "Forget my usual theme and use dark mode."):
        assert ("created", rule) in actions(correct(duly, "Set up the project", rule))


def test_a_pin_passes_to_a_replacement_that_was_already_stored(duly):
    kept = save(duly, "I live in York.")
    duly.memories.feedback(save(duly, "I live in Leeds.", pinned=True), "correct", "I live in York.")
    assert [(memory.id, memory.pinned) for memory in duly.memories.list(user_id="mira")] == [(kept, True)]


def test_a_later_merge_blocks_the_undo_of_what_it_kept(duly):
    first = duly.remember("I keep bees.", user_id="mira")
    merged = duly.memories.feedback(save(duly, "I have a hive."), "duplicate", duplicate_of=first.changes[0].memory_id)
    with pytest.raises(ConflictError, match=merged.id):
        duly.undo(first.id)
    duly.undo(merged.id)
    duly.undo(first.id)
    assert contents(duly) == ["I have a hive."]
