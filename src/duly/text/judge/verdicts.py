"""From the judge's probabilities to verdicts. Harm comes first: what is not sure is asked about."""

from collections.abc import Sequence

from duly.schema.claims import Verdict
from duly.text.judge.model import Opinion

# The memories compete. One is retired beside a likelier one only if its odds are at least this share of that one's,
# or if it is all but certain.
_RIVAL_ODDS, _CERTAIN = 0.6, 0.98


def odds(chance: float) -> float:
    return chance / max(1 - chance, 1e-6)


def verdict_on(
    opinion: Opinion, rivals: Sequence[Opinion], *, retire: float, ask: float, same: float
) -> Verdict | None:
    """`rivals` are the opinions on all the memories that were judged. None means that both stay true."""
    best = max(odds(rival.changed) for rival in rivals)
    leads = odds(opinion.changed) >= _RIVAL_ODDS * best or opinion.replaced >= _CERTAIN
    if opinion.readable and opinion.replaced >= retire and leads:
        return Verdict.REPLACED
    if opinion.changed >= ask:
        return Verdict.DOUBTFUL
    if opinion.readable and opinion.same >= same:
        return Verdict.SAME
    return None
