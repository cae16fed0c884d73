"""The write is as strong as the signal."""

import pytest

from duly import AuthError, Duly, NotFoundError, ValidationError
from tests.support import ASK, MAPLE, UPRIGHT, actions, contents, save


def vote(duly, signal, user_id="mira", **options):
    return duly.feedback(duly.recall(ASK, user_id=user_id).id, signal, **options)


def test_a_chip_writes_a_standing_preference_and_replaces_its_opposite(duly):
    short = vote(duly, "thumbs_down", chips=["too_long", "too_formal"]).changes[0].memory
    elsewhere = duly.recall("What is the capital of Peru?", user_id="mira")
    assert short.content in elsewhere.context and {m.why for m in elsewhere.memories} == {"always"}
    outcome = vote(duly, "thumbs_down", chips=["too_short"])
    assert ("superseded", short.content) in actions(outcome)
    assert contents(duly) == ["Give longer, more detailed answers.", "Use a casual, friendly tone."]


def test_other_chips_ask_and_bad_ones_are_refused(duly):
    outcome = vote(duly, "thumbs_down", chips=["wrong_fact"])
    assert outcome.status == "needs_clarification" and "fact" in outcome.question
    for chips in (["too_blue"], ["too_long", "too_short"]):
        with pytest.raises(ValidationError, match="chip"):
            vote(duly, "thumbs_down", chips=chips)
    assert contents(duly) == []


def test_comments_write_only_what_lasts(duly):
    save(duly, MAPLE)
    for comment in ("This is useless!", "Just this once, answer in French.", "ugh, wrong again", " "):
        assert vote(duly, "thumbs_down", comment=comment).status == "needs_clarification"
    assert vote(duly, "comment", comment="Thanks, that was great").status == "recorded"
    assert contents(duly) == [MAPLE]
    assert vote(duly, "comment", comment="I'm allergic to rosewood dust.").status == "applied"
    style = vote(duly, "comment", comment="Always answer in bullet points.")
    assert style.changes[0].memory.topic == "ResponseStyle"


def test_repeated_bare_votes_demote_and_then_ask(duly):
    rake = save(duly, UPRIGHT)
    scores, outcomes = [], []
    for options in ({"signal": "thumbs_down"}, {"signal": "rating", "rating": 1}, {"signal": "regenerate"}):
        outcomes.append(vote(duly, **options))
        scores.append(duly.memories.search(ASK, user_id="mira")[0].score)
    assert {outcome.status for outcome in outcomes} == {"needs_clarification"}
    assert scores[0] > scores[1] > scores[2] and contents(duly) == [UPRIGHT]
    assert [memory.id for memory in outcomes[2].conflicts] == [rake] and UPRIGHT in outcomes[2].question
    duly.confirm(outcomes[2].id, [rake])
    assert contents(duly) == []


def test_one_vote_for_each_answer(duly):
    rake = save(duly, UPRIGHT)
    receipt = duly.recall(ASK, user_id="mira")

    def after(*signals):
        for signal in signals:
            duly.feedback(receipt.id, signal)
        return duly.memories.get(rake, user_id="mira").confidence

    start = after()
    assert after("thumbs_up") == after("thumbs_up", "thumbs_up") > start
    assert after("thumbs_down", "thumbs_down", "thumbs_down") == after("thumbs_up", "clear") == start
    assert [given.signal for given in duly.outcomes.feedback(receipt_id=receipt.id) if given.current] == ["clear"]


def test_edits_and_scores_write_no_rule(duly):
    assert vote(duly, "edit", edited_output="Try 7 degrees.").status == "recorded"
    assert vote(duly, "score", score=0.1, comment="I prefer shallow rakes.").status == "recorded"
    assert contents(duly) == []


def test_an_answer_is_saved_with_its_occasion(duly):
    asked = duly.recall("Bring me a drink, I'm drowsy", user_id="mira", ask=True)
    assert asked.question
    duly.feedback(asked.id, "answer", answer="Herbal tea")
    save(duly, MAPLE)
    again = duly.recall("I feel so drowsy, bring me something", user_id="mira", ask=True)
    assert again.memories[0].content == "Herbal tea" and again.question is None


