"""From the judge's probabilities to verdicts. Harm comes first: what is not sure is asked about."""

from collections.abc import Sequence

from duly.schema.claims import Verdict
from duly.text.judge.model import Opinion


def verdict_on(
    opinion: Opinion, rivals: Sequence[Opinion], *, retire: float, ask: float, same: float
) -> Verdict | None:
    """`rivals` are the opinions on all the memories that were judged. None means that both stay true.

    Only the likeliest memory is retired. One that comes second is too often a bystander on the same subject.
    """
    leads = opinion.changed >= max(rival.changed for rival in rivals)
    if opinion.readable and opinion.replaced >= retire and leads:
        return Verdict.REPLACED
    if opinion.changed >= ask:
        return Verdict.DOUBTFUL
    if opinion.readable and opinion.same >= same:
        return Verdict.SAME
    return None
