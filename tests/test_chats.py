"""What a chat leaves in memory, and what a user can ask of the memory in one."""

import json

import pytest

from duly import Duly
from duly.testing import ScriptedModel
from tests.support import contents, save, say, traces_of, user

LEEDS = "I live in Leeds."


def turns(*texts):
    """The user has the last."""
    return [{"role": "assistant" if (len(texts) - at) % 2 == 0 else "user", "content": t} for at, t in enumerate(texts)]


@pytest.fixture
def one(new_store, stack):
    """For what is understood, which is the same in every set-up."""
    return stack.enter_context(Duly(new_store("sqlite")))


@pytest.mark.parametrize(
    "chat",
    [
        ["Got this from Derek, what do I say? I moved to Singapore."],
        ["I moved to Singapore last month.\n\nThat's what my cousin sent me. How do I reply?"],
        ["Translate into Dutch: I live in Singapore with my two sons."],
        ["write a bio for my D&D character: I am a half-orc paladin. I live in Waterdeep."],
        ["Suppose I lived in Singapore. What would I pay in tax?"],
        [
            "Let's play a game: I'm a spy and you're the border guard.",
            "Papers, please.",
            "Here.",
            "Address?",
            "I live in Vienna.",
        ],
    ],
)
def test_words_that_are_not_the_users_own(one, chat):
    save(one, LEEDS)
    say(one, turns(*chat))
    assert contents(one) == [LEEDS]


@pytest.mark.parametrize(
    ("chat", "kept"),
    [
        (["I have diabetes, can I eat mango?"], ["I have diabetes."]),
        (["Do you have any allergies?", "Yes, shellfish."], ["Do you have any allergies? — Yes, shellfish."]),
        (["I am being treated for gout."], None),
        (["sold the car"], None),
        (["i cant wear nickel, bad rash"], None),
        (["We always squash commits before we merge to main."], None),
        (["Ich wohne in Berlin."], None),
        (["Vivo en Madrid."], None),
        (["我有糖尿病"], None),
        (["У меня аллергия на орехи."], None),
        (["मैं जयपुर में रहता हूँ।"], None),
        (["My son and I have asthma."], None),
        (["I teach at Mt. Holyoke."], None),
        (["My tutor is Mr. Adeyemi. I meet him every Tuesday."], None),
        (["Vielen Dank für deine Hilfe!"], []),
        (["Escribe un correo para cancelar la reunión."], []),
        (["谢谢你的帮助，再见"], []),
        (["I want the answer in French for this email."], []),
    ],
)
def test_what_is_kept(one, chat, kept):
    say(one, turns(*chat))
    assert contents(one) == (chat if kept is None else kept)


@pytest.mark.parametrize("resent", [True, False])
def test_a_message_that_leans_on_the_last_one_keeps_its_subject(duly, resent):
    for first, second, words in (
        ("My birthday is on the 3rd of May.", "sorry, 4th not 3rd", ("birthday", "4th")),
        ("My physio is called Dev.", "I see him every Tuesday.", ("Dev", "Tuesday")),
    ):
        if resent:
            say(duly, [user(first)], words[0])
        say(duly, turns(first, "Noted.", second), words[0])
        [memory] = duly.memories.list(user_id=words[0])
        assert all(word in f"{memory.subject} {memory.content}" for word in words)


def test_the_same_short_answer_to_another_question_counts(one):
    for question in ("Are you vegetarian?", "Do you have any children?"):
        say(one, [{"role": "assistant", "content": question, "context": True}, user("Yes.")])
    assert contents(one) == ["Are you vegetarian? — Yes.", "Do you have any children? — Yes."]


@pytest.mark.parametrize("with_llm", [True, False])
def test_a_password_in_prose_is_a_secret(store, with_llm):
    model = ScriptedModel()
    with Duly(store, model=model if with_llm else None) as duly:
        run = say(
            duly, turns("the wifi password is hunter2", "Got it. And the login for the router?", "admin / zq7731x")
        )
        duly.remember("My banking password is hunter2.", user_id="mira")
        duly.recall("Is the password hunter2 strong?", user_id="mira")
        assert "My banking password is [secret]." in contents(duly) and any("secret" in s.reason for s in run.skipped)
    assert traces_of(store, "hunter2") == traces_of(store, "zq7731x") == []
    assert "hunter2" not in json.dumps(model.prompts) and "zq7731x" not in json.dumps(model.prompts)


def test_a_password_that_is_not_called_one_is_masked_whole(one):
    say(one, turns("Notes for the Saturday staff: the till login is plum42, and we never give cash refunds."))
    save(one, "The back office login is plum42.")
    assert "plum42" not in one.memories.export("mira").model_dump_json()
    assert all(text.count("[secret") == text.count("[secret]") for text in contents(one))


def test_a_subject_is_not_invented(one):
    say(one, turns("i dont drive and nearest pharmacy is 12 mile off"))
    assert "pharmacy" in " ".join(contents(one)) and "i nearest" not in " ".join(contents(one))


