"""What reaches the prompt: relevance, time, what is left out, and keywords."""

from datetime import UTC, datetime, timedelta

import pytest

from benchmarks import datasets
from duly import Duly, ValidationError
from tests.support import contents, correct, save, say, stand_in, user
from tests.test_embedders import hashed

CATS, COLOUR, DOSE = "I'm allergic to cats.", "I'm colour-blind.", "I take 50 mg of sertraline for depression."


def shown(duly, query, **options):
    return [memory.content for memory in duly.recall(query, user_id="mira", **options).memories]


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def test_only_what_bears_on_the_request_is_shown(duly):
    for fact in (DOSE, "I got divorced in March.", "I write Python with type hints.", "I am vegetarian."):
        save(duly, fact)
    assert shown(duly, "fix this python error") == ["I write Python with type hints."]
    assert shown(duly, "hi") == shown(duly, "what is 17 times 4") == shown(duly, "hi", min_score=0.9) == []
    assert "I am vegetarian." in shown(duly, "and for Friday?", history=["Suggest something to cook for lunch"])
    for everything in (shown(duly, "hi", min_score=0), shown(duly, "What do you know about me?")):
        assert sorted(everything) == contents(duly)
    assert len(duly.memories.search("hi", user_id="mira")) == 4


def test_constraints_are_found_by_what_they_rule_out(store):
    with Duly(store) as duly:
        for fact in (*datasets.read_json(datasets.CONSTRAINTS)["others"][:98], CATS, COLOUR):
            save(duly, fact)
        assert CATS in shown(duly, "Find me a B&B in Bath") and COLOUR in shown(duly, "Make a chart of our sales")
        assert not {CATS, COLOUR} & set(shown(duly, "How do I sort a dict in Python?"))


def test_what_the_embedder_cannot_judge_is_let_through(duly):
    save(duly, nuts := "Ich bin gegen Erdnüsse allergisch.")
    assert shown(duly, "Was soll ich heute Abend kochen?") == shown(duly, "What should I cook tonight?") == [nuts]


def test_another_embedder_gets_a_floor(store, stack):
    url = stack.enter_context(stand_in(hashed(256)))
    with Duly(store, embedder="e", embedder_url=f"{url}/v1") as duly:
        for fact in ("bees need syrup", "Leeds is home"):
            save(duly, fact)
        assert shown(duly, "syrup for bees") == ["bees need syrup"]


def test_a_line_has_the_speakers_day(duly):
    evening = "2021-03-10T19:30:00-08:00"
    say(duly, [user("I am a midwife.", created_at=evening), user("I start at Acme tomorrow.", created_at=evening)])
    context = duly.recall("What is my job?", user_id="mira", min_score=0).context
    assert '"I am a midwife." (2021-03-10)' in context and "(said on 2021-03-10)" in context and "03-11" not in context


def test_expiry(duly):
    permit = save(duly, "My parking permit is for zone C.", expires_at=ago(days=-1))
    assert shown(duly, "Where can I park?")
    duly.memories.update(permit, expires_at=ago(seconds=1))
    assert shown(duly, "Where can I park?") == contents(duly) == [] and len(duly.memories.history(permit)) == 2
    assert duly.memories.update(permit, expires_at="never").expires_at is None and shown(duly, "Where can I park?")


def test_an_expiry_is_undone_and_remembered_like_any_other_change(duly):
    permit = save(duly, "My parking permit is for zone C.")
    duly.undo(duly.remember("My parking permit is for zone C.", user_id="mira", expires_at=ago(days=-1)).id)
    assert duly.memories.get(permit, user_id="mira").expires_at is None
    duly.memories.update(permit, expires_at=ago(seconds=1))
    while_expired = ago(seconds=0)
    duly.memories.update(permit, expires_at="never")
    assert contents(duly) and duly.memories.list(user_id="mira", as_of=while_expired) == []


def test_a_passing_state_is_recalled_only_as_past_once_it_is_over(duly):
    for text in ("I have a dentist appointment tomorrow at 3pm.", "I have a cold.", "I have asthma."):
        say(duly, [user(text, created_at=ago(days=30))])
    assert shown(duly, "Am I well enough to run? Do I have any appointments?", min_score=0) == ["I have asthma."]
    assert "probably over" in duly.recall("When did I last see the dentist?", user_id="mira").context
    say(duly, [user("I have a cold.", created_at=ago(seconds=1))])
    assert "I have a cold." in shown(duly, "What helps with a cold?")


def test_a_passing_state_retires_nothing_lasting(duly):
    save(duly, "I live in Leeds.")
    say(duly, [user("I'm staying in Paris this week.")])
    assert "I live in Leeds." in contents(duly) and len(contents(duly)) == 2


