"""`duly.receipts`, `duly.outcomes` and `duly.runs`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace, sends
from duly.schema import names, routes
from duly.schema import results as r
from duly.schema.errors import DulyError

_SECONDS_PER_CHANGE = 0.001


class Receipts(Namespace):
    @sends(routes.GET_RECEIPT, receipt_id="id")
    def get(self, receipt_id: str, *, user_id: str | None = None) -> r.Receipt:
        """One receipt, with the text that its memories had then."""

    @sends(routes.LIST_RECEIPTS)
    def list(
        self, *, user_id: str | None = None, trace_id: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.ReceiptList:
        """One page of receipts, newest first."""

    @sends(routes.ATTACH, receipt_id="id")
    def attach(
        self,
        receipt_id: str,
        *,
        output: str | None = None,
        goal: str | None = None,
        steps: Sequence[Mapping[str, Any]] | None = None,
        trace_id: str | None = None,
        completion_id: str | None = None,
        policy_refusal: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> r.Receipt:
        """Record the answer and how it came about. Steps are appended and metadata is merged."""


class Outcomes(Namespace):
    @sends(routes.GET_OUTCOME, outcome_id="id")
    def get(self, outcome_id: str, *, user_id: str | None = None) -> r.Outcome:
        """One outcome, as it now stands."""

    @sends(routes.LIST_OUTCOMES)
    def list(
        self, *, user_id: str | None = None, receipt_id: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.OutcomeList:
        """One page of outcomes, newest first."""

    @sends(routes.LIST_FEEDBACK)
    def feedback(
        self, *, user_id: str | None = None, receipt_id: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.FeedbackList:
        """The feedback behind outcomes, as it was given. Each has its outcome's id."""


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
    @sends(routes.GET_RUN, run_id="id")
    def get(self, run_id: str, *, user_id: str | None = None) -> r.Run:
        """One run, as it now stands."""

    @sends(routes.LIST_RUNS)
    def list(
        self,
        *,
        user_id: str | None = None,
        status: names.RunStatus | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> r.RunList:
        """One page of runs, newest first."""

    def wait(self, run_id: str, *, timeout: float = 30, interval: float = 0.5) -> r.Run:
        """Return the run once it has completed or failed.

        Args:
            run_id: The run's id.
            timeout: Seconds after which to raise a DulyError that is also a TimeoutError.
            interval: The usual seconds between looks. A run with many changes is looked at less often.
        """
        patience = Patience(timeout, interval)
        while pause := patience.pause(run := self.get(run_id)):
            time.sleep(pause)
        return run

    @sends(routes.RETRY_RUN, run_id="id")
    def retry(self, run_id: str, *, idempotency_key: str | None = None) -> r.Run:
        """Queue a failed run again."""
