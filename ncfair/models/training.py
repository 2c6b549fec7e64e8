"""What a model keeps of its training rows, held against the rows that it is now given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ncfair.ir.nodes import Feature
from ncfair.models.runtime import Columns
from ncfair.models.structure import Floats, Structure, Tree, Trees
from ncfair.wording import amount

LEAST_ROWS, FIRST_TREES = 100, 5
_MANY_VALUES, _MANY_THRESHOLDS = 10, 3
# In a scaler's units, in which the training rows had a deviation or a range of 1.
_NARROWEST_RANGE, _WIDEST_DEVIATION = 0.08, 20
_COMMON, _LEAST_GAIN = 0.01, 0.01


def unit_warnings(
    structure: Structure, features: Sequence[Feature], columns: Columns
) -> Iterator[str]:
    """A share given for a percentage, or dollars for thousands, leaves a feature without effect."""
    for at, column in enumerate(structure.columns):
        name, type = features[column.feature]
        if column.table is not None or not type.is_number:
            continue
        values = columns[column.feature].astype(float)
        values = values[np.isfinite(values)]
        if len(np.unique(values)) >= _MANY_VALUES and (cause := _misfit(structure, at, values)):
            yield (
                f"The model is given `{name}` from {amount(values.min())} to "
                f"{amount(values.max())}, {cause}. Was it trained in other units? A `percent` "
                "column reads 12% as 0.12."
            )


def _misfit(structure: Structure, at: int, values: Floats) -> str | None:
    column = structure.columns[at]
    numbers = column(values)
    if column.affine[0] != 1 and column.affine[1] != 0:
        is_odd = np.ptp(numbers) < _NARROWEST_RANGE or numbers.std() > _WIDEST_DEVIATION
        return "which is far from what its scaler was fitted to" if is_odd else None
    if not isinstance(structure.body, Trees):
        return None
    tests = np.unique(
        np.concatenate(
            [x.threshold[(x.column == at) & (x.left >= 0)] for x in structure.body.trees]
        )
    )
    is_between = (tests >= np.nanmin(numbers)) & (tests < np.nanmax(numbers))
    if len(tests) < _MANY_THRESHOLDS or is_between.any():
        return None
    return "and none of its thresholds lies in that range"


def likely_blank(trees: Sequence[Tree], covers: Sequence[Floats], matrix: Floats) -> float | None:
    """A number that, taken for a blank, spreads these rows over the leaves as in training.

    `covers` are each node's weight in training, which in the first trees is about its rows.
    """

    def distance(rows: Floats) -> float:
        found = []
        for tree, cover in zip(trees, covers, strict=False):
            trained = cover * (tree.left < 0)
            given = np.bincount(tree.leaves(rows), minlength=len(cover)) / len(rows)
            found.append(np.abs(given - trained / (trained.sum() or 1)).sum() / 2)
        return float(np.mean(found))

    matrix = matrix.astype(np.float32).astype(float)
    ends = {0.0, *np.fmin.reduce(matrix).tolist(), *np.fmax.reduce(matrix).tolist()}
    common = [x for x in sorted(ends) if (matrix == x).mean(axis=0).max() >= _COMMON]
    as_blank = {x: distance(np.where(matrix == x, np.nan, matrix)) for x in common}
    best, as_given = min(as_blank, key=as_blank.__getitem__, default=None), distance(matrix)
    if best is None or as_blank[best] > min(as_given / 2, as_given - _LEAST_GAIN):
        return None
    return best
