"""What a vote with no words does to the memories behind an answer."""

from dataclasses import replace

from duly.core import rank
from duly.services.answers import Answer
from duly.services.draft import Draft
from duly.services.undoing import withdraw_nudges

_PRAISE, _BLAME = 0.02, -0.1


def withdraw_vote(draft: Draft, answer: Answer, signal: str, *, amends: bool) -> None:
    """A judge has one vote on an answer. Once they say what was wrong, the bare vote's blame is lifted too."""
    if answer.key is None:
        return
    with draft.call.peek() as session:
        votes = session.feedback.find(user_id=answer.user_id, answer=answer.key, current=True)
        votes = [vote for vote in votes if signal == "clear" or (vote.signal == "score") == (signal == "score")]
        bare = [vote.id for vote in votes if not vote.wrote and (amends or vote.vote < 0)]
        earlier = session.outcomes.among("id", bare, user_id=answer.user_id)
    for outcome in earlier:
        draft.plan.records.append(withdraw_nudges(draft, outcome))
    if amends:
        draft.plan.records += [replace(vote, current=False) for vote in votes]


def cast_vote(draft: Draft, answer: Answer, vote: int) -> None:
    matched = answer.active(draft.view, answer.matched) if answer.user_id else []
    if vote > 0:
        for statement in matched:
            draft.plan.nudge(statement, "reinforced" if statement.user_id else None, confidence=_PRAISE)
    elif vote < 0:
        # Blaming every match alike would change no rank, so an unnamed vote falls on the best one.
        for statement in matched if answer.named else matched[:1]:
            known = draft.view.index(answer.user_id).doubts.get(statement.id, 0)
            doubts = known + draft.plan.doubts.get(statement.id, 0) + 1
            if doubts < rank.DEMOTE_AT or statement.pinned:
                draft.plan.nudge(statement, None, doubts=1)
            else:
                draft.plan.nudge(statement, "demoted", confidence=_BLAME, doubts=1)
            if doubts >= rank.ASK_AT and statement.user_id:
                draft.plan.contest(statement, None)
