"""`duly.groups`, `duly.keys`, `duly.tokens` and `duly.audit`."""

from duly.client.transport import Namespace
from duly.core import results as r
from duly.core import routes


class Groups(Namespace):
    def get(self, name: str = "default") -> r.GroupInfo:
        return self._send(routes.GET_GROUP, locals())

    def list(self) -> r.GroupList:
        return self._send(routes.LIST_GROUPS, {})


class Keys(Namespace):
    def create(self, role: str = "app", *, name: str | None = None, idempotency_key: str | None = None) -> r.Key:
        """Make an "app" or "admin" key. Its `key` is shown this once."""
        return self._send(routes.CREATE_KEY, locals())

    def list(self) -> r.KeyList:
        return self._send(routes.LIST_KEYS, {})

    def revoke(self, key_id: str, *, idempotency_key: str | None = None) -> r.Key:
        return self._send(routes.REVOKE_KEY, locals(), id=key_id, key_id=None)

    def rotate(self, key_id: str, *, grace_seconds: int = 3600, idempotency_key: str | None = None) -> r.Key:
        """Make a successor. The old key works for `grace_seconds` more."""
        return self._send(routes.ROTATE_KEY, locals(), id=key_id, key_id=None)

    def verify(self) -> r.Identity:
        """Describe this client's credential, or raise AuthError."""
        return self._send(routes.IDENTIFY, {})


class Tokens(Namespace):
    def create(self, user_id: str, *, ttl_seconds: int = 900) -> r.Token:
        """A credential that acts for this user alone, to hand to their browser."""
        return self._send(routes.CREATE_TOKEN, locals())


class Audit(Namespace):
    def list(self, *, user_id: str | None = None, limit: int = 20, cursor: str | None = None) -> r.AuditList:
        return self._send(routes.LIST_AUDIT, locals())
