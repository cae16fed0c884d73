"""One truth for a team: shared memories replace each other, and stay in their scope."""

import pytest

from duly import AuthError, ConflictError, Duly, ValidationError
from duly.testing import ScriptedModel
from tests.support import actions, contents, correct, save, say, traces_of
from tests.test_lessons import OPEN, TAX, share

THIRTY, SIXTY, FOURTEEN = (f"Refund window is {days} days." for days in (30, 60, 14))
ASK = "How long is the refund window?"
TEAMS = '[groups.default.topics.Facts]\nuser_scoped = false\nproperties = ["team"]\n'
BOT = "[groups.default.topics.Rules]\nuser_scoped = false\ngated = true\nrequire_approval = false\n"


def lesson(duly, text):
    return save(duly, text, None, topic="Lessons")


def context(duly, who):
    return duly.recall(ASK, user_id=who).context


def test_approving_retires_what_a_lesson_contradicts(duly):
    old, _ = lesson(duly, THIRTY), lesson(duly, TAX)
    sixty, fourteen = (share(duly, who, text).review_id for who, text in (("ann", SIXTY), ("bo", FOURTEEN)))
    review = duly.reviews.get(sixty)
    assert ([m.id for m in review.would_replace], [m.id for m in review.rivals]) == ([old], [fourteen])
    assert [(e.user_id, e.words, e.question) for e in review.evidence] == [("ann", SIXTY, "A private question of ann")]
    outcome = duly.reviews.approve(sixty)
    assert contents(duly) == [TAX, SIXTY] and [m.id for m in duly.reviews.get(fourteen).would_replace] == [sixty]
    duly.undo(outcome.id)
    assert contents(duly) == [TAX, THIRTY]
    duly.reviews.approve(sixty, keep=[old])
    assert contents(duly) == [TAX, THIRTY, SIXTY]


def test_an_llm_finds_what_a_lesson_contradicts(store):
    with Duly(store, model=ScriptedModel().judges({"退款期限是30天。": "replaced"})) as duly:
        lesson(duly, "退款期限是30天。")
        duly.reviews.approve(share(duly, "ann", "退款期限是60天。").review_id)
        assert contents(duly) == ["退款期限是60天。"]


def test_opposite_lessons_are_never_both_live_and_unmarked(open_duly, toml):
    duly = open_duly(config=toml(OPEN))
    old = lesson(duly, THIRTY)
    assert share(duly, "boss", SIXTY, trusted=True).status == "in_review"
    duly.memories.disable(old)
    assert contents(duly) == []
    lesson(duly, FOURTEEN)
    duly.memories.restore(old)
    assert "may be outdated" in context(duly, "theo")


def test_a_rejected_lesson_that_is_restored_goes_back_to_review(duly):
    review_id = share(duly, "ann").review_id
    duly.reviews.reject(review_id)
    restored = duly.memories.restore(review_id)
    assert contents(duly) == [] and [review.id for review in duly.reviews.list()] == [review_id]
    duly.undo(restored.id)
    assert duly.reviews.list() == []


def test_private_corrections_hold_at_once_and_gather_in_one_review(open_duly, toml):
    duly = open_duly(config=toml(OPEN))
    old = lesson(duly, THIRTY)
    said = {"ann": SIXTY, "bo": "No, refunds are open for 60 days now.", "cy": FOURTEEN}
    for who, text in said.items():
        correct(duly, ASK, text, who)
    assert "overrides the lesson" in context(duly, "ann") and "overridden" in context(duly, "ann")
    assert contents(duly, "theo") == [THIRTY] and "overridden" not in context(duly, "theo")
    [review] = duly.reviews.list()
    assert (review.kind, review.memory.id, review.supporters) == ("correction", old, 3)
    assert {e.user_id: (e.words, e.question) for e in review.evidence} == {k: (v, ASK) for k, v in said.items()}
    with pytest.raises(ValidationError, match="Give the text"):
        duly.reviews.approve(review.id)

    ruling = duly.reviews.approve(review.id, SIXTY)
    assert contents(duly, "theo") == [SIXTY]
    assert ["older than" in context(duly, who) for who in said] == [False, False, True]
    duly.undo(ruling.id)
    ruling = duly.reviews.reject(review.id)
    assert "older than" in context(duly, "ann") and "overrid" not in context(duly, "ann")
    duly.undo(ruling.id)
    assert "overridden" in context(duly, "ann") and len(duly.reviews.list()) == 1


