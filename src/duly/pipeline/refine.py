"""The run that follows feedback when an LLM is set. It adds to the feedback's own outcome."""

from duly.core.reconcile import Claim, resolve
from duly.core.records import FeedbackRecord, OutcomeRecord, Statement
from duly.core.scope import Scope
from duly.language.llm import LlmInterpreter
from duly.pipeline.job import Job
from duly.services import learning, outcomes, queue
from duly.services.commit import decide
from duly.services.draft import Draft


def refine(job: Job) -> None:
    run = job.run

    def decision(draft: Draft) -> None:
        with job.call.peek() as session:
            outcome = session.outcomes.first(user_id=run.user_id, id=run.outcome_ids[0])
            feedback = session.feedback.first(user_id=run.user_id, id=run.outcome_ids[0])
        skipped = []
        if outcome and feedback and outcome.refinable and job.llm:
            draft.plan.outcome_id = outcome.id
            draft.plan.conflicts.update(outcome.conflicts)
            draft.plan.successors.update(outcome.successors)
            _settle(job, draft, outcome, feedback)
            _infer(job, draft, job.llm, feedback)
            if draft.plan.edits or draft.plan.conflicts != outcome.conflicts:
                outcomes.amend(draft, outcome)
        else:
            skipped = [{"reason": "A person settled or undid it first." if job.llm else "This worker has no model."}]
        values = job.progress(step=1, skipped=skipped, error=None)
        draft.effects.append(lambda session: queue.leave(session, run, "completed", **values))

    decide(job.call, run.user_id, run.group, decision, signal="refine", run_id=run.id)


def _settle(job: Job, draft: Draft, outcome: OutcomeRecord, feedback: FeedbackRecord) -> None:
    """Settle unpinned conflicts and find missed ones. The user's words stay as they are."""
    index, plan = draft.view.index(job.run.user_id), draft.plan
    said = {feedback.text.get(field, "").strip() for field in ("correction", "answer", "comment")}
    written = (index.get(edit["id"]) for edit in outcome.edits if edit["action"] == "created")
    new = next((statement for statement in written if statement and statement.content in said), None)
    if new is None or not (vectors := index.vectors([new.id]).get(new.id)):
        return
    query = job.runtime.local.recent.embed([new.occasion])[0] if new.occasion else None
    claim = Claim(new.content, vectors, True, new.occasion, query)
    selection = learning.rivals(draft, Scope.of(new), job.run.properties)
    found = draft.candidates(claim, new.user_id, selection, [*outcome.conflicts, *feedback.cited])
    candidates = [c for c in found if c.statement.id != new.id and c.statement.said_at <= new.said_at]
    resolution = resolve(candidates, job.judge(claim, candidates))
    judged: list[Statement] = [c.statement for c in candidates if not c.statement.pinned]
    for old in judged:
        plan.conflicts.pop(old.id, None)
        plan.successors.pop(old.id, None)
    plan.annotate(new, contests=[key for key in new.contests if key in plan.conflicts])
    resolution.same = new
    learning.learn(draft, claim, Scope.of(new), resolution)


def _infer(job: Job, draft: Draft, llm: LlmInterpreter, feedback: FeedbackRecord) -> None:
    before, after = feedback.text.get("output"), feedback.text.get("edited_output")
    if before and after and (preference := llm.infer(before, after)):
        styled = "ResponseStyle" in draft.view.group.topics
        topic = "ResponseStyle" if styled else draft.view.default_topic(job.run.properties)
        scope = learning.scope_for(draft, topic, job.run.properties)
        if scope.user_id and not draft.with_text(scope, preference):
            draft.plan.contest(draft.create(scope, preference, status="proposed", reworded=True), None)
