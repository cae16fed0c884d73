"""The exceptions, which are the same embedded and remote."""

import traceback
from pathlib import PurePath


class DulyError(Exception):
    """Base of every Duly error. `detail` is one sentence and `status` its HTTP status."""

    status = 500

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        if status is not None:
            self.status = status


class AuthError(DulyError):
    """The credential is missing or invalid (401), or may not do this (403)."""

    status = 401


class NotFoundError(DulyError):
    """No such thing exists, or it belongs to another user or project."""

    status = 404


class ValidationError(DulyError):
    """The input is wrong or past a limit. Nothing was changed."""

    status = 422


class ConflictError(DulyError):
    """A later change stands in the way."""

    status = 409


class RateLimitError(DulyError):
    """Too many requests. Try again after `retry_after` seconds."""

    status = 429

    def __init__(self, detail: str, retry_after: int = 1) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class UnavailableError(DulyError):
    """The store, the server or a model cannot be used at the moment."""

    status = 503


def forbidden(detail: str) -> AuthError:
    return AuthError(detail, 403)


def from_status(status: int, detail: str, retry_after: int) -> DulyError:
    """The exception that an HTTP error response stands for."""
    if status == 429:
        return RateLimitError(detail, retry_after)
    kinds: dict[int, type[DulyError]] = {
        **dict.fromkeys((400, 413, 422), ValidationError),
        **dict.fromkeys((401, 403), AuthError),
        **dict.fromkeys((502, 503, 504, 507), UnavailableError),
        404: NotFoundError,
        409: ConflictError,
    }
    return kinds.get(status, DulyError)(detail, status)


def place_of(error: BaseException) -> str:
    """For a log: its type and place, and not its text, which may hold a user's words."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    return f"{type(error).__name__} at " + " > ".join(f"{PurePath(f.filename).name}:{f.lineno}" for f in frames)
