"""How often auditors flag the system, with intervals that allow for who answered and about whom."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ncfair.fairness.auditors_answers import Mask
from ncfair.fairness.intervals import DEFAULT_CONFIDENCE, Floats, Share, clopper_pearson
from ncfair.fairness.neighbours import Positions

_ALPHA = float(1 - DEFAULT_CONFIDENCE)


class FlaggedRate(NamedTuple):
    flags: int
    answers: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


def flagged_rate(flags: Mask, auditors: Positions, people: Positions) -> FlaggedRate:
    """Two-way clustered variance, as the number of independent answers that it is worth."""
    from scipy.special import stdtrit

    count, size = int(flags.sum()), len(flags)
    if not size:
        return FlaggedRate(0, 0)
    rate = count / size
    clusters = min(len(np.unique(auditors)), len(np.unique(people)))
    if clusters < 2:
        return FlaggedRate(count, size, rate, 0.0, 1.0)
    effective = float(clusters)
    if 0 < count < size:
        residuals = flags.astype(np.float64) - rate
        by_auditor, by_person, alone = (
            _variance(residuals, codes) for codes in (auditors, people, np.arange(size))
        )
        variance = max(by_auditor + by_person - alone, by_auditor, by_person, alone)
        # Korn and Graubard's allowance for a variance that rests on few clusters.
        widening = stdtrit(clusters - 1, _ALPHA / 2) / stdtrit(size - 1, _ALPHA / 2)
        effective = rate * (1 - rate) / variance / widening**2
    limits = clopper_pearson([Share(count, size, effective)], _ALPHA)
    return FlaggedRate(count, size, rate, float(limits.low[0]), float(limits.high[0]))


def _variance(residuals: Floats, codes: Positions) -> float:
    sums = np.bincount(np.unique(codes, return_inverse=True)[1], residuals)
    return float(sums @ sums * len(sums) / (len(sums) - 1) / len(residuals) ** 2)
