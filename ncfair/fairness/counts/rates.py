"""The rates that groups are compared on, and each group's rows to take them from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal, NamedTuple

from ncfair.fairness.counts.census import Census, Standing
from ncfair.fairness.counts.layout import Axis, Grouping
from ncfair.fairness.counts.tabulate import NOBODY, Key, Sums, add_to
from ncfair.ir.types import Type, spell
from ncfair.stats.intervals import Share

Mix = Mapping[tuple[Any, bool | None], Sums]
"""One group's rows by their outcome and by whether they are qualified."""


class Rate(NamedTuple):
    """The share with `outcome` among some rows or, among the `favored`, the share qualified."""

    measure: str
    title: str
    among: Literal["all", "qualified", "unqualified", "favored"]
    outcome: Any = True
    # What to call the count and what it is out of.
    headings: tuple[str, str] = ("Favorable", "People")

    @property
    def phrase(self) -> str:
        return self.title[0].lower() + self.title[1:]

    def why_undefined(self, weighted: bool) -> str:
        return {
            "all": "nobody has an outcome",
            "qualified": "nobody with an outcome is qualified",
            "unqualified": "nobody with an outcome is unqualified",
            "favored": "nobody got a favorable outcome and has a value for `qualified`",
        }[self.among] + ", apart from any rows of no weight" * weighted

    def hit(self, outcome: Any, qualified: bool | None) -> bool | None:
        """Whether such a row counts toward the rate. None: it is not among the rate's rows."""
        if outcome is None:
            return None
        if self.among == "favored":
            return qualified if outcome else None
        if self.among != "all" and qualified is not (self.among == "qualified"):
            return None
        return bool(outcome == self.outcome)

    def of(self, mix: Mix, census: Census) -> Share:
        sides: dict[bool | None, Sums] = {}
        for (outcome, qualified), sums in mix.items():
            add_to(sides, self.hit(outcome, qualified), sums)
        return census.share(sides.get(True, NOBODY), sides.get(False, NOBODY))


FAVORABLE = Rate("favorable_rate", "Favorable rate", "all")
TRUE_POSITIVE = Rate("true_positive_rate", "Favorable rate among the qualified", "qualified")
FALSE_POSITIVE = Rate("false_positive_rate", "Favorable rate among the unqualified", "unqualified")
PRECISION = Rate(
    "precision", "Share qualified among the favored", "favored", headings=("Qualified", "Favored")
)
FLAGGED = Rate("flagged_rate", "Flagged rate", "all", headings=("Flagged", "People"))


def outcome_rate(outcome: bool | int | str, type: Type) -> Rate:
    title = f"Rate of outcome {spell(outcome, type)}"
    return Rate("outcome_rate", title, "all", outcome, ("With outcome", "People"))


@dataclass
class Members:
    """One group in one stratum."""

    mix: dict[tuple[Any, bool | None], Sums] = field(default_factory=dict)
    # With the rows that lack something, so that blanks cannot make a group too small to judge.
    size: Sums = NOBODY
    weights_known: bool = True

    @property
    def with_outcome(self) -> Sums:
        known = (sums for (outcome, _), sums in self.mix.items() if outcome is not None)
        return reduce(Sums.plus, known, NOBODY)


def members(
    census: Census,
    grouping: Grouping,
    strata: Grouping,
    outcome: Axis | None,
    qualified: Axis | None,
) -> dict[Key, dict[Key, Members]]:
    """Each known stratum's known groups, in order."""
    found: dict[Key, dict[Key, Members]] = {}
    split = len(strata.axes) + 1
    for key, sums in census.everyone(*strata.axes, *grouping.axes, outcome, qualified).items():
        if key[0] is Standing.OUTSIDE or None in key[:-2]:
            continue
        group = found.setdefault(key[1:split], {}).setdefault(key[split:-2], Members())
        group.size = group.size.plus(sums)
        group.weights_known &= key[0] is Standing.USED or sums.weight > 0
        if key[0] is Standing.USED:
            group.mix[key[-2], key[-1]] = sums
    return {
        stratum: {group: found[stratum][group] for group in grouping.ordered(found[stratum])}
        for stratum in strata.ordered(found)
    }


def highest(shares: Iterable[tuple[Key, Share]]) -> Key | None:
    """The first of the groups with the highest rate, if any has one."""
    rates = {group: rate for group, share in shares if (rate := share.rate) is not None}
    return max(rates, key=rates.__getitem__, default=None)