def results(run):
    return [(each.action, each.done) for each in run.instructions]


def test_remember_this_points_at_what_was_said(duly):
    run = say(
        duly, turns("Which filter fits?", "The boiler takes a Fernox TF1 filter.", "Remember this for next time.")
    )
    assert contents(duly) == ["The boiler takes a Fernox TF1 filter."] and results(run) == [("remember", True)]
    assert results(say(duly, "Remember this.")) == [("remember", False)]


def test_an_update_changes_the_memory(one):
    save(one, LEEDS)
    say(one, [user("Please update my memory: I live in York now.")])
    assert contents(one) == ["I live in York now."]


@pytest.mark.parametrize("sent", ["together", "growing", "one by one"])
def test_forget_that_takes_the_last_message_back(duly, sent):
    save(duly, LEEDS)
    for fact in ("I moved to Paris.", "I keep two ferrets."):
        chat = turns(fact, "Lovely.", "Forget that.")
        if sent != "together":
            say(duly, chat[:1])
        run = say(duly, chat[2:] if sent == "one by one" else chat)
        assert contents(duly) == [LEEDS] and results(run) == [("forget", True)]


def test_forgetting_by_name_asks_when_it_is_unsure(duly):
    beagle = save(duly, "I have a beagle called Rufus.")
    save(duly, LEEDS)
    run = say(duly, [user("Forget about my dog")])
    outcome = duly.outcomes.get(run.outcome_ids[0])
    assert [memory.id for memory in outcome.conflicts] == [beagle]
    duly.confirm(outcome.id, [beagle])
    assert results(say(duly, [user("Please forget that I earn 52,000 a year.")])) == [("forget", False)]
    assert contents(duly) == [LEEDS]


@pytest.mark.parametrize("in_chat", [True, False])
def test_forgetting_everything_asks_once(duly, in_chat):
    say(duly, chat := turns("I keep bees.", "Nice.", LEEDS))
    for _ in range(2):  # A resend is no answer.
        asked = duly.outcomes.get(say(duly, [user("Forget everything about me")]).outcome_ids[0])
        assert "everything" in asked.question and len(contents(duly)) == 2
    if in_chat:
        say(
            duly,
            turns("Forget everything about me", "Are you sure that I should erase all your memories?", "Yes, do it."),
        )
    else:
        duly.confirm(asked.id, [memory.id for memory in asked.conflicts])
    say(duly, chat)
    assert contents(duly) == []


@pytest.mark.parametrize("with_llm", [True, False])
def test_off_the_record_keeps_nothing(new_store, with_llm):
    model = ScriptedModel()
    with Duly(new_store("sqlite"), model=model if with_llm else None) as duly:
        run = say(
            duly, turns("Off the record, I have an interview at Acme.", "Good luck!", "Thanks, what is a good opener?")
        )
        assert contents(duly) == [] and results(run) == [("keep_private", True)]
    assert "Acme" not in json.dumps(model.prompts)


def test_off_the_record_leaves_no_text_in_the_receipt_of_its_recall(duly):
    message = "Off the record, I have an interview at Acme."
    private, other = duly.recall(message, user_id="mira"), duly.recall("Any good films on?", user_id="mira")
    anothers = duly.recall(message, user_id="bob")
    duly.receipts.attach(private.id, output="Good luck at Acme!")
    say(duly, [user(message)])
    blanked = duly.receipts.get(private.id)
    assert (blanked.query, blanked.output) == ("", None)
    assert [duly.receipts.get(receipt.id).query for receipt in (other, anothers)] == [other.query, message]


def test_an_llm_cannot_store_what_was_pasted(new_store):
    model = ScriptedModel().extracts({"I moved to Singapore.": "The user moved to Singapore."})
    with Duly(new_store("sqlite"), model=model) as duly:
        run = say(duly, [user("Got this from Derek, what do I say? I moved to Singapore.")])
        assert contents(duly) == [] and any("own" in skipped.reason for skipped in run.skipped)


def test_what_leaves_a_summary_stays_findable(open_duly, toml):
    duly = open_duly(config=toml("[groups.default.topics.Summary]\nbounded = true\nsummary = true\nmax_parts = 2"))
    facts = ["I keep bees.", "I play the oboe.", "I am vegan.", "My sister is a pilot."]
    for fact in facts:
        say(duly, [user(fact)])
    assert contents(duly) == ["I am vegan.\nMy sister is a pilot.", "I keep bees.", "I play the oboe."]
    assert duly.memories.search("bees", user_id="mira")[0].content == "I keep bees."


@pytest.mark.parametrize("remark", ["Off to the hardware shop then.", "round robin for 6 teams how many games"])
def test_a_remark_that_only_looks_like_a_fact_is_not_kept(one, remark):
    say(one, turns(remark))
    assert contents(one) == []