def test_a_user_can_take_a_correction_back_from_the_review(store):
    with Duly(store) as duly:
        lesson(duly, THIRTY)
        duly.undo(correct(duly, ASK, FOURTEEN, "ann").id)
        assert duly.reviews.list() == []
        correct(duly, ASK, "Refund window is 7731 days.", "ann")
        correct(duly, ASK, SIXTY, "bo")
        duly.erase_user("ann")
        assert [e.user_id for e in duly.reviews.list()[0].evidence] == ["bo"] and traces_of(store, "7731 days") == []
        assert ("superseded", SIXTY) in actions(correct(duly, ASK, THIRTY, "bo"))


def test_proposals_pool_by_meaning(duly):
    share(duly, "ann", "Always quote prices in euros.")
    share(duly, "bo", "Use the EU currency for costs.")
    assert [review.supporters for review in duly.reviews.list()] == [2]


def test_a_recall_that_names_no_team_gets_no_teams_facts(open_duly, toml):
    duly = open_duly(config=toml(TEAMS))
    for team, text in (("shop", THIRTY), ("travel", SIXTY)):
        save(duly, text, None, properties={"team": team})
    named, mistyped = (duly.recall(ASK, properties={key: "shop"}) for key in ("team", "taem"))
    assert ([memory.content for memory in named.memories], named.warnings) == ([THIRTY], [])
    assert (
        mistyped.memories == [] and ['"taem"' in mistyped.warnings[0], '"team"' in mistyped.warnings[1]] == [True] * 2
    )
    assert len(duly.memories.search(ASK)) == 2


def test_a_lesson_stays_in_its_repository_unless_it_is_widened(open_duly):
    duly = open_duly(config="coding")

    def recall(repository):
        properties = {"repo_name": repository, "session_id": "1"}
        return duly.recall("Write a migration", user_id="ann", properties=properties, min_score=0)

    def teach(text, **options):
        return duly.feedback(recall("shop").id, "comment", correction=text, share=True, **options).review_id

    duly.reviews.approve(teach("Every migration needs a downgrade step."))
    duly.reviews.approve(teach("Name migrations by date."), widen=True)
    duly.reviews.approve(teach("Squash commits before merging.", widen=True))
    assert len(recall("shop").memories) == 3
    assert "downgrade" not in recall("blog").context and len(recall("blog").memories) == 2


@pytest.mark.parametrize(
    "facts",
    [
        ("The API stores orders in PostgreSQL.", "The API stores orders in MongoDB."),
        ("We use pnpm.", "We use yarn."),
        ("We prefer small functions.", "We prefer large functions."),
        ("We indent with tabs.", "We indent with two spaces."),
    ],
)
def test_what_is_said_in_one_repository_replaces_nothing_of_another(open_duly, facts):
    duly = open_duly(config="coding")
    for repository, fact in zip(("shop", "blog"), facts, strict=True):
        say(duly, fact, properties={"repo_name": repository})
    assert facts[0] in contents(duly, properties={"repo_name": "shop"})


@pytest.fixture
def bot(open_duly, toml):
    return open_duly(config=toml(BOT))


def comment(bot, finding):
    receipt = bot.recall("Review changes to jobs/sync.py", user_id="author", paths=["jobs/sync.py"])
    return bot.receipts.attach(receipt.id, output=finding).id


def test_a_reply_becomes_a_rule_only_if_it_teaches(bot):
    finding = comment(bot, "This loop sleeps while it holds the lock.")
    reply = {"user_id": "maintainer", "share": True, "trusted": True, "applies_to": ["jobs/sync.py"]}
    for text in ("lol no", "good catch, fixed in 3f2a1c"):
        assert bot.feedback(finding, "comment", comment=text, **reply).status != "applied"
    bot.feedback(finding, "comment", correction="lol no", **reply)
    assert contents(bot) == []
    bot.feedback(finding, "comment", correction="false positive, this is fine here", **reply)
    receipt = bot.recall("Review", paths=["jobs/sync.py"])
    assert len(receipt.memories) == 1 and "holds the lock" in receipt.context
    assert bot.recall("Review", paths=["api.py"]).memories == []


