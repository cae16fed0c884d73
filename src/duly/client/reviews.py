"""`duly.reviews`."""

from duly.client.transport import Namespace, Strings, sends
from duly.schema import findings as f
from duly.schema import names, routes
from duly.schema import results as r


class Reviews(Namespace):
    @sends(routes.GET_REVIEW, review_id="id")
    def get(self, review_id: str) -> f.Review:
        """One review."""

    @sends(routes.LIST_REVIEWS)
    def list(self, *, status: names.ReviewStatus = "open", limit: int = 20, cursor: str | None = None) -> f.ReviewList:
        """One page of reviews, newest first."""

    @sends(routes.APPROVE, review_id="id")
    def approve(
        self,
        review_id: str,
        content: str | None = None,
        *,
        keep: Strings | None = None,
        widen: bool = False,
        idempotency_key: str | None = None,
    ) -> r.Outcome:
        """Promote a lesson and retire what it contradicts, replace a corrected memory, retire one or close a ticket."""

    @sends(routes.REJECT, review_id="id")
    def reject(self, review_id: str, *, idempotency_key: str | None = None) -> r.Outcome:
        """Turn a review down. A proposed lesson is disabled."""

    @sends(routes.SET_WEBHOOK)
    def set_webhook(self, url: str) -> f.Webhook:
        """Have new reviews announced at this URL. The signing secret is shown this once."""

    @sends(routes.REMOVE_WEBHOOK)
    def remove_webhook(self) -> None:
        """Stop announcing reviews."""
