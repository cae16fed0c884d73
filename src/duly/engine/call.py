"""One operation by one caller, and whose data it may touch."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

from duly.engine.runtime import Runtime, keyed_hash
from duly.schema.config import Config
from duly.schema.errors import AuthError, NotFoundError, forbidden
from duly.schema.records import SHARED, AuditRecord, IdempotencyRecord, MemoryRecord, Row, Stamp
from duly.schema.routes import Role
from duly.store.session import Session

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Caller:
    project_id: str
    role: Role
    credential: str  # A key's id, or a word for a caller that needs none.
    user_id: str | None = None
    epoch: str | None = None
    prompts: bool = False  # Whether it is the agent itself, whose recall must hold the policies.


class Call:
    def __init__(self, runtime: Runtime, caller: Caller, action: str = "") -> None:
        self.runtime = runtime
        self.caller = caller
        self.action = action
        self.project_id = caller.project_id
        self.once: tuple[str, str] | None = None  # The hashes of an idempotency key and of its request.
        self.masked = False  # Whether a secret was taken out of the request.
        self._config: Config | None = None

    @property
    def admin(self) -> bool:
        return self.caller.role is Role.admin

    @property
    def config(self) -> Config:
        if self._config is None:
            self.stamps(SHARED)
        assert self._config is not None
        return self._config

    def read(self) -> AbstractContextManager[Session]:
        _ = self.config  # Loaded first, so that no second connection is needed while this one is held.
        return self.runtime.database.read(self.project_id)

    def peek(self) -> AbstractContextManager[Session]:
        return self.runtime.database.peek(self.project_id)

    def write(self) -> AbstractContextManager[Session]:
        return self.runtime.database.write(self.project_id)

    def user(self, given: str | None) -> str:
        """The user whom a request is about, or SHARED for none."""
        if given and self.runtime.project(self.project_id).ignore_case:
            given = given.lower()
        if self.caller.user_id and given not in (None, self.caller.user_id):
            raise forbidden("A user token acts for its own user only.")
        return self.caller.user_id or given or SHARED

    def keyed(self, *parts: str) -> str:
        """A keyed hash that stands for text which is not kept."""
        return keyed_hash(self.runtime.project(self.project_id).salt, *parts)

    def stamps(self, user_id: str) -> dict[str, Stamp]:
        found, revision = self.runtime.request_path.stamps(self.project_id, user_id)
        self._config = self.runtime.project(self.project_id, revision).config
        stamps: dict[str, Stamp] = {user_id: (None, 0), **found}
        if user_id == self.caller.user_id and stamps[user_id][0] != self.caller.epoch:
            raise AuthError("This token's user has been erased.")
        return stamps

    def owned(self, record: type[R], what: str, row_id: str, user_id: str | None = None) -> R:
        """A row by its id. Another user's is reported as missing."""
        user = self.user(user_id)
        with self.peek() as session:
            row = session.rows(record).first(id=row_id)
        if row is None or (user and row.user_id != user):
            raise NotFoundError(f"There is no {what} with the id {row_id}.")
        return row

    def sees(self, memory: MemoryRecord) -> bool:
        """Policy text is hidden from user tokens, and lessons that are not approved from all but admins."""
        if self.admin or self.caller.role is Role.reviewer:
            return True
        topic = self.config.topics_of(memory.group).get(memory.topic)
        if topic is None or (topic.protected and self.caller.role is Role.user):
            return False
        return not topic.gated or memory.status == "active"

    def trail(
        self, user_id: str, result: str, ids: list[str], actor: str = "user", outcome_id: str | None = None
    ) -> list[Row]:
        """What commits with every write: an audit entry, and the record that makes a repeat harmless."""
        entry = AuditRecord(
            user_id=user_id,
            action=self.action,
            credential=self.caller.credential,
            actor=actor,
            outcome_id=outcome_id,
            ids=ids,
        )
        if self.once is None:
            return [entry]
        return [entry, IdempotencyRecord(user_id=user_id, id=self.once[0], request_hash=self.once[1], result=result)]
