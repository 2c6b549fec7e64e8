"""A few values far from all others, such as a 999999 for "unknown", that may decide a mean."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncfair.fairness.checks.groups.question import Question
from ncfair.fairness.checks.groups.wording import named
from ncfair.findings import Finding
from ncfair.stats.contrasts import SHORTFALL
from ncfair.wording import amount, counted

# A share of the people, and by how many magnitudes a value may lie beyond their edge.
_FENCES = ((0.05, 1), (0.25, 3))
_WIDEST, _ZERO = 100, -101


def magnitudes(values: NDArray[Any]) -> NDArray[np.int64]:
    """The power of two just above each size. Unlike a quantile, it is known in any batch."""
    return np.where(values == 0, _ZERO, np.frexp(values)[1].clip(-_WIDEST, _WIDEST)).astype(
        np.int64
    )


def _quantile(people: Mapping[int, float], share: float) -> int:
    sizes = sorted(people)
    running = np.cumsum([people[size] for size in sizes])
    return sizes[int(np.searchsorted(running, running[-1] * share))]


class Ordinary(NamedTuple):
    """The magnitudes that are not far from those of most people."""

    low: int
    high: int
    others: int  # people

    @staticmethod
    def of(question: Question, people: Mapping[int, float]) -> Ordinary | None:
        """None if nobody is outside."""
        sized = {size: count for size, count in people.items() if size != _ZERO}
        if not sized:
            return None
        high = min(_quantile(sized, 1 - share) + reach for share, reach in _FENCES)
        # Small values matter to a mean only if they are many, but one can move a mean logarithm.
        fences = _FENCES if question.contrast == SHORTFALL else _FENCES[1:]
        low = max(_ZERO, *(_quantile(people, share) - reach for share, reach in fences))
        others = sum(count for size, count in people.items() if not low <= size <= high)
        return Ordinary(low, high, round(others)) if others else None

    def holds(self, magnitude: Any) -> Any:
        return (self.low <= magnitude) & (magnitude <= self.high)

    def warning(self, question: Question, without: Finding) -> str | None:
        """For a pass, given the finding on the ordinary values alone."""
        if without.status != "fail" or without.value is None:
            return None
        system, usual = question.layout.audit.system.text, f"under {amount(2.0**self.high)}"
        usual = usual if self.low == _ZERO else f"from {amount(2.0 ** (self.low - 1))} to {usual}"
        return (
            f"`{question.check.kind}` passes only with {counted(self.others, 'person', 'people')} "
            f"whose `{system}` is far from the others', which are {usual} in size. Without them "
            f"there is {named(question, without.value)}. Are those values real?"
        )
