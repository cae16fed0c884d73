"""Chat messages in the OpenAI format."""

from typing import Any


def message_text(message: dict[str, Any] | str) -> str:
    """The words of a message, whose content may be a string, null or a list of parts."""
    content = message if isinstance(message, str) else message.get("content")
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""
