"""Each integration, against the real framework with a scripted model."""

import asyncio
import itertools
import subprocess
import sys

import httpx2
import pytest
from agent_framework import Agent, Content
from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import UserMessage
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from duly import Duly, UnavailableError
from duly.integrations.agent_framework import DulyContextProvider
from duly.integrations.autogen import DulyMemory
from duly.integrations.langgraph import DulyMiddleware, DulyState, DulyStore
from examples.scripted import AgentFrameworkModel, AutoGenModel, LangChainModel
from tests.support import ADMIN_KEY, ROOT, closed_port, contents, eventually, save, serving

CONFIG = {"configurable": {"thread_id": "1", "user_id": "mira"}}
CALL = {"id": "c1", "name": "weather", "args": {"city": "Leeds"}}


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}."


@pytest.fixture(params=["embedded", "remote"])
def duly(request, new_store, stack):
    store = new_store("sqlite")
    remote = request.param == "remote"
    return stack.enter_context(Duly(stack.enter_context(serving(store)), api_key=ADMIN_KEY) if remote else Duly(store))


def langgraph_agent(duly, **options):
    model = LangChainModel(messages=iter([AIMessage("", tool_calls=[CALL]), "Rain.", "Two.", "Three."]))
    middleware = [DulyMiddleware(duly, **options)]
    agent = create_agent(
        model, [weather], system_prompt="Be kind.", middleware=middleware, checkpointer=InMemorySaver()
    )

    async def turn(text):
        state = await agent.ainvoke({"messages": text}, CONFIG)
        assert [message.type for message in model.asked[-1]].count("system") == 1
        return state["duly_receipt_id"], "\n".join(message.text for message in model.asked[-1])

    turn.agent = agent
    return turn


def autogen_agent(duly, **options):
    model = AutoGenModel([FunctionCall("c1", '{"city": "Leeds"}', "weather")], "Rain.", "Two.", "Three.")
    memory = DulyMemory(duly, user_id="mira", **options)
    agent = AssistantAgent("a", model, tools=[weather], memory=[memory], reflect_on_tool_use=True)

    async def turn(text):
        await agent.run(task=text)
        await memory.record()
        return memory.receipt_id, model.asked[-1]

    return turn


def framework_agent(duly, **options):
    call = Content.from_function_call("c1", "weather", arguments={"city": "Leeds"})
    model, memory = (
        AgentFrameworkModel([call, "Rain."], ["Two."], ["Three."]),
        DulyContextProvider(duly, user_id="mira", **options),
    )
    agent = Agent(model, "Be kind.", context_providers=[memory])
    session = agent.create_session()

    async def turn(text):
        await agent.run(text, session=session)
        return memory.receipt_id(session), model.asked[-1]

    return turn


frameworks = pytest.mark.parametrize("make", [langgraph_agent, autogen_agent, framework_agent])


@frameworks
def test_three_turns_with_one_current_block(duly, make):
    home = save(duly, "I live in Hull.")

    async def conversation():
        turn = make(duly)
        receipt_id, prompt = await turn("I keep bees. How is the weather?")
        assert prompt.count("<memory>") == 1 and "Hull" in prompt
        receipt = duly.receipts.get(receipt_id)
        assert receipt.output == "Rain." and [step["action"]["name"] for step in receipt.steps] == ["weather"]
        duly.memories.feedback(home, "correct", "I live in York.")
        for text in ("And tomorrow?", "And on Sunday?"):
            later, prompt = await turn(text)
            assert prompt.count("<memory>") == 1 and "York" in prompt and "Hull" not in prompt and later != receipt_id

    asyncio.run(conversation())
    runs = [duly.runs.wait(run.id) for run in duly.runs.list()]
    assert len(runs) == 3 and not any("before" in skipped.reason for run in runs for skipped in run.skipped)
    assert contents(duly) == ["I keep bees.", "I live in York."]


