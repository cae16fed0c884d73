"""Reads across all of a project's users, for the console."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from duly.engine import present
from duly.engine.call import Call
from duly.schema import results as r
from duly.schema.records import SHARED, now
from duly.schema.requests.admin import Browse

PAGE = 50


@dataclass(frozen=True)
class UserSummary:
    user_id: str
    memories: int
    feedback: int
    since: datetime


def overview(call: Call) -> dict[str, int]:
    week = now() - timedelta(days=7)
    with call.read() as session:
        return {
            "users": session.owners.count(user_id__ne=SHARED),
            "memories": session.memories.count_whole(status="active"),
            "recalls": session.receipts.count(created_at__gt=week),
            "corrections": session.feedback.count(wrote=True, created_at__gt=week),
            "failed_runs": session.runs.count(status="failed"),
        }


def users(call: Call, request: Browse) -> tuple[list[UserSummary], str | None]:
    with call.read() as session:
        matching = session.owners.containing(["user_id"], request.q)
        owners = session.owners.find(
            *matching, order=("user_id",), limit=PAGE + 1, user_id__gt=request.cursor or SHARED
        )
        found = [
            UserSummary(
                owner.user_id,
                session.memories.count_whole(user_id=owner.user_id, status="active"),
                session.feedback.count(user_id=owner.user_id),
                owner.created_at,
            )
            for owner in owners[:PAGE]
        ]
    return found, found[-1].user_id if len(owners) > PAGE else None


def memories(call: Call, request: Browse) -> r.MemoryList:
    """`q` keeps the memories that contain each of its words."""
    with call.read() as session:
        rows = session.memories
        words = rows.containing(["content"], request.q)
        found, cursor = rows.page(
            PAGE,
            request.cursor,
            *(words or [rows.one_per_memory(request.status)]),
            user_id=call.user(request.user_id) or None,
            group=request.group,
            topic=request.topic,
            status=request.status,
        )
        return present.memory_list(call, session, found, cursor)


def receipts(call: Call, request: Browse) -> r.ReceiptList:
    """`q` keeps those whose question or answer contains each of its words."""
    with call.read() as session:
        rows, user_id = session.receipts, call.user(request.user_id) or None
        words = rows.containing(["query", "output"], request.q)
        found, cursor = rows.page(20, request.cursor, *words, user_id=user_id, trace_id=request.trace_id)
        return r.ReceiptList(receipts=[present.stored_receipt(call, session, x) for x in found], next_cursor=cursor)


def feedback(call: Call, request: Browse) -> r.FeedbackList:
    with call.read() as session:
        rows, user_id = session.feedback, call.user(request.user_id) or None
        parts = session.memories.of_memories([request.memory_id]) if request.memory_id else []
        cited = rows.mentioning(["cited"], [part.id for part in parts] if request.memory_id else None)
        found, cursor = rows.page(20, request.cursor, *cited, user_id=user_id, signal=request.signal)
    return r.FeedbackList(feedback=[present.feedback(record) for record in found], next_cursor=cursor)


def holdings(call: Call, user_id: str) -> dict[str, int]:
    """What erasing a user would take of their own."""
    with call.read() as session:
        return {
            "memories, of any status": session.memories.count_whole(user_id=user_id),
            "receipts": session.receipts.count(user_id=user_id),
            "pieces of feedback": session.feedback.count(user_id=user_id),
            "runs": session.runs.count(user_id=user_id),
            "stored items": session.items.count(user_id=user_id),
        }


def outcomes_of(call: Call, feedback: r.FeedbackList) -> dict[str, r.Outcome]:
    with call.read() as session:
        records = session.outcomes.among("id", [given.id for given in feedback])
        return {outcome.id: outcome for outcome in present.outcomes(call, session, records)}
