"""Threads that work off the queue, and others that renew leases, tend the store and send webhooks."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Self

from duly.engine.runtime import Runtime
from duly.erasure import redaction
from duly.lessons import webhook
from duly.maintenance import health, retention
from duly.runs import runner
from duly.runs.job import Job
from duly.schema.errors import DulyError, place_of
from duly.schema.records import new_id, now

log = logging.getLogger("duly.worker")
_IDLE_SECONDS = 0.5
_GRACE_SECONDS = 10


class Worker:
    """Works from entry to exit. On exit it finishes the runs in hand, or after a grace leaves them to others."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._id = new_id()
        self._stopping = threading.Event()
        self._held: set[Job] = set()
        count = runtime.settings.workers
        targets = [*[self._work] * count, self._tend, self._maintain, self._announce] if count else []
        self._threads = [threading.Thread(target=target, name="duly-worker", daemon=True) for target in targets]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._runtime.work_arrived.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        while not self._stopping.is_set():
            with self._surviving(pause=_IDLE_SECONDS):
                if job := runner.claim(self._runtime):
                    self._held.add(job)
                    try:
                        runner.work(job)
                    finally:
                        self._held.remove(job)
                elif self._runtime.work_arrived.wait(_IDLE_SECONDS) and not self._stopping.is_set():
                    self._runtime.work_arrived.clear()

    def _announce(self) -> None:
        while not self._stopping.wait(2 * _IDLE_SECONDS):
            with self._surviving():
                while not self._stopping.is_set() and webhook.deliver(self._runtime):
                    pass

    def _maintain(self) -> None:
        """The first pass waits, so that a short script does not pay for one."""
        while not self._stopping.wait(min(self._runtime.settings.prune_seconds, 60)):
            with self._surviving():
                redaction.scrub(self._runtime, wait=False)
                if retention.is_due(self._runtime):
                    log.info("pruned: %s", dict(retention.prune(self._runtime)))

    def _tend(self) -> None:
        lease = self._runtime.settings.lease_seconds
        while True:
            with self._surviving():
                health.beat(self._runtime, self._id)
                health.follow_clock(self._runtime)
                for job in list(self._held):
                    with self._runtime.database.write(job.call.project_id) as session:
                        renewed = {"due_at": now() + timedelta(seconds=lease), "updated_at": now()}
                        session.runs.update(renewed, id=job.run.id, attempt=job.run.attempt, status="running")
            if self._stopping.wait(lease / 3):
                break
        with suppress(DulyError):
            health.beat(self._runtime, self._id, alive=False)

    @contextmanager
    def _surviving(self, pause: float = 0) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning("worker fault: %s", error.detail if isinstance(error, DulyError) else place_of(error))
            self._stopping.wait(pause)
