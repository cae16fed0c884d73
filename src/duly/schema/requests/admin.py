"""Requests about the project itself."""

from pydantic import Field

from duly.schema.names import KeyRole, Status
from duly.schema.requests.base import Id, Label, Paged, Request


class CreateKey(Request):
    role: KeyRole = Field("app", description="What the key may do.")
    name: Label | None = Field(None, description="A label for the key.")


class OneKey(Request):
    id: Id = Field(description="The key's id.")


class GroupByName(Request):
    name: Label = Field("default", description="The group's name.")


class OneUser(Request):
    user_id: Label = Field(description="The user's id.")


class RotateKey(OneKey):
    grace_seconds: int = Field(3600, ge=0, le=30 * 86400, description="How long the old key still works.")


class CreateToken(OneUser):
    ttl_seconds: int = Field(900, ge=1, le=86400, description="How long the token lasts.")


class ListAudit(Paged):
    action: Label | None = Field(None, description="Only this action, such as `POST /v1/forget`.")


class Browse(Paged):
    q: Label | None = None
    group: Label | None = None
    topic: Label | None = None
    status: Status = "active"
    trace_id: Label | None = None
    signal: Label | None = None
    memory_id: Id | None = None
