"""LangGraph: middleware for `create_agent`, whose methods are also nodes for hand-built graphs, and a store."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import ExtendedModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.types import Command, interrupt

from duly.client.asynchronous import AsyncDuly
from duly.client.synchronous import Duly
from duly.integrations._langgraph_store import DulyStore
from duly.integrations._link import Link, Said, step
from duly.schema.names import AnswerSignal

__all__ = ["DulyMiddleware", "DulyState", "DulyStore"]
_KEY = "duly_receipt_id"
_SIGNALS: dict[str, AnswerSignal] = {"approve": "thumbs_up", "edit": "edit", "reject": "thumbs_down"}


class DulyState(AgentState[Any]):
    """Only the receipt's id is checkpointed. The context is recalled afresh for every model call."""

    duly_receipt_id: NotRequired[str | None]


def _new_turn(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    start = max((at for at, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    while start and isinstance(messages[start - 1], HumanMessage):
        start -= 1
    return messages[start:]


def _said(messages: Sequence[BaseMessage]) -> Said:
    return [("user" if m.type == "human" else "assistant", m.text) for m in messages if m.type in ("human", "ai")]


def _with_context(system: BaseMessage | None, context: str) -> SystemMessage:
    if system is None or isinstance(system.content, str):
        return SystemMessage(f"{system.content}\n\n{context}" if system else context)
    return SystemMessage([*system.content, {"type": "text", "text": context}])


class DulyMiddleware(AgentMiddleware[DulyState, Any]):
    """The user is `user_id`, or else the `user_id` of the run's context or of its `configurable`.

    Tools named in `review` pause for a reviewer, whose decision becomes feedback; with `share`, the reason for a
    rejection is proposed as a lesson. Other keywords go to `recall`.
    """

    state_schema = DulyState

    def __init__(
        self,
        duly: Duly | AsyncDuly,
        *,
        user_id: str | None = None,
        review: Collection[str] = (),
        share: bool = False,
        fail: bool = False,
        **recall: Any,
    ) -> None:
        self._link = Link(duly, "langgraph", fail, recall)
        self._user_id, self._review, self._share = user_id, review, share

    def _user(self, runtime: Any = None) -> str | None:
        context = getattr(runtime, "context", None)
        given = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
        found = self._user_id or given or get_config().get("configurable", {}).get("user_id")
        return None if found is None else str(found)

    def recall(self, state: Mapping[str, Any], runtime: Any = None) -> tuple[list[BaseMessage], dict[str, Any]]:
        """For a model node: its messages with the current context in their one system message, and a state update."""
        messages = list(state["messages"])
        turn = _new_turn(messages)
        query = "\n".join(message.text for message in turn if isinstance(message, HumanMessage))
        continuing = any(isinstance(message, AIMessage) for message in turn)
        open_receipt_id = state.get(_KEY) if continuing else None
        receipt = self._link.recall(query, self._user(runtime), _said(messages[: -len(turn)]), open_receipt_id)
        if receipt and receipt.context:
            system = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
            messages.insert(0, _with_context(system, receipt.context))
        return messages, {_KEY: receipt.id if receipt else open_receipt_id}

    def record(self, state: Mapping[str, Any], runtime: Any = None) -> None:
        """A node for the end of a turn: attaches the answer and the tool calls, and sends the new turn to `add`."""
        turn = _new_turn(state["messages"])
        answers = [message for message in turn if isinstance(message, AIMessage)]
        self._attach(state.get(_KEY), turn, answers[-1].text if answers else None)
        self._link.add(_said(turn), self._user(runtime), _said(state["messages"][: -len(turn)]))

    def _attach(self, receipt_id: str | None, turn: Sequence[BaseMessage], output: str | None = None) -> None:
        failed = {m.tool_call_id for m in turn if isinstance(m, ToolMessage) and m.status == "error"}
        calls = [(m.name, call) for m in turn if isinstance(m, AIMessage) for call in m.tool_calls]
        steps = [
            step(call["id"], call["name"], call["args"], name, failed=call["id"] in failed) for name, call in calls
        ]
        if receipt_id and steps:
            with self._link.guarded():
                known = {taken.get("span_id") for taken in self._link.duly.receipts.get(receipt_id).steps}
                steps = [taken for taken in steps if taken["span_id"] not in known]
        self._link.attach(receipt_id, output, steps)

    def review(self, state: Mapping[str, Any], tool_call: Mapping[str, Any]) -> dict[str, Any]:
        """Pause for a reviewer, in the format of LangChain's human-in-the-loop, and return their decision."""
        name = tool_call["name"]
        request = {
            "action_requests": [{"name": name, "args": tool_call["args"]}],
            "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "edit", "reject"]}],
        }
        decision: dict[str, Any] = interrupt(request)["decisions"][0]
        self.decided(state, tool_call, decision)
        return decision

    def decided(self, state: Mapping[str, Any], tool_call: Mapping[str, Any], decision: Mapping[str, Any]) -> None:
        """Make a decision feedback on its step. However often a graph replays, that happens once."""
        signal = _SIGNALS.get(decision["type"])
        if signal is None:
            raise ValueError('A decision must be "approve", "edit" or "reject".')
        if not (receipt_id := state.get(_KEY)):
            return
        duly, span_id, reason = self._link.duly, tool_call["id"], decision.get("message")
        self._attach(receipt_id, _new_turn(state["messages"]))
        with self._link.guarded():
            given = duly.outcomes.feedback(receipt_id=receipt_id, limit=100)
            if not any(each.text.get("span_id") == span_id and each.signal == signal for each in given):
                duly.feedback(
                    receipt_id,
                    signal,
                    span_id=span_id,
                    actor="reviewer",
                    comment=reason,
                    share=self._share and bool(reason) and signal == "thumbs_down",
                    edited_output=json.dumps(decision["edited_action"]) if signal == "edit" else None,
                    idempotency_key=f"{receipt_id} {signal} {span_id}"[:255],
                )

    def _prepare(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], Command[Any]]:
        system = [request.system_message] if request.system_message else []
        messages, update = self.recall({**request.state, "messages": [*system, *request.messages]}, request.runtime)
        first: Any = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
        rest: Any = messages
        return request.override(system_message=first, messages=rest), Command(update=update)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        prepared, command = self._prepare(request)
        return ExtendedModelResponse(handler(prepared), command)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]) -> Any:
        prepared, command = await asyncio.to_thread(self._prepare, request)
        return ExtendedModelResponse(await handler(prepared), command)

    def _reviewed(self, request: Any) -> Any:
        """The request to carry out, or the message that stands for its rejection."""
        call = request.tool_call
        if call["name"] not in self._review:
            return request
        decision = self.review(request.state, call)
        if decision["type"] == "reject":
            reason = f"A reviewer rejected this call. {decision.get('message', '')}".strip()
            return ToolMessage(reason, tool_call_id=call["id"], name=call["name"], status="error")
        if decision["type"] == "edit":
            return request.override(tool_call={**call, "args": decision["edited_action"]["args"]})
        return request

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        reviewed = self._reviewed(request)
        return reviewed if isinstance(reviewed, ToolMessage) else handler(reviewed)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        reviewed = await asyncio.to_thread(self._reviewed, request)
        return reviewed if isinstance(reviewed, ToolMessage) else await handler(reviewed)

    def after_agent(self, state: DulyState, runtime: Any) -> None:
        self.record(state, runtime)

    async def aafter_agent(self, state: DulyState, runtime: Any) -> None:
        await asyncio.to_thread(self.record, state, runtime)
