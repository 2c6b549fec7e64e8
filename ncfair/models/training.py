"""What a model keeps of its training rows, held against the rows that it is now given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ncfair.ir.nodes import Feature
from ncfair.models.runtime import Columns
from ncfair.models.structure import Floats, Structure, Trees
from ncfair.wording import amount

LEAST_ROWS = 100
_MANY_VALUES, _MANY_THRESHOLDS = 10, 3
# In a scaler's units, in which the training rows had a deviation or a range of 1.
_NARROWEST_RANGE, _WIDEST_DEVIATION = 0.08, 20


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
    if not np.nanmax(numbers) > np.nanmin(numbers):
        return None  # such as the indicator of a blank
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
