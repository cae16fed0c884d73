"""AutoGen's `Memory` protocol."""

import asyncio
import re
from typing import Any

from autogen_core import CancellationToken
from autogen_core.memory import Memory, MemoryContent, MemoryMimeType, MemoryQueryResult, UpdateContextResult
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import UserMessage

from duly.client.asynchronous import AsyncDuly
from duly.client.synchronous import Duly
from duly.client.transport import Strings
from duly.integrations._link import Link, Said, step
from duly.schema import results
from duly.schema.chat import message_text

__all__ = ["DulyMemory"]
_SOURCE = "duly_memory"
_PERSON = re.compile(r"(?:end|the)?_?(?:user|human|customer|person)_?(?:input|proxy(?:_?agent)?)?_?\d*", re.IGNORECASE)


def _as_results(memories: list[results.Memory]) -> MemoryQueryResult:
    found = [MemoryContent(content=m.content, mime_type=MemoryMimeType.TEXT, metadata={"id": m.id}) for m in memories]
    return MemoryQueryResult(results=found)


def _turn(messages: list[dict[str, Any]]) -> int:
    """Where the messages begin that came in since the agent last spoke."""
    return max((at + 1 for at, message in enumerate(messages) if message["type"] != "UserMessage"), default=0)


class DulyMemory(Memory):
    """The context is one user message, replaced each turn, since some models take only one system message.

    `receipt_id` is that of the latest turn. `users` names the agents that speak for the person, if they are
    not named as `user_proxy` is, or by `user_id`. Other keywords go to `recall`.
    """

    def __init__(
        self,
        duly: Duly | AsyncDuly,
        *,
        user_id: str | None = None,
        users: Strings = (),
        fail: bool = False,
        **recall: Any,
    ) -> None:
        self._link = Link(duly, "autogen", fail, recall)
        self._user_id, self._users = user_id, users
        self._context: ChatCompletionContext | None = None
        self.receipt_id: str | None = None

    async def update_context(self, model_context: ChatCompletionContext) -> UpdateContextResult:
        await self.record()
        # `get_messages` may show only a window, and the saved state has them all.
        state = dict(await model_context.save_state())
        messages = [message for message in state["messages"] if message.get("source") != _SOURCE]
        start = _turn(messages)
        earlier, said = self._said(messages[:start]), self._said(messages[start:])
        receipt = await asyncio.to_thread(
            self._link.recall, "\n".join(text for _, text in said), self._user_id, earlier
        )
        if receipt and receipt.context:
            at = max(start, len(messages) - 1)
            messages.insert(at, UserMessage(content=receipt.context, source=_SOURCE).model_dump())
        await model_context.load_state({**state, "messages": messages})
        await asyncio.to_thread(self._link.add, said, self._user_id, earlier)
        self._context, self.receipt_id = model_context, receipt.id if receipt else None
        return UpdateContextResult(memories=_as_results(receipt.memories if receipt else []))

    def _said(self, messages: list[dict[str, Any]]) -> Said:
        """In a team, other agents' turns arrive as user messages too, under their own names."""
        return [
            ("user" if m["type"] == "UserMessage" and self._is_person(m["source"]) else "assistant", message_text(m))
            for m in messages
            if m["type"] in ("UserMessage", "AssistantMessage")
        ]

    def _is_person(self, source: str) -> bool:
        """A message says only who sent it, and not whether that is a UserProxyAgent."""
        return source in (*self._users, self._user_id) or bool(_PERSON.fullmatch(source))

    async def record(self) -> None:
        """Attach the latest answer and its tool calls to the receipt. The protocol has no hook after an answer,
        so this happens at the next turn or at `close`, unless you call it first."""
        context, self._context = self._context, None
        messages = list((await context.save_state())["messages"]) if context else []
        end = _turn(messages)
        start = max((at for at, message in enumerate(messages[:end]) if message["type"] == "UserMessage"), default=0)
        answers = [message for message in messages[start:end] if message["type"] == "AssistantMessage"]
        calls = [(m["source"], call) for m in answers if isinstance(m["content"], list) for call in m["content"]]
        returned = (
            r for m in messages[start:end] if m["type"] == "FunctionExecutionResultMessage" for r in m["content"]
        )
        failed = {result["call_id"] for result in returned if result.get("is_error")}
        steps = [
            step(call["id"], call["name"], call["arguments"], agent, failed=call["id"] in failed)
            for agent, call in calls
        ]
        output = next((m["content"] for m in reversed(answers) if isinstance(m["content"], str)), None)
        await asyncio.to_thread(self._link.attach, self.receipt_id, output, steps)

    async def query(
        self, query: str | MemoryContent, cancellation_token: CancellationToken | None = None, **kwargs: Any
    ) -> MemoryQueryResult:
        text, search = query if isinstance(query, str) else str(query.content), self._link.duly.memories.search
        with self._link.guarded():
            return _as_results(list(await asyncio.to_thread(search, text, user_id=self._user_id, **self._link.scope)))
        return _as_results([])

    async def add(self, content: MemoryContent, cancellation_token: CancellationToken | None = None) -> None:
        if not isinstance(content.content, str):
            raise TypeError("Duly remembers text only.")
        with self._link.guarded():
            remember = self._link.duly.remember
            await asyncio.to_thread(remember, content.content, user_id=self._user_id, actor="agent", **self._link.scope)

    async def clear(self) -> None:
        """Forgets the user's unpinned memories, softly."""
        await asyncio.to_thread(
            self._link.duly.memories.forget, user_id=self._user_id, actor="agent", **self._link.scope
        )

    async def close(self) -> None:
        await self.record()
