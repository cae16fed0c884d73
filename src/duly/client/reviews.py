"""`duly.reviews`."""

from duly.client.transport import Namespace
from duly.core import findings as f
from duly.core import results as r
from duly.core import routes


class Reviews(Namespace):
    def get(self, review_id: str) -> f.Review:
        return self._send(routes.GET_REVIEW, {"id": review_id})

    def list(self, *, status: str = "open", limit: int = 20, cursor: str | None = None) -> f.ReviewList:
        return self._send(routes.LIST_REVIEWS, locals())

    def approve(self, review_id: str, content: str | None = None, *, idempotency_key: str | None = None) -> r.Outcome:
        """Promote a lesson, in other words if `content` is given; retire one; or close a ticket."""
        return self._send(routes.APPROVE, locals(), id=review_id, review_id=None)

    def reject(self, review_id: str, *, idempotency_key: str | None = None) -> r.Outcome:
        return self._send(routes.REJECT, locals(), id=review_id, review_id=None)

    def set_webhook(self, url: str) -> f.Webhook:
        """Have new reviews announced at this URL. The signing secret is shown this once."""
        return self._send(routes.SET_WEBHOOK, locals())

    def remove_webhook(self) -> None:
        self._send(routes.REMOVE_WEBHOOK, {})
