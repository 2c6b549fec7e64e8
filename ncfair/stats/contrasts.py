"""The ways to set the lower of two groups' figures against the higher."""

from __future__ import annotations

from fractions import Fraction
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T", Fraction, float)


class Contrast(NamedTuple):
    name: Literal["difference", "ratio", "odds_ratio"]
    noun: str
    # The argument that holds its limit, and its value for two groups that fare alike.
    argument: Literal["delta", "minimum", "maximum"]
    equal: int
    sign: int  # 1 where more is worse, -1 where less is

    def of(self, low: T, high: T) -> T | None:
        """None where it is undefined or, for odds, unbounded."""
        if self.name == "difference":
            return high - low
        if self.name == "ratio":
            return low / high if high else None
        return high * (1 - low) / (low * (1 - high)) if low and high != 1 else None


DIFFERENCE = Contrast("difference", "gap", "delta", 0, 1)
RATIO = Contrast("ratio", "ratio", "minimum", 1, -1)
ODDS_RATIO = Contrast("odds_ratio", "odds ratio", "maximum", 1, 1)
