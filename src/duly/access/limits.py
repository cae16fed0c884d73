"""Rate limits."""

import math
import threading
import time
from datetime import timedelta

from cachetools import TTLCache

from duly.engine.call import Caller
from duly.engine.draft import Draft
from duly.schema.errors import RateLimitError
from duly.store.filters import Where

_MINUTE = timedelta(minutes=1)


def check_feedback_rate(draft: Draft) -> None:
    """Counted in the store, so that the limit holds across servers."""
    limit, plan = draft.call.runtime.settings.feedback_per_minute, draft.plan
    if not limit:
        return
    # What lies more than a minute ahead was sent before the clock went back.
    since, until = plan.time - _MINUTE, plan.time + _MINUTE
    recent: Where = {"user_id": plan.user_id, "wrote": True, "created_at__gt": since, "created_at__lt": until}
    with draft.call.peek() as session:
        if session.feedback.count(**recent) >= limit and (oldest := session.feedback.first(("created_at",), **recent)):
            wait = max(1, math.ceil((oldest.created_at + _MINUTE - plan.time).total_seconds()))
            raise RateLimitError(
                f"This user is over the limit of {limit} memory-writing feedbacks a minute "
                f"(DULY_FEEDBACK_PER_MINUTE); try again in {wait} s.",
                wait,
            )


class RequestLimiter:
    """A token bucket for each credential, in this process's memory. After a minute it is full, and is dropped."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._lock = threading.Lock()
        self._buckets: TTLCache[tuple[str, str | None], tuple[float, float]] = TTLCache(math.inf, 60)

    def admit(self, caller: Caller) -> None:
        if not (limit := self._per_minute):
            return
        key, moment = (caller.credential, caller.user_id), time.monotonic()
        with self._lock:
            left, then = self._buckets.pop(key, (limit, moment))
            left = min(limit, left + (moment - then) * limit / 60)
            self._buckets[key] = (left - 1 if left >= 1 else left, moment)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / limit)
            raise RateLimitError(
                f"This key is over the limit of {limit} requests a minute (DULY_REQUESTS_PER_MINUTE).", wait
            )
