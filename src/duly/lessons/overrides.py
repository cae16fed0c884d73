"""Private corrections that contradict a shared memory. Each holds for its own user at once, and all gather in one
review. The review holds none of their words: it finds them through their outcomes, so undo and erasure reach it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from duly.engine.draft import Draft
from duly.lessons import contradictions
from duly.schema.claims import Candidate, Claim, Verdict
from duly.schema.records import SHARED, MemoryRecord, OutcomeRecord, ReviewRecord, derived_id
from duly.store.session import Session
from duly.text.words import text_key


def behind(draft: Draft, claim: Claim) -> list[MemoryRecord]:
    """The shared memories behind the answer, less policies."""
    index, topics = draft.view.index(SHARED), draft.view.group.topics
    return [m for key in sorted(claim.shown) if (m := index.get(key)) and not topics[m.topic].protected]


def note(draft: Draft, claim: Claim, correction: MemoryRecord) -> str | None:
    """Mark the shared memories behind the answer that a correction makes false. Returns their review's id."""
    shown = behind(draft, claim)
    vectors = draft.view.index(SHARED).vectors(memory.id for memory in shown)
    candidates = [Candidate(memory, vectors[memory.id]) for memory in shown if memory.id in vectors]
    return mark(draft, correction, shown, draft.call.runtime.interpreter.judge(claim, candidates))


def mark(
    draft: Draft, correction: MemoryRecord, shown: Sequence[MemoryRecord], verdicts: Mapping[str, Verdict]
) -> str | None:
    """Verdicts come likeliest first. A memory with none keeps the mark that it has."""
    known = {memory.id for memory in shown}
    marked = draft.plan.current(correction).contests
    false = [key for key, verdict in verdicts.items() if key in known and verdict is Verdict.REPLACED]
    false += [key for key in marked if key in known and key not in verdicts]
    if (contests := sorted({*(key for key in marked if key not in known), *false})) != marked:
        draft.plan.annotate(correction, contests=contests)
    if not false:
        return None
    shared = next(memory for memory in shown if memory.id == false[0])
    review = ReviewRecord(
        user_id=SHARED, id=_review_id(draft, shared), group=shared.group, kind="correction", statement_id=shared.id
    )
    draft.effects.append(lambda session: session.reviews.add(review, on_conflict="skip"))
    return review.id


def _review_id(draft: Draft, shared: MemoryRecord) -> str:
    return derived_id(draft.call.project_id, "correction", draft.call.keyed(shared.id, shared.content))


def corrections(session: Session, review_id: str) -> list[OutcomeRecord]:
    """Each supporter's latest."""
    found = session.outcomes.find(order=("created_at",), review_id=review_id, user_id__ne=SHARED, undone_by=None)
    return list({outcome.user_id: outcome for outcome in found}.values())


def close_if_unsupported(session: Session, review_id: str, withdrawn: str | None = None) -> None:
    """`withdrawn` names an outcome that is about to stop supporting it."""
    if all(outcome.id == withdrawn for outcome in corrections(session, review_id)):
        session.reviews.delete(user_id=SHARED, id=review_id, kind="correction", status="open")


def private_copies(draft: Draft, shared: MemoryRecord) -> list[MemoryRecord]:
    with draft.call.peek() as session:
        ids = {edit["id"] for outcome in corrections(session, _review_id(draft, shared)) for edit in outcome.edits}
    return [m for m in draft.load(ids).values() if m.status == "active" and shared.id in m.contests]


def rule(draft: Draft, old: MemoryRecord, ruling: MemoryRecord) -> None:
    """A reviewer has confirmed `old`, or put `ruling` in its place. Private copies that disagree are now older."""
    with draft.call.peek() as session:
        review = session.reviews.first(user_id=SHARED, id=_review_id(draft, old), status="open")
    if review is None:
        return
    upheld = ruling.id == old.id
    losers = [copy.id for copy in private_copies(draft, old) if upheld or _disagrees(draft, copy, ruling)]
    draft.plan.annotate(ruling, contests=sorted({*draft.plan.current(ruling).contests, *losers}))
    draft.plan.records.append(replace(review, status="rejected" if upheld else "approved"))


def _disagrees(draft: Draft, copy: MemoryRecord, ruling: MemoryRecord) -> bool:
    if text_key(copy.content) == text_key(ruling.content):
        return False
    claim = replace(contradictions.claim_of(draft, ruling), shown=frozenset([copy.id]))
    verdict = draft.call.runtime.interpreter.judge(claim, [Candidate(copy, claim.vectors)]).get(copy.id)
    return verdict in (Verdict.REPLACED, Verdict.DOUBTFUL)


def reopen(draft: Draft, outcome: OutcomeRecord, reverted: Sequence[MemoryRecord]) -> None:
    """Undoing a reviewer's outcome takes its rulings back."""
    if outcome.user_id != SHARED or not outcome.review_id:
        return
    ids = {outcome.review_id, *(_review_id(draft, memory) for memory in reverted)}
    with draft.call.peek() as session:
        reviews = session.reviews.among("id", ids, user_id=SHARED, kind="correction")
    draft.plan.records += [replace(review, status="open") for review in reviews]
    for shared in (*reverted, *draft.load([review.statement_id or "" for review in reviews]).values()):
        others = [key for key, memory in draft.load(shared.contests).items() if not memory.user_id]
        draft.plan.annotate(shared, contests=others)
