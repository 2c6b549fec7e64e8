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

_TAIL = 0.05
_WIDEST, _ZERO = 100, -101


def magnitudes(values: NDArray[Any]) -> NDArray[np.int64]:
    """The power of two just above each size. Unlike a quantile, it is known in any batch."""
    return np.where(values == 0, _ZERO, np.frexp(values)[1].clip(-_WIDEST, _WIDEST)).astype(
        np.int64
    )


class Ordinary(NamedTuple):
    """The magnitudes up to one past those of most people."""

    low: int
    high: int
    others: int  # people

    @staticmethod
    def of(question: Question, people: Mapping[int, float]) -> Ordinary | None:
        """None if nobody is outside. Only a logarithm makes a small value extreme."""
        sizes = sorted(people.keys() - {_ZERO})
        if not sizes:
            return None
        running = np.cumsum([people[size] for size in sizes])
        first, last = np.searchsorted(running, running[-1] * np.array([_TAIL, 1 - _TAIL]))
        low, high = sizes[first] - 1 if question.contrast == SHORTFALL else _ZERO, sizes[last] + 1
        others = sum(count for size, count in people.items() if not low <= size <= high)
        return Ordinary(low, high, round(others)) if others else None

    def holds(self, magnitude: Any) -> Any:
        return (self.low <= magnitude) & (magnitude <= self.high)

    def warning(self, question: Question, without: Finding) -> str | None:
        """For a pass, given the finding on the ordinary values alone."""
        if without.status != "fail" or without.value is None:
            return None
        small = f", or under {amount(2.0 ** (self.low - 1))}" if self.low != _ZERO else ""
        return (
            f"`{question.check.kind}` passes only with {counted(self.others, 'person', 'people')} "
            f"whose `{question.layout.audit.system.text}` is far from the others' "
            f"({amount(2.0**self.high)} or more in size{small}). Without them there is "
            f"{named(question, without.value)}. Are those values real?"
        )