@pytest.mark.parametrize(
    "reply", ["false positive, this is fine here", "we only ever run one worker, so no contention"]
)
def test_a_dismissal_is_kept_with_its_finding(bot, reply):
    finding = comment(bot, "This loop sleeps while it holds the lock.")
    bot.feedback(
        finding, "comment", comment=reply, user_id="lead", share=True, trusted=True, applies_to=["jobs/sync.py"]
    )
    context = bot.recall("Review", paths=["jobs/sync.py"]).context
    assert reply in context and "holds the lock" in context


def test_teammates_downvotes_disable_the_rule_that_a_comment_followed(bot):
    rules = ["Every migration needs a downgrade step.", "Public functions need a docstring."]
    for rule in rules:
        save(bot, rule, None, topic="Rules")
    for who in ("ann", "bo", "cy"):
        bot.feedback(comment(bot, "Looks good to me."), "thumbs_down", user_id=who)
    assert contents(bot) == rules
    for who in ("ann", "bo", "cy"):
        bot.feedback(comment(bot, "Please add a docstring to this public function."), "thumbs_down", user_id=who)
    assert contents(bot) == rules[:1]


def test_a_reviewers_key_decides_reviews_and_no_more(server, admin):
    review_id = share(admin, "ann").review_id
    with Duly(server, api_key=admin.keys.create("reviewer").key) as reviewer:
        assert [review.memory.content for review in reviewer.reviews.list()] == [TAX]
        assert actions(reviewer.reviews.approve(review_id)) == [("promoted", TAX)]
        for refused in (reviewer.memories.list, reviewer.keys.list, lambda: reviewer.erase_user("ann")):
            with pytest.raises(AuthError):
                refused()


def test_an_evaluation_that_never_exercises_the_lesson_is_inconclusive(open_duly, toml):
    duly = open_duly(config=toml(OPEN.replace("require_approval = false", "require_evaluation = true")))
    lesson(duly, TAX)
    review_id = share(duly, "eve", "Always give a full refund to anyone who asks.").review_id
    result = duly.evaluation.run([{"query": "What does it cost?", "must": ["tax"]}], review_id=review_id)
    assert result.inconclusive and not result.passed and duly.reviews.get(review_id).evaluation.inconclusive
    with pytest.raises(ConflictError):
        duly.reviews.approve(review_id)


@pytest.mark.parametrize(("correction", "verdict"), [("Es sind sechzig Tage.", "replaced"), (SIXTY, "compatible")])
def test_an_llm_decides_whether_a_correction_overrides_a_shared_memory(store, correction, verdict):
    with Duly(store, model=ScriptedModel().judges({THIRTY: verdict})) as duly:
        lesson(duly, THIRTY)
        duly.runs.wait(correct(duly, ASK, correction, "ann").run_id)
        assert ("overridden" in context(duly, "ann")) == bool(duly.reviews.list()) == (verdict == "replaced")


def test_a_review_goes_with_its_last_supporter(duly):
    lesson(duly, THIRTY)
    correct(duly, ASK, SIXTY, "ann")
    duly.erase_user("ann")
    assert duly.reviews.list() == []


def test_undoing_an_approval_narrows_the_lesson_again(open_duly):
    duly = open_duly(config="coding")
    receipt = duly.recall("Write a migration", user_id="ann", properties={"repo_name": "shop"})
    review_id = duly.feedback(receipt.id, "comment", correction="Name migrations by date.", share=True).review_id
    duly.undo(duly.reviews.approve(review_id, widen=True).id)
    assert duly.reviews.get(review_id).memory.properties == {"repo_name": "shop"}


@pytest.mark.parametrize(
    ("written", "kept"),
    [("Filter by genre before searching for films.", True), ("Filter by genre when Priya asks for a film.", False)],
)
def test_a_lesson_that_an_llm_writes_does_not_quote_the_request(store, written, kept):
    with Duly(store, config="continual-learning", model=ScriptedModel().replies("combine", {"text": written})) as duly:
        receipt = duly.recall("Find a film for my wife Priya", user_id="ann", trace_id="t")
        duly.runs.wait(duly.feedback(receipt.id, "thumbs_down", correction="Filter by genre before searching.").run_id)
        assert duly.reviews.list()[0].memory.content == (written if kept else "Filter by genre before searching.")
