"""Which memories a request such as "forget my address" or "change my desk to 12" names."""

import re
from collections.abc import Sequence

from duly.core.reconcile import Candidate
from duly.core.records import Statement
from duly.language.speech import split_facts
from duly.language.wording import content_stems, other_people, sentences

_LIST = re.compile(r",? and |; |,? but ")


def named_by(what: str, candidates: Sequence[Candidate]) -> list[Statement]:
    """The statements that hold the words of `what`, and are about nobody else. Nearness alone names none."""
    asked = content_stems(what)
    needed = len(asked) if len(asked) < 4 else 0.7 * len(asked)
    return [
        statement
        for statement in (candidate.statement for candidate in candidates)
        if asked
        and len(asked & content_stems(statement.content)) >= needed
        and other_people(statement.content) <= other_people(what)
    ]


def covers(what: str, content: str) -> bool:
    """Whether the request touches every fact of a memory that may join several."""
    facts = [part for sentence in sentences(content) for fact in split_facts(sentence) for part in _LIST.split(fact)]
    return len(facts) < 2 or all(content_stems(fact) & content_stems(what) for fact in facts)
