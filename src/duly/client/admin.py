"""`duly.groups`, `duly.keys`, `duly.tokens` and `duly.audit`."""

from duly.client.transport import Namespace, sends
from duly.schema import names, routes
from duly.schema import results as r


class Groups(Namespace):
    @sends(routes.GET_GROUP)
    def get(self, name: str = "default") -> r.GroupInfo:
        """One group, with its topics and chips."""

    @sends(routes.LIST_GROUPS)
    def list(self) -> r.GroupList:
        """Every group of the project."""


class Keys(Namespace):
    @sends(routes.CREATE_KEY)
    def create(
        self, role: names.KeyRole = "app", *, name: str | None = None, idempotency_key: str | None = None
    ) -> r.Key:
        """Make an "app", "admin" or "reviewer" key. Its `key` is shown this once."""

    @sends(routes.LIST_KEYS)
    def list(self) -> r.KeyList:
        """Every key of the project, without its secret."""

    @sends(routes.REVOKE_KEY, key_id="id")
    def revoke(self, key_id: str, *, idempotency_key: str | None = None) -> r.Key:
        """End a key, and the tokens that it made, at once."""

    @sends(routes.ROTATE_KEY, key_id="id")
    def rotate(self, key_id: str, *, grace_seconds: int = 3600, idempotency_key: str | None = None) -> r.Key:
        """Make a successor. The old key works for `grace_seconds` more."""

    @sends(routes.IDENTIFY)
    def verify(self) -> r.Identity:
        """Describe this client's credential, or raise AuthError."""


class Tokens(Namespace):
    @sends(routes.CREATE_TOKEN)
    def create(self, user_id: str, *, ttl_seconds: int = 900) -> r.Token:
        """A credential that acts for this user alone, to hand to their browser."""


class Audit(Namespace):
    @sends(routes.LIST_AUDIT)
    def list(
        self, *, user_id: str | None = None, action: str | None = None, limit: int = 20, cursor: str | None = None
    ) -> r.AuditList:
        """One page of the audit log, newest first."""
