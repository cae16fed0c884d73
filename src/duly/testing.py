"""A scripted LLM for tests: `Duly(store, model=ScriptedModel())`."""

import json
import threading
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Self

from duly.text.llm.model import Reply

__all__ = ["ScriptedModel"]

_NOTHING = {"extract": {"facts": []}, "judge": {"verdicts": []}, "combine": {"text": ""}, "infer": {"text": ""}}


class ScriptedModel:
    """Answers each task from its own queue, and finds nothing once that is empty.

    The tasks are "extract", "judge", "combine", "infer" and "chat". `prompts` lists each (task, prompt) asked.
    `complete` and `stream` are for Duly to call, and are not part of the public API.
    """

    def __init__(self) -> None:
        self.prompts: list[tuple[str, str]] = []
        self._script: dict[str, deque[Any]] = defaultdict(deque)
        self._lock = threading.Lock()

    def replies(self, task: str, *answers: str | Mapping[str, Any] | Exception | Callable[[Any], Any]) -> Self:
        """Queue raw answers: text, JSON data, an exception to raise, or a function of the prompt's data."""
        self._script[task].extend(answers)
        return self

    def extracts(self, facts: Mapping[str, str], topic: str | None = None) -> Self:
        """Queue one extraction, mapping each quote to its fact. The topic defaults to the group's first."""

        def answer(asked: Any) -> dict[str, Any]:
            name = topic or asked["topics"][0]["name"]
            return {"facts": [{"message": 0, "quote": q, "topic": name, "content": c} for q, c in facts.items()]}

        return self.replies("extract", answer)

    def judges(self, verdicts: Mapping[str, str]) -> Self:
        """Queue one comparison, mapping stored texts to "same", "replaced" or "unsure". The rest are compatible."""

        def answer(asked: Any) -> dict[str, Any]:
            shown = asked["memories"]
            return {
                "verdicts": [{"memory": m["memory"], "verdict": verdicts.get(m["text"], "compatible")} for m in shown]
            }

        return self.replies("judge", answer)

    def _next(self, task: str, prompt: str) -> str:
        with self._lock:
            self.prompts.append((task, prompt))
            answer = self._script[task].popleft() if self._script[task] else _NOTHING.get(task, "")
        if callable(answer):
            answer = answer(json.loads(prompt))
        if isinstance(answer, Exception):
            raise answer
        return answer if isinstance(answer, str) else json.dumps(answer)

    def complete(self, task: str, system: str, prompt: str, schema: dict[str, Any]) -> Reply:
        text = self._next(task, prompt)
        return Reply(text, len(prompt.split()), len(text.split()))

    async def stream(self, system: str, turns: Sequence[tuple[str, str]]) -> AsyncIterator[str]:
        for line in self._next("chat", json.dumps({"system": system, "turns": turns})).splitlines(keepends=True):
            yield line
