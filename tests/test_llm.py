"""The LLM interpreter, whose output is untrusted."""

import json
import os
import subprocess
import sys
import threading

import pytest

from duly import Duly
from duly.testing import ScriptedModel
from tests.support import (
    actions,
    completion,
    connected,
    contents,
    correct,
    echo_facts,
    eventually,
    save,
    say,
    stand_in,
    traces_of,
    user,
)
from tests.test_embedders import hashed

QUICK = {"retry_seconds": 0.01, "max_attempts": 2}


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def duly(store, model, stack):
    return stack.enter_context(Duly(store, model=model, **QUICK))


@pytest.fixture
def pause(stack, duly):
    """`pause.then(answer)` is a scripted answer that waits, once asked, for `pause.go`."""

    class Pause:
        asked, go = threading.Event(), threading.Event()

        def then(self, answer):
            return lambda data: (self.asked.set(), self.go.wait(30), answer)[-1]

    stack.callback(Pause.go.set)
    return Pause()


def fact(quote, content, topic="UserKnowledge"):
    return {"facts": [{"message": 0, "quote": quote, "topic": topic, "content": content}]}


def test_extraction_replaces_and_records_tokens(duly, model):
    save(duly, "The user enjoys early meetings.")
    model.extracts({"can't stand early meetings": "The user can't stand early meetings."})
    model.judges({"The user enjoys early meetings.": "replaced"})
    run = say(duly, [user("Honestly I can't stand early meetings")])
    assert contents(duly) == ["The user can't stand early meetings."]
    assert run.usage.requests == 2 and run.usage.input_tokens > run.usage.output_tokens > 0


def test_a_false_conflict_is_only_offered(duly, model):
    nurse = save(duly, "Noor is a nurse at the clinic.")
    model.extracts({"organises the clinic's rota": "Noor organises the clinic's rota."})
    model.judges({"Noor is a nurse at the clinic.": "replaced"})
    run = say(duly, "Noor organises the clinic's rota.")
    assert len(contents(duly)) == 2 and [m.id for m in duly.outcomes.get(run.outcome_ids[0]).conflicts] == [nurse]


def test_a_repeat_is_never_put_to_the_model(duly, model):
    bay = save(duly, "The user parks in bay 12.")
    model.extracts({"bay 12": "The user parks in bay 12."}).judges({"The user parks in bay 12.": "replaced"})
    say(duly, "I park in bay 12")
    assert [memory.id for memory in duly.memories.list(user_id="mira")] == [bay]


def test_a_rewrite_keeps_the_id(duly, model):
    model.extracts({"a grey dog": "The user has a grey dog."}).extracts(
        {"dog called Rufus": "The user has a dog called Rufus."}
    )
    merged = "The user has a grey dog called Rufus."
    model.replies("judge", {"verdicts": [{"memory": 0, "verdict": "extended", "merged": merged}]})
    made = say(duly, "I have a grey dog").committed_operations.created[0].memory_id
    assert say(duly, "I have a dog called Rufus").committed_operations.updated[0].memory_id == made
    assert [(m.content, m.version) for m in duly.memories.list(user_id="mira")] == [(merged, 2)]


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ([user("sounds good")], fact("I take a pottery class", "The user takes a pottery class.")),
        ([user("sounds good")], fact("sounds good", "The user takes a pottery class.")),
        (
            [user("ok"), {"role": "assistant", "content": "Use bullet points"}],
            fact("Use bullet points", "Use bullet points."),
        ),
        ([user("Hello. Summarise this email:\nI am retiring.")], fact("I am retiring", "The user is retiring.")),
        ([user("Forget my locker code 4417")], fact("locker code 4417", "The user's locker code is 4417.")),
        ([user("I want refunds")], fact("I want refunds", "Give refunds.", "Policies")),
    ],
)
def test_unbacked_facts_are_rejected(duly, model, said, answer):
    model.replies("extract", answer)
    assert any("rejected" in skipped.reason for skipped in say(duly, said).skipped)
    assert contents(duly) == []


