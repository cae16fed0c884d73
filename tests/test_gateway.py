"""The gateway, through the official SDK."""

import asyncio
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import openai
import pytest

from duly import Duly, ValidationError
from tests.support import (
    ADMIN_KEY,
    ROOT,
    closed_port,
    connected,
    contents,
    eventually,
    save,
    say,
    serving,
    serving_app,
    user,
)
from tests.upstream import Upstream

ASK = [user("Where do I live?")]
CALL = {"id": "c1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}


@pytest.fixture
def open_gateway(new_store, stack):
    def start(kind="sqlite", **settings):
        upstream, store = Upstream(), new_store(kind)
        settings = {"gateway_url": stack.enter_context(serving_app(upstream.app)) + "/v1", **settings}
        url = stack.enter_context(serving(store, gateway_key="upstream-key", **settings))
        sdk = stack.enter_context(openai.OpenAI(base_url=f"{url}/openai/v1", api_key=ADMIN_KEY))
        duly = stack.enter_context(Duly(url, api_key=ADMIN_KEY))
        return SimpleNamespace(url=url, store=store, upstream=upstream, sdk=sdk, duly=duly)

    return start


@pytest.fixture
def gate(open_gateway):
    gate = open_gateway()
    save(gate.duly, "I live in Lisbon.")
    return gate


def chat(gate, messages=ASK, **options):
    return gate.sdk.chat.completions.with_raw_response.create(model="m", messages=messages, **options)


def prompt(gate):
    return json.dumps(gate.upstream.asked[-1])


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_example_learns_recalls_and_takes_a_correction(open_gateway, kind):
    gate = open_gateway(kind)
    env = {**os.environ, "DULY_URL": gate.url, "DULY_API_KEY": ADMIN_KEY}
    output = subprocess.check_output([sys.executable, ROOT / "examples/gateway.py"], env=env, text=True, timeout=90)
    before, after = output.splitlines()
    assert "Lisbon" in before and "Porto" in after and "Lisbon" not in after
    assert [receipt.output for receipt in gate.duly.receipts.list()][:2] == [after, before]


@pytest.mark.parametrize(
    "naming",
    [
        {"user": "mira"},
        {"safety_identifier": "mira"},
        {"user": "theo", "extra_headers": {"X-OpenWebUI-User-Id": "mira"}},
        {"extra_headers": {"duly-user-id": "mira", "X-OpenWebUI-User-Id": "theo"}},
    ],
)
def test_who_the_user_is(gate, naming):
    reply = chat(gate, **naming)
    assert gate.duly.receipts.get(reply.headers["duly-receipt-id"]).user_id == "mira" and "Lisbon" in prompt(gate)
    sent = gate.upstream.headers[-1]
    assert sent["authorization"] == "Bearer upstream-key" and not {ADMIN_KEY, "mira"} & set(sent.values())


def test_with_no_user_only_shared_memories_are_used(gate):
    gate.duly.remember("Never quote prices.", topic="Policies")
    assert chat(gate, [user("I live in Oslo. Where do I live?")]).headers["duly-memory"] == "shared"
    assert "prices" in prompt(gate) and "Lisbon" not in prompt(gate) and gate.duly.runs.list() == []


@pytest.mark.parametrize("allowed", [True, False])
def test_a_token_spends_the_upstream_key_only_where_allowed(open_gateway, allowed):
    gate = open_gateway(gateway_user_tokens=allowed)
    save(gate.duly, "I live in Lisbon.")
    gate.duly.remember("Never quote prices.", topic="Policies")
    for key, works in (
        (gate.duly.tokens.create("theo").token, allowed),
        (gate.duly.keys.create("reviewer").key, False),
    ):
        gate.sdk.api_key = key
        if works:
            assert chat(gate, user="mira").headers["duly-memory"] == "on"
            assert "prices" in prompt(gate) and "Lisbon" not in prompt(gate)
        else:
            with pytest.raises(openai.PermissionDeniedError):
                chat(gate)
    gate.sdk.api_key = "wrong"
    with pytest.raises(openai.AuthenticationError, match="unknown"):
        gate.sdk.models.list()
    assert len(gate.upstream.headers) == allowed


def test_everything_else_passes_through(gate):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "system", "content": "Be kind."},
        user([{"type": "text", "text": "Where do I live?"}, picture]),
    ]
    tools = [{"type": "function", "function": {"name": "clock"}}]
    reply = chat(gate, messages, user="mira", tools=tools, extra_body={"odd": [1, None]})
    sent = gate.upstream.asked[-1]
    assert sent["messages"][0]["content"].startswith("Be kind.\n\n<memory>") and sent["messages"][1:] == messages[1:]
    assert (sent["tools"], sent["odd"], reply.parse().novel) == (tools, [1, None], 1)
    assert [model.id for model in gate.sdk.models.list()] == ["m"]
    with pytest.raises(openai.NotFoundError):
        gate.sdk.files.list()
    gate.upstream.failures.append(("slow down", 429, {"Retry-After": "7", "x-should-retry": "false"}))
    with pytest.raises(openai.RateLimitError) as refused:
        chat(gate, user="mira")
    assert (refused.value.response.text, refused.value.response.headers["retry-after"]) == ("slow down", "7")


