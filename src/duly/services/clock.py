"""Keeps the store right when the clock is set back."""

from duly.core.records import CLOCK_SLACK, now
from duly.services.runtime import Runtime
from duly.store import queues


def catch_up(runtime: Runtime) -> None:
    """Runs that were scheduled in what is now the future keep only the wait that they were given. Keys whose grace has
    ended are revoked, so that no clock can revive them."""
    moment = now()
    with runtime.database.write() as session:
        queues.rewind(session, moment, moment + CLOCK_SLACK)
        session.revoke_expired_keys(moment)
