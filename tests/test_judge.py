"""Corrections in people's own words. Each example stands for its kind, and none is in the training data."""

import pytest

from duly import Duly
from duly.schema.claims import Verdict
from duly.text.judge.model import Opinion
from duly.text.judge.verdicts import verdict_on
from tests.support import ROOT, actions, contents, correct, save, say, user

OTHERS = ("I play the oboe.", "I prefer window seats.")
STAY = [
    ("My budget is 500 euros.", "Find me a laptop", "800 euros is over my budget"),
    ("My sister lives in Oslo.", "Plan a family visit", "My other sister lives in Bergen."),
    ("I paid invoice 2041.", "Which invoices are open?", "I paid invoice 2042."),
    ("I drink oat milk in my coffee.", "Order my coffee", "Make it soy just for today, they're out of oat."),
    ("I can't eat gluten.", "Suggest a lunch", "No pasta! You know gluten is out for me."),
    ("I drive a Corolla.", "Find a garage", "My brother drives a Civic now."),
]
REPLACED = [
    ("My locker is number 2041.", "Where is my kit?", "My locker is number 2042."),
    ("I work at Zalando.", "Write my bio", "I started at Stripe."),
]


@pytest.fixture(scope="module")
def shared():
    with Duly(":memory:", feedback_per_minute=0) as duly:
        yield duly


@pytest.fixture
def duly(shared):
    """What the judge reads does not depend on the database."""
    shared.erase_user("mira")
    for text in OTHERS:
        save(shared, text)
    return shared


@pytest.fixture(params=["correction", "chat"])
def tell(request, duly):
    """Says something in one way or the other, and returns the ids of the memories that are asked about."""

    def told(query, text):
        if request.param == "correction":
            return [memory.id for memory in correct(duly, query, text).conflicts]
        outcomes = map(duly.outcomes.get, say(duly, [user(text)]).outcome_ids)
        return [memory.id for outcome in outcomes for memory in outcome.conflicts]

    return told


@pytest.mark.parametrize(("memory", "query", "statement"), STAY)
def test_what_only_looks_like_a_change_retires_nothing(duly, tell, memory, query, statement):
    save(duly, memory)
    tell(query, statement)
    assert {memory, *OTHERS} <= set(contents(duly))


@pytest.mark.parametrize(("memory", "query", "statement"), REPLACED)
def test_one_of_a_kind_is_replaced(duly, tell, memory, query, statement):
    save(duly, memory)
    tell(query, statement)
    assert contents(duly) == sorted([statement, *OTHERS])


def test_one_statement_replaces_two_memories(duly, tell):
    for text in ("The stand-up is at 9:30.", "The retro is on Friday.", "The demo is on Monday."):
        save(duly, text)
    tell("Fill in the team calendar", statement := "The stand-up is at 10 now, and the retro has moved to Thursday.")
    assert not {"The stand-up is at 9:30.", "The retro is on Friday."} & set(contents(duly))
    assert "The demo is on Monday." in contents(duly) and statement[:20] in " ".join(contents(duly))


def test_facts_on_other_subjects_neither_retire_nor_doubt_each_other(duly):
    facts = (
        "I never use peat compost, on principle",
        "we still do Nowruz every year",
        "my in-laws only eat kosher",
        "switched my notes over to Obsidian",
        "I'm on an H-1B",
    )
    for text in facts:
        say(duly, [user(text)])
    context = duly.recall("What do you know about me?", user_id="mira").context
    assert all(word in context for word in ("peat", "Nowruz", "kosher", "Obsidian")) and "outdated" not in context


def test_a_change_that_takes_knowledge_of_the_world(duly, tell):
    chicken = save(duly, "I eat chicken most days.")
    asked = tell("What is for dinner?", "I've gone vegan.")
    assert chicken in asked or "I eat chicken most days." not in contents(duly)


def test_the_rest_of_a_memory_survives_or_is_asked_about(duly, tell):
    both = save(duly, "I live in Leeds with my wife Priya.")
    assert tell("What is on near us?", "We moved to York") == [both]
    context = duly.recall("Where do we live?", user_id="mira").context
    assert context.index("York") < context.index("newer") < context.index("Priya")


@pytest.mark.parametrize("pinned", [False, True])
def test_a_bare_value_keeps_what_it_is_about(store, pinned):
    with Duly(store) as duly:
        old = save(duly, "My daughter's birthday is 3 May.", pinned=pinned)
        outcome = correct(duly, "When should the cake arrive?", "It's the 5th, not the 3rd!")
        if pinned:
            duly.confirm(outcome.id, [old])
        context = duly.recall("When is my daughter's birthday?", user_id="mira").context
        assert all(part in context for part in ("5th", "daughter's birthday", "May")) and "3 May" not in context
        [found] = duly.memories.search("daughter", user_id="mira", retrieval_config="bm25")
        assert found.content == "It's the 5th, not the 3rd!"
        duly.memories.erase(old)
        assert "daughter" not in duly.recall("When is the birthday?", user_id="mira").context


def test_one_correction_in_four_wordings_is_one_memory(duly):
    save(duly, "Our meeting room is Birch.")
    wordings = ("Our meeting room is Cedar now.", "It's Cedar, not Birch.", "We meet in Cedar.", "Cedar! I told you.")
    first, *again = (correct(duly, "Which room is our meeting in?", text) for text in wordings)
    assert contents(duly) == sorted([wordings[0], *OTHERS])
    assert [outcome.not_followed for outcome in again] == [[first.changes[0].memory_id]] * 3


