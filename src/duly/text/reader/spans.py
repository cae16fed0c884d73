"""From the reader's probabilities for each token to whole passages."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_TOKEN_WEIGHT = 0.5  # Neighbouring tokens mostly repeat one opinion.


def likeliest(
    chances: NDArray[np.float64], begins: NDArray[np.float64], ends: NDArray[np.float64], may_cut: Sequence[bool]
) -> list[tuple[int, int, int]]:
    """The (label, first token, end token) of each passage, by Viterbi's algorithm.

    `chances` has a column for each label, of which the first is no passage. A passage must begin and end where the
    model expects it to, so a doubtful sentence is kept or dropped whole, and never loses its "not".
    """
    emitted = _TOKEN_WEIGHT * np.log(chances + 1e-9)
    marked = np.arange(chances.shape[1]) > 0
    opening, closing = (np.log(chance + 1e-9)[:, None] * marked for chance in (begins, ends))
    staying = np.log((1 - ends[:-1]) * (1 - begins[1:]) + 1e-9)[:, None] * marked
    score = emitted[0] + opening[0]
    steps = []
    for at in range(1, len(chances)):
        closed = score + closing[at - 1]
        stay, cut = score + staying[at - 1], closed.max() + opening[at]
        cuts = (cut > stay) & may_cut[at]
        steps.append((cuts, int(closed.argmax())))
        score = np.where(cuts, cut, stay) + emitted[at]
    label, end, found = int((score + closing[-1]).argmax()), len(chances), []
    for at, (cuts, earlier) in reversed(list(enumerate(steps, 1))):
        if cuts[label]:
            found.append((label, at, end))
            label, end = earlier, at
    return [span for span in [(label, 0, end), *reversed(found)] if span[0]]
