"""What the gateway recalls for a request, and learns from it."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cachetools import TTLCache

from duly.dispatch import perform
from duly.engine.call import Call, Caller
from duly.engine.runtime import Runtime
from duly.schema import routes as rt
from duly.schema.errors import NotFoundError, ValidationError
from duly.schema.records import ReceiptRecord
from duly.server.gateway.formats import Answer, turn_of

_CONTEXT_TURNS, _CONTEXT_CHARS = 20, 1000  # How much of the earlier conversation explains the new turn.
_QUERY_CHARS = 20_000


@dataclass
class _Progress:
    receipt_id: str | None = None
    learned: bool = False


class RecentTurns:
    """Lets the tool rounds and retries of a turn share its receipt. Another server would only make a second one."""

    def __init__(self) -> None:
        self._turns: TTLCache[str, _Progress] = TTLCache(20_000, 1800)
        self._lock = threading.Lock()

    def get(self, key: str, *, anew: bool) -> _Progress:
        with self._lock:
            if anew or key not in self._turns:
                self._turns[key] = _Progress()
            return self._turns[key]


class TurnMemory:
    def __init__(self, runtime: Runtime, caller: Caller, headers: Mapping[str, str], body: dict[str, Any]) -> None:
        # The model has to follow the policies, whoever is asking.
        self._runtime, self._caller = runtime, replace(caller, prompts=True)
        self._scope = _scope(caller, headers, body)
        self._is_retry = headers.get("x-stainless-retry-count", "0") != "0"
        self._previous = body.get("previous_response_id")
        self._progress = _Progress()
        self.turn = turn_of(body)

    @property
    def receipt_id(self) -> str | None:
        return self._progress.receipt_id

    @property
    def has_user(self) -> bool:
        return self._scope["user_id"] is not None

    def recall(self, recent: RecentTurns) -> str:
        """The context block."""
        turn, before = self.turn, self._previous_receipt()
        key = self._runtime.digest("turn", self._caller.project_id, json.dumps([self._scope, turn.earlier, turn.said]))
        self._progress = recent.get(key, anew=not (turn.continued or self._is_retry))
        query = turn.query
        if before and not turn.said:
            query, self._progress = before.query, _Progress(before.id)
        elif before and not turn.earlier:
            turn.earlier = [("user", before.query), ("assistant", before.output or "")]
        asked = {
            **self._scope,
            "query": _ends(query, min(_QUERY_CHARS, self._runtime.settings.max_query_chars)) or "(no text)",
            "history": [_ends(text, _CONTEXT_CHARS) for _, text in turn.earlier[-2:]],
        }
        try:
            receipt = perform(self._runtime, self._caller, rt.RECALL, {**asked, "receipt_id": self.receipt_id})
        except NotFoundError:  # The receipt has been erased since the last round.
            receipt = perform(self._runtime, self._caller, rt.RECALL, asked)
        self._progress.receipt_id = receipt.id
        return receipt.context

    def _previous_receipt(self) -> ReceiptRecord | None:
        if not isinstance(self._previous, str) or not self._previous.isprintable():
            return None
        call = Call(self._runtime, self._caller)
        user_id, group = call.user(self._scope["user_id"]), self._scope["group"] or "default"
        with call.peek() as session:
            return session.receipts.first(("-created_at",), completion_id=self._previous, user_id=user_id, group=group)

    def learn(self, answer: Answer) -> None:
        turn, progress = self.turn, self._progress
        if self.has_user and turn.query and not (turn.continued or progress.learned):
            progress.learned = True
            messages: list[dict[str, Any]] = [
                {"role": role, "content": _ends(text, _CONTEXT_CHARS), "context": True}
                for role, text in turn.earlier[-_CONTEXT_TURNS:]
            ]
            messages += [{"role": "user", "content": text} for text in turn.said]
            messages += [{"role": "assistant", "content": answer.text}] if answer.text else []
            chat = {"conversation": {"messages": messages}}
            perform(self._runtime, self._caller, rt.ADD, {**self._scope, "input": chat})

    def attach(self, answer: Answer) -> None:
        if self.receipt_id:
            attached = {"id": self.receipt_id, "output": answer.text or None, "completion_id": answer.id or None}
            perform(self._runtime, self._caller, rt.ATTACH, attached)


def _scope(caller: Caller, headers: Mapping[str, str], body: dict[str, Any]) -> dict[str, Any]:
    def header(name: str) -> str | None:
        return headers.get(name, "").encode("latin-1").decode(errors="surrogateescape") or None

    named = (header("duly-user-id"), header("x-openwebui-user-id"), body.get("user"), body.get("safety_identifier"))
    try:
        properties = json.loads(header("duly-properties") or "{}")
    except ValueError:
        raise ValidationError("The header duly-properties must be a JSON object.") from None
    user_id = caller.user_id or next(filter(None, named), None)
    return {"user_id": user_id, "group": header("duly-group"), "properties": properties}


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} {text[1 - most // 2 :]}"
