"""For offline evaluation: recalls that change nothing, and cases drawn from recorded feedback."""

from dataclasses import replace
from typing import Any

from duly.engine import present
from duly.engine.call import Call
from duly.engine.context import fit
from duly.engine.view import View
from duly.recall.choose import choose
from duly.schema import results as r
from duly.schema.errors import ValidationError
from duly.schema.findings import Case, CaseList
from duly.schema.records import SHARED, ReceiptRecord, ReviewRecord
from duly.schema.requests.lessons import ListCases, Replay
from duly.search.index import ScopeIndex


def replay(call: Call, request: Replay) -> r.Receipt:
    """The receipt is not stored, and no lesson is held out."""
    view = View(call, call.user(request.user_id), request.group)
    if request.review_id:
        view.substitute(SHARED, _as_if_approved(view, call.owned(ReviewRecord, "review", request.review_id)))
    chosen, past_limit = choose(view, request)
    lines, cut = fit(chosen, request.max_tokens)
    omitted = [line.memory.memory_id for line in cut] + past_limit
    record = ReceiptRecord(user_id=view.user_id, group=view.name, query=request.query, omitted=omitted)
    return present.receipt(call, record, lines)


def _as_if_approved(view: View, review: ReviewRecord) -> ScopeIndex:
    if review.kind in ("ticket", "correction"):
        raise ValidationError(f"A {review.kind} cannot be evaluated.")
    with view.call.read() as session:
        shared = session.memories.changed(SHARED, view.name, 0, with_content=True)
        rows = [row for row in shared if row[0].id not in (review.statement_id, review.replaces)]
        lesson = session.memories.first(id=review.statement_id, group=view.name) if review.kind == "lesson" else None
        if lesson:
            rows.append((replace(lesson, status="active"), session.memories.vectors(SHARED, [lesson.id])[lesson.id]))
    index = ScopeIndex(None)
    index.apply(rows)
    return index


def list_cases(call: Call, request: ListCases) -> CaseList:
    """After a correction, the new memory must be recalled and the retired must not. After a thumbs-up, what
    matched must be recalled still. Memories that have changed since are left out."""
    with call.read() as session:
        given, _ = session.feedback.page(request.limit, None, current=True, receipt_id__gt="", group=request.group)
        receipts = {x.id: x for x in session.receipts.among("id", {row.receipt_id or "" for row in given})}
        outcomes = {x.id: x for x in session.outcomes.among("id", [row.id for row in given])}
        known = {m.id: m for m in session.memories.among("id", {e["id"] for o in outcomes.values() for e in o.edits})}
    cases = []
    for row in given:
        receipt, outcome = receipts.get(row.receipt_id or ""), outcomes.get(row.id)
        if receipt and receipt.query and outcome:
            touched = [(edit["action"], known[edit["id"]]) for edit in outcome.edits if edit["id"] in known]
            must = [
                m.memory_id for action, m in touched if action in ("created", "reinforced") and m.status == "active"
            ]
            must_not = [m.id for action, m in touched if action in ("superseded", "deleted") and m.status != "active"]
            if must or must_not:
                scope: dict[str, Any] = {
                    "user_id": receipt.user_id or None,
                    "group": receipt.group,
                    "properties": receipt.properties,
                }
                expected = row.text.get("correction") or row.text.get("edited_output")
                cases.append(Case(query=receipt.query, must=must, must_not=must_not, expected=expected, **scope))
    return CaseList(cases=cases)
