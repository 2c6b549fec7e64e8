"""Values far from the others, such as a 999999 for "unknown", that may decide a mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncfair.fairness.checks.groups.question import Question
from ncfair.fairness.checks.groups.roster import Roster
from ncfair.fairness.checks.groups.sheets import Sheet, judge
from ncfair.fairness.checks.groups.wording import named
from ncfair.findings import Finding
from ncfair.stats.contrasts import SHORTFALL
from ncfair.wording import counted

# A share of the people, and by how many magnitudes a value may lie beyond their edge.
_FENCES = ((0.05, 1), (0.25, 3))
# Monthly pay among salaries is nearer than that, and matters only where many have it.
_NEAR_BELOW, _NEAR_ABOVE, _MANY = 1, 2, 0.01
_WIDEST, _ZERO, _CODE = 100, -101, -102
_CODES = [-1, *(sign * (10**digits - 1) for digits in range(1, 10) for sign in (1, -1))]
_VALLEY, _CLUSTER, _LEAST_CLUSTER = 0.2, 0.05, 20
_CHANCE, _LEAST_SHIFT = 0.05, 0.25


def magnitudes(values: NDArray[Any]) -> NDArray[np.int64]:
    """The power of two just above each size. Unlike a quantile, it is known in any batch."""
    sizes: NDArray[np.int64] = np.frexp(values)[1].clip(-_WIDEST, _WIDEST).astype(np.int64)
    sizes[values == 0] = _ZERO
    sizes[np.isin(values, _CODES)] = _CODE
    return sizes


def _quantile(people: Mapping[int, float], share: float) -> int:
    sizes = sorted(people)
    running = np.cumsum([people[size] for size in sizes])
    return sizes[int(np.searchsorted(running, running[-1] * share))]


def _two_scales(question: Question, people: Mapping[int, float]) -> str | None:
    """Hourly or monthly pay beside annual: two humps, with next to nobody between them."""
    sized = {size: count for size, count in people.items() if size > _ZERO}
    if not sized:
        return None
    least = min(sized)
    counts = np.array([sized.get(size, 0) for size in range(least, max(sized) + 1)])
    for at in range(1, len(counts) - 1):
        lower, upper = counts[:at], counts[at + 1 :]
        below, above = int(lower.argmax()), at + 1 + int(upper.argmax())
        is_parted = counts[at] < _VALLEY * min(counts[below], counts[above]) and above - below > 2
        # However few the others are, no gap among these could reach the limit.
        is_unjudged = question.check.scale == "units" and 2.0 ** (least + at) <= question.limit
        many = max(_CLUSTER * counts.sum(), _LEAST_CLUSTER)
        if is_parted and lower.sum() >= many and (upper.sum() >= many or is_unjudged):
            return (
                f"`{question.layout.audit.system.text}` is below {2.0 ** (least + at - 1):g} for "
                f"{counted(round(lower.sum()), 'person', 'people')} and many times that for the "
                "others, as with hourly or monthly pay beside annual. No one limit suits both: "
                "bring them to one unit, or audit each with a `where`."
            )
    return None


class Ordinary(NamedTuple):
    """The magnitudes that are not far from those of most people, nor a code's."""

    low: int
    high: int
    others: int  # people

    @staticmethod
    def of(question: Question, people: Mapping[int, float]) -> Iterator[Ordinary]:
        """Each that leaves out more people than the last."""
        sized = {size: count for size, count in people.items() if size > _ZERO}
        if not sized:
            return
        high = min(_quantile(sized, 1 - share) + reach for share, reach in _FENCES)
        # Small values matter to a mean only if they are many, but one can move a mean logarithm.
        fences = _FENCES if question.contrast == SHORTFALL else _FENCES[1:]
        real = {size: count for size, count in people.items() if size != _CODE}
        low = max(_ZERO, *(_quantile(real, share) - reach for share, reach in fences))
        near = (
            max(low, _quantile(real, 0.25) - _NEAR_BELOW),
            min(high, _quantile(sized, 0.75) + _NEAR_ABOVE),
        )
        least = 0.0
        for first, last in ((low, high), near):
            others = sum(count for size, count in people.items() if not first <= size <= last)
            if others > least:
                yield Ordinary(first, last, round(others))
            least = others + _MANY * sum(people.values())

    def holds(self, magnitude: Any) -> Any:
        return (self.low <= magnitude) & (magnitude <= self.high)

    def warning(self, roster: Roster, passed: Finding, without: Sequence[Sheet]) -> str | None:
        """`without` are of the ordinary values alone. A pass that is only narrow gets none."""
        question, result = roster.question, judge(roster, without).result
        if result.verdict != "fail" or (worst := result.worst) is None or passed.value is None:
            return None
        gaps, pair = without[worst.panel].gaps, (worst.highest, worst.lowest)
        pairs = sum(math.comb(len(each.groups), 2) for each in without)
        value = float(question.contrast.shown(gaps.gap[pair]))
        if gaps.p_values()[pair] * pairs >= _CHANCE or passed.value > value * (1 - _LEAST_SHIFT):
            return None
        return (
            f"`{question.check.kind}` passes only with {counted(self.others, 'person', 'people')} "
            f"whose `{question.layout.audit.system.text}` is far from most people's, or like a "
            f"code such as 99 or -1. Without them there is {named(question, value)}. Sort the "
            "table by it, and see whether both ends are real."
        )


def distortion(
    roster: Roster,
    passed: Finding,
    people: Mapping[int, float],
    sheets_within: Callable[[Ordinary], Sequence[Sheet]],
) -> str | None:
    """A warning, if such values may be why it passed. `people` is by magnitude."""
    for ordinary in Ordinary.of(roster.question, people):
        if warning := ordinary.warning(roster, passed, sheets_within(ordinary)):
            return warning
    return _two_scales(roster.question, people)
