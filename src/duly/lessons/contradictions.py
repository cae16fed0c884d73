"""Which shared memories and other proposals a lesson contradicts."""

from collections.abc import Sequence
from contextlib import suppress

from duly.engine.draft import Draft
from duly.schema.claims import Candidate, Claim, Resolution, Verdict, resolve
from duly.schema.errors import UnavailableError
from duly.schema.records import SHARED, MemoryRecord
from duly.schema.scope import Selection
from duly.text.embedder import embed_memories
from duly.text.interpreter import make_interpreter


def claim_of(draft: Draft, lesson: MemoryRecord) -> Claim:
    [vectors] = embed_memories(draft.call.runtime.embedder, [(lesson.content, lesson.occasion)])
    return Claim(lesson.content, vectors, explicit=False, occasion=lesson.occasion)


def among_live(draft: Draft, lesson: MemoryRecord, *, with_llm: bool = False) -> Resolution:
    """The active memories that the lesson would replace, and those that it may. Policies are never among them."""
    runtime, claim = draft.call.runtime, claim_of(draft, lesson)
    topics = draft.view.group.topics
    selection: Selection = {name: {} for name, t in topics.items() if not (t.user_scoped or t.protected or t.summary)}
    candidates = _beside(lesson, draft.candidates(claim, SHARED, selection))
    memories = [candidate.memory for candidate in candidates]
    verdicts = runtime.interpreter.judge(claim, candidates)
    if with_llm and runtime.model and memories:
        with suppress(UnavailableError):  # A review does not wait for a model that is down.
            verdicts |= make_interpreter(runtime.settings, runtime.vectors, runtime.model).second_opinion(
                claim, memories
            )
    return resolve(memories, verdicts)


def among_proposals(draft: Draft, lesson: MemoryRecord, proposals: Sequence[Candidate]) -> list[MemoryRecord]:
    candidates = _beside(lesson, proposals)
    verdicts = draft.call.runtime.interpreter.judge(claim_of(draft, lesson), candidates) if candidates else {}
    return [c.memory for c in candidates if verdicts.get(c.memory.id) in (Verdict.REPLACED, Verdict.DOUBTFUL)]


def mark(draft: Draft, lesson: MemoryRecord) -> None:
    """For a lesson that goes live with no review. It replaces nothing, so what it contradicts is marked."""
    found = among_live(draft, lesson)
    for old in (*found.retire, *found.offer):
        draft.plan.contest(old, lesson)


def _beside(lesson: MemoryRecord, candidates: Sequence[Candidate]) -> list[Candidate]:
    """A lesson for one repository or path is an exception to a wider one, and does not contradict it."""

    def place(memory: MemoryRecord) -> object:
        return memory.group, memory.properties, sorted(memory.applies_to)

    return [c for c in candidates if c.memory.id != lesson.id and place(c.memory) == place(lesson)]