def test_a_turn_is_learned_once_over_retries_and_tool_rounds(gate):
    messages = [{"role": "assistant", "content": "Do you have any allergies?"}, user("Yes, shellfish.")]
    gate.upstream.failures.append(("busy", 503, {"retry-after-ms": "1"}))
    first = chat(gate, messages, user="mira")
    chat(gate, messages, user="mira", extra_headers={"x-stainless-retry-count": "1"})
    rounds = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c1", "content": "noon"}]
    last = chat(gate, messages + rounds, user="mira")
    [run], [receipt] = gate.duly.runs.list(), gate.duly.receipts.list()
    assert first.headers["duly-receipt-id"] == last.headers["duly-receipt-id"] == receipt.id
    gate.duly.runs.wait(run.id)
    assert contents(gate.duly) == ["Do you have any allergies? — Yes, shellfish.", "I live in Lisbon."]


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("### Task:\nSuggest a title.\n<chat_history>\nUSER: I live in Oslo.\n</chat_history>", {}),
        ("Provide a concise, 5-word-or-less title for the conversation.\nUser: I live in Oslo.", {}),
        ("I live in Oslo.", {"duly-memory": "off"}),
    ],
)
def test_requests_with_no_memory(gate, text, headers):
    assert chat(gate, [user(text)], user="mira", extra_headers=headers).headers["duly-memory"] == "off"
    assert gate.upstream.asked[-1]["messages"] == [user(text)]
    assert gate.duly.runs.list() == [] and gate.duly.receipts.list() == []


def test_responses_get_instructions_on_every_call(gate):
    first = gate.sdk.responses.create(model="m", input="Where do I live?", instructions="Be kind.", user="mira")
    assert gate.upstream.asked[-1]["instructions"].startswith("Be kind.\n\n<memory>")
    result = [{"type": "function_call_output", "call_id": "c1", "output": "noon"}]
    events = list(
        gate.sdk.responses.create(model="m", input=result, previous_response_id=first.id, user="mira", stream=True)
    )
    assert "Lisbon" in gate.upstream.asked[-1]["instructions"] and len(gate.duly.runs.list()) == 1
    gate.duly.feedback(events[0].response.id, "thumbs_down", correction="I moved to Porto.")
    assert contents(gate.duly) == ["I moved to Porto."]


def test_a_stream_is_not_buffered_and_leaving_cancels_it(gate):
    gate.upstream.holding = True
    with gate.sdk.chat.completions.create(model="m", messages=ASK, user="mira", stream=True) as stream:
        assert next(stream).choices == [] and next(stream).choices[0].delta.content
    with pytest.raises(openai.APITimeoutError):
        gate.sdk.with_options(timeout=1, max_retries=0).chat.completions.create(model="m", messages=ASK)
    eventually(lambda: gate.upstream.cancelled == 2)


def test_open_streams_do_not_hold_up_other_requests(gate):
    async def crowd():
        headers, body = {"Authorization": f"Bearer {ADMIN_KEY}"}, {"messages": ASK, "stream": True, "user": "mira"}
        async with httpx2.AsyncClient(headers=headers, timeout=60, limits=httpx2.Limits(max_connections=None)) as http:
            request = http.build_request("POST", f"{gate.url}/openai/v1/chat/completions", json=body)
            streams = await asyncio.gather(*(http.send(request, stream=True) for _ in range(200)))
            recalled = await http.post(f"{gate.url}/v1/recall", json={"query": "Where do I live?", "user_id": "mira"})
            gate.upstream.holding = False
            return recalled, await asyncio.gather(*(stream.aread() for stream in streams))

    gate.upstream.holding = True
    recalled, bodies = asyncio.run(crowd())
    assert "Lisbon" in recalled.text and all(body.endswith(b"[DONE]\n\n") for body in bodies)


def test_a_fault_of_the_memory_does_not_stop_the_request(gate):
    assert chat(gate, user="mira", extra_headers={"duly-group": "none such"}).headers["duly-memory"] == "failed"
    with connected(gate.store) as connection:
        connection.exec_driver_sql("DROP TABLE duly_keys")
        connection.exec_driver_sql("DROP TABLE duly_receipts")
    reply = chat(gate, user="mira")
    assert reply.headers["duly-memory"] == "failed" and reply.parse().choices[0].message.content


def test_an_upstream_that_is_down_or_unset(open_gateway):
    for address, status in ((f"http://127.0.0.1:{closed_port()}/v1", 502), (None, 404)):
        with pytest.raises(openai.APIStatusError) as refused:
            open_gateway(gateway_url=address).sdk.with_options(max_retries=0).models.list()
        assert refused.value.status_code == status


@pytest.mark.parametrize(
    "messages",
    [
        [
            {
                "id": "1",
                "role": "user",
                "parts": [{"type": "text", "text": "I keep bees."}, {"type": "file", "url": "x"}],
            },
            {"id": "2", "role": "assistant", "parts": [{"type": "step-start"}, {"type": "tool-clock", "input": {}}]},
        ],
        [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "I keep bees."}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "1", "name": "clock", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "I live in Oslo."},
        ],
        [
            user([{"type": "text", "text": "I keep bees."}, {"type": "image", "source": {}}]),
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "clock", "input": {}}]},
            user(
                [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "I live in Oslo."}]}]
            ),
        ],
    ],
    ids=["ai-sdk", "responses", "anthropic"],
)
def test_add_reads_other_message_formats(new_store, toml, messages):
    topics = '[groups.default.topics.Facts]\n[groups.default.topics.Calls]\nspeakers = ["tool_call"]'
    with Duly(new_store("sqlite"), config=toml(topics)) as duly:
        say(duly, messages)
        assert contents(duly) == ["I keep bees.", "clock({})"]


@pytest.mark.parametrize(
    "message",
    [{"role": "user", "text": "Hi"}, user([{"type": "words", "value": "Hi"}]), user({"text": "Hi"}), {"type": "human"}],
)
def test_a_message_that_cannot_be_read_is_refused(new_store, message):
    with Duly(new_store("sqlite")) as duly, pytest.raises(ValidationError, match=r"messages\.0") as refused:
        duly.memories.add([message], user_id="mira")
    assert refused.value.status == 422
