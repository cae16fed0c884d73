"""From the judge's probabilities to verdicts. Harm comes first: what is not sure is asked about."""

from collections.abc import Sequence

from duly.schema.claims import Verdict
from duly.text.judge.model import Opinion

_A_RIVAL, _CERTAIN = 0.9, 0.98


def verdict_on(
    opinion: Opinion, rivals: Sequence[Opinion], *, retire: float, ask: float, same: float
) -> Verdict | None:
    """`rivals` are the opinions on all the memories that were judged. None means that both stay true.

    Where two memories both look replaced, one is often a bystander on the same subject. So a memory is retired only
    if it leads clearly, or if the judge is all but certain.
    """
    runner_up = max((rival.changed for rival in rivals if rival is not opinion), default=0)
    leads = runner_up < min(opinion.changed, _A_RIVAL)
    if opinion.readable and opinion.replaced >= (retire if leads else max(retire, _CERTAIN)):
        return Verdict.REPLACED
    if opinion.changed >= ask:
        return Verdict.DOUBTFUL
    if opinion.readable and opinion.same >= same:
        return Verdict.SAME
    return None
