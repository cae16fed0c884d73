"""Rate limits."""

import math
from datetime import timedelta

from duly.core.errors import RateLimitError
from duly.services.draft import Draft

_MINUTE = timedelta(minutes=1)


def check_feedback_rate(draft: Draft) -> None:
    """Counted in the store, so that the limit holds across servers."""
    limit, plan = draft.call.runtime.settings.feedback_per_minute, draft.plan
    if not limit:
        return
    recent = {"user_id": plan.user_id, "wrote": True, "created_at__gt": plan.time - _MINUTE}
    with draft.call.peek() as session:
        if session.feedback.count(**recent) >= limit and (oldest := session.feedback.first(("created_at",), **recent)):
            wait = max(1, math.ceil((oldest.created_at + _MINUTE - plan.time).total_seconds()))
            raise RateLimitError(
                f"This user is over the limit of {limit} memory-writing feedbacks a minute "
                f"(DULY_FEEDBACK_PER_MINUTE); try again in {wait} s.",
                wait,
            )
