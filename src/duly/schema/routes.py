"""Every operation: its route, what it takes and returns, and who may call it."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from duly.schema import findings as f
from duly.schema import results as r
from duly.schema.requests import admin, base, items, lessons, loop, memories, runs

Q = TypeVar("Q", bound=base.Request)
A = TypeVar("A", bound=BaseModel, covariant=True)


class Role(IntEnum):
    """Each credential may do all that the ones below it may. A reviewer's key stands apart: see `FOR_REVIEWERS`."""

    reviewer = 1
    user = 2
    app = 3
    admin = 4


@dataclass(frozen=True, eq=False)
class Route(Generic[Q, A]):
    method: str
    path: str
    request: type[Q]
    response: type[A]
    role: Role
    summary: str
    replays: bool  # Whether a repeat with the same idempotency key gets the first result.
    engram: bool

    @cached_property
    def path_fields(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @cached_property
    def name(self) -> str:
        """That of its constant below, such as "list_runs"."""
        return next(name for name, value in globals().items() if value is self).lower()

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH", "PUT")


ROUTES: list[Route[Any, Any]] = []


def _route(
    line: str,
    request: type[Q],
    response: type[A],
    role: Role,
    summary: str,
    *,
    replays: bool = True,
    engram: bool = False,
) -> Route[Q, A]:
    method, path = line.split()
    route = Route(method, path, request, response, role, summary, method != "GET" and replays, engram)
    ROUTES.append(route)
    return route


USER, APP, ADMIN = Role.user, Role.app, Role.admin

# fmt: off
REMEMBER = _route("POST /v1/remember", memories.Remember, r.Outcome, APP, "Store a memory as given")
RECALL = _route("POST /v1/recall", loop.Recall, r.Receipt, APP, "Recall memories for an answer", replays=False)
FEEDBACK = _route("POST /v1/feedback", loop.GiveFeedback, r.Outcome, USER, "Judge an answer or a memory")
LIST_FEEDBACK = _route("GET /v1/feedback", loop.ListByReceipt, r.FeedbackList, USER, "List feedback")
FORGET = _route("POST /v1/forget", memories.Forget, r.Outcome, USER, "Forget or erase memories")

ADD = _route("POST /v1/memories", runs.Add, r.Run, APP, "Queue text for extraction", engram=True)
LIST_RUNS = _route("GET /v1/runs", runs.ListRuns, r.RunList, APP, "List runs")
GET_RUN = _route("GET /v1/runs/{id}", base.ById, r.Run, USER, "Get a run", engram=True)
RETRY_RUN = _route("POST /v1/runs/{id}/retry", base.ById, r.Run, APP, "Retry a failed run")

SEARCH = _route("POST /v1/memories/search", memories.Search, r.MemoryList, USER, "Search memories",
                replays=False, engram=True)
LIST_MEMORIES = _route("POST /v1/memories/list", memories.ListMemories, r.MemoryList, USER, "List memories",
                       replays=False, engram=True)
GET_MEMORY = _route("GET /v1/memories/{id}", memories.GetMemory, r.Memory, USER, "Get a memory", engram=True)
ERASE_MEMORY = _route("DELETE /v1/memories/{id}", memories.OneMemory, r.Empty, USER,
                      "Erase a memory for good", engram=True)
UPDATE_MEMORY = _route("PATCH /v1/memories/{id}", memories.UpdateMemory, r.Memory, USER,
                       "Edit or pin a memory in place")
HISTORY = _route("GET /v1/memories/{id}/history", memories.OneMemory, r.History, USER,
                 "List the versions of a memory, its forerunners and its successors")
RESTORE = _route("POST /v1/memories/{id}/restore", memories.OneMemory, r.Outcome, USER,
                 "Restore a forgotten memory")
DISABLE = _route("POST /v1/memories/{id}/disable", memories.OneMemory, r.Outcome, ADMIN,
                 "Switch a lesson off until it is restored")

LIST_RECEIPTS = _route("GET /v1/receipts", loop.ListReceipts, r.ReceiptList, APP, "List receipts")
GET_RECEIPT = _route("GET /v1/receipts/{id}", base.ById, r.Receipt, USER, "Get a receipt")
ATTACH = _route("PATCH /v1/receipts/{id}", loop.Attach, r.Receipt, APP, "Attach the answer and its steps")

LIST_OUTCOMES = _route("GET /v1/outcomes", loop.ListByReceipt, r.OutcomeList, USER, "List outcomes")
GET_OUTCOME = _route("GET /v1/outcomes/{id}", base.ById, r.Outcome, USER, "Get an outcome")
CONFIRM = _route("POST /v1/outcomes/{id}/confirm", loop.Confirm, r.Outcome, USER, "Settle conflicts")
UNDO = _route("POST /v1/outcomes/{id}/undo", base.ById, r.Outcome, USER, "Undo an outcome")

LIST_REVIEWS = _route("GET /v1/reviews", lessons.ListReviews, f.ReviewList, ADMIN, "List reviews")
GET_REVIEW = _route("GET /v1/reviews/{id}", base.ById, f.Review, ADMIN, "Get a review")
APPROVE = _route("POST /v1/reviews/{id}/approve", lessons.Approve, r.Outcome, ADMIN, "Approve a review")
REJECT = _route("POST /v1/reviews/{id}/reject", base.ById, r.Outcome, ADMIN, "Reject a review")
ATTACH_EVALUATION = _route("POST /v1/reviews/{id}/evaluation", lessons.AttachEvaluation, r.Outcome, ADMIN,
                           "Attach an offline evaluation")
SET_WEBHOOK = _route("POST /v1/webhook", lessons.SetWebhook, f.Webhook, ADMIN, "Set the webhook", replays=False)
REMOVE_WEBHOOK = _route("DELETE /v1/webhook", base.Request, r.Empty, ADMIN, "Remove the webhook", replays=False)
REPLAY = _route("POST /v1/evaluation/replay", lessons.Replay, r.Receipt, ADMIN, "Recall and store nothing",
                replays=False)
LIST_CASES = _route("GET /v1/evaluation/cases", lessons.ListCases, f.CaseList, ADMIN, "Draw cases from feedback")
METRICS = _route("GET /v1/evaluation/metrics", lessons.Window, f.Metrics, ADMIN, "Online metrics")

PUT_ITEM = _route("POST /v1/items", items.PutItem, r.Empty, APP, "Store an item", replays=False)
DELETE_ITEM = _route("POST /v1/items/delete", items.OneItem, r.Empty, APP, "Delete an item", replays=False)
SEARCH_ITEMS = _route("POST /v1/items/search", items.SearchItems, r.ItemList, APP, "Find items", replays=False)
LIST_NAMESPACES = _route("GET /v1/items/namespaces", base.Request, r.NamespaceList, APP, "List namespaces")

EXPORT_USER = _route("GET /v1/export", base.ForUser, r.Export, USER, "Download one user's memories")
ERASE_USER = _route("DELETE /v1/users/{user_id}", admin.OneUser, r.Erasure, USER, "Erase a user for good")
PREVIEW_ERASURE = _route("GET /v1/erasure-preview", admin.OneUser, r.MemoryList, APP,
                         "List the shared memories that erasing a user would take away")
LIST_GROUPS = _route("GET /v1/groups", base.Request, r.GroupList, USER, "List groups", engram=True)
GET_GROUP = _route("GET /v1/groups/by-name", admin.GroupByName, r.GroupInfo, USER, "Get a group", engram=True)
VERIFY = _route("GET /v1/auth/verify", base.Request, r.Empty, USER, "Check the credential", engram=True)
IDENTIFY = _route("GET /v1/auth/me", base.Request, r.Identity, USER, "Describe the credential")
LIST_AUDIT = _route("GET /v1/audit", admin.ListAudit, r.AuditList, ADMIN, "Read the audit log")
CREATE_KEY = _route("POST /v1/keys", admin.CreateKey, r.Key, ADMIN, "Create a key")
LIST_KEYS = _route("GET /v1/keys", base.Request, r.KeyList, ADMIN, "List keys")
ROTATE_KEY = _route("POST /v1/keys/{id}/rotate", admin.RotateKey, r.Key, ADMIN, "Replace a key")
CREATE_TOKEN = _route("POST /v1/tokens", admin.CreateToken, r.Token, APP, "Make a user token", replays=False)
REVOKE_KEY = _route("DELETE /v1/keys/{id}", admin.OneKey, r.Key, ADMIN, "Revoke a key")
# fmt: on

FOR_REVIEWERS: set[object] = {LIST_REVIEWS, GET_REVIEW, APPROVE, REJECT, VERIFY, IDENTIFY}
