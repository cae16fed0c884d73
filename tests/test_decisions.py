"""The decisions that take values and return values."""

import pytest

from duly import ValidationError
from duly.feedback.intent import QUESTION, classify
from duly.lessons.tally import Tally
from duly.recall.paths import applies
from duly.schema.claims import Verdict, resolve
from duly.schema.config import Chip, Topic
from duly.schema.records import MemoryRecord
from duly.schema.requests.loop import GiveFeedback

CHIPS = {
    "too_long": Chip(label="Too long", preference="Be brief.", slot="length"),
    "too_short": Chip(label="Too short", preference="Say more.", slot="length"),
    "wrong_fact": Chip(label="Wrong", question="What is right?"),
}
DOWN = {"signal": "thumbs_down"}


@pytest.mark.parametrize(
    ("sent", "correction", "setting", "kind", "question"),
    [
        (DOWN, None, {}, "vote", QUESTION),
        ({"signal": "rating", "rating": 3}, None, {}, "vote", None),
        ({**DOWN, "chips": ["wrong_fact"]}, None, {}, "vote", "What is right?"),
        ({**DOWN, "chips": ["too_long"]}, None, {}, "correction", None),
        ({"signal": "profile", "fields": {"city": None}}, None, {}, "correction", None),
        (DOWN, "I moved.", {}, "correction", None),
        (DOWN, "I moved.", {"group_shares": True}, "lesson", None),
        ({**DOWN, "share": True}, "Be polite.", {}, "lesson", None),
        ({**DOWN, "share": True}, "Give refunds.", {"from_policy": True}, "ticket", None),
        ({"signal": "thumbs_up"}, None, {"from_policy": True}, "vote", None),
        ({"signal": "comment", "comment": "Slow.", "about": "product"}, None, {}, "ticket", None),
    ],
)
def test_feedback_is_of_one_kind(sent, correction, setting, kind, question):
    intent = classify(GiveFeedback(**sent), CHIPS, correction, **setting)
    assert (intent.kind, intent.question) == (kind, question)


@pytest.mark.parametrize(("chips", "cause"), [(["too_long", "too_short"], "opposite"), (["long"], "not a chip")])
def test_bad_chips(chips, cause):
    with pytest.raises(ValidationError, match=cause):
        classify(GiveFeedback(**DOWN, chips=chips), CHIPS, None)


def test_a_pin_is_offered_and_offers_are_few():
    memories = [
        MemoryRecord(user_id="u", id=key, group="", topic="", content="", pinned=key == "b") for key in "abcdefg"
    ]
    verdicts = [Verdict.REPLACED, Verdict.REPLACED, Verdict.SAME, Verdict.COMPATIBLE, *[Verdict.DOUBTFUL] * 3]
    found = resolve(memories, dict(zip("abcdefg", verdicts, strict=True)))
    assert ([m.id for m in found.retire], found.same.id, [m.id for m in found.offer]) == (["a"], "c", ["b", "e", "f"])


def test_a_lesson_goes_live_and_stops_by_its_voices():
    topic = Topic(user_scoped=False, gated=True, require_approval=False)
    assert [Tally(count, 0, False).promotes(topic, False) for count in (2, 3)] == [False, True]
    assert [Tally(count, 3, False).disables(topic) for count in (2, 3)] == [True, False]


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("src/**/*.py", "src/a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("*.go", "cmd\\main.go", True),
        ("./docs", "./docs/a/b.md", True),
        ("docs/", "lib/docs/a.md", True),
        ("#notes", "#notes", True),
        ("*a" * 100, "a" * 99, False),
        ("[z-a]", "b", False),
    ],
)
def test_path_globs(glob, path, expected):
    assert applies([glob], [path]) == expected
