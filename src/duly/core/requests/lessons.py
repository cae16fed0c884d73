"""Requests about reviews and evaluation."""

from typing import Annotated, Literal

from pydantic import Field

from duly.core.requests.base import ById, Id, Label, Paged, Request, Text, check_memories
from duly.core.requests.loop import Recall
from duly.core.settings import Settings


class ListReviews(Paged):
    status: Literal["open", "approved", "rejected"] = "open"


class Approve(ById):
    content: Text | None = Field(None, description="Other words for the lesson.")

    def check_limits(self, settings: Settings) -> None:
        check_memories(settings, [self.content])


Count = Annotated[int, Field(ge=0, le=10**9)]


class AttachEvaluation(ById):
    version: Count = Field(description="The version of the lesson that was evaluated.")
    cases: Count
    improved: Count
    regressed: Count


class Replay(Recall):
    review_id: Id | None = Field(None, description="Recall as if this review had been approved.")


class ListCases(Request):
    group: Label | None = None
    limit: int = Field(200, ge=1, le=5000)


class Window(Request):
    group: Label | None = None
    days: int = Field(30, ge=1, le=366)


class SetWebhook(Request):
    url: str = Field(pattern=r"^https?://[!-~]+$", max_length=2000)
