"""How many decisions change when only a protected attribute's own features do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncfair.flow.gradients.base import Targets
from ncfair.flow.model_space import ModelSpace
from ncfair.models.structure import Floats

_MOST_CENTRES = 5


class Encoding(NamedTuple):
    """The axes that the group alone settles, and each group's values on them."""

    axes: NDArray[np.bool_]
    levels: Floats

    @staticmethod
    def of(points: Floats, codes: NDArray[Any]) -> Encoding:
        """A negative code is an unknown group."""
        known = points if codes.min(initial=0) >= 0 else points[codes >= 0]
        _, firsts, groups = np.unique(codes[codes >= 0], True, True)
        axes = (known == known[firsts][groups]).all(axis=0) & (known != known[:1]).any(axis=0)
        return Encoding(axes, known[firsts][:, axes])

    def reordered(self, order: Sequence[int]) -> Encoding:
        places = (self.axes.cumsum() - 1)[order][self.axes[order]]
        return Encoding(self.axes[order], self.levels[:, places])


def flips(land: ModelSpace, points: Floats, targets: Targets, encodings: Sequence[Encoding]) -> int:
    """The people for whom some other group of one attribute turns a right answer wrong, or back."""
    usable = [each for each in encodings if each.axes.any()]
    if not usable:
        return 0
    before, changed = land.standing(points, targets).errors, np.zeros(len(points), bool)
    for axes, levels in usable:
        moved = points.copy()
        for level in levels:
            moved[:, axes] = level
            changed |= land.standing(moved, targets).errors != before
    return int(changed.sum())


def flips_between_centres(
    land: ModelSpace, points: Floats, targets: Targets, basis: Floats, codes: NDArray[Any]
) -> int:
    """The same, on a leap from the own group's centre to another's along the free directions.

    The flow follows slopes, so it never crosses a flat stretch between the groups.
    """
    known, before = codes >= 0, land.standing(points, targets).errors
    centres = np.array([points[codes == x].mean(axis=0) for x in range(codes.max() + 1)])
    centres, changed = centres @ basis.T @ basis, np.zeros(len(points), bool)
    for centre in centres[np.argsort(-np.bincount(codes[known]))[:_MOST_CENTRES]]:
        moved = points + (centre - centres[codes]) * known[:, None]
        changed |= land.standing(moved, targets).errors != before
    return int(changed.sum())
