"""Against a real model: DULY_TEST_MODEL=NAME DULY_TEST_MODEL_URL=URL pytest -m live

With a small model this proves the plumbing and the guards, and says nothing of an LLM's quality.
"""

import os

import pytest

from duly import Duly
from tests.support import contents, correct, user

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
