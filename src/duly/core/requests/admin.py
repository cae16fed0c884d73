"""Requests about the project itself."""

from typing import Literal

from pydantic import Field

from duly.core.requests.base import Id, Label, Paged, Request
from duly.core.requests.memories import Status


class CreateKey(Request):
    role: Literal["admin", "app"] = "app"
    name: Label | None = None


class OneKey(Request):
    id: Id


class GroupByName(Request):
    name: Label = "default"


class OneUser(Request):
    user_id: Label


class RotateKey(OneKey):
    grace_seconds: int = Field(3600, ge=0, le=30 * 86400, description="How long the old key still works.")


class CreateToken(OneUser):
    ttl_seconds: int = Field(900, ge=1, le=86400)


class Browse(Paged):
    q: Label | None = None
    group: Label | None = None
    topic: Label | None = None
    status: Status = "active"
