"""Which memories a request such as "forget my address" or "change my desk to 12" names."""

import re
from collections.abc import Sequence

from duly.schema.claims import Candidate, Verdict
from duly.text.speech import split_facts
from duly.text.wording import other_people
from duly.text.words import content_stems, sentences

_LIST = re.compile(r",? and |; |,? but ")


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


def _covers(what: str, content: str) -> bool:
    """Whether the request touches every fact of a memory that may join several."""
    facts = [part for sentence in sentences(content) for fact in split_facts(sentence) for part in _LIST.split(fact)]
    return len(facts) < 2 or all(content_stems(fact) & content_stems(what) for fact in facts)
