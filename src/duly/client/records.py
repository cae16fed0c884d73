"""`duly.receipts`, `duly.outcomes` and `duly.runs`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes
from duly.core.errors import DulyError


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


class Runs(Namespace):
    def get(self, run_id: str, *, user_id: str | None = None) -> r.Run:
        return self._send(routes.GET_RUN, {"id": run_id, "user_id": user_id})

    def list(
        self, *, user_id: str | None = None, status: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.RunList:
        return self._send(routes.LIST_RUNS, locals())

    def wait(self, run_id: str, *, timeout: float = 30, interval: float = 0.5) -> r.Run:
        """Return the run once it has completed or failed. Raises a DulyError that is also a TimeoutError."""
        deadline, pause = time.monotonic() + timeout, 0.004
        while (run := self.get(run_id)).status not in ("completed", "failed"):
            if time.monotonic() >= deadline:
                raise RunTimeoutError(f"The run {run_id} is still {run.status} after {timeout:g} s.")
            time.sleep(pause := min(interval, pause * 1.5))
        return run

    def retry(self, run_id: str, *, idempotency_key: str | None = None) -> r.Run:
        """Queue a failed run again."""
        return self._send(routes.RETRY_RUN, {"id": run_id, "idempotency_key": idempotency_key})
