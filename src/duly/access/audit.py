"""The audit log."""

from duly.engine.call import Call
from duly.schema import results as r
from duly.schema.requests.admin import ListAudit


def list_audit(call: Call, request: ListAudit) -> r.AuditList:
    with call.read() as session:
        records, cursor = session.audit.page(
            request.limit, request.cursor, user_id=call.user(request.user_id) or None, action=request.action
        )
        given = session.feedback.among("id", [record.outcome_id for record in records if record.outcome_id])
    reasons = {row.id: row.text.get("reason") for row in given}
    kept = ("id", "action", "credential", "actor", "outcome_id", "ids", "created_at")
    entries = [
        r.AuditEntry(
            **{name: getattr(record, name) for name in kept},
            user_id=record.user_id or None,
            reason=reasons.get(record.outcome_id or ""),
        )
        for record in records
    ]
    return r.AuditList(entries=entries, next_cursor=cursor)