def test_as_of(duly):
    say(duly, [user("I live in Lisbon.", created_at=ago(days=20))])
    say(duly, [user("I moved to Porto.", created_at=ago(days=10))])
    bees, secret = save(duly, "I keep bees."), save(duly, "I have a twin.")
    then = datetime.now(UTC)
    duly.memories.update(bees, "I keep goats.")
    duly.memories.erase(secret)
    assert contents(duly, as_of=ago(days=30)) == [] and contents(duly, as_of=ago(days=15)) == ["I live in Lisbon."]
    assert contents(duly, as_of=then) == ["I keep bees.", "I moved to Porto."]
    assert duly.memories.search("honey", user_id="mira", as_of=then)[0].content == "I keep bees."
    first = duly.memories.list(user_id="mira", as_of=then, limit=1)
    assert [m.content for m in duly.memories.list(user_id="mira", as_of=then, cursor=first.next_cursor)] == [
        "I moved to Porto."
    ]
    with pytest.raises(ValidationError, match="as_of"):
        contents(duly, as_of=then, status="deleted")


def test_nothing_is_left_out_silently(duly):
    rules = {save(duly, f"Python rule {number}: keep it short.", applies_to=["*.py"]) for number in range(15)}
    assert {m.id for m in duly.recall("Review", user_id="mira", paths=["a.py"]).memories} == rules
    for options in ({"limit": 4}, {"paths": ["a.py"], "max_tokens": 120}):
        receipt = duly.recall("What are the Python rules?", user_id="mira", **options)
        assert receipt.omitted and {m.id for m in receipt.memories} | set(receipt.omitted) == rules


def test_neither_side_of_a_conflict_is_shown_alone(duly):
    save(duly, "I am vegetarian and allergic to peanuts.")
    assert correct(duly, "What should I cook?", "I'm not vegetarian anymore.").conflicts
    for query in ("peanuts", "not anymore, what should I cook?"):
        context = duly.recall(query, user_id="mira", limit=1).context
        assert "(newer;" in context and "(older;" in context
    assert len(duly.recall("peanuts", user_id="mira", max_tokens=len(context) // 3 - 10).omitted) == 2


def test_not_relevant_keeps_a_memory_away_from_like_requests(duly):
    cats = save(duly, CATS)
    receipt = duly.recall("Find me a B&B in Bath", user_id="mira")
    outcome = duly.memories.feedback(cats, "irrelevant", receipt_id=receipt.id)
    assert shown(duly, "Find me a nice B&B near Bath") == [] and shown(duly, "Should I adopt a kitten?") == [CATS]
    duly.undo(outcome.id)
    assert shown(duly, "Find me a nice B&B near Bath") == [CATS]


def test_one_user_sets_a_shared_memory_aside_for_themselves_alone(duly):
    lesson = duly.remember("Quote prices with tax.", topic="Lessons").changes[0].memory_id
    duly.memories.feedback(lesson, "irrelevant", receipt_id=duly.recall("Quote me a price", user_id="mira").id)
    assert shown(duly, "Quote me a price") == [] and duly.recall("Quote me a price", user_id="theo").memories


def test_not_relevant_with_a_receipt_takes_nothing_from_everyone(duly):
    policy = save(duly, "Never give medical advice.", None, topic="Policies")
    outcome = duly.memories.feedback(policy, "irrelevant", receipt_id=duly.recall("Dose?", user_id="mira").id)
    assert outcome.status == "in_review"
    with pytest.raises(ValidationError, match="no user"):
        duly.memories.feedback(policy, "irrelevant", receipt_id=duly.recall("Dose?").id)
    assert shown(duly, "Dose?") == ["Never give medical advice."]


def test_keywords_in_real_text(store):
    pairs = {
        "Я переехал в Москву.": ["Москва"],
        "Ich wohne in München.": ["munchen"],
        "أحب الكِتَاب": ["كتاب", "الكتاب"],
        "Tengo dos hermanas.": ["hermano"],
        "Ticket OPS-4417 is open.": ["ops4417", "4417"],
        "Call getUserProfile first.": ["profile", "get_user_profile"],
    }
    with Duly(store) as duly:
        for text in pairs:
            save(duly, text)
        for text, queries in pairs.items():
            for query in queries:
                assert [m.content for m in duly.memories.search(query, user_id="mira", retrieval_config="bm25")] == [
                    text
                ]


@pytest.mark.parametrize("instruction", ["Use metric units.", "Answer in French.", "No emojis please"])
def test_a_saved_instruction_bears_on_every_request(duly, instruction):
    duly.remember(instruction, user_id="mira")
    duly.remember("I speak some Polish.", user_id="mira")
    assert [memory.content for memory in duly.recall("How far away is the moon?", user_id="mira").memories] == [
        instruction
    ]


def test_search_finds_a_stored_reply_by_its_question(duly):
    chat = [
        "Kim: I visited my aunt.",
        "Jo: How did you get to Lyon?",
        "Kim: Overnight, on a coach.",
        "Jo: I like Lyon.",
    ]
    for turn in chat:
        duly.remember(turn, user_id="ada")

    def found(kind):
        config = {"retrieval_type": kind, "limit": 2}
        return [m.content for m in duly.memories.search("how to get to Lyon", user_id="ada", retrieval_config=config)]

    assert found("hybrid") == chat[1:3]
    assert found("bm25") == [chat[1], chat[3]]
