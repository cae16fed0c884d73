"""The keywords by which rows are found. A suffix names a comparison, and None stands for NULL."""

from collections.abc import Collection
from datetime import datetime
from typing import TypedDict


class Where(TypedDict, total=False):
    id: str | None
    user_id: str | None
    user_id__ne: str
    user_id__gt: str
    user_id__in: Collection[str]
    group: str | None
    topic: str | None
    status: str | None
    status__ne: str
    status__in: Collection[str]
    kind: str
    kind__ne: str
    created_at: datetime
    created_at__gt: datetime
    created_at__ge: datetime
    created_at__lt: datetime
    updated_at__gt: datetime
    updated_at__lt: datetime
    action: str | None
    answer: str
    asked: bool
    attempt: int
    buffer: str | None
    by_person: bool
    completion_id: str
    contributor: str
    current: bool
    due_at: None
    expires_at: None
    feedback_id: str
    judge: str | None
    merged_into: str | None
    name: str
    notices: int
    occasion__ne: None
    outcome_id: str
    parent_id__ne: None
    path__ge: str
    path__lt: str
    receipt_id: str | None
    receipt_id__gt: str
    review_id: str
    role: str
    signal: str | None
    statement_id: str
    subject__ne: None
    supports: bool
    trace_id: str | None
    undone_by: None
    undone_by__ne: None
    version: int
    wrote: bool