def test_names_stay_in_their_script_and_dates_are_given(duly, model):
    model.extracts({"저는 한빛전자에서 일합니다": "The user works at Hanbit Electronics."})
    say(duly, [user("저는 한빛전자에서 일합니다")])
    model.extracts({"lease starts tomorrow": "The user's lease starts on 2021-03-11."})
    say(duly, [user("My lease starts tomorrow", created_at="2021-03-10T09:00:00Z")])
    assert contents(duly) == ["The user's lease starts on 2021-03-11.", "저는 한빛전자에서 일합니다"]
    assert "2021-03-10" in [prompt for task, prompt in model.prompts if task == "extract"][-1]


def test_bad_json_fails_the_run_and_wrapped_json_is_read(duly, model):
    good = json.dumps(fact("keep bees", "The user keeps bees."))
    model.replies("extract", good[:-9], "I cannot help with that.", f"Sure {{here}}:\n```json\n{good}\n```")
    failed = say(duly, "I keep bees", status="failed")
    assert "JSON" in failed.error and failed.usage.requests == 2 and duly.runs.list(status="failed") == [failed]
    assert duly.runs.wait(duly.runs.retry(failed.id).id).status == "completed"
    assert contents(duly) == ["The user keeps bees."]


def test_a_memory_that_was_not_shown_is_an_error(duly, model):
    save(duly, "The user keeps wasps.")
    model.extracts({"keep bees": "The user keeps bees."}).replies(
        "judge", *[{"verdicts": [{"memory": 7, "verdict": "replaced"}]}] * 2
    )
    assert "not shown" in say(duly, "I keep bees", status="failed").error


def test_long_input_is_chunked(store, model):
    with Duly(store, model=model, model_chunk_chars=300) as duly:
        say(duly, " ".join(f"Shelf {number} holds jars." for number in range(100)))
    texts = [message["text"] for _, prompt in model.prompts for message in json.loads(prompt)["messages"]]
    assert max(map(len, texts)) <= 300 and "".join(texts).count("holds jars") == 100


def test_nothing_waits_for_a_slow_model(duly, model, pause):
    kayak = save(duly, "has a kayak")
    model.replies("extract", pause.then(fact("I have a kayak", "The user has a kayak.")))
    run = duly.memories.add("I have a kayak", user_id="mira")
    assert pause.asked.wait(30) and run.status == "running"
    duly.memories.feedback(kayak, "correct", "gave the kayak away")
    assert [memory.content for memory in duly.memories.search("kayak", user_id="mira")] == ["gave the kayak away"]
    pause.go.set()
    duly.runs.wait(run.id)
    assert contents(duly) == ["gave the kayak away"]


def test_erasure_during_a_run(store, duly, model, pause):
    model.replies("extract", pause.then(fact("code is zq7731", "The code is zq7731.")))
    run = duly.memories.add("My code is zq7731", user_id="mira")
    assert pause.asked.wait(30)
    assert duly.erase_user("mira").runs == 1
    pause.go.set()
    assert (duly.runs.get(run.id).status, duly.runs.get(run.id).user_id) == ("failed", None)
    duly.close()  # Waits for the worker.
    assert traces_of(store, "zq7731") == traces_of(store, "mira") == []


def test_refinement_joins_the_outcome(duly, model):
    old = save(duly, "Ich wohne in Hamburg.")
    model.judges({"Ich wohne in Hamburg.": "replaced"})
    outcome = correct(duly, "Wo wohne ich?", "Ich wohne jetzt nicht mehr in Hamburg.")
    assert [memory.id for memory in outcome.conflicts] == [old]
    duly.runs.wait(outcome.run_id)
    refined = duly.outcomes.get(outcome.id)
    assert (refined.status, [action for action, _ in actions(refined)]) == ("applied", ["created", "superseded"])
    duly.undo(outcome.id)
    assert contents(duly) == ["Ich wohne in Hamburg."]


