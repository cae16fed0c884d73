"""A lesson learned in a LangGraph agent is approved, and then recalled by an AutoGen agent for another user.

python -m examples.shared_lesson
"""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from duly import Duly
from duly.integrations.autogen import DulyMemory
from duly.integrations.langgraph import DulyMiddleware
from examples.scripted import AutoGenModel, LangChainModel

LESSON = "To find films of a genre, filter on the genres property instead of searching the text."


def search_films(text: str) -> str:
    """Search the catalogue."""
    return "A documentary about comedy."


with Duly(":memory:") as duly:
    duly.remember("Mira dislikes films with subtitles.", user_id="mira")

    call = {"id": "1", "name": "search_films", "args": {"text": "comedy"}}
    model = LangChainModel(messages=iter([AIMessage("", tool_calls=[call]), "Let me try another way."]))
    memory = DulyMiddleware(duly, review=["search_films"], share=True)
    agent = create_agent(model, [search_films], middleware=[memory], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1", "user_id": "mira"}}
    agent.invoke({"messages": "Find me a comedy"}, config)  # It pauses for the reviewer.
    agent.invoke(Command(resume={"decisions": [{"type": "reject", "message": LESSON}]}), config)

    [review] = duly.reviews.list()
    duly.reviews.approve(review.id)

    other = AutoGenModel("Here are three thrillers.")
    assistant = AssistantAgent("films", other, memory=[DulyMemory(duly, user_id="theo")])
    asyncio.run(assistant.run(task="Find me a thriller"))
    print(other.asked[0])
    assert LESSON in other.asked[0] and "subtitles" not in other.asked[0]
