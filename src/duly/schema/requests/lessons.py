"""Requests about reviews and evaluation."""

from typing import Annotated

from pydantic import Field

from duly.schema.names import ReviewStatus
from duly.schema.requests.base import ById, Id, Ids, Label, Paged, Request, Text, check_memories
from duly.schema.requests.loop import Recall
from duly.schema.settings import Settings


class ListReviews(Paged):
    status: ReviewStatus = Field("open", description="Which reviews to list.")


class Approve(ById):
    content: Text | None = Field(None, description="Other words for the lesson. A correction's review needs them.")
    keep: Ids = Field([], description="Memories that stay as they are, though the lesson seems to contradict them.")
    widen: bool = Field(False, description="Drop the properties that the lesson took from its receipt.")

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


Count = Annotated[int, Field(ge=0, le=10**9)]


class AttachEvaluation(ById):
    version: Count = Field(description="The version of the lesson that was evaluated.")
    cases: Count = Field(description="How many cases ran.")
    improved: Count = Field(description="How many improved.")
    regressed: Count = Field(description="How many regressed.")
    exercised: Count | None = Field(None, description="How many put the lesson to the test; by default, all.")


class Replay(Recall):
    review_id: Id | None = Field(None, description="Recall as if this review had been approved.")


class ListCases(Request):
    group: Label | None = Field(None, description="Only this group.")
    limit: int = Field(200, ge=1, le=5000, description="How much feedback to read.")


class Window(Request):
    group: Label | None = Field(None, description="Only this group.")
    days: int = Field(30, ge=1, le=366, description="How many days back to go.")


class SetWebhook(Request):
    url: str = Field(pattern=r"^https?://[!-~]+$", max_length=2000, description="Where to announce reviews.")
