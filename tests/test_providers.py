"""Stand-ins that behave as the providers' docs and sources say."""

import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sqlalchemy as sa

from duly import Duly, UnavailableError, ValidationError
from duly.schema.settings import Settings
from duly.store import tables
from duly.testing import ScriptedModel
from tests.support import command, completion, connected, contents, echo_facts, eventually, save, say, stand_in
from tests.test_embedders import hashed


def refusal(message):
    return 400, {"error": {"message": message}}


def azure(method, path, body, headers):
    assert path == "/openai/v1/chat/completions"
    return refusal("Unsupported parameter: 'max_tokens'.") if "max_tokens" in body else echo_facts(body)


def deepseek(method, path, body, headers):
    schema = body.get("response_format", {}).get("type") == "json_schema"
    return refusal("This response_format type is unavailable now") if schema else echo_facts(body)


def anthropic(method, path, body, headers):
    assert path.partition("?")[0] == "/v1/messages" and body["max_tokens"] > 4096
    text = echo_facts({"messages": [{"content": body["messages"][0]["content"][0]["text"]}]})["choices"][0]["message"]
    reply = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
    return {
        **reply,
        "content": [{"type": "text", "text": text["content"]}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def ollama(method, path, body, headers):
    assert body["model"] == "mistral:7b"
    return echo_facts(body)


@pytest.mark.parametrize(
    ("model", "server", "path"),
    [
        ("azure:o4-mini", azure, "/openai/v1"),
        ("o4-mini", azure, "/openai/v1"),
        ("deepseek:deepseek-chat", deepseek, "/v1"),
        ("deepseek-chat", deepseek, "/v1"),
        ("anthropic:some-model", anthropic, "/v1"),
        ("ollama:mistral:7b", ollama, "/v1"),
        ("mistral:7b", ollama, "/v1"),
    ],
)
def test_each_provider_gets_what_it_takes(model, server, path):
    with stand_in(server) as url, Duly(":memory:", model=model, model_url=url + path, model_key="k") as duly:
        assert say(duly, "I keep bees.").attempts == 1 and contents(duly) == ["I keep bees."]


def test_a_prefix_needs_no_url_and_an_unknown_one_is_named():
    Duly(":memory:", model="openrouter:some/model", model_key="k", workers=0).close()
    with pytest.raises(ValidationError, match="opnai"):
        Duly(":memory:", model="opnai:model", model_key="k")


def facts(*texts):
    return json.dumps({"facts": [{"message": 0, "quote": t, "topic": "UserKnowledge", "content": t} for t in texts]})


@pytest.mark.parametrize("shape", ["<think>{}</think>{}", "{}</think>{}", "A draft: {} No. The answer: {}"])
def test_json_in_reasoning_is_not_the_answer(shape):
    model = ScriptedModel().replies("extract", shape.format(facts("I keep"), facts("I keep bees.")))
    with Duly(":memory:", model=model) as duly:
        say(duly, "I keep bees.")
        assert contents(duly) == ["I keep bees."]


def test_reasoning_that_uses_up_the_output_is_not_asked_again_in_halves():
    with stand_in(lambda *_: completion("<think>Hmm", "length")) as url:
        duly = Duly(":memory:", model="m", model_url=url, max_attempts=1)
        run = say(duly, "I keep bees. " * 40, status="failed")
        duly.close()
    assert run.usage.requests == 1 and "used up" in run.error


def test_a_request_fits_ollamas_default_context_in_any_script():
    with Duly(":memory:", model=(model := ScriptedModel())) as duly:
        say(duly, ["我每天早上都喝茶。" * 900, *["Yes."] * 200])
    assert max(len(prompt.encode()) for _, prompt in model.prompts) / 3 < 2048


@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds"])
def test_retry_after_is_honoured_and_is_no_attempt(store, stack, form):
    then = datetime.now(UTC) + timedelta(hours=1)
    header = {
        "seconds": {"Retry-After": 3600},
        "date": {"Retry-After": format_datetime(then, usegmt=True)},
        "milliseconds": {"retry-after-ms": 3_600_000},
    }[form]
    body = {"error": {"message": "Rate limit reached while reading 'I keep zq7731 bees'"}}
    url = stack.enter_context(stand_in(lambda *_: (429, body, header)))
    duly = stack.enter_context(Duly(store, model="m", model_url=url, max_attempts=1))
    run_id = duly.memories.add("I keep zq7731 bees", user_id="mira").id
    run = eventually(lambda: (run := duly.runs.get(run_id)).error and run)
    assert (
        (run.status, run.attempts) == ("running", 0) and "Rate limit reached" in run.error and "zq7731" not in run.error
    )
    with connected(store) as connection:
        assert connection.execute(sa.select(tables.runs.c.due_at)).scalar() > then - timedelta(seconds=2)


@pytest.mark.parametrize(
    ("server", "result"), [(lambda *r: echo_facts(r[2]), "ok"), (lambda *_: completion({"facts": []}), "failed")]
)
def test_the_doctor_tries_an_extraction(tmp_path, server, result):
    with stand_in(server) as url:
        done = command("doctor", "--json", cwd=tmp_path, env={"DULY_MODEL": "m", "DULY_MODEL_URL": url}, check=False)
    assert {finding["check"]: finding["result"] for finding in json.loads(done.stdout)}["LLM"] == result


def test_embeddings_are_retried_keep_azures_url_and_need_no_first_index():
    faults, tail = [(429, {}, {"retry-after-ms": 1})], "/openai/deployments/d/embeddings?api-version=2024-10-21"

    def answer(method, path, body, headers):
        assert (path, headers["api-key"]) == (tail, "k")
        rows = hashed(64)(method, "/v1/embeddings", body, headers)["data"]
        return faults.pop() if faults else {"data": [{key: v for key, v in row.items() if v} for row in rows]}

    with stand_in(answer) as url, Duly(":memory:", embedder="e", embedder_url=url + tail, embedder_key="k") as duly:
        save(duly, "I keep bees.")
        assert duly.memories.search("I keep bees.", user_id="mira", retrieval_config="vector")[0].score > 0.99


def test_other_vectors_under_the_same_name_are_noticed(store):
    def mirrored(*request):
        return {"data": [row | {"embedding": row["embedding"][::-1]} for row in hashed(64)(*request)["data"]]}

    with stand_in(hashed(64)) as url, Duly(store, embedder="e", embedder_url=f"{url}/v1") as duly:
        save(duly, "I keep bees.")
    with (
        stand_in(mirrored) as url,
        Duly(store, embedder="e", embedder_url=f"{url}/v1") as duly,
        pytest.raises(UnavailableError, match="other vectors"),
    ):
        duly.recall("bees", user_id="mira")


def test_a_download_is_pinned_and_a_damaged_one_is_repaired(tmp_path):
    asked, name = [], "Xenova--all-MiniLM-L6-v2"

    class Hub(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            self.revision, _, file = path.partition("/resolve/")[2].partition("/")
            asked.append(self.revision)
            return super().translate_path(f"/{file}")

        def end_headers(self):
            self.send_header("X-Repo-Commit", self.revision)
            self.send_header("ETag", f'"{abs(hash(self.path))}"')
            super().end_headers()

    (folder := tmp_path / name).mkdir()
    (folder / "complete").touch()
    (folder / "tokenizer.json").write_text('{"cut sh')
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Hub, directory=Settings().model_cache.expanduser() / name)
    ) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": tmp_path, "DULY_MODEL_CACHE": tmp_path}
        arguments = [sys.executable, "-m", "duly", "recall", "ready", "--store", ":memory:"]
        done = subprocess.run(arguments, env={**os.environ, **env}, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    assert set(asked) - {""} == {"751bff37182d3f1213fa05d7196b954e230abad9"}
