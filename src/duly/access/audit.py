"""The audit log."""

from duly.engine.call import Call
from duly.engine.present import copied
from duly.schema import results as r
from duly.schema.requests.admin import ListAudit


def list_audit(call: Call, request: ListAudit) -> r.AuditList:
    with call.read() as session:
        records, cursor = session.audit.page(
            request.limit, request.cursor, user_id=call.user(request.user_id) or None, action=request.action
        )
        given = session.feedback.among("id", [record.outcome_id for record in records if record.outcome_id])
    reasons = {row.id: row.text.get("reason") for row in given}
    entries = [r.AuditEntry(**copied(r.AuditEntry, x), reason=reasons.get(x.outcome_id or "")) for x in records]
    return r.AuditList(entries=entries, next_cursor=cursor)
