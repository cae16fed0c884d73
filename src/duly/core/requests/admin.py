"""Requests about the project itself."""

from typing import Literal

from duly.core.requests.base import Id, Label, Request


class CreateKey(Request):
    role: Literal["admin", "app"] = "app"
    name: Label | None = None


class OneKey(Request):
    id: Id


class GroupByName(Request):
    name: Label = "default"


class OneUser(Request):
    user_id: Label
