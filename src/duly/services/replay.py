"""For offline evaluation: recalls that change nothing, and cases drawn from recorded feedback."""

from dataclasses import replace
from typing import Any

from duly.core import results as r
from duly.core.context import fit
from duly.core.errors import ValidationError
from duly.core.findings import Case, CaseList
from duly.core.records import SHARED, ReceiptRecord, ReviewRecord
from duly.core.requests.lessons import ListCases, Replay
from duly.services import present
from duly.services.call import Call
from duly.services.index import ScopeIndex
from duly.services.recall import choose
from duly.services.view import View


def replay(call: Call, request: Replay) -> r.Receipt:
    """The receipt is not stored, and no lesson is held out."""
    view = View(call, call.user(request.user_id), request.group)
    if request.review_id:
        view.substitute(SHARED, _as_if_approved(view, call.owned(ReviewRecord, "review", request.review_id)))
    lines, cut = fit(choose(view, request), request.max_tokens)
    omitted = [line.statement.memory_id for line in cut]
    record = ReceiptRecord(user_id=view.user_id, group=view.name, query=request.query, omitted=omitted)
    return present.receipt(call, record, lines)


def _as_if_approved(view: View, review: ReviewRecord) -> ScopeIndex:
    if review.kind == "ticket":
        raise ValidationError("A ticket cannot be evaluated.")
    with view.call.read() as session:
        shared = session.statements.changed(SHARED, view.name, 0, with_content=True)
        rows = [row for row in shared if row[0].id not in (review.statement_id, review.replaces)]
        lesson = session.statements.first(id=review.statement_id, group=view.name) if review.kind == "lesson" else None
        if lesson:
            rows.append((replace(lesson, status="active"), session.statements.vectors(SHARED, [lesson.id])[lesson.id]))
    index = ScopeIndex(None)
    index.apply(rows)
    return index


def list_cases(call: Call, request: ListCases) -> CaseList:
    """After a correction, the new memory must be recalled and the retired must not. After a thumbs-up, what
    matched must be recalled still. Memories that have changed since are left out."""
    with call.read() as session:
        where: dict[str, Any] = {"group": request.group} if request.group else {}
        given = session.feedback.find(
            order=("-created_at",), limit=request.limit, current=True, receipt_id__ne=None, **where
        )
        receipts = {x.id: x for x in session.receipts.among("id", {row.receipt_id or "" for row in given})}
        outcomes = {x.id: x for x in session.outcomes.among("id", [row.id for row in given])}
        known = {s.id: s for s in session.statements.among("id", {e["id"] for o in outcomes.values() for e in o.edits})}
    cases = []
    for row in given:
        receipt, outcome = receipts.get(row.receipt_id or ""), outcomes.get(row.id)
        if receipt and receipt.query and outcome:
            touched = [(edit["action"], known[edit["id"]]) for edit in outcome.edits if edit["id"] in known]
            must = [
                s.memory_id for action, s in touched if action in ("created", "reinforced") and s.status == "active"
            ]
            must_not = [s.id for action, s in touched if action in ("superseded", "deleted") and s.status != "active"]
            if must or must_not:
                scope: dict[str, Any] = {
                    "user_id": receipt.user_id or None,
                    "group": receipt.group,
                    "properties": receipt.properties,
                }
                expected = row.text.get("correction") or row.text.get("edited_output")
                cases.append(Case(query=receipt.query, must=must, must_not=must_not, expected=expected, **scope))
    return CaseList(cases=cases)
