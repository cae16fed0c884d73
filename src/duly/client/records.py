"""`duly.receipts` and `duly.outcomes`."""

from collections.abc import Mapping, Sequence
from typing import Any

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes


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
