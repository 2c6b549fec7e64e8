"""The verdict on the worst pair of groups, from plain counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ncfair.fairness import intervals
from ncfair.fairness.intervals import Share
from ncfair.findings import Verdict

_PAIRS_AT_ONCE = 1 << 16
# Weights are summed as floats but mean decimals, so a tie can be off by this much.
WEIGHT_ROUNDING = Fraction(1, 10**15)


class Pair(NamedTuple):
    """The lowest and the highest rate of one panel, by position, and their gap or ratio."""

    value: Fraction
    panel: int
    lowest: int
    highest: int


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    worst: Pair | None  # None: no two rates could be compared
    pairs: int
    # Whether every rate, and every panel's gap or ratio, is defined.
    complete: bool
    # With a confidence, limits for the true gap or ratio of the truly worst pair.
    low: float | None = None
    high: float | None = None


def compare(
    panels: Sequence[Sequence[Share]],
    limit: Fraction,
    *,
    ratio: bool = False,
    confidence: Fraction | None = None,
) -> Comparison:
    """Hold every gap to at most `limit` or, with `ratio`, every ratio to at least `limit`.

    A panel is one rate in one stratum, a share for each group. Only shares of one panel are
    compared. An undefined rate, or a panel without a pair, turns a pass into `inconclusive`.
    """
    found = [worst_pair(panel, index, ratio=ratio) for index, panel in enumerate(panels)]
    defined = [[share for share in panel if share.total] for panel in panels]
    complete = bool(panels) and all(found) and sum(map(len, defined)) == sum(map(len, panels))
    pairs = sum(math.comb(len(panel), 2) for panel in defined)
    if not any(found):
        return Comparison("inconclusive", None, pairs, complete)
    sign = -1 if ratio else 1
    worst = max(filter(None, found), key=lambda pair: sign * pair.value)
    low = high = None
    if confidence is None:
        weighted = defined[worst.panel][0].effective is not None
        fails = sign * (worst.value - limit) > weighted * WEIGHT_ROUNDING
        passes = not fails
    else:
        alpha = float(1 - confidence) / pairs
        ends = [_worst_ends(panel, alpha, ratio) for panel in defined if len(panel) > 1]
        low, high = map(min if ratio else max, zip(*ends, strict=True))
        fails, passes = (high < limit, low >= limit) if ratio else (low > limit, high <= limit)
    verdict: Verdict = "fail" if fails else "pass" if passes and complete else "inconclusive"
    return Comparison(verdict, worst, pairs, complete, low, high)


def worst_pair(panel: Sequence[Share], index: int = 0, *, ratio: bool = False) -> Pair | None:
    """None with fewer than two defined rates, or for a ratio where every rate is 0."""
    ranked = sorted((rate, at) for at, s in enumerate(panel) if (rate := s.rate) is not None)
    if len(ranked) < 2 or (ratio and not ranked[-1][0]):
        return None
    (least, lowest), (most, highest) = ranked[0], ranked[-1]
    return Pair(least / most if ratio else most - least, index, lowest, highest)


def _worst_ends(panel: Sequence[Share], alpha: float, ratio: bool) -> tuple[float, float]:
    """The worst lower end and the worst upper end among the intervals of all ordered pairs."""
    limits = intervals.score_limits(panel, alpha)
    combine, worst = (intervals.ratio, np.min) if ratio else (intervals.difference, np.max)
    equal = float(ratio)
    ends = []
    step = max(1, _PAIRS_AT_ONCE // len(panel))
    for start in range(0, len(panel), step):
        _, low, high = combine(limits.at(np.s_[start : start + step, None]), limits)
        for end in (low, high):
            np.fill_diagonal(end[:, start:], equal)
        ends.append((worst(low), worst(high)))
    low, high = worst(ends, axis=0)
    return float(low), float(high)