@frameworks
def test_an_agent_carries_on_without_duly(make, caplog):
    away = Duly(f"http://127.0.0.1:{closed_port()}")
    assert asyncio.run(make(away)("Hello"))[0] is None and "Carrying on without Duly" in caplog.text
    with pytest.raises(UnavailableError):
        asyncio.run(make(away, fail=True)("Hello"))


@pytest.mark.parametrize(
    ("decision", "signal", "result"),
    [
        ({"type": "approve"}, "thumbs_up", "Rain in Leeds."),
        ({"type": "edit", "edited_action": {"name": "weather", "args": {"city": "York"}}}, "edit", "Rain in York."),
        ({"type": "reject", "message": "No."}, "thumbs_down", "A reviewer rejected this call. No."),
    ],
)
def test_a_review_becomes_feedback_once(duly, decision, signal, result):
    agent = langgraph_agent(duly, review=["weather"]).agent
    assert agent.invoke({"messages": "Weather?"}, CONFIG)["__interrupt__"]
    paused = agent.get_state(CONFIG).config
    for _ in range(2):
        state = agent.invoke(
            Command(resume={"decisions": [decision]}), {"configurable": {**paused["configurable"], "user_id": "mira"}}
        )
    assert state["messages"][2].text == result
    assert [(given.signal, given.actor, given.text["span_id"]) for given in duly.outcomes.feedback()] == [
        (signal, "reviewer", "c1")
    ]


def test_a_hand_built_graph(duly):
    save(duly, "I live in Hull.")
    memory, model = DulyMiddleware(duly), LangChainModel(messages=iter(["Hull."]))

    def answer(state):
        messages, update = memory.recall(state)
        return {**update, "messages": model.invoke(messages)}

    graph = StateGraph(DulyState).add_sequence([answer, memory.record]).add_edge(START, "answer").compile()
    state = graph.invoke({"messages": "Where do I live?"}, CONFIG)
    assert "Hull" in model.asked[0][0].text and duly.receipts.get(state["duly_receipt_id"]).output == "Hull."


def test_the_store_agrees_with_langgraphs_own(store):
    spaces = st.lists(st.sampled_from(["a", "ab", "A", "a_", "%"]), min_size=1, max_size=3).map(tuple)
    values = st.fixed_dictionaries({"n": st.integers(0, 3), "tag": st.sampled_from(["x", None, {"k": [1]}])})
    filters = st.sampled_from(
        [None, {"n": 1}, {"n": {"$gte": 2}}, {"tag": {"k": [1]}}, {"tag": {"$ne": "x"}, "n": {"$lt": 3}}]
    )
    roots = itertools.count()

    @settings(max_examples=20, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(spaces, st.sampled_from("kK"), st.none() | values, filters), max_size=12))
    def check(steps):
        root = (f"r{next(roots)}",)

        def observe(each, space, key, wanted):
            item = each.get(root + space, key)
            found = each.search(root + space[:1], filter=wanted, limit=100)
            # InMemoryStore goes on listing a namespace that has been emptied.
            listed = each.list_namespaces(prefix=(*root, "*"), suffix=space[-1:])
            used = [name for name in listed if any(i.namespace == name for i in each.search(name, limit=100))]
            return item and item.value, sorted((i.namespace, i.key, str(i.value)) for i in found), used

        reference = InMemoryStore()
        for space, key, value, wanted in steps:
            for each in (reference, ours):
                each.put(root + space, key, value) if value else each.delete(root + space, key)
            assert observe(ours, space, key, wanted) == observe(reference, space, key, wanted)

    with Duly(store) as duly:
        ours = DulyStore(duly)
        check()


def test_the_store_searches_by_meaning_and_is_erased_with_its_user(duly):
    store = DulyStore(duly, user_id=lambda namespace: namespace[0])
    for key, text in (("pet", "I have a spaniel"), ("job", "I am an accountant")):
        store.put(("mira", "notes"), key, {"text": text}, index=["text"])
    asyncio.run(store.aput(("theo",), "k", {"text": "kept"}))
    assert store.search(("mira",), query="my dog", limit=1)[0].key == "pet"
    assert duly.erase_user("mira").items == 2 and store.list_namespaces() == [("theo",)]