def test_profile_lines_change_one_at_a_time(duly):
    first = duly.feedback(signal="profile", user_id="mira", fields={"city": "Leeds", "age": 41})
    profile = first.changes[0].memory
    assert (first.changes[0].action, profile.content) == ("created", "age: 41\ncity: Leeds")
    with pytest.raises(ValidationError, match="part_id"):
        duly.memories.feedback(profile.id, "correct", "York")
    moved = duly.memories.feedback(profile.id, "correct", "York", part_id=profile.parts[1].id)
    duly.feedback(signal="profile", user_id="mira", fields={"age": None, "trade": "luthier"})
    assert [(change.action, change.memory_id) for change in moved.changes] == [("updated", profile.id)]
    duly.undo(moved.id)
    assert duly.memories.get(profile.id, user_id="mira").content == "city: Leeds\ntrade: luthier"
    assert [version.content for version in duly.memories.history(profile.id)][:2] == [
        profile.content,
        "age: 41\ncity: York",
    ]


def test_a_pin_holds_against_an_integration(duly):
    profile = duly.feedback(signal="profile", user_id="mira", fields={"language": "Portuguese"}).changes[0].memory
    duly.memories.update(profile.id, pinned=True)
    outcome = duly.feedback(signal="profile", user_id="mira", fields={"language": "English"}, actor="agent")
    assert outcome.status == "needs_confirmation" and outcome.conflicts[0].id == profile.id
    assert contents(duly) == ["language: Portuguese"]
    with pytest.raises(AuthError, match="pinned"):
        duly.memories.forget([profile.id], actor="agent")
    duly.confirm(outcome.id, [profile.id])
    assert contents(duly) == ["language: English"]

    pin = save(duly, "Reply in Portuguese.", "rui", pinned=True)
    clash = duly.remember("Reply in English.", user_id="rui", actor="agent")
    assert [memory.id for memory in clash.conflicts] == [pin] and "Reply in Portuguese." in contents(duly, "rui")


def test_irrelevant_drops_a_memory_for_that_user_only(duly):
    own = save(duly, "Sharpen gouges on a water stone.")
    duly.memories.feedback(own, "irrelevant")
    assert contents(duly) == []
    for lesson in ("Sharpen gouges on a water stone.", "Hone gouges on an oil stone."):
        duly.remember(lesson, topic="Lessons")

    def order(user_id):
        return [memory.id for memory in duly.recall("How do I sharpen gouges?", user_id=user_id).memories]

    before = order("mira")
    outcome = duly.memories.feedback(before[0], "irrelevant", user_id="mira")
    assert order("mira") == before[::-1] and order("theo") == before
    duly.undo(outcome.id)
    assert order("mira") == before


def test_duplicates_merge(duly):
    kept, copy = save(duly, MAPLE), save(duly, "Necks are made of maple.")
    for wrong in (copy, save(duly, MAPLE, "theo"), duly.recall(ASK).id):
        with pytest.raises(ValidationError, match="duplicate_of"):
            duly.memories.feedback(copy, "duplicate", duplicate_of=wrong)
    assert ("merged", "Necks are made of maple.") in actions(
        duly.memories.feedback(copy, "duplicate", duplicate_of=kept)
    )
    [memory] = duly.memories.list(user_id="mira")
    assert (memory.id, memory.evidence, memory.supersedes) == (kept, 2, [copy])


def test_feedback_without_a_receipt(duly):
    rake = save(duly, UPRIGHT)
    duly.recall(ASK, user_id="mira", trace_id="t1")
    assert duly.feedback(signal="thumbs_up", trace_id="t1").changes[0].memory_id == rake
    correction = "I no longer like an upright rake."
    outcome = duly.feedback(signal="thumbs_down", user_id="mira", cited_memory_ids=[rake], correction=correction)
    assert ("superseded", UPRIGHT) in actions(outcome)
    with pytest.raises(NotFoundError):
        duly.feedback(signal="thumbs_down", user_id="theo", cited_memory_ids=[rake])
    with pytest.raises(ValidationError, match="receipt_id"):
        duly.feedback(signal="thumbs_down")


def test_a_chip_must_name_a_topic_that_exists(toml):
    with pytest.raises(ValidationError, match='"terse" names the topic "Stlye"'):
        Duly(":memory:", config=toml('[chips.terse]\nlabel = "Terse"\npreference = "Be terse."\ntopic = "Stlye"'))


def test_a_thumbs_up_skips_what_only_filled_the_recall(duly):
    coffee = save(duly, "I drink my coffee black.")
    save(duly, "I drive a Skoda.")
    receipt = duly.recall("How do I take my coffee?", user_id="mira", min_score=0)
    assert len(receipt.memories) == 2
    assert [change.memory_id for change in duly.feedback(receipt.id, "thumbs_up").changes] == [coffee]
