"""The rows of the store, as values. A record's project is that of the session which read it."""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple, NotRequired
from uuid import UUID, uuid4, uuid5

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from duly.schema.names import Action, Status

Vector = NDArray[np.float32]

Stamp = tuple[str | None, int]
"""An owner's epoch and revision, as read. The epoch is None for an owner who has no row yet."""

_OCCASION_CHARS = 500
_MINUTE = timedelta(minutes=1)
CLOCK_SLACK = timedelta(minutes=5)
"""How far two clocks may differ before one counts as wrong."""

DATE_NOTE = re.compile(r" \(said on [\d-]{10}\)\Z")
"""What extraction adds to a memory that says "tomorrow" or the like."""

SHARED = ""
"""The `user_id` of rows that belong to the whole project."""


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return str(uuid4())


def derived_id(namespace: str, *names: str) -> str:
    return str(uuid5(UUID(namespace), "\x00".join(names)))


class Vectors(NamedTuple):
    content: Vector
    occasion: Vector | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: str
    name: str
    ignore_case: bool
    salt: str  # Keys the hashes in tombstones. It travels with an export, so that they still match.
    config: dict[str, Any]
    revision: int
    created_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Owner:
    """One user, or the shared part of a project: the row that a commit locks.

    `epoch` is random and goes with the row at erasure, so (epoch, revision) never repeats.
    """

    user_id: str
    epoch: str = field(default_factory=new_id)
    revision: int = 0
    purged: int = 0  # The last revision that removed rows, which caches cannot follow incrementally.
    large: list[str] = field(default_factory=list)  # The groups that are searched through pgvector.
    doubts: dict[str, int] = field(default_factory=dict)  # This user's votes against each memory.
    # For each memory, the receipts on which this user called it irrelevant.
    set_aside: dict[str, list[str]] = field(default_factory=dict)
    created_at: datetime = field(default_factory=now)


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    user_id: str
    id: str = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)


@dataclass(frozen=True, slots=True, kw_only=True)
class MemoryRecord(Row):
    """A memory, or one part of a bounded memory, which has no row of its own."""

    group: str
    topic: str
    content: str
    properties: dict[str, str] = field(default_factory=dict)
    parent_id: str | None = None
    slot: str | None = None  # A profile field or a chip's slot. It holds one active memory.
    status: str = "active"
    pinned: bool = False
    occasion: str | None = None
    subject: str | None = None  # What a bare value is about: the memory that it replaced, less the wrong words.
    applies_to: list[str] = field(default_factory=list)
    supersedes: list[str] = field(default_factory=list)
    superseded_by: str | None = None
    name: str | None = None
    contests: list[str] = field(default_factory=list)  # Older memories that it contradicts, and that still stand.
    confidence: float = 0.8
    evidence: int = 1
    provenance: dict[str, str] = field(default_factory=dict)
    source: dict[str, str] = field(default_factory=dict)
    contributor: str | None = None  # The user whose words a shared memory holds.
    origins: list[str] = field(default_factory=list)  # The keyed hashes of the messages that it came from.
    reworded: bool = False  # Whether a model wrote it, so that its words need not be its sources'.
    by_person: bool = True  # Whether a direct write, and no pipeline, made the last change.
    version: int = 1
    imported: int = 0  # The version that an import last wrote. A higher one was made in this store.
    revision: int = 0
    expires_at: datetime | None = None
    ends_at: datetime | None = None  # When a passing state is taken to be over.
    said_at: datetime = field(default_factory=now)
    utc_offset: int = 0  # The speaker's, in minutes.
    updated_at: datetime = field(default_factory=now)

    @property
    def memory_id(self) -> str:
        return self.parent_id or self.id

    @property
    def said_day(self) -> date:
        return (self.said_at + self.utc_offset * _MINUTE).date()

    @property
    def is_over(self) -> bool:
        return self.ends_at is not None and self.ends_at <= now()

    @property
    def background(self) -> str | None:
        """What is indexed together with the content."""
        return " ".join(filter(None, (self.subject, self.occasion))) or None

    @property
    def state(self) -> dict[str, Any]:
        """What a version keeps and an undo puts back."""
        expiry = {"expires_at": self.expires_at.astimezone(UTC).isoformat()} if self.expires_at else {}
        return {name: getattr(self, name) for name in VERSIONED} | expiry


class MemoryFields(TypedDict, total=False):
    """What a write may set."""

    content: str
    status: Status
    properties: dict[str, str]
    parent_id: str | None
    slot: str | None
    pinned: bool
    occasion: str | None
    subject: str | None
    applies_to: list[str]
    supersedes: list[str]
    superseded_by: str | None
    name: str | None
    contests: list[str]
    confidence: float
    evidence: int
    provenance: dict[str, str]
    contributor: str | None
    origins: list[str]
    reworded: bool
    by_person: bool
    expires_at: datetime | None
    ends_at: datetime | None
    said_at: datetime
    utc_offset: int


VERSIONED = ("content", "status", "pinned", "occasion", "applies_to", "superseded_by", "name")


@dataclass(frozen=True, slots=True, kw_only=True)
class VersionRecord(Row):
    statement_id: str
    version: int
    action: str
    state: dict[str, Any]
    source: dict[str, str]

    @property
    def fields(self) -> dict[str, Any]:
        """The state, as values for the memory's fields."""
        expiry = self.state.get("expires_at")
        return self.state | {"expires_at": expiry and datetime.fromisoformat(expiry)}


