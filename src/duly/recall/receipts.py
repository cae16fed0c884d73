"""Receipts: adding to them, and reading them."""

from dataclasses import replace

from duly.engine import present
from duly.engine.call import Call
from duly.engine.commit import save
from duly.schema import results as r
from duly.schema.errors import NotFoundError, ValidationError
from duly.schema.records import ReceiptRecord
from duly.schema.requests.base import ById
from duly.schema.requests.loop import Attach, ListReceipts
from duly.store.session import Session

_MAX_STEPS = 1000


def _locked(session: Session, record: ReceiptRecord) -> ReceiptRecord:
    session.lock(record.user_id)
    if current := session.receipts.first(user_id=record.user_id, id=record.id):
        return current
    raise NotFoundError(f"There is no receipt with the id {record.id}.")


def extend(call: Call, earlier: ReceiptRecord, later: ReceiptRecord) -> ReceiptRecord:
    with call.write() as session:
        earlier = _locked(session, earlier)
        record = replace(
            earlier,
            shown=list({shown["id"]: shown for shown in (*earlier.shown, *later.shown)}.values()),
            omitted=later.omitted,
            held_out=sorted({*earlier.held_out, *later.held_out}),
            asked=earlier.asked or later.asked,
            trace_id=earlier.trace_id or later.trace_id,
        )
        session.save([record])
    return record


def attach(call: Call, request: Attach) -> r.Receipt:
    found = call.owned(ReceiptRecord, "receipt", request.id, request.user_id)
    values = request.model_dump(
        include={"output", "goal", "trace_id", "completion_id", "policy_refusal"}, exclude_none=True
    )
    with call.write() as session:
        old = _locked(session, found)
        record = replace(old, **values, steps=old.steps + request.steps, metadata=old.metadata | request.metadata)
        if len(record.steps) > _MAX_STEPS:
            raise ValidationError(f"A receipt is limited to {_MAX_STEPS:,} steps.")
        save(session, [record, *call.trail(record.user_id, record.id, [record.id])])
    return get_receipt(call, ById(id=record.id))


def get_receipt(call: Call, request: ById) -> r.Receipt:
    record = call.owned(ReceiptRecord, "receipt", request.id, request.user_id)
    with call.read() as session:
        return present.stored_receipt(call, session, record)


def list_receipts(call: Call, request: ListReceipts) -> r.ReceiptList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.receipts.page(
            request.limit, request.cursor, user_id=user_id, trace_id=request.trace_id
        )
        return r.ReceiptList(receipts=[present.stored_receipt(call, session, x) for x in records], next_cursor=cursor)
