"""What operations return. So that an older client works with a newer server, unknown fields are ignored, and names
such as a status are checked by type checkers but not at run time."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar, overload

from pydantic import BaseModel, Field, SkipValidation

from duly.schema import names

T = TypeVar("T")


class Source(BaseModel):
    """Who wrote something, and through which outcome or run."""

    actor: SkipValidation[names.Actor]
    signal: str | None = None
    outcome_id: str | None = None
    run_id: str | None = None


class Part(BaseModel):
    """One line of a bounded memory."""

    id: str
    content: str
    field: str | None
    status: SkipValidation[names.Status] = "active"
    pinned: bool
    source: Source


class Memory(BaseModel):
    """One statement, or a bounded memory rendered from its parts."""

    id: str
    project_id: str
    content: str
    topic: str
    group: str
    user_id: str | None
    properties: dict[str, str]
    created_at: datetime
    updated_at: datetime
    said_at: datetime
    expires_at: datetime | None = Field(None, description="From then on it is not recalled.")
    ends_at: datetime | None = Field(None, description="For a passing state: from then on it is recalled as past.")
    deleted_at: datetime | None
    status: SkipValidation[names.Status]
    pinned: bool
    confidence: float
    evidence: int
    version: int
    name: str | None
    occasion: str | None
    subject: str | None = Field(None, description="What a bare value is about, taken from the memory that it replaced.")
    applies_to: list[str]
    parts: list[Part]
    supersedes: list[str]
    superseded_by: str | None
    source: Source
    provenance: dict[str, str]
    score: float | None = None
    why: SkipValidation[names.Why] | None = Field(None, description="In a receipt: why it was shown.")


class Version(BaseModel):
    """A memory as it stood after one change."""

    memory_id: str
    version: int
    action: SkipValidation[names.Action]
    content: str
    status: SkipValidation[names.Status]
    pinned: bool
    superseded_by: str | None
    source: Source
    created_at: datetime


class PartChange(BaseModel):
    action: SkipValidation[names.Action]
    part_id: str
    content: str | None


class Change(BaseModel):
    """What happened to one memory. `memory` is its state now, and null once it is erased."""

    action: SkipValidation[names.Action]
    memory_id: str
    memory: Memory | None
    parts: list[PartChange] = []


class ChipOption(BaseModel):
    name: str
    label: str


class Outcome(BaseModel):
    """What one write or run did, fit to show to the user. The unit of undo."""

    id: str
    status: SkipValidation[names.OutcomeStatus]
    message: str
    changes: list[Change]
    conflicts: list[Memory]
    question: str | None
    chips: list[ChipOption]
    not_followed: list[str] = Field(description="Memories that were recalled, and then had to be repeated.")
    user_id: str | None
    receipt_id: str | None
    run_id: str | None
    review_id: str | None
    undoes: str | None
    undone_by: str | None
    created_at: datetime


class Receipt(BaseModel):
    """The record of one answer: what was asked and which memories were shown."""

    id: str
    query: str
    memories: list[Memory]
    context: str
    omitted: list[str]
    warnings: list[str] = []
    question: str | None
    outcomes: list[Outcome]
    user_id: str | None
    group: str
    properties: dict[str, str]
    output: str | None
    goal: str | None
    steps: list[dict[str, Any]]
    trace_id: str | None
    completion_id: str | None = None
    policy_refusal: bool
    metadata: dict[str, Any]
    created_at: datetime


class Feedback(BaseModel):
    """One piece of feedback, as it was given. It shares its id with its outcome."""

    id: str
    signal: SkipValidation[names.Signal]
    actor: SkipValidation[names.Actor]
    user_id: str | None
    receipt_id: str | None
    current: bool = Field(description="False once a later vote on the same answer has amended it.")
    vote: int
    score: float | None
    chips: list[str]
    cited_memory_ids: list[str]
    text: dict[str, Any]
    created_at: datetime


class Operation(BaseModel):
    memory_id: str
    committed_at: datetime


class Operations(BaseModel):
    """What a run committed. A superseded memory counts as deleted."""

    created: list[Operation] = []
    updated: list[Operation] = []
    deleted: list[Operation] = []


class Skipped(BaseModel):
    """A part of a run's input that made no memory. `index` counts its messages, strings or items from 0."""

    index: int | None = None
    reason: str
    memory_id: str | None = Field(None, description="The memory that is the reason, if one is.")
    content: str | None = Field(None, description="That memory's text.")


