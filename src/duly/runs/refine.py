"""The run that follows feedback when an LLM is set. Its verdicts amend the feedback's own outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from duly.engine import outcomes, queue, reconcile, tombstones
from duly.engine.commit import decide
from duly.engine.draft import Draft
from duly.lessons import overrides
from duly.runs.job import Job
from duly.schema.claims import Claim, Verdict, resolve
from duly.schema.records import FeedbackRecord, MemoryRecord, OutcomeRecord
from duly.schema.scope import Scope
from duly.text.embedder import embed_memories

_SETTLED = "A person settled or undid it first."


def refine(job: Job) -> None:
    run = job.run

    def decision(draft: Draft) -> None:
        with job.call.peek() as session:
            outcome = session.outcomes.first(user_id=run.user_id, id=run.outcome_ids[0])
            feedback = session.feedback.first(user_id=run.user_id, id=run.outcome_ids[0])
        skipped = []
        if outcome and feedback and outcome.refinable and job.runtime.model:
            draft.plan.outcome_id = outcome.id
            draft.plan.conflicts.update(outcome.conflicts)
            draft.plan.successors.update(outcome.successors)
            restored, review_id = [], outcome.review_id
            held = draft.view.index(run.user_id).get(run.steps[0].get("memory_id") or "")
            if held and (claim := _claim(job, held, outcome, feedback)):
                restored = _judge_again(job, draft, outcome, held, claim)
                review_id = _judge_shared(job, draft, outcome, held, claim)
            _infer(job, draft, feedback)
            if draft.plan.edits or draft.plan.conflicts != outcome.conflicts or review_id != outcome.review_id:
                _amend(draft, replace(outcome, review_id=review_id), feedback, restored)
        else:
            skipped = [{"reason": _SETTLED if job.runtime.model else "This worker has no model."}]
        values = job.progress(step=1, skipped=skipped, error=None)
        draft.effects.append(lambda session: queue.leave(session, run, "completed", **values))

    decide(job.call, run.user_id, run.group, decision, signal="refine", run_id=run.id)


def _judge_again(job: Job, draft: Draft, outcome: OutcomeRecord, held: MemoryRecord, claim: Claim) -> list[str]:
    """Restore what was wrongly retired, retire what was missed, and settle unpinned conflicts. The user's words stay
    as they are, and so does a memory on which the LLM gives no verdict. Returns the ids of those restored."""
    selection = reconcile.rivals(draft, Scope.of(held), job.run.properties)
    near = (candidate.memory for candidate in draft.candidates(claim, held.user_id, selection))
    # If the local judge took the correction for a repeat, `held` is older, and is judged again like any other.
    active = [old for old in near if old.said_at <= outcome.created_at]
    ids = [edit["id"] for edit in outcome.edits if edit["action"] == "superseded"]
    retired = [old for old in draft.load(ids).values() if old.superseded_by == held.id]
    verdicts = job.interpreter.second_opinion(claim, [*retired, *active])

    restored = [old for old in retired if verdicts.get(old.id, Verdict.REPLACED) is not Verdict.REPLACED]
    _restore(draft, restored, held)
    _drop_conflicts(draft, held, verdicts)
    resolution = resolve([*active, *map(draft.plan.current, restored)], verdicts)
    mistaken = verdicts.get(held.id, Verdict.SAME) is not Verdict.SAME
    resolution.same = None if mistaken else held
    reconcile.learn(draft, claim, Scope.of(held), resolution)
    return [old.id for old in restored]


def _judge_shared(job: Job, draft: Draft, outcome: OutcomeRecord, held: MemoryRecord, claim: Claim) -> str | None:
    """Whether the correction overrides a shared memory behind the answer. Returns the review that it supports."""
    if not (shown := overrides.behind(draft, claim)):
        return outcome.review_id
    review_id = overrides.mark(draft, held, shown, job.interpreter.second_opinion(claim, shown))
    if (earlier := outcome.review_id) and earlier != review_id:
        draft.effects.append(lambda session: overrides.close_if_unsupported(session, earlier, outcome.id))
    return review_id


def _claim(job: Job, held: MemoryRecord, outcome: OutcomeRecord, feedback: FeedbackRecord) -> Claim | None:
    """The correction again. There is none if its text has been erased, or its memory edited."""
    said = [text.strip() for field in ("correction", "answer", "comment") if (text := feedback.text.get(field))]
    stored = held.source.get("outcome_id") == outcome.id
    if not said or (stored and held.content not in said):
        return None
    with job.call.peek() as session:
        receipt = session.receipts.first(id=feedback.receipt_id) if feedback.receipt_id else None
    text, occasion = held.content if stored else said[0], receipt.occasion if receipt else None
    [vectors] = embed_memories(job.runtime.embedder, [(text, occasion)])
    output = feedback.text.get("output") or (receipt.output if receipt else None)
    shown = frozenset((*outcome.conflicts, *feedback.cited))
    return Claim(text, vectors, True, occasion, output, shown, said_at=outcome.created_at)


def _restore(draft: Draft, restored: Sequence[MemoryRecord], successor: MemoryRecord) -> None:
    """The successor gives back what it inherited from them."""
    if not restored:
        return
    for old in restored:
        draft.change(old, "restored", status="active", superseded_by=None)
    buried = [tombstones.gone(draft.call, old).id for old in restored]
    draft.effects.append(lambda session: session.tombstones.delete_among("id", buried, user_id=successor.user_id))
    still = [key for key in successor.supersedes if key not in {old.id for old in restored}]
    draft.plan.annotate(successor, supersedes=still)
    reconcile.name_subject(draft, successor)
    if successor.slot and any(old.slot == successor.slot for old in restored):
        draft.plan.annotate(successor, slot=None)
    if successor.applies_to and not still:
        draft.change(successor, "updated", applies_to=[])


def _drop_conflicts(draft: Draft, successor: MemoryRecord, verdicts: Mapping[str, Verdict]) -> None:
    """Those that the LLM has judged. Whatever it doubts is offered anew."""
    plan, index = draft.plan, draft.view.index(successor.user_id)
    for key in verdicts:
        if (old := index.get(key)) and not old.pinned:
            plan.conflicts.pop(key, None)
            plan.successors.pop(key, None)
    plan.annotate(
        successor, contests=[key for key in successor.contests if key not in verdicts or key in plan.conflicts]
    )


def _amend(draft: Draft, outcome: OutcomeRecord, feedback: FeedbackRecord, restored: Collection[str]) -> None:
    """A memory that was retired and restored is as it was, so the outcome lists neither change."""
    plan = draft.plan
    plan.edits = [edit for edit in plan.edits if edit["id"] not in restored]
    kept = [edit for edit in outcome.edits if edit["id"] not in restored]
    amended = outcomes.amend(draft, replace(outcome, edits=kept))
    stale = [edit["id"] for edit in amended.edits if edit["action"] == "superseded" and edit["id"] in feedback.cited]
    plan.records.append(replace(feedback, stale=stale))


def _infer(job: Job, draft: Draft, feedback: FeedbackRecord) -> None:
    before, after = feedback.text.get("output"), feedback.text.get("edited_output")
    if before and after and (preference := job.interpreter.infer(before, after)):
        styled = "ResponseStyle" in draft.view.group.topics
        topic = "ResponseStyle" if styled else draft.view.default_topic(job.run.properties)
        scope = reconcile.scope_for(draft, topic, job.run.properties)
        if scope.user_id and not draft.with_text(scope, preference):
            draft.plan.contest(draft.create(scope, preference, status="proposed", reworded=True), None)