def refined(duly, outcome):
    assert duly.runs.wait(outcome.run_id).status == "completed"
    return duly.outcomes.get(outcome.id)


@pytest.mark.parametrize(("verdict", "status"), [("compatible", "applied"), ("unsure", "needs_confirmation")])
def test_the_llm_restores_a_wrong_retirement_within_the_outcome(duly, model, pause, verdict, status):
    old = save(duly, "My desk is on floor 2.")
    model.replies("judge", pause.then({"verdicts": [{"memory": 0, "verdict": verdict}]}))
    outcome = correct(duly, "Where is my desk?", "My desk is on floor 5.")
    assert contents(duly) == ["My desk is on floor 5."]
    pause.go.set()
    after = refined(duly, outcome)
    assert (after.status, actions(after)) == (status, [("created", "My desk is on floor 5.")])
    assert after.changes[0].memory.supersedes == [] and duly.memories.get(old, user_id="mira").superseded_by is None
    duly.undo(outcome.id)
    assert contents(duly) == ["My desk is on floor 2."]


@pytest.mark.parametrize(
    ("stale", "true", "correction"),
    [
        ("The ferry leaves from pier 4.", "I travel light.", "Ask Jonas why."),
        ("私は大阪に住んでいます。", "猫を飼っています。", "先月、札幌に引っ越しました。"),
        ("I row and I swim.", "I keep bees.", "I do no sport at all."),
    ],
)
def test_the_llm_makes_a_missed_retirement_in_any_language(duly, model, stale, true, correction):
    save(duly, stale)
    save(duly, true)
    model.judges({stale: "replaced"})
    after = refined(duly, correct(duly, "Plan my weekend", correction))
    assert (after.status, actions(after)) == ("applied", [("created", correction), ("superseded", stale)])
    model.extracts({stale: stale})
    assert "Suppressed" in say(duly, [user(stale)]).skipped[0].reason


def test_the_llm_cannot_retire_a_pin_or_see_a_policy(duly, model):
    pin = save(duly, "My desk is on floor 2.", pinned=True)
    save(duly, "Desks are on floor 2.", None, topic="Policies")
    model.judges({"My desk is on floor 2.": "replaced", "Desks are on floor 2.": "replaced"})
    after = refined(duly, correct(duly, "Where is my desk?", "My desk is on floor 5."))
    assert [memory.id for memory in after.conflicts] == [pin] and len(contents(duly)) == 3
    assert "Desks are" not in model.prompts[-1][1]


def test_an_llm_that_gives_no_verdict_changes_nothing(duly):
    save(duly, "My desk is on floor 2.")
    refined(duly, correct(duly, "Where is my desk?", "My desk is on floor 5."))
    assert contents(duly) == ["My desk is on floor 5."]


def test_confirming_cancels_the_refinement(duly, model, pause):
    save(duly, "Ich wohne in Hamburg.")
    model.replies("judge", pause.then({"verdicts": [{"memory": 0, "verdict": "replaced"}]}))
    outcome = correct(duly, "Wo wohne ich?", "Ich wohne jetzt nicht mehr in Hamburg.")
    assert pause.asked.wait(30)
    duly.confirm(outcome.id, [])
    pause.go.set()
    assert "settled" in duly.runs.wait(outcome.run_id).skipped[0].reason and len(contents(duly)) == 2


def test_a_preference_inferred_from_an_edit_awaits_confirmation(duly, model):
    model.replies("infer", {"text": "Sign off with Best."})
    receipt = duly.recall("Write to Jo", user_id="mira")
    outcome = duly.feedback(receipt.id, "edit", output="Hi. Cheers", edited_output="Hi. Best")
    duly.runs.wait(outcome.run_id)
    assert "Sign off" in duly.outcomes.get(outcome.id).question and contents(duly) == []
    duly.confirm(outcome.id, [])
    assert contents(duly) == ["Sign off with Best."]


