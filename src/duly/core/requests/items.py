"""Requests about items: JSON values under exact keys, which Duly stores but never interprets."""

from typing import Annotated, Any

from pydantic import Field

from duly.core.requests.base import ForUser, Request, check_query
from duly.core.settings import Settings


class InNamespace(Request):
    namespace: Annotated[list[str], Field(max_length=32)] = []


class OneItem(InNamespace):
    key: str


class PutItem(OneItem, ForUser):
    value: dict[str, Any]
    text: str | None = Field(None, description="What a search by meaning compares with.")


class SearchItems(InNamespace):
    key: str | None = Field(None, description="With it, only the item under exactly this namespace and key.")
    query: str | None = None
    filter: dict[str, Any] = {}
    limit: int = Field(10, ge=0, le=100_000)
    offset: int = Field(0, ge=0, le=10**9)

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query or "")
