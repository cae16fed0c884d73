"""A `ContextProvider` for Microsoft Agent Framework."""

import asyncio
from typing import Any

from agent_framework import AgentSession, ContextProvider, SessionContext, SupportsAgentRun

from duly.client.asynchronous import AsyncDuly
from duly.client.synchronous import Duly
from duly.integrations._link import Link, step

__all__ = ["DulyContextProvider"]


class DulyContextProvider(ContextProvider):
    """The context joins the instructions of one run, so no copy stays in the session's history.

    The user is `user_id`, or else `session.state["user_id"]`. Other keywords go to `recall`.
    """

    def __init__(
        self, duly: Duly | AsyncDuly, *, user_id: str | None = None, fail: bool = False, **recall: Any
    ) -> None:
        super().__init__("duly")
        self._link = Link(duly, "agent-framework", fail, recall)
        self._user_id = user_id

    def receipt_id(self, session: AgentSession) -> str | None:
        """That of the session's latest run."""
        found: str | None = session.state.get(self.source_id, {}).get("receipt_id")
        return found

    async def before_run(
        self, *, agent: SupportsAgentRun, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        query = "\n".join(message.text for message in context.input_messages if message.role == "user")
        user_id = self._user_id or session.state.get("user_id")
        receipt = await asyncio.to_thread(self._link.recall, query, user_id, state.get("last_turn", ()))
        state["receipt_id"] = receipt.id if receipt else None
        if receipt and receipt.context:
            context.extend_instructions(self.source_id, receipt.context)

    async def after_run(
        self, *, agent: SupportsAgentRun, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        answers = context.response.messages if context.response else []
        contents = [content for message in answers for content in message.contents]
        calls = [content for content in contents if content.type == "function_call"]
        failed = {content.call_id for content in contents if content.type == "function_result" and content.exception}
        steps = [
            step(call.call_id, call.name or "", call.arguments, agent.name, failed=call.call_id in failed)
            for call in calls
        ]
        output = context.response.text if context.response else ""
        await asyncio.to_thread(self._link.attach, state.get("receipt_id"), output, steps)
        said = [("user", message.text) for message in context.input_messages if message.role == "user"]
        earlier, state["last_turn"] = state.get("last_turn", ()), [*said, ("assistant", output)]
        user_id = self._user_id or session.state.get("user_id")
        await asyncio.to_thread(self._link.add, state["last_turn"], user_id, earlier)
