"""Which memories a request such as "forget my address" or "change my desk to 12" names."""

import re
from collections.abc import Sequence

from duly.schema.claims import MAX_OFFERS, Candidate, Verdict
from duly.schema.records import Vector
from duly.text.wording import other_people
from duly.text.words import content_stems, sentences, terms

_LIST = re.compile(r",? and |; |,? but |, (?=(?:I|we)\b)")
_NEAR, _NEAR_BESIDE_NAMED, _AS_NEAR = 0.27, 0.4, 0.8  # Two cosines, and a share of the best one.


def named(what: str, candidates: Sequence[Candidate], said: str | None = None) -> dict[str, Verdict]:
    """The memories that hold the words of `what`, and are about nobody else. Nearness alone names none.

    `said` is the whole request, if it says more than `what`.
    """
    asked = content_stems(what)
    needed = len(asked) if len(asked) < 4 else 0.7 * len(asked)
    return {
        memory.id: Verdict.REPLACED if _covers(said or what, memory.content) else Verdict.DOUBTFUL
        for memory in (candidate.memory for candidate in candidates)
        if asked
        and len(asked & content_stems(memory.content)) >= needed
        and other_people(memory.content) <= other_people(what)
    }


def to_forget(what: str, vector: Vector, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
    """Those that are named, and as doubtful those that may be meant, as a beagle is by "my dog"."""
    found, asked = named(what, candidates), set(terms(what))

    def closeness(candidate: Candidate) -> float:
        shared = asked.intersection(terms(candidate.memory.content))
        return float(candidate.vectors.content @ vector) + 0.2 * len(shared) / max(1, len(asked))

    others = sorted(((closeness(c), c.memory.id) for c in candidates if c.memory.id not in found), reverse=True)
    least = max(_NEAR_BESIDE_NAMED if found else _NEAR, _AS_NEAR * others[0][0] if others else 0)
    return found | {key: Verdict.DOUBTFUL for close, key in others[:MAX_OFFERS] if close >= least}


def _covers(what: str, content: str) -> bool:
    """Whether the request touches every fact of a memory that may join several."""
    facts = [part for sentence in sentences(content) for part in _LIST.split(sentence)]
    return len(facts) < 2 or all(content_stems(fact) & content_stems(what) for fact in facts)
