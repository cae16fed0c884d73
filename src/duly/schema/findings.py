"""What reviews, evaluations and metrics return."""

from datetime import date, datetime

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from duly.schema import names
from duly.schema.results import Feedback, Listing, Memory


class EvaluationSummary(BaseModel):
    """An offline evaluation, as a review keeps it."""

    version: int
    cases: int
    improved: int
    regressed: int
    passed: bool
    inconclusive: bool = Field(False, description="No case exercised the lesson.")


class Evidence(BaseModel):
    """What one supporter said, and about which answer."""

    user_id: str | None
    words: str | None
    question: str | None
    answer: str | None


class Review(BaseModel):
    """An item that waits for a person. `kind` is lesson, correction, retirement or ticket."""

    id: str
    kind: SkipValidation[names.ReviewKind]
    status: SkipValidation[names.ReviewStatus]
    memory: Memory | None = Field(description="The lesson, the corrected memory, or a ticket's policy.")
    replaces: Memory | None = Field(description="The lesson that the proposer named as wrong.")
    would_replace: list[Memory] = Field([], description="The other live memories that approving would retire.")
    may_contradict: list[Memory] = Field([], description="Those that approving would mark as possibly outdated.")
    rivals: list[Memory] = Field([], description="Open proposals that contradict this one.")
    supporters: int
    evidence: list[Evidence] = Field(description="From the first 50 supporters.")
    about: SkipValidation[names.About] | None = Field(description="For a ticket: policy or product.")
    feedback: Feedback | None = Field(description="For a ticket: what was said.")
    evaluation: EvaluationSummary | None
    created_at: datetime


class ReviewList(Listing[Review]):
    reviews: list[Review]


class Webhook(BaseModel):
    url: str
    secret: str


class Case(BaseModel):
    """What must and must not be recalled for a query. Each entry is a memory's id, or a part of its text."""

    model_config = ConfigDict(extra="forbid")

    query: str
    user_id: str | None = None
    group: str | None = None
    properties: dict[str, str] = {}
    paths: list[str] | None = None
    must: list[str] = []
    must_not: list[str] = []
    expected: str | None = Field(None, description="For your scorer.")


class CaseList(Listing[Case]):
    cases: list[Case]


class Comparison(BaseModel):
    """One case, under the baseline and under the candidate. `recall` is the share of its conditions met."""

    case: Case
    recall: tuple[float, float]
    answers: tuple[float, float] | None


class Evaluation(BaseModel):
    cases: int
    improved: list[Comparison]
    regressed: list[Comparison]
    passed: bool
    inconclusive: bool = Field(False, description="No case exercised the review's lesson.")


class Rate(BaseModel):
    value: float | None
    n: int


class Period(BaseModel):
    day: date | None
    recalls: int
    task_success: Rate
    correction_rate: Rate
    memory_precision: Rate
    stale_incidence: Rate
    not_followed: Rate
    tool_errors: Rate
    abandoned: Rate
    latency_p50_ms: float | None
    latency_p95_ms: float | None


class Effect(BaseModel):
    """Task success with a lesson less success without it, between users who were assigned at random."""

    memory_id: str
    content: str
    status: SkipValidation[names.Status]
    shown_users: int
    held_out_users: int
    effect: float | None = Field(description="Null until both arms have users.")
    interval: tuple[float, float] | None = Field(description="95%.")


class Complaints(BaseModel):
    """How the answers that were given one memory were judged."""

    memory_id: str
    content: str
    thumbs_down: int
    corrections: int


class Metrics(BaseModel):
    total: Period
    days: list[Period]
    lessons: list[Effect]
    memories: list[Complaints] = Field(description="The 50 with the most thumbs-downs and corrections.")