class Shown(TypedDict):
    """A memory in a receipt: ids and versions, never text."""

    id: str
    version: int
    why: str
    score: float | None
    contested: NotRequired[str]
    trial: NotRequired[bool]  # A lesson that the holdout might have withheld.


@dataclass(frozen=True, slots=True, kw_only=True)
class ReceiptRecord(Row):
    group: str
    query: str
    properties: dict[str, str] = field(default_factory=dict)
    shown: list[Shown] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    asked: bool = False
    output: str | None = None
    goal: str | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)
    trace_id: str | None = None
    completion_id: str | None = None
    policy_refusal: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    held_out: list[str] = field(default_factory=list)
    latency_ms: float = 0

    @property
    def occasion(self) -> str | None:
        """The end of the request: a long prompt closes with its question."""
        return self.query[-_OCCASION_CHARS:].strip() or None


class Edit(TypedDict):
    """One change to a memory. `before` is 0 for a new one."""

    action: Action
    id: str
    memory_id: str
    before: int
    after: int


class Nudge(TypedDict):
    """A change of confidence, evidence or doubt. It makes no version and blocks no undo."""

    id: str
    confidence: float
    evidence: int
    doubts: int
    aside: NotRequired[str]  # A receipt. The memory is left out of requests like that one.


@dataclass(frozen=True, slots=True, kw_only=True)
class OutcomeRecord(Row):
    group: str
    status: str
    message: str
    edits: list[Edit] = field(default_factory=list)
    nudges: list[Nudge] = field(default_factory=list)
    conflicts: dict[str, int] = field(default_factory=dict)  # A memory's id to the version that was offered.
    successors: dict[str, str] = field(default_factory=dict)  # What would replace each of them.
    question: str | None = None
    receipt_id: str | None = None
    run_id: str | None = None
    review_id: str | None = None
    undoes: str | None = None
    undone_by: str | None = None
    refinable: bool = True  # False once a person has confirmed or undone it, which cancels a model's run.


@dataclass(frozen=True, slots=True, kw_only=True)
class FeedbackRecord(Row):
    """Shares its id with its outcome."""

    signal: str
    judge: str
    actor: str
    group: str
    receipt_id: str | None = None
    answer: str | None = None  # Names the answer judged, so that a judge has one vote on it.
    vote: int = 0
    score: float | None = None
    current: bool = True
    wrote: bool = False
    cited: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    not_followed: list[str] = field(default_factory=list)
    chips: list[str] = field(default_factory=list)
    text: dict[str, Any] = field(default_factory=dict)  # Everything that a person or a model wrote.


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditRecord(Row):
    action: str
    credential: str
    actor: str
    outcome_id: str | None = None
    ids: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class IdempotencyRecord(Row):
    request_hash: str
    result: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Tombstone(Row):
    """A keyed hash of a processed message or of erased text, which keeps it from coming back."""

    ids: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class KeyRecord(Row):
    name: str
    role: str
    digest: str
    hint: str
    expires_at: datetime | None = None
    revoked: bool = False  # Unlike a time, this holds when the clock goes back.

    @property
    def usable(self) -> bool:
        return not self.revoked and (self.expires_at is None or self.expires_at > now())


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRecord(Row):
    """Of a user's running runs in a group, only the oldest has a `due_at`, which keeps them in order.
    Claiming a run moves `due_at` to the end of a lease."""

    group: str
    input_type: str
    steps: list[dict[str, Any]]
    items: list[dict[str, Any]]  # All of a run's text. It is emptied when the run completes.
    properties: dict[str, str] = field(default_factory=dict)
    status: str = "running"
    step: int = 0
    due_at: datetime | None = None
    attempt: int = 0  # Grows with every claim, and fences off a worker that has lost its lease.
    tries: int = 0
    buffer: str | None = None
    merged_into: str | None = None
    skipped: list[dict[str, Any]] = field(default_factory=list)
    outcome_ids: list[str] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    trace_id: str | None = None
    receipt_id: str | None = None  # The recall that was made for its latest message. A run keeps no text of its own.
    traceparent: str | None = None
    updated_at: datetime = field(default_factory=now)


@dataclass(frozen=True, slots=True, kw_only=True)
class Stance(Row):
    """One user's voice for or against the lesson whose id it has."""

    supports: bool
    outcome_id: str
    trusted: bool = False
    text: str | None = None  # The supporter's own wording, which only reviewers see.
    occasion: str | None = None  # The goal and the steps of the trace that it came from, likewise.


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewRecord(Row):
    group: str
    kind: str
    status: str = "open"
    statement_id: str | None = None
    replaces: str | None = None
    about: str | None = None
    feedback_id: str | None = None
    narrower: dict[str, str] = field(default_factory=dict)  # What the lesson had before a reviewer widened it.
    evaluation: dict[str, Any] = field(default_factory=dict)
    notify_at: datetime | None = field(default_factory=now)
    notices: int = 0

    def passed(self, lesson: MemoryRecord) -> bool:
        return bool(self.evaluation.get("passed")) and self.evaluation["version"] == lesson.version


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemRecord(Row):
    namespace: list[str]
    path: str
    key: str
    value: dict[str, Any]
    text: str | None
    embedder: str
    embedding: str
    updated_at: datetime = field(default_factory=now)
