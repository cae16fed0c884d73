"""The commit step: reconciles facts with what is stored, and writes them together with the run's new state."""

from collections import defaultdict

from duly.engine import queue
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.lessons import promotion
from duly.runs.admission import Admission
from duly.runs.job import Job
from duly.schema.records import Tombstone, Vectors
from duly.schema.run_items import Skips, dump
from duly.store.session import Session

_AT_ONCE = 200


def commit(job: Job) -> None:
    """A long input commits in parts, each with the run's progress, so that its cost stays linear."""
    while not _commit_part(job):
        pass


def _commit_part(job: Job) -> bool:
    run = job.run
    waiting = [at for at, item in enumerate(job.items) if item.kind != "message" and not item.committed]
    taken, whole = set(waiting[:_AT_ONCE]), len(waiting) <= _AT_ONCE
    last = whole and job.step == len(run.steps) - 1
    fresh = [job.items[at] for at in sorted(taken)]
    # Most facts are sentences that extraction has just embedded.
    vectors = [Vectors(row) for row in job.runtime.vectors.embed([item.text or "nothing" for item in fresh])]
    # Facts flow on to any later step. A request to forget is spent.
    following = [
        item.but(committed=True) if at in taken else item
        for at, item in enumerate(job.items)
        if not last and not (at in taken and item.kind != "fact")
    ]

    def decision(draft: Draft) -> tuple[Skips, list[str]]:
        skips = Skips(job.skips.entries)
        admission = Admission(job, draft, skips, fresh)
        made: dict[str, list[str]] = defaultdict(list, {origin: [] for origin in job.read})
        for item, vector in zip(fresh, vectors, strict=True):
            memory = admission.admit(item, vector)
            for origin in item.origins if item.chat and not item.again else ():
                made[origin] += [memory.id] if memory else []
        admission.trim_summaries()
        draft.plan.records += [
            Tombstone(user_id=run.user_id, id=origin, ids=ids, created_at=draft.plan.time)
            for origin, ids in made.items()
        ]
        outcome_ids = job.outcome_ids
        if draft.plan.edits or draft.plan.conflicts:
            outcome = draft.conclude(review_id=admission.review_id, question=admission.requests.question)
            outcome_ids = [*outcome_ids, outcome.id]
        elif admission.review_id:
            outcome_ids = [*outcome_ids, promotion.in_review(draft, admission.review_id, promotion.SUGGESTED).id]
        values = job.progress(
            step=job.step + whole, items=dump(following), skipped=skips.entries, outcome_ids=outcome_ids, error=None
        )

        def advance(session: Session) -> None:
            if last:
                queue.leave(session, run, "completed", **values)
            else:
                queue.update(session, run, **values)

        draft.effects.append(advance)
        return skips, outcome_ids

    job.skips, job.outcome_ids = decide(job.call, run.user_id, run.group, decision, signal="add", run_id=run.id)
    job.items, job.read = following, set()
    return whole
