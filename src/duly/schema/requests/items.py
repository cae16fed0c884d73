"""Requests about items: JSON values under exact keys, which Duly stores but never interprets."""

from typing import Annotated, Any

from pydantic import Field

from duly.schema.requests.base import ForUser, Request, check_query
from duly.schema.settings import Settings


class InNamespace(Request):
    namespace: Annotated[list[str], Field(max_length=32)] = Field([], description="The folders that hold the item.")


class OneItem(InNamespace):
    key: str = Field(description="The item's name in its namespace.")


class PutItem(OneItem, ForUser):
    value: dict[str, Any] = Field(description="Any JSON object. It is stored exactly as given.")
    text: str | None = Field(None, description="What a search by meaning compares with.")


class SearchItems(InNamespace):
    key: str | None = Field(None, description="With it, only the item under exactly this namespace and key.")
    query: str | None = Field(None, description="Ranks the items by meaning.")
    filter: dict[str, Any] = Field({}, description="Values that an item must have.")
    limit: int = Field(10, ge=0, le=100_000, description="How many to return.")
    offset: int = Field(0, ge=0, le=10**9, description="How many to skip.")

    def check_limits(self, settings: Settings) -> None:
        check_query(settings, self.query or "")
