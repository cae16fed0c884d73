"""Reads and amends the bodies of OpenAI's two APIs: chat completions and responses."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from duly.schema.chat import message_text, plain_message

# What Open WebUI and LibreChat ask by themselves, in their default words: titles, tags, follow-ups and the like.
_BACKGROUND = re.compile(
    r"### Task:\s+(?!Respond to the user query)[\s\S]*<(?:chat_history|text)>"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|(?:Query: )?History:\n[\s\S]*\nQuery: "
    r"|(?:Provide|Please generate) a concise, 5-word-or-less title"
    r"|Analyze this conversation and provide:"
)


@dataclass
class Turn:
    """The conversation in a request, as (role, text) pairs."""

    earlier: list[tuple[str, str]]
    said: list[str]  # The user's messages since the last answer.
    continued: bool  # Whether the model has already begun on them, as in a round of tool calls.

    @property
    def query(self) -> str:
        return "\n".join(self.said).strip()

    @property
    def is_background(self) -> bool:
        return bool(self.said and _BACKGROUND.match(self.said[-1].lstrip()))


def turn_of(body: dict[str, Any]) -> Turn:
    given = body.get("messages", body.get("input"))
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given if isinstance(given, list) else []
    chat = [_speaker_and_text(item) for item in items if isinstance(item, dict)]
    chat = [(role, text) for role, text in chat if role not in ("system", "developer")]
    end = max((at + 1 for at, (role, _) in enumerate(chat) if role == "user"), default=0)
    start = max((at + 1 for at, (role, _) in enumerate(chat[:end]) if role != "user"), default=0)
    earlier = [(role, text) for role, text in chat[:start] if role in ("user", "assistant") and text.strip()]
    return Turn(earlier, [text for _, text in chat[start:end]], continued=end < len(chat))


def _speaker_and_text(item: dict[str, Any]) -> tuple[str, str]:
    """The upstream decides whether a request is valid, so what Duly cannot read is only passed over."""
    with suppress(ValueError):
        item = plain_message(item)
    return str(item.get("role")), message_text(item)


def with_context(body: dict[str, Any], context: str) -> dict[str, Any]:
    """Some models refuse a second system message. `previous_response_id` does not carry `instructions` over."""
    if not isinstance(messages := body.get("messages"), list):
        return {**body, "instructions": _joined(body.get("instructions"), context)}
    for at, message in enumerate(messages):
        if isinstance(message, dict) and message.get("role") in ("system", "developer"):
            merged = {**message, "content": _joined(message.get("content"), context)}
            return {**body, "messages": [*messages[:at], merged, *messages[at + 1 :]]}
    return {**body, "messages": [{"role": "system", "content": context}, *messages]}


def _joined(content: Any, context: str) -> Any:
    if isinstance(content, list):
        return [*content, {"type": "text", "text": context}]
    return f"{content}\n\n{context}" if content else context


@dataclass
class Answer:
    """What the model said, gathered from a body or from the events of a stream."""

    id: str | None = None
    pieces: list[str] = field(default_factory=list)
    ended: bool = False
    _line: bytearray = field(default_factory=bytearray)

    def read_stream(self, chunk: bytes) -> None:
        self._line += chunk
        if b"\n" not in chunk:
            return
        *lines, self._line = self._line.split(b"\n")
        for line in (line for line in lines if line.startswith(b"data:")):
            if (data := bytes(line[5:].strip())) == b"[DONE]":
                self.ended = True
            else:
                self.read(data)

    def read(self, data: bytes) -> None:
        """Whatever has another shape is relayed all the same."""
        with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
            found = json.loads(data)
            kind, name = found.get("type"), found.get("response", found).get("id")
            self.id = self.id or (name if isinstance(name, str) else None)
            self.ended |= kind in ("response.completed", "response.incomplete", "response.failed")
            if kind == "response.output_text.delta":
                self.pieces.append(message_text({"content": found["delta"]}))
            for choice in (choice for choice in found.get("choices") or () if not choice.get("index")):
                self.pieces.append(message_text(choice.get("delta") or choice.get("message") or {}))
            self.pieces += [message_text(item) for item in found.get("output") or () if item.get("type") == "message"]

    @property
    def text(self) -> str:
        return "".join(self.pieces).replace("\x00", "").encode(errors="replace").decode()
