"""Lower quantiles of the beta distribution. Importing SciPy's takes longer than a small audit."""

from __future__ import annotations

import math
from typing import Any

from ncfair.jit.kernel import kernel

# Four terms of Stirling's series are good to 1e-14 from here on.
_STIRLING_FROM = 16.0
_MOST_STEPS = 200
_LAST_STEP = 1e-7  # the next would be about its square
_MOST_TERMS = 1_000_000


@kernel
def fill_log_odds(a: Any, b: Any, tail: float, found: Any) -> None:
    """For each Beta(a, b), the log-odds below which it has `tail`, a half at most. -inf if a is 0.

    As log-odds, a quantile near 1 keeps its digits too.
    """
    for at in range(len(found)):
        found[at] = _log_odds(a[at], b[at], math.log(tail)) if a[at] > 1e-300 else -math.inf


@kernel
def _log_odds(a: float, b: float, log_tail: float) -> float:
    """Newton's method. The tail's logarithm is concave in the log-odds, so it cannot stray."""
    log_beta = _log_beta(a, b)
    # The start is the normal quantile, by Abramowitz and Stegun's formula 26.2.22.
    root, spread = math.sqrt(-2 * log_tail), math.sqrt(1 / a + 1 / b)
    score = root - (2.30753 + 0.27061 * root) / (1 + (0.99229 + 0.04481 * root) * root)
    odds = math.log(a / b) - max(score, 1.0) * spread
    for count in range(_MOST_STEPS):
        shared = math.log1p(math.exp(-abs(odds)))
        log_x, log_rest = min(odds, 0.0) - shared, min(-odds, 0.0) - shared
        tail_over_density = _fraction(a, b, math.exp(log_x)) / a
        reached = a * log_x + b * log_rest - log_beta + math.log(tail_over_density)
        step = (log_tail - reached) * tail_over_density
        # After the first step all go upward, until rounding is all that is left.
        if count and step <= 1e-15 * abs(odds):
            break
        odds += step
        if abs(step) < _LAST_STEP * min(spread, 1.0):
            break
    return odds


@kernel
def _fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        before = value
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value *= upper * lower
        if not abs(value - before) > 1e-15 * abs(value):
            break
    return value


@kernel
def _log_beta(a: float, b: float) -> float:
    """In a form whose terms do not cancel when one argument is far larger than the other."""
    shift = 0.0
    while min(a, b) < _STIRLING_FROM:
        a, b = min(a, b), max(a, b)
        shift += math.log(a + b) - math.log(a)
        a += 1
    powers = (a - 0.5) * math.log1p(b / a) + (b - 0.5) * math.log1p(a / b)
    series = _stirling(a) + _stirling(b) - _stirling(a + b)
    return shift + math.log(2 * math.pi / (a + b)) / 2 - powers + series


@kernel
def _stirling(x: float) -> float:
    y = 1 / (x * x)
    return (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y / 1680))) / x
