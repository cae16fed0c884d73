"""Claims a run and takes it through its steps."""

import logging
import random
from dataclasses import replace
from datetime import timedelta

from pydantic import TypeAdapter

from duly.engine import queue
from duly.engine.runtime import Runtime
from duly.runs.buffer import buffer, expire
from duly.runs.commit import commit
from duly.runs.extract import extract
from duly.runs.job import Job
from duly.runs.refine import refine
from duly.runs.transform import transform
from duly.schema import tracing
from duly.schema.config import Buffer, Step, Transform
from duly.schema.errors import DulyError, place_of
from duly.schema.records import now
from duly.store import queues
from duly.store.session import Session
from duly.text.llm.model import ModelError

log = logging.getLogger("duly.worker")
_STEPS: TypeAdapter[list[Step]] = TypeAdapter(list[Step])
_LONGEST_PAUSE = 300
_LONGEST_WAIT = timedelta(days=1)


def claim(runtime: Runtime) -> Job | None:
    with runtime.database.peek() as session:
        if not queues.any_due(session, now()):
            return None
    with runtime.database.write() as session:
        if not (found := queues.next_due(session, now())):
            return None
        project_id, run = found
        lease = now() + timedelta(seconds=runtime.settings.lease_seconds)
        attempt, tries = run.attempt + 1, run.tries + 1
        queue.update(Session(session.connection, project_id), run, attempt=attempt, tries=tries, due_at=lease)
    return Job(runtime, project_id, replace(run, attempt=attempt, tries=tries))


def work(job: Job) -> None:
    """If the store fails too, the lease runs out and the run is claimed again."""
    try:
        try:
            with tracing.continuing(job.run.traceparent), tracing.span("invoke_workflow", job.run.group) as span:
                span.set_attribute("duly.run.id", job.run.id)
                _advance(job)
                span.set_attributes({f"gen_ai.usage.{key}": n for key, n in job.usage.items() if key != "requests"})
        except queue.Fenced:
            raise
        except Exception as error:
            _fail(job, error)
    except queue.Fenced:
        log.info("run lost its lease", extra={"run_id": job.run.id})


def _advance(job: Job) -> None:
    run = job.run
    if run.status == "in_buffer":
        return expire(job)
    if run.tries > job.runtime.settings.max_attempts:
        raise DulyError("Its worker stopped before finishing it, time and again.")
    if run.input_type == "feedback":
        return refine(job)
    for step in _STEPS.validate_python(run.steps)[job.step :]:
        if isinstance(step, Transform):
            transform(job, step)
        elif isinstance(step, Buffer):
            if not buffer(job, step):
                return
        elif step.type == "extract":
            extract(job)
        else:
            commit(job)
        job.step += 1


def _fail(job: Job, error: Exception) -> None:
    """Keep the progress made, and try again later or give up. Only Duly's own errors are free of users' text."""
    run, settings = job.run, job.runtime.settings
    reason = error.detail if isinstance(error, DulyError) else f"It met an unexpected {place_of(error)}."
    log.warning("run attempt failed: %s", reason, extra={"run_id": run.id})
    with job.call.write() as session:
        session.lock(run.user_id)
        stored = session.runs.first(user_id=run.user_id, id=run.id, attempt=run.attempt, status=run.status)
        if stored is None:
            raise queue.Fenced
        # A commit may have landed although its answer was lost, and then the stored state is the newer.
        values = job.progress(error=reason) if stored.step <= job.step else {"error": reason}
        asked = error.wait if isinstance(error, ModelError) else None
        # A provider that says when to come back has not failed, unless it has been saying so for a day.
        tries = run.tries - (asked is not None and now() - run.created_at < _LONGEST_WAIT)
        if run.status == "running" and tries >= settings.max_attempts:
            queue.leave(session, run, "failed", **values)
        else:
            due_at = now() + _pause(error, run.tries, settings.retry_seconds)
            queue.update(session, run, **values, attempt=run.attempt + 1, tries=tries, due_at=due_at)


def _pause(error: Exception, tries: int, first: float) -> timedelta:
    if isinstance(error, ModelError) and error.wait is not None:
        return timedelta(seconds=min(max(error.wait, first), _LONGEST_WAIT.total_seconds()))
    if isinstance(error, ModelError) and error.model_status == 429:
        first *= 20  # Providers count their limits by the minute.
    return timedelta(seconds=min(_LONGEST_PAUSE, first * 2 ** min(tries - 1, 20) * random.uniform(1, 1.25)))
