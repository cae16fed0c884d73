"""The little statistics that metrics need."""

import math
from collections.abc import Sequence

_Z = 1.96


def percentile(values: Sequence[float], share: float) -> float | None:
    return round(sorted(values)[math.ceil(share * len(values)) - 1], 2) if values else None


def difference(one: Sequence[float], other: Sequence[float]) -> tuple[float, tuple[float, float]]:
    """The difference of two means of values in 0..1, with Agresti and Caffo's 95% interval, which stays wide
    when samples are small or all alike."""
    adjusted = [((sum(arm) + 1) / (len(arm) + 2), len(arm) + 2) for arm in (one, other)]
    centre = adjusted[0][0] - adjusted[1][0]
    margin = _Z * math.sqrt(sum(mean * (1 - mean) / size for mean, size in adjusted))
    estimate = sum(one) / len(one) - sum(other) / len(other)
    return round(estimate, 4), (round(max(-1, centre - margin), 4), round(min(1, centre + margin), 4))
