"""Tells an admin's server of new reviews, signed as the Standard Webhooks specification describes.

A message holds ids and no text, because erasure could not follow it.
"""

import base64
import json
import logging
import secrets
from datetime import timedelta

from duly.engine.call import Call
from duly.engine.runtime import Runtime
from duly.schema import results as r
from duly.schema.findings import Webhook
from duly.schema.records import SHARED, ReviewRecord, now
from duly.schema.requests.base import Request
from duly.schema.requests.lessons import SetWebhook
from duly.store import queues

log = logging.getLogger("duly.worker")
_TRIES, _TIMEOUT = 12, 10


def _fact(project_id: str) -> str:
    return f"webhook {project_id}"


def _store(call: Call, value: str) -> None:
    with call.write() as session:
        session.set_fact(_fact(call.project_id), value)
        session.save(call.trail(SHARED, "", []))


def set_webhook(call: Call, request: SetWebhook) -> Webhook:
    hook = Webhook(url=request.url, secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}")
    _store(call, hook.model_dump_json())
    return hook


def remove_webhook(call: Call, request: Request) -> r.Empty:
    _store(call, "")
    return r.Empty()


def deliver(runtime: Runtime) -> bool:
    """Send one notice that is due, at least once. Returns whether there was one."""
    with runtime.database.peek() as session:
        if not (found := queues.next_notice(session, now())):
            return False
        project_id, review = found
        hook = session.fact(_fact(project_id))
    again = now() + timedelta(seconds=runtime.settings.retry_seconds * 2 ** (review.notices + 2))
    with runtime.database.write(project_id) as session:
        values = {"notices": review.notices + 1, "notify_at": again if hook and review.notices + 1 < _TRIES else None}
        claimed = session.reviews.update(values, user_id=review.user_id, id=review.id, notices=review.notices)
    if claimed and hook and _send(Webhook.model_validate_json(hook), project_id, review):
        with runtime.database.write(project_id) as session:
            session.reviews.update({"notify_at": None}, user_id=review.user_id, id=review.id)
    return True


def _send(hook: Webhook, project_id: str, review: ReviewRecord) -> bool:
    import httpx2
    import standardwebhooks

    data = {"review_id": review.id, "kind": review.kind, "project_id": project_id, "group": review.group}
    body = json.dumps({"type": "review.opened", "timestamp": review.created_at.isoformat(), "data": data})
    moment = now()
    headers = {
        "webhook-id": review.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(hook.secret).sign(review.id, moment, body),
        "Content-Type": "application/json",
    }
    try:
        with httpx2.stream("POST", hook.url, content=body, headers=headers, timeout=_TIMEOUT) as response:
            response.raise_for_status()
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        log.warning("webhook failed: %s", type(error).__name__)
        return False
    return True
