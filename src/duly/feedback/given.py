"""Reads feedback on an answer. All that does not depend on the store's latest state is worked out here, once."""

from dataclasses import dataclass

from duly.engine.call import Call
from duly.engine.view import View
from duly.feedback.intent import Intent, classify
from duly.feedback.target import Answer, find_answer
from duly.schema.claims import Claim
from duly.schema.records import MemoryRecord
from duly.schema.requests.loop import GiveFeedback
from duly.text.embedder import embed_memories


@dataclass(frozen=True)
class Given:
    request: GiveFeedback
    answer: Answer
    intent: Intent
    claim: Claim | None  # The correction, ready to be judged.
    policy: MemoryRecord | None  # One that the feedback cites.
    repeated: list[str]  # The shared memories that were shown, and that the correction only says again.


def read(call: Call, request: GiveFeedback) -> Given:
    answer = find_answer(call, request)
    view, supports = View(call, answer.user_id, answer.group), call.runtime.interpreter.supports
    shown = view.active(dict.fromkeys(answer.matched + answer.cited))
    policy = next((m for m in shown if answer.named and view.group.topic(m.topic).protected), None)
    text = _correction(call, request, answer, shown)
    intent = classify(
        request,
        call.config.chips_of(answer.group),
        text,
        from_policy=bool(policy or (answer.receipt and answer.receipt.policy_refusal)),
        group_shares=bool(view.group.combining),
    )
    overridden = {key for memory in shown if memory.user_id for key in memory.contests}
    shared = [memory for memory in shown if not memory.user_id and memory.id not in overridden]
    repeated = [m.id for m in shared if text and supports(text, m.content) and supports(m.content, text)]
    claim = None
    if text and intent.kind == "correction" and not repeated:
        [vectors] = embed_memories(call.runtime.embedder, [(text, answer.occasion)])
        aside = intent.vote >= 0 and request.signal != "answer" and not (request.correction or request.answer)
        claim = Claim(text, vectors, True, answer.occasion, answer.output, frozenset(answer.cited), aside=aside)
    return Given(request, answer, intent, claim, policy, repeated)


def _correction(call: Call, request: GiveFeedback, answer: Answer, shown: list[MemoryRecord]) -> str | None:
    """The first of the user's texts that says what is right. A score is evidence, so its comment never does."""
    interpreter, comment = call.runtime.interpreter, (request.comment or "").strip()
    texts = [request.correction, request.answer]
    if request.signal == "answer":
        texts.append(None if request.answer else comment)
    elif comment and not request.correction and request.signal != "score":
        texts.append(comment if interpreter.corrects(comment, answer.occasion, answer.output, shown) else None)
    return next((text.strip() for text in texts if text and not interpreter.says_nothing(text)), None)
