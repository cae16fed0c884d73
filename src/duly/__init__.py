"""Duly: self-hosted memory for AI agents, in which a thumbs-down changes the next answer."""

from duly.client.asynchronous import AsyncDuly
from duly.client.synchronous import Duly
from duly.schema.errors import (
    AuthError,
    ConflictError,
    DulyError,
    NotFoundError,
    RateLimitError,
    UnavailableError,
    ValidationError,
)
from duly.schema.findings import Case, Review
from duly.schema.results import Change, Memory, Outcome, Receipt, Run, Version

__version__ = "0.1.0"

__all__ = [
    "AsyncDuly",
    "AuthError",
    "Case",
    "Change",
    "ConflictError",
    "Duly",
    "DulyError",
    "Memory",
    "NotFoundError",
    "Outcome",
    "RateLimitError",
    "Receipt",
    "Review",
    "Run",
    "UnavailableError",
    "ValidationError",
    "Version",
]
