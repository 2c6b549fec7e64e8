"""Whether something falls on one group by more than chance."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ncfair.fairness.counts.layout import Axis
from ncfair.fairness.counts.tabulate import NOBODY, Key, Sums
from ncfair.stats.intervals import Share, fisher_p_values
from ncfair.wording import percent

# A clean table must seldom be warned of, and a small difference hides little.
CHANCE, LEAST_GAP = 0.01, 0.1


class Groups(NamedTuple):
    axes: tuple[Axis, ...]
    phrase: Callable[[Key], str]


def uneven(by: Groups, cells: Mapping[Key, Sums], least_gap: float) -> str | None:
    """The group that is surely most unlike the rest, in its share of rows that end in true."""
    groups = sorted({key[:-1] for key in cells if None not in key})
    sides = [[cells.get((*x, side), NOBODY).rows for side in (True, False)] for x in groups]
    hits, total = sum(x for x, _ in sides), sum(map(sum, sides))
    pairs = [(Share(x, x + y), Share(hits - x, total - x - y)) for x, y in sides]
    sure = [
        (abs(own.less(rest)), own.less(rest), at)
        for at, ((own, rest), p_value) in enumerate(zip(pairs, fisher_p_values(pairs), strict=True))
        if p_value * len(pairs) < CHANCE and abs(own.less(rest)) >= least_gap
    ]
    if not sure:
        return None
    own, rest = (percent(x.count / x.total) for x in pairs[max(sure)[2]])
    return f"{own} of {by.phrase(groups[max(sure)[2]])}, against {rest} of the others"