class Instruction(BaseModel):
    """Something that the user asked of the memory in a chat, and what became of it."""

    index: int | None = None
    action: SkipValidation[names.Instruction]
    done: bool = Field(description="False if it did nothing. `result` then says why.")
    result: str
    memory_id: str | None = None


class Usage(BaseModel):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Run(BaseModel):
    """One durable pass through a group's pipeline: running, in_buffer, completed or failed."""

    run_id: str
    status: SkipValidation[names.RunStatus]
    error: str | None
    group: str
    group_id: str
    user_id: str | None
    input_type: str
    starting_step: int
    attempts: int
    committed_operations: Operations
    outcome_ids: list[str]
    skipped: list[Skipped]
    instructions: list[Instruction] = []
    usage: Usage
    created_at: datetime
    updated_at: datetime

    @property
    def id(self) -> str:
        return self.run_id


class Export(BaseModel):
    """All of one user's memories, of any status, with their history."""

    memories: list[Memory]
    versions: list[Version]


class AuditEntry(BaseModel):
    id: str
    action: str
    credential: str
    actor: str
    user_id: str | None
    outcome_id: str | None
    ids: list[str]
    reason: str | None = Field(description="Read from the feedback, so it goes when that is erased.")
    created_at: datetime


class Key(BaseModel):
    """An API key. `key` is present only when it has just been made."""

    id: str
    name: str
    role: SkipValidation[names.KeyRole]
    hint: str
    created_at: datetime
    expires_at: datetime | None
    key: str | None = None


class Token(BaseModel):
    """A short-lived credential for one user's browser."""

    token: str
    expires_at: datetime


class Identity(BaseModel):
    """What a credential is. Only a user token has a `user_id`."""

    role: str
    project_id: str
    user_id: str | None


class Scoping(BaseModel):
    user_scoped: bool
    scope_properties: list[str]


class TopicInfo(BaseModel):
    topic_id: str
    topic_name: str
    description: str
    is_bounded: bool
    scoping: Scoping
    always: bool
    gated: bool
    protected: bool
    strict: bool


class GroupInfo(BaseModel):
    group_id: str
    name: str
    scoping: Scoping
    topics: list[TopicInfo]
    chips: list[ChipOption]


class Erasure(BaseModel):
    """How many rows of each kind were erased."""

    memories: int = 0
    versions: int = 0
    receipts: int = 0
    feedback: int = 0
    outcomes: int = 0
    runs: int = 0
    reviews: int = 0
    items: int = 0


class Item(BaseModel):
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    score: float | None
    created_at: datetime
    updated_at: datetime


class Empty(BaseModel):
    """A response with no body."""


class Listing(BaseModel, Generic[T]):
    """One page of results, which behaves as a list. `next_cursor` fetches the next page."""

    next_cursor: str | None = None

    def _items(self) -> list[T]:
        return next(value for value in self.__dict__.values() if isinstance(value, list))

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        return self._items()[index]

    def __eq__(self, other: object) -> bool:
        return self._items() == other if isinstance(other, list) else super().__eq__(other)


class MemoryList(Listing[Memory]):
    memories: list[Memory]
    total: int = Field(description="How many memories this response holds.")


class History(Listing[Version]):
    versions: list[Version]


class OutcomeList(Listing[Outcome]):
    outcomes: list[Outcome]


class ReceiptList(Listing[Receipt]):
    receipts: list[Receipt]


class FeedbackList(Listing[Feedback]):
    feedback: list[Feedback]


class AuditList(Listing[AuditEntry]):
    entries: list[AuditEntry]


class KeyList(Listing[Key]):
    keys: list[Key]


class GroupList(Listing[GroupInfo]):
    groups: list[GroupInfo]


class RunList(Listing[Run]):
    runs: list[Run]


class ItemList(Listing[Item]):
    items: list[Item]


class NamespaceList(Listing[tuple[str, ...]]):
    namespaces: list[tuple[str, ...]]
