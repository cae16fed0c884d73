"""Finds the answer that feedback is about, and the memories behind it."""

from dataclasses import dataclass, replace
from typing import Any

from duly.engine.call import Call
from duly.engine.lookup import find
from duly.schema.errors import NotFoundError, ValidationError
from duly.schema.records import ReceiptRecord
from duly.schema.requests.loop import GiveFeedback

_PROVENANCE = ("framework", "workflow_version", "task_category", "agent", "node", "source")


@dataclass(frozen=True)
class Answer:
    user_id: str  # Whose memories the feedback changes.
    judge: str
    group: str
    properties: dict[str, str]
    receipt: ReceiptRecord | None
    key: str | None  # The same for every vote on this answer.
    output: str | None
    cited: list[str]  # The memories behind the answer.
    matched: list[str]  # Those that a vote is about, best first.
    steps: list[dict[str, Any]]  # Those that are judged.
    provenance: dict[str, str]
    named: bool  # Whether the feedback itself said which they are.

    @property
    def occasion(self) -> str | None:
        return self.receipt.occasion if self.receipt else None

    @property
    def receipt_id(self) -> str | None:
        return self.receipt.id if self.receipt else None


def find_answer(call: Call, request: GiveFeedback) -> Answer:
    judge = call.user(request.user_id)
    receipt = _receipt(call, request, judge)
    if receipt is None and not (judge or request.trace_id or request.share):
        raise ValidationError("Feedback on an answer needs a receipt_id, or else a user_id.")
    # Feedback changes the memories of the user who got the answer. A lesson's supporter acts in their own name.
    supporter = judge and (request.share or (receipt and _open_to(call, receipt, request)))
    user_id = receipt.user_id if receipt and receipt.user_id and not supporter else judge
    steps = [
        step
        for step in (receipt.steps if receipt else [])
        if not request.span_id or request.span_id in (step.get("span_id"), step.get("span"))
    ]
    context = {**(receipt.metadata if receipt else {}), **(steps[-1] if request.span_id and steps else {})}
    provenance = {key: context[key][:255] for key in _PROVENANCE if isinstance(context.get(key), str)}
    group = request.group or (receipt.group if receipt else "default")
    shown = receipt.shown if receipt else []
    cited = [entry["id"] for entry in shown]
    # A recall also returns weak matches. A vote is only about those that scored at least half as well as the best.
    scores = {entry["id"]: entry["score"] or 0 for entry in shown if entry["why"] == "matched"}
    best = max(scores.values(), default=0)
    matched = [key for key, score in scores.items() if score >= min(best, best / 2)]
    if request.cited_memory_ids is not None:
        named = find(call, request.cited_memory_ids, user_id or None, group)
        if not user_id and any(memories[0].user_id for memories in named.values()):
            raise ValidationError("Feedback that cites a user's memory needs that user_id.")
        cited = matched = [m.id for memories in named.values() for m in memories if m.status == "active"]
    if receipt:
        receipt = replace(receipt, query=call.runtime.masked(receipt.query))
    origin = receipt.id if receipt else (request.trace_id or request.output or " ".join(sorted(cited)))
    return Answer(
        user_id=user_id,
        judge=judge or user_id,
        group=group,
        properties=(receipt.properties if receipt else {}) | request.properties,
        receipt=receipt,
        key=call.keyed(origin, request.span_id or "", judge or user_id, request.actor) if origin else None,
        output=request.output or (receipt.output if receipt else None),
        steps=steps,
        provenance=provenance | request.provenance,
        cited=cited,
        matched=matched,
        named=request.cited_memory_ids is not None,
    )


def _open_to(call: Call, receipt: ReceiptRecord, request: GiveFeedback) -> bool:
    """In a group with nothing private, any teammate may react to an answer, in their own name."""
    group = call.config.groups.get(receipt.group)
    return request.actor == "user" and group is not None and group.is_public and not group.combining


def _receipt(call: Call, request: GiveFeedback, judge: str) -> ReceiptRecord | None:
    """Only the app's reviewers, evaluators and supporters of lessons may judge another user's answer."""
    outsider = request.actor in ("reviewer", "evaluator") or request.signal == "score" or request.share
    with call.peek() as session:
        if request.receipt_id:
            found = session.receipts.find(id=request.receipt_id)
            # Some servers give the same id to many completions.
            found = found or session.receipts.find(order=("-created_at",), limit=100, completion_id=request.receipt_id)
        elif request.trace_id:
            found = session.receipts.find(order=("-created_at",), limit=100, trace_id=request.trace_id)
        else:
            return None
    if call.caller.user_id:
        found = [receipt for receipt in found if receipt.user_id == judge]
    elif judge and not outsider:
        found = [receipt for receipt in found if receipt.user_id in (judge, "") or _open_to(call, receipt, request)]
    if len({receipt.user_id for receipt in found if receipt.user_id}) > 1:
        raise ValidationError("That id names receipts of several users; give a user_id, or the receipt's own id.")
    if not found and (request.receipt_id or not (judge or call.config.group(request.group or "default").combining)):
        raise NotFoundError(f"There is no receipt with the {'id' if request.receipt_id else 'trace id'} given.")
    return min(found, key=lambda receipt: not receipt.user_id, default=None)  # One with a user, if there is any.
