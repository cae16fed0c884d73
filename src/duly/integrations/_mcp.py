"""The MCP tools. No tool takes a user, and each acts as an agent: it cannot pin, touch a pin, or erase."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from duly.schema import routes
from duly.schema.errors import DulyError
from duly.schema.results import Outcome

Send = Callable[[Mapping[str, str], routes.Route[Any, Any], dict[str, Any]], Any]
"""Carries out an operation for the user whom the request's headers, or the command's flag, stand for."""

_INSTRUCTIONS = (
    "Long-term memory about the user. Call recall before answering. Call remember for lasting facts that the user "
    "states, and feedback when they correct or judge an answer."
)


def _summary(outcome: Outcome) -> dict[str, Any]:
    return {
        **outcome.model_dump(include={"id", "status", "message", "question"}),
        "changes": [
            {"action": c.action, "memory_id": c.memory_id, "content": c.memory and c.memory.content}
            for c in outcome.changes
        ],
        "conflicts": [{"id": memory.id, "content": memory.content} for memory in outcome.conflicts],
    }


def build(send: Send) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer("duly", instructions=_INSTRUCTIONS, log_level="WARNING")

    def call(ctx: Context[Any, Any], route: routes.Route[Any, Any], **data: Any) -> Any:
        try:
            return send(ctx.headers or {}, route, {key: value for key, value in data.items() if value is not None})
        except DulyError as error:
            raise ToolError(error.detail) from None

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def recall(ctx: Context[Any, Any], query: str, limit: int = 10) -> dict[str, Any]:
        """Find what is known about the user that bears on a request. Keep `receipt_id` for feedback."""
        # A model that searches sends a word or two, and can sort the results itself.
        receipt = call(ctx, routes.RECALL, query=query, limit=limit, min_score=0)
        memories = [{"id": memory.id, "content": memory.content} for memory in receipt.memories]
        return {"receipt_id": receipt.id, "context": receipt.context, "memories": memories}

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    def remember(ctx: Context[Any, Any], content: str) -> dict[str, Any]:
        """Store one lasting fact or preference that the user has stated."""
        return _summary(call(ctx, routes.REMEMBER, content=content, actor="agent"))

    @server.tool()
    def feedback(
        ctx: Context[Any, Any],
        receipt_id: str,
        signal: Literal["thumbs_up", "thumbs_down", "comment"] = "thumbs_down",
        correction: str | None = None,
        comment: str | None = None,
    ) -> dict[str, Any]:
        """Pass on the user's verdict on an answer. A `correction`, in their words, replaces what it contradicts."""
        given = {"receipt_id": receipt_id, "signal": signal, "correction": correction, "comment": comment}
        return _summary(call(ctx, routes.FEEDBACK, **given, actor="agent"))

    @server.tool()
    def forget(ctx: Context[Any, Any], memory_ids: list[str]) -> dict[str, Any]:
        """Forget memories, by the ids that recall gave. The user can restore them."""
        return _summary(call(ctx, routes.FORGET, memory_ids=memory_ids, actor="agent"))

    return server
