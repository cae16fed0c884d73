"""All that one open store needs in one process."""

import hashlib
import hmac
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from duly.schema.config import Config
from duly.schema.errors import UnavailableError
from duly.schema.settings import Settings
from duly.search.cache import IndexCache
from duly.store.database import Database
from duly.store.opening import open_database
from duly.store.request_path import RequestPath
from duly.store.session import Session
from duly.text.embedder import make_embedder
from duly.text.interpreter import make_interpreter
from duly.text.llm.model import make_model
from duly.text.recent import RecentVectors
from duly.text.secrets import mask

REINDEXING = "reindexing"
_SAME_MODEL, _CHECK_SECONDS = 0.97, 300
_CLEAN_TEXTS = 100_000


def keyed_hash(key: str, *parts: str) -> str:
    return hmac.new(key.encode(), "\x00".join(parts).encode(), hashlib.sha256).hexdigest()[:40]


@dataclass(frozen=True)
class OpenProject:
    name: str
    ignore_case: bool
    salt: str
    config: Config
    revision: int


class Runtime:
    def __init__(self, settings: Settings, database: Database | None = None) -> None:
        self.settings = settings
        self.embedder = make_embedder(settings)
        self.vectors = RecentVectors(self.embedder)
        self.interpreter = make_interpreter(settings, self.vectors)  # Requests never wait for an LLM.
        self.model = make_model(settings)
        self.work_arrived = threading.Event()
        self.database = database or open_database(settings.store, settings.timeout)
        self.request_path = RequestPath(self.database)
        self.cache = IndexCache(self.database, settings.cache_bytes)
        self._projects: dict[str, OpenProject] = {}
        self._clean: set[int] = set()  # Hashes of texts with no secret. The texts themselves would outlive an erasure.
        self._vectors_checked_until = 0.0
        self._turns = [threading.RLock() for _ in range(64)]
        with self.database.write() as session:
            session.set_fact("secret", secrets.token_hex(32), keep=True)
            self._secret = session.fact("secret") or ""

    def close(self) -> None:
        self.database.close()

    def digest(self, *parts: str) -> str:
        """A hash that cannot be made or guessed without the store."""
        return keyed_hash(self._secret, *parts)

    def masked(self, stored: str) -> str:
        """Text on its way from the store to a prompt. It may have been stored before secrets were masked."""
        if self.settings.secrets != "mask" or hash(stored) in self._clean:
            return stored
        masked = mask(stored)
        if masked == stored:
            if len(self._clean) >= _CLEAN_TEXTS:
                self._clean.clear()
            self._clean.add(hash(stored))
        return masked

    @contextmanager
    def turn(self, project_id: str, user_id: str) -> Iterator[None]:
        """Lets one process's writes for a user queue instead of colliding. Correctness does not rest on it, so a write
        that has waited long enough goes ahead."""
        lock = self._turns[hash((project_id, user_id)) % len(self._turns)]
        taken = lock.acquire(timeout=self.settings.timeout)
        try:
            yield
        finally:
            if taken:
                lock.release()

    def project(self, project_id: str, revision: int = 0) -> OpenProject:
        """The project, at least as new as the revision."""
        known = self._projects.get(project_id)
        if known is None or known.revision < revision:
            with self.database.read() as session:
                [row] = session.projects(id=project_id)
                self.check_embedder(session)
            config = Config.model_validate(row.config)
            known = OpenProject(row.name, row.ignore_case, row.salt, config, row.revision)
            self._projects[project_id] = known
        return known

    def check_embedder(self, session: Session, dimensions: int | None = None) -> None:
        """Vector spaces are never mixed. The first vector written, with its `dimensions`, settles which."""
        stored = session.fact("embedder")
        if stored is None and dimensions:
            session.set_fact("embedder", f"{dimensions} {self.embedder.name}", keep=True)
            stored = session.fact("embedder")
        if stored == REINDEXING:
            raise UnavailableError("The store is being re-indexed; let `duly reindex` finish, or run it again.")
        size, _, name = (stored or "").partition(" ")
        if stored and (name != self.embedder.name or dimensions not in (None, int(size))):
            raise UnavailableError(
                f'The store holds vectors of "{name}" ({size} dimensions), which the embedder '
                f'"{self.embedder.name}" does not match; switch back, or run `duly reindex`.'
            )

    def check_vectors(self) -> None:
        """A server can put another model behind the same name. Now and then, a stored memory is embedded again."""
        if not self.settings.embedder_url or time.monotonic() < self._vectors_checked_until:
            return
        with self.database.peek() as session:
            sample = session.memories.any_with_vector()
        if sample and self.masked(sample[0]) == sample[0]:
            try:
                [vector] = self.embedder.embed([sample[0]])
            except UnavailableError:  # Whatever needs the embedder will say so.
                return
            if vector.shape != sample[1].shape or float(vector @ sample[1]) < _SAME_MODEL:
                raise UnavailableError(
                    f'The embeddings server now gives other vectors for "{self.embedder.name}" than the store has; '
                    "switch back, or run `duly reindex`."
                )
        self._vectors_checked_until = time.monotonic() + _CHECK_SECONDS
