"""`duly.receipts`, `duly.outcomes` and `duly.runs`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes
from duly.core.errors import DulyError

_SECONDS_PER_CHANGE = 0.001


class Receipts(Namespace):
    def get(self, receipt_id: str, *, user_id: str | None = None) -> r.Receipt:
        return self._send(routes.GET_RECEIPT, {"id": receipt_id, "user_id": user_id})

    def list(
        self,
        *,
        user_id: str | None = None,
        trace_id: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.ReceiptList:
        return self._send(routes.LIST_RECEIPTS, locals())

    def attach(
        self,
        receipt_id: str,
        *,
        output: str | None = None,
        goal: str | None = None,
        steps: Sequence[Mapping[str, Any]] | None = None,
        trace_id: str | None = None,
        policy_refusal: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Receipt:
        """Record the answer and how it came about. Steps are appended and metadata is merged."""
        return self._send(routes.ATTACH, locals(), id=receipt_id, receipt_id=None)


class Outcomes(Namespace):
    def get(self, outcome_id: str, *, user_id: str | None = None) -> r.Outcome:
        return self._send(routes.GET_OUTCOME, {"id": outcome_id, "user_id": user_id})

    def list(
        self,
        *,
        user_id: str | None = None,
        receipt_id: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.OutcomeList:
        return self._send(routes.LIST_OUTCOMES, locals())

    def feedback(
        self,
        *,
        user_id: str | None = None,
        receipt_id: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.FeedbackList:
        """The feedback behind outcomes, as it was given. Each has its outcome's id."""
        return self._send(routes.LIST_FEEDBACK, locals())


class RunTimeoutError(DulyError, TimeoutError):
    status = 504


class Patience:
    """Paces the wait for a run."""

    def __init__(self, timeout: float, interval: float) -> None:
        self._timeout, self._interval = timeout, max(interval, 0.001)
        self._deadline, self._pause = time.monotonic() + timeout, 0.004

    def pause(self, run: r.Run) -> float:
        """The seconds until the next look, or 0 if the run has ended."""
        if run.status in ("completed", "failed"):
            return 0
        if time.monotonic() >= self._deadline:
            raise RunTimeoutError(f"The run {run.id} is still {run.status} after {self._timeout:g} s.")
        self._pause = min(self._interval, self._pause * 1.5)
        # A look costs in proportion to what the run has done, so a long run is looked at less often.
        changes = len(run.committed_operations.created) + len(run.skipped)
        return max(self._pause, min(changes * _SECONDS_PER_CHANGE, self._deadline - time.monotonic()))


class Runs(Namespace):
    def get(self, run_id: str, *, user_id: str | None = None) -> r.Run:
        return self._send(routes.GET_RUN, {"id": run_id, "user_id": user_id})

    def list(
        self, *, user_id: str | None = None, status: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.RunList:
        return self._send(routes.LIST_RUNS, locals())

    def wait(self, run_id: str, *, timeout: float = 30, interval: float = 0.5) -> r.Run:
        """Return the run once it has completed or failed. Raises a DulyError that is also a TimeoutError."""
        patience = Patience(timeout, interval)
        while pause := patience.pause(run := self.get(run_id)):
            time.sleep(pause)
        return run

    def retry(self, run_id: str, *, idempotency_key: str | None = None) -> r.Run:
        """Queue a failed run again."""
        return self._send(routes.RETRY_RUN, {"id": run_id, "idempotency_key": idempotency_key})
