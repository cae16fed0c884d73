"""Duly: self-hosted memory for AI agents, in which a thumbs-down changes the next answer."""

from duly.client.asynchronous import AsyncDuly
from duly.client.synchronous import Duly
from duly.core.errors import (
    AuthError,
    ConflictError,
    DulyError,
    NotFoundError,
    RateLimitError,
    UnavailableError,
    ValidationError,
)
from duly.core.results import Change, Memory, Outcome, Receipt, Run, Version

__version__ = "0.1.0"

__all__ = [
    "AsyncDuly",
    "AuthError",
    "Change",
    "ConflictError",
    "Duly",
    "DulyError",
    "Memory",
    "NotFoundError",
    "Outcome",
    "RateLimitError",
    "Receipt",
    "Run",
    "UnavailableError",
    "ValidationError",
    "Version",
]
