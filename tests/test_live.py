"""Against a real model: DULY_TEST_MODEL=NAME DULY_TEST_MODEL_URL=URL pytest -m live

With a small model this proves the plumbing and the guards, and says nothing of an LLM's quality.
"""

import json
import os
import re

import httpx2
import pytest

from duly import Duly
from tests.support import ADMIN_KEY, contents, correct, serving, user

pytestmark = pytest.mark.live


def live_settings():
    if "DULY_TEST_MODEL" not in os.environ:
        pytest.skip("needs DULY_TEST_MODEL")
    return {
        "model": os.environ["DULY_TEST_MODEL"],
        "model_url": os.environ.get("DULY_TEST_MODEL_URL"),
        "model_timeout": 240,
    }


def test_extraction_and_refinement(new_store):
    with Duly(new_store("sqlite"), **live_settings()) as duly:
        run = duly.runs.wait(duly.memories.add([user("I am allergic to peanuts.")], user_id="mira").id, timeout=600)
        print(run.usage, run.skipped, contents(duly))
        assert run.status == "completed" and run.usage.output_tokens
        assert any("peanut" in text for text in contents(duly))

        outcome = correct(duly, "Suggest a snack", "I also avoid gluten.")
        print(duly.runs.wait(outcome.run_id, timeout=600), contents(duly))
        assert "I also avoid gluten." in contents(duly) and any("peanut" in text for text in contents(duly))


def test_feedback_changes_a_real_answer(new_store):
    with (
        serving(new_store("sqlite"), workers=0, **live_settings()) as server,
        httpx2.Client(base_url=server, timeout=600) as web,
    ):
        duly = Duly(server, api_key=ADMIN_KEY)
        web.post("/console/sign-in", data={"key": ADMIN_KEY})
        csrf = re.search(r'data-csrf="(\w+)"', web.get("/playground").text)[1]

        def ask(prompt):
            lines = web.post("/playground/ask", data={"csrf": csrf, "prompt": prompt, "rerun": "true"}).iter_lines()
            first, *rest = map(json.loads, lines)
            answer = "".join(event["text"] for event in rest)
            print(f"{len(answer.split())} words: {answer[:300]!r}")
            return first["receipt_id"], answer

        receipt_id, long = ask("How can I sleep better?")
        duly.feedback(receipt_id, "thumbs_down", chips=["too_long"])
        assert len(ask("How can I sleep better?")[1]) < 0.8 * len(long)

        duly.remember("I eat steak for dinner most evenings.", user_id="duly-playground")
        receipt_id, before = ask("Suggest one dish for my dinner tonight.")
        duly.feedback(receipt_id, "thumbs_down", correction="I don't eat steak anymore, I'm vegetarian.")
        after = ask("Suggest one dish for my dinner tonight.")[1]
        assert after != before and re.search("veg|tofu|lentil|chickpea|bean|quinoa|mushroom", after.lower())
