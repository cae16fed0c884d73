"""Chat messages: OpenAI's, its Responses items, Anthropic's and those of the Vercel AI SDK."""

import json
import re
from collections.abc import Sequence
from typing import Any

_AGENT = re.compile(
    r"agent|bot\b|assistant|planner|writer|critic|coordinator|orchestrator|supervisor|executor|researcher|tool|system"
)
_TEXT = ("text", "input_text", "output_text", None)
_CALL = re.compile(r"(?:server_|mcp_)?tool_use|dynamic-tool|tool-(?!result|approval).+")
_RESULT = re.compile(r".*tool[_-]result")
# Parts of a user's message that hold none of their words.
_WORDLESS = re.compile(
    r"(?:input_)?(?:image|audio|video|file)(?:_url)?|document|search_result|container_upload|step-start|(?:data|source)-.*"
)


def _parts(message: dict[str, Any]) -> list[Any]:
    content = message.get("parts") or message.get("content")
    return content if isinstance(content, list) else [content] if isinstance(content, str) else []


def _words(part: Any) -> str | None:
    """A model's reasoning has a `text` too, and is not something that it said."""
    text = part.get("text") if isinstance(part, dict) and part.get("type") in _TEXT else part
    return text if isinstance(text, str) else None


def message_text(message: dict[str, Any] | str) -> str:
    if isinstance(message, str):
        return message
    return "\n".join(text for text in map(_words, _parts(message)) if text is not None)


def plain_message(message: dict[str, Any]) -> dict[str, Any]:
    """The message with a role, text for its content, and its tool calls. Raises ValueError if it would lose words."""
    kind = message.get("type")
    if "role" not in message and isinstance(kind, str):
        if kind in ("function_call", "custom_tool_call", "mcp_call"):
            return {"role": "assistant", "tool_calls": [message]}
        if re.fullmatch(r"\w+_(?:call|output)|mcp_\w+|reasoning|item_reference|compaction", kind):
            return {"role": "tool"}
    if not isinstance(message.get("parts") or [], list) or not isinstance(message.get("content") or "", str | list):
        raise ValueError("content must be text or a list of parts")
    others = [part for part in _parts(message) if _words(part) is None]
    kinds = [str(part.get("type")) if isinstance(part, dict) else "" for part in others]
    role, text = message.get("role"), message_text(message)
    if role == "user" and not ({"content", "parts"} & set(message)):
        raise ValueError("a user's message needs content or parts")
    if role == "user" and not all(_WORDLESS.fullmatch(kind) or _RESULT.fullmatch(kind) for kind in kinds):
        raise ValueError("one of its parts is of a kind that Duly cannot read")
    if role == "user" and not text and any(map(_RESULT.fullmatch, kinds)):  # Anthropic sends these as the user.
        role = "tool"
    calls = [_as_call(part) for part, kind in zip(others, kinds, strict=True) if _CALL.fullmatch(kind)]
    return {**message, "role": role, "content": text, "tool_calls": calls or message.get("tool_calls")}


def _as_call(part: dict[str, Any]) -> dict[str, Any]:
    inner = part["toolInvocation"] if isinstance(part.get("toolInvocation"), dict) else part
    return {**inner, "name": inner.get("name") or inner.get("toolName") or part["type"].removeprefix("tool-")}


def tool_call_text(call: dict[str, Any]) -> str:
    details = call.get("function") or call.get("custom") or call
    if not isinstance(details, dict):
        return str(details)
    arguments = next((details[key] for key in ("arguments", "input", "args") if key in details), "")
    shown = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return f"{details.get('name', 'tool')}({shown})"


def speakers(messages: Sequence[tuple[str, str | None]], user_id: str) -> list[str]:
    """Who said each (role, name). Frameworks give an agent's turn the role "user", with the agent's name."""
    assistants = {name for role, name in messages if role == "assistant"}
    names = {name for role, name in messages if role == "user"}

    def person(name: str | None) -> bool:
        if name is None or name.casefold() in ("user", "human", user_id.casefold()):
            return True
        return len(names) == 1 and name not in assistants and not _AGENT.search(name.casefold())

    return ["assistant" if role == "user" and not person(name) else role for role, name in messages]
