"""Duly's tools over stdio, as an MCP client uses them.

python -m examples.mcp_client
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

ARGUMENTS = ["-m", "duly", "mcp", "--store", ":memory:", "--user", "mira"]


async def main():
    async with Client(StdioServerParameters(command=sys.executable, args=ARGUMENTS, env=dict(os.environ))) as client:
        await client.call_tool("remember", {"content": "I live in Leeds."})
        recalled = (await client.call_tool("recall", {"query": "What is on near me?"})).structured_content
        correction = {"receipt_id": recalled["receipt_id"], "correction": "I moved to Bristol."}
        outcome = (await client.call_tool("feedback", correction)).structured_content
        print(outcome["message"])
        assert [change["action"] for change in outcome["changes"]] == ["created", "superseded"]


asyncio.run(main())
