"""Outcomes: reading them, and adding to them."""

from dataclasses import replace
from typing import Any

from duly.engine import present
from duly.engine.call import Call
from duly.engine.draft import Draft
from duly.engine.messages import describe
from duly.schema import results as r
from duly.schema.records import OutcomeRecord
from duly.schema.requests.base import ById
from duly.schema.requests.loop import ListByReceipt
from duly.schema.run_items import MASKED


def find_outcome(call: Call, request: ById) -> OutcomeRecord:
    return call.owned(OutcomeRecord, "outcome", request.id, request.user_id)


def get_outcome(call: Call, request: ById) -> r.Outcome:
    return present.outcome(call, find_outcome(call, request))


def list_outcomes(call: Call, request: ListByReceipt) -> r.OutcomeList:
    user_id = call.user(request.user_id) or None
    with call.read() as session:
        records, cursor = session.outcomes.page(
            request.limit, request.cursor, user_id=user_id, receipt_id=request.receipt_id
        )
        return r.OutcomeList(outcomes=present.outcomes(call, session, records), next_cursor=cursor)


def amend(draft: Draft, outcome: OutcomeRecord, **values: Any) -> OutcomeRecord:
    """Add this plan to an earlier outcome, so that one undo reverses both."""
    plan = draft.plan
    edits = outcome.edits + plan.edits
    amended = replace(
        outcome,
        edits=edits,
        nudges=outcome.nudges + plan.nudges,
        conflicts=plan.conflicts,
        successors=plan.successors,
        status="needs_confirmation" if plan.conflicts else "applied" if edits else "recorded",
        message=describe(edits, len(plan.conflicts)) + (f" {MASKED}" if MASKED in outcome.message else ""),
        question=None,
        **values,
    )
    plan.records.append(amended)
    draft.audit(outcome.id, outcome.id)
    return amended