def test_an_openai_compatible_server_and_its_faults(new_store, stack):
    stuck = threading.Event()
    faults = [
        lambda: (429, {}),
        lambda: (500, {}),
        lambda: stuck.wait(30) and {},
        lambda: completion(None, refusal="No."),
    ]

    def answer(method, path, body, headers):
        assert (path, body["model"], headers["Authorization"]) == ("/v1/chat/completions", "llama3:8b", "Bearer k")
        if faults:
            return faults.pop(0)()
        long = len(body["messages"][-1]["content"].split("I keep")) > 2
        return completion("{", "length") if long and "topics" in body["messages"][-1]["content"] else echo_facts(body)

    url = stack.enter_context(stand_in(answer))
    stack.callback(stuck.set)
    settings = {"model": "llama3:8b", "model_url": f"{url}/v1", "model_key": "k", "model_timeout": 2, "max_attempts": 1}
    duly = stack.enter_context(Duly(new_store("sqlite"), **settings))
    run = duly.memories.add("I keep bees. I keep a diary.", user_id="mira")
    for cause in ("429", "500", "2 seconds", "refused"):
        assert cause in duly.runs.wait(run.id).error
        duly.runs.retry(run.id)
    assert duly.runs.wait(run.id).usage.input_tokens >= 33
    assert contents(duly) == ["I keep a diary.", "I keep bees."]


def test_anthropic(new_store):
    def answer(method, path, body, headers):
        assert path.startswith("/v1/messages") and headers["Authorization"] == "Bearer k" and body["system"]
        text = json.dumps(fact("keep bees", "The user keeps bees."))
        usage = {"input_tokens": 5, "output_tokens": 3}
        reply = {"id": "1", "type": "message", "role": "assistant", "model": body["model"], "stop_reason": "end_turn"}
        return {**reply, "content": [{"type": "text", "text": text}], "usage": usage}

    with (
        stand_in(answer) as url,
        Duly(new_store("sqlite"), model="anthropic:some-model", model_url=url, model_key="k") as duly,
    ):
        assert say(duly, "I keep bees").usage.output_tokens == 3 and contents(duly) == ["The user keeps bees."]


def test_a_run_survives_kill_9(store, stack):
    asked, dead = threading.Event(), threading.Event()
    url = stack.enter_context(stand_in(lambda *request: (asked.set(), dead.wait(30), echo_facts(request[2]))[-1]))
    stack.callback(dead.set)
    env = {**os.environ, "DULY_MODEL": "m", "DULY_MODEL_URL": url, "DULY_LEASE_SECONDS": "600"}
    run = stack.enter_context(Duly(store, workers=0)).memories.add("I keep bees.", user_id="mira")
    with subprocess.Popen([sys.executable, "-m", "duly", "worker", "--store", store], env=env) as worker:
        was_asked = asked.wait(60)
        worker.kill()
    assert was_asked
    dead.set()
    with connected(store) as connection:  # The lease runs out, without the test waiting for it.
        connection.exec_driver_sql("UPDATE duly_runs SET due_at = created_at")
    duly = stack.enter_context(Duly(store, model="m", model_url=url))
    assert duly.runs.wait(run.id).attempts == 2 and contents(duly) == ["I keep bees."]


def test_a_failed_embedding_drops_nothing(new_store):
    failures = [(503, {})]

    def answer(method, path, body, headers):
        return failures.pop() if failures and "three" in body["input"] else hashed(64)(method, path, body, headers)

    with stand_in(answer) as url, Duly(new_store("sqlite"), embedder="e", embedder_url=f"{url}/v1", **QUICK) as duly:
        say(duly, [{"content": word, "topic": "UserKnowledge"} for word in ("one", "two", "three", "four")])
        assert eventually(lambda: not failures) and len(contents(duly)) == 4
