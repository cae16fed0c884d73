"""Engram's own SDK against our server. CI runs this file with its releases 1.0.1 and 0.6.0."""

import asyncio

import engram
import pytest

from duly import Duly
from tests.support import ADMIN_KEY, contents, save, say, serving

SOME_ID = "8f14e45f-ceea-467f-a0e6-1c1b3e1e0000"


def retrieval(kind, limit=None):
    if not hasattr(engram, "HybridRetrieval"):  # Before 1.0.
        return engram.RetrievalConfig(kind.lower(), limit or 10)
    return getattr(engram, f"{kind}Retrieval")(limit)


@pytest.fixture
def server(store, stack):
    return stack.enter_context(serving(store, config="personalization", user_ids="ignore-case"))


@pytest.fixture
def sdk(server, stack):
    return stack.enter_context(engram.EngramClient(api_key=ADMIN_KEY, base_url=server))


def test_a_program_written_for_engram(sdk):
    call = engram.ToolCallInput(id="1", function=engram.ToolCallFuncInput("search", "{}"))
    messages = [engram.MessageInput("user", "I live in Berlin."), engram.MessageInput("assistant", tool_calls=[call])]
    for given in (
        "The user prefers dark mode.",
        engram.StringInput(["The user plays the oboe."]),
        [{"role": "user", "content": [{"type": "text", "text": "I am vegan."}], "refusal": None}],
        engram.ConversationInput(messages, metadata={"a": [1]}, created_at="2026-01-01T00:00:00Z"),
        engram.PreExtractedInput([engram.PreExtractedItem("Likes kites", "UserKnowledge")]),
    ):
        run = sdk.memories.add(given, user_id="Alice")
        status = sdk.runs.wait(run.run_id, interval=0.02)
        assert (run.status, status.status, len(status.memories_created), status.memories_deleted) == (
            "running",
            "completed",
            1,
            [],
        )

    for config in (None, retrieval("Vector"), retrieval("BM25", 2), retrieval("Hybrid", 1)):
        found = sdk.memories.search(query="dark mode", user_id="alice", retrieval_config=config)
        assert found[0].content == "The user prefers dark mode." and found.total == len(found)
    assert len(sdk.memories.search(query="x", user_id="ALICE", retrieval_config=retrieval("Fetch"))) == 5
    assert len(sdk.memories.search(query="x", user_id="nobody")) == len(sdk.memories.search(query="dark")) == 0

    assert sdk.memories.get(found[0].id, user_id="alice").topic == "UserKnowledge"
    sdk.memories.delete(found[0].id, user_id="alice")
    with pytest.raises(engram.APIError) as missing:
        sdk.memories.get(found[0].id, user_id="alice")
    assert missing.value.status_code == 404


def test_the_async_sdk_and_a_bounded_topic(server):
    async def program():
        async with engram.AsyncEngramClient(api_key=ADMIN_KEY, base_url=server) as client:
            for chat in ("c1", "c2"):
                run = await client.memories.add(
                    f"I am planning trip {chat} to Oslo.", user_id="a", properties={"conversation_id": chat}
                )
                await client.runs.wait(run.run_id, interval=0.02)
            topics = [engram.Topic("ConversationSummary", {"conversation_id": "c2"})]
            return await client.memories.search(
                query="x", user_id="a", topics=topics, retrieval_config=retrieval("Fetch")
            )

    [summary] = asyncio.run(program())
    assert summary.properties == {"conversation_id": "c2"} and "c2" in summary.content


def test_errors(server, sdk, http):
    with pytest.raises(engram.AuthenticationError):
        engram.EngramClient(api_key="wrong", base_url=server).runs.get(SOME_ID)
    for attempt, status, detail in (
        (lambda: sdk.memories.add("x"), 400, "user_id"),
        (lambda: sdk.memories.add("", user_id="a"), 400, "blank"),
        (lambda: sdk.memories.add("x", user_id="a", group="marketing"), 422, 'group "marketing" not found'),
        (lambda: sdk.memories.search(query="x", topics=["UserKnowledge"]), 400, "user_id"),
        (lambda: sdk.memories.search(query="x", user_id="a", topics=["Nope"]), 422, "Nope"),
        (lambda: sdk.runs.get(SOME_ID), 404, "no run"),
    ):
        with pytest.raises(engram.APIError, match=detail) as refused:
            attempt()
        assert refused.value.status_code == status
    two = {"string": {"content": ["x"]}, "pre_extracted": {"items": []}}
    assert http.post("/v1/memories", json={"input": two, "user_id": "a"}).status_code == 400
    assert (
        http.post("/v1/memories/search", json={"query": "x", "retrieval_config": {"retrieval_type": "x"}}).status_code
        == 400
    )


def test_the_routes_that_the_sdk_lacks(http):
    [group] = http.get("/v1/groups").json()["groups"]
    assert group == http.get("/v1/groups/by-name").json() and group["scoping"]["scope_properties"] == [
        "conversation_id"
    ]
    assert (group["topics"][0]["topic_name"], group["topics"][0]["is_bounded"]) == ("ConversationSummary", True)
    assert http.get("/v1/auth/verify").status_code == 204
    assert http.post("/v1/memories/list", json={"user_id": "a"}).json()["memories"] == []


def test_our_client_takes_the_sdks_objects(store):
    with Duly(store) as duly:
        duly.runs.wait(
            duly.memories.add(
                engram.PreExtractedInput([engram.PreExtractedItem("Kites", "UserKnowledge")]), user_id="a"
            ).run_id
        )
        found = duly.memories.search(
            query="kites", user_id="a", topics=[engram.Topic("UserKnowledge")], retrieval_config=retrieval("BM25")
        )
        assert [memory.content for memory in found] == contents(duly, "a") == ["Kites"]


@pytest.mark.parametrize("order", [(0,), (0, 1), (1, 0)])
def test_rolling_runs_back_keeps_the_fact_that_they_replaced(admin, http, order):
    save(admin, "My desk is on floor 2.")
    runs = [say(admin, f"My desk is on floor {floor}.") for floor in (5, 9)[: len(order)]]
    for at in order:
        [created] = runs[at].committed_operations.created
        assert http.delete(f"/v1/memories/{created.memory_id}", params={"user_id": "mira"}).status_code == 204
    assert contents(admin, include_inactive=True) == contents(admin) == ["My desk is on floor 2."]
