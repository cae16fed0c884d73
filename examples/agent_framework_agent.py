"""A Microsoft Agent Framework agent whose next answer follows a thumbs-down.

python -m examples.agent_framework_agent
"""

import asyncio

from agent_framework import Agent

from duly import AsyncDuly
from duly.integrations.agent_framework import DulyContextProvider
from examples.scripted import AgentFrameworkModel


async def main():
    async with AsyncDuly(":memory:") as duly:
        model, memory = AgentFrameworkModel(["A long answer."], ["Short."]), DulyContextProvider(duly, user_id="mira")
        agent = Agent(model, "You are helpful.", context_providers=[memory])
        session = agent.create_session()
        await agent.run("Explain tides", session=session)
        await duly.feedback(memory.receipt_id(session), "thumbs_down", chips=["too_long"])
        await agent.run("Explain eclipses", session=session)
        print(model.asked[-1])
        assert "Keep answers short" in model.asked[-1]


asyncio.run(main())