@pytest.mark.parametrize(
    ("stale", "query", "comment"),
    [
        ("My cat is called Felix.", "What is my cat's name?", "It's Oscar."),
        ("My favourite colour is blue.", "What is my favourite colour?", "nope, green"),
        ("I have an iPhone.", "How do I take a screenshot on my phone?", "switched to a Pixel"),
    ],
)
def test_a_comment_after_a_thumbs_down_is_a_correction(duly, stale, query, comment):
    save(duly, stale)
    outcome = duly.feedback(duly.recall(query, user_id="mira").id, "thumbs_down", comment=comment)
    assert actions(outcome) == [("created", comment), ("superseded", stale)]


@pytest.mark.parametrize("comment", ["This is useless, honestly.", "Just this once, give me an aisle seat."])
def test_venting_and_one_offs_write_nothing(duly, comment):
    outcome = duly.feedback(duly.recall("Book my flight", user_id="mira").id, "thumbs_down", comment=comment)
    assert outcome.changes == [] and contents(duly) == sorted(OTHERS)


@pytest.mark.parametrize(
    ("memory", "query", "comment"),
    [
        ("Ich fahre einen Golf.", "Welche Reifen brauche ich?", "Ich fahre inzwischen einen Polo."),
        ("I drive a Golf.", "Which tyres do I need?", "Ich fahre inzwischen einen Polo."),
        ("Mi coche es un Seat.", "Which tyres does my car need?", "My car is a Fiat now, not a Seat."),
        ("我住在上海。", "我住在哪里?", "我已经搬到北京了。"),
    ],
)
def test_what_the_judge_cannot_read_is_kept_and_asked_about(duly, memory, query, comment):
    old = save(duly, memory)
    outcome = duly.feedback(duly.recall(query, user_id="mira").id, "thumbs_down", comment=comment)
    assert actions(outcome) == [("created", comment)] and old in [asked.id for asked in outcome.conflicts]


def test_a_memory_too_long_to_read_whole_is_only_asked_about(duly):
    old = save(duly, "My desk is on floor 2. " + " ".join(f"Shelf {number} holds jars." for number in range(30)))
    assert [memory.id for memory in correct(duly, "Where is my desk?", "My desk is on floor 5.").conflicts] == [old]


@pytest.mark.parametrize(
    ("old", "new"), [("My branch is feature/login.", "My branch is feature-login."), ("Use -v.", "Use --v.")]
)
def test_punctuation_can_be_the_whole_correction(store, old, new):
    with Duly(store) as duly:
        save(duly, old)
        outcome = correct(duly, "What do I type?", new)
        assert ("created", new) in actions(outcome) and (outcome.conflicts or contents(duly) == [new])


def opinion(replaced=0.0, partly=0.0, same=0.0, readable=True):
    return Opinion(replaced, partly, same, readable, None)


@pytest.mark.parametrize(
    ("opinions", "expected"),
    [
        ([opinion(0.95), opinion(0.1)], [Verdict.REPLACED, None]),
        ([opinion(0.97), opinion(0.85)], [Verdict.REPLACED, Verdict.DOUBTFUL]),
        ([opinion(0.92), opinion(0.91)], [Verdict.DOUBTFUL, Verdict.DOUBTFUL]),
        ([opinion(0.999), opinion(0.998)], [Verdict.REPLACED, Verdict.REPLACED]),
        ([opinion(0.05, partly=0.9)], [Verdict.DOUBTFUL]),
        ([opinion(0.99, readable=False)], [Verdict.DOUBTFUL]),
        ([opinion(same=0.9), opinion(same=0.9, readable=False)], [Verdict.SAME, None]),
    ],
)
def test_memories_compete_and_doubt_is_asked(opinions, expected):
    assert [verdict_on(one, opinions, retire=0.8, ask=0.3, same=0.7) for one in opinions] == expected


def test_no_statement_of_these_tests_is_trained_on():
    trained = "\n".join(path.read_text("utf-8") for path in (ROOT / "training/data").rglob("*.*")).casefold()
    assert [statement for _, _, statement in STAY + REPLACED if statement.casefold() in trained] == []


@pytest.mark.parametrize(
    "texts",
    [
        ("No nuts", "No shellfish"),
        ("No, I'm allergic to nuts", "No, I'm allergic to shellfish"),
        ("No, not pork", "No, not beef"),
    ],
)
def test_two_things_ruled_out_for_one_request_both_hold(duly, texts):
    for text in texts:
        correct(duly, "Suggest a dinner", text)
    assert set(texts) <= set(contents(duly))


def test_a_correction_sent_twice_does_not_fall_on_a_bystander(duly):
    kept = ("We take cards with Zettle at the stall.", "The stall opens on Saturdays.")
    for text in ("My wholesaler is Bakker.", *kept):
        save(duly, text)
    for _ in range(2):
        correct(duly, "Draft this week's order to my wholesaler", "I dropped them, my supplier is Petalco now")
    assert set(contents(duly)) == {*OTHERS, *kept, "I dropped them, my supplier is Petalco now"}