def test_mcp_over_http(server, admin):
    pinned, theirs = save(admin, "Call me Mi.", pinned=True), save(admin, "I am Theo.", "theo")

    async def session():
        headers = {"Authorization": f"Bearer {admin.tokens.create('mira').token}"}
        async with (
            httpx2.AsyncClient(headers=headers) as http,
            Client(streamable_http_client(f"{server}/mcp", http_client=http)) as client,
        ):
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == {"recall", "remember", "feedback", "forget"}
            assert not any(
                "user" in name or name == "hard" for tool in tools for name in tool.input_schema["properties"]
            )
            made = (
                await client.call_tool("remember", {"content": "I keep bees.", "user_id": "theo"})
            ).structured_content
            assert "bees" in (await client.call_tool("recall", {"query": "hobbies"})).structured_content["context"]
            return [
                (await client.call_tool("forget", {"memory_ids": [key]})).is_error
                for key in (pinned, theirs, made["changes"][0]["memory_id"])
            ]

    assert asyncio.run(session()) == [True, True, False]
    assert eventually(lambda: contents(admin, status="deleted")) == ["I keep bees."]
    assert admin.memories.list(user_id="mira", status="deleted")[0].source.actor == "agent"
    for credential, status in (("wrong", 401), (ADMIN_KEY, 403)):
        assert (
            httpx2.post(f"{server}/mcp", json={}, headers={"Authorization": f"Bearer {credential}"}).status_code
            == status
        )


@pytest.mark.parametrize("name", ["shared_lesson", "agent_framework_agent", "mcp_client", "review_bot"])
def test_examples(name):
    done = subprocess.run([sys.executable, "-m", f"examples.{name}"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_store_lists_newest_first_and_compares_text(duly):
    store = DulyStore(duly)
    for key, day in (("a", "2026-03-01"), ("b", "2026-01-01"), ("c", "2026-02-01"), ("a", "2026-03-02")):
        store.put(("notes",), key, {"day": day})
    assert [item.key for item in store.search(("notes",))] == ["a", "c", "b"]
    assert [item.key for item in store.search(("notes",), filter={"day": {"$gte": "2026-02-01"}})] == ["a", "c"]


@pytest.mark.parametrize(("source", "heard"), [("user_proxy", True), ("mira", True), ("boss", True), ("critic", False)])
def test_autogen_hears_the_person_under_any_name(duly, source, heard):
    context = UnboundedChatCompletionContext([UserMessage(content="I keep bees.", source=source)])
    asyncio.run(DulyMemory(duly, user_id="mira", users=["boss"]).update_context(context))
    duly.runs.wait(duly.runs.list()[0].id)
    assert contents(duly) == ["I keep bees."] * heard


@pytest.mark.parametrize("framework", ["langgraph", "autogen", "agent-framework"])
def test_a_tool_that_fails_counts_in_the_metrics(duly, framework):
    """Each model calls a tool that the agent lacks."""
    if framework == "langgraph":
        model = LangChainModel(messages=iter([AIMessage("", tool_calls=[{**CALL, "name": "tides"}]), "Sorry."]))
        create_agent(model, [weather], middleware=[DulyMiddleware(duly)]).invoke({"messages": "Tides?"}, CONFIG)
    elif framework == "autogen":
        memory, model = DulyMemory(duly, user_id="mira"), AutoGenModel([FunctionCall("c1", "{}", "tides")])
        asyncio.run(AssistantAgent("a", model, tools=[weather], memory=[memory]).run(task="Tides?"))
        asyncio.run(memory.record())
    else:
        said = [Content.from_function_call("c1", "tides"), Content.from_function_result("c1", exception="No such tool")]
        agent = Agent(AgentFrameworkModel(said), context_providers=[DulyContextProvider(duly, user_id="mira")])
        asyncio.run(agent.run("Tides?"))
    assert duly.evaluation.metrics().total.tool_errors.value == 1
