"""Chat messages in the OpenAI format."""

import json
import re
from collections.abc import Sequence
from typing import Any

_AGENT = re.compile(
    r"agent|bot\b|assistant|planner|writer|critic|coordinator|orchestrator|supervisor|executor|researcher|tool|system"
)


def message_text(message: dict[str, Any] | str) -> str:
    """The words of a message, whose content may be a string, null or a list of parts."""
    content = message if isinstance(message, str) else message.get("content")
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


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
