"""Finds a stored reply by the question before it.

Some apps store a conversation turn by turn. "Last Friday, by train" then shares nothing with a search for the trip, but
the question that it answered does.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from duly.search import scores
from duly.search.index import ScopeIndex
from duly.search.ranking import Hit
from duly.text.words import is_question

_SHARE = 0.9  # Of the question's score.
_WITHIN = timedelta(minutes=30)


def with_replies(hits: Sequence[Hit], indexes: Sequence[ScopeIndex], doubts: Mapping[str, int]) -> list[Hit]:
    """The hits and the replies to those that are questions, best first."""
    found = {memory.id: (memory, score) for memory, score in hits}
    for question, score in (hit for hit in hits if is_question(hit[0].content)):
        for reply in filter(None, (index.stored_after(question) for index in indexes)):
            passed_on = _SHARE * score * scores.demotion(doubts.get(reply.id, 0))
            own = found[reply.id][1] if reply.id in found else 0
            if passed_on > own and reply.created_at - question.created_at < _WITHIN:
                found[reply.id] = reply, passed_on
    return sorted(found.values(), key=lambda hit: -hit[1])
