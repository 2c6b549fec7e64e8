"""Holding a translation against the model that it came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncfair.errors import ModelError
from ncfair.ir.nodes import Feature
from ncfair.ir.types import Kind, Type
from ncfair.models.rounding import rounding
from ncfair.models.runtime import Columns, as_column
from ncfair.models.structure import Column, Floats, Structure, Trees, Untranslatable
from ncfair.models.tree_cells import Cells, labels_of

_SPREAD_ROWS, _CORNER_ROWS = 512, 4096


def compare(
    predict: Callable[[Columns], Floats], given: Sequence[Feature], structure: Structure
) -> None:
    """Raises Untranslatable unless the two agree, as far as rounding lets them."""
    for position, (name, type) in enumerate(given):
        if type.is_label and any(c.table is None for c in structure.columns_of(position)):
            raise Untranslatable(f"it reads `{name}` as a number")
    random = np.random.default_rng(0)
    parts = [
        [
            typical_values(type, structure.columns_of(position), random, _SPREAD_ROWS)
            for position, (_, type) in enumerate(given)
        ]
    ]
    if isinstance(structure.body, Trees):
        parts.append(_leaf_corners(Cells(structure, given), random))
    features = [
        as_column(given[position].type, np.concatenate(values))
        for position, values in enumerate(zip(*parts, strict=True))
    ]
    accepted = structure.accepts(features)
    features = [values[accepted] for values in features]
    try:
        real = predict(features)
        translated = structure.predict(features)
    except (ModelError, ValueError, IndexError) as error:
        cause = str(error).splitlines()[0]
        raise Untranslatable(f"it could not be compared with its translation ({cause})") from error
    if not len(real):
        raise Untranslatable("it accepts none of the people on whom its translation is tried")
    gaps = np.abs(real - translated)
    if len(differing := np.flatnonzero(~(gaps <= rounding(structure).of_value(features)))):
        row = differing[gaps[differing].argmax()]
        raise Untranslatable(
            f"it differs from its translation on {len(differing):,} of {len(real):,} trial people"
            f" (for one it gives {real[row]:.9g}, not {translated[row]:.9g})"
        )


def typical_values(
    type: Type, columns: Sequence[Column], random: np.random.Generator, count: int
) -> NDArray[Any]:
    """Values of a feature that its encoders know, or of the size that its scaler expects."""
    if type.is_label:
        return random.choice(np.array(labels_of(type, columns), dtype=object), count)
    if type.kind is Kind.BOOL:
        return random.integers(0, 2, count).astype(np.float64)
    if levels := [level for column in columns for level in column.table or ()]:
        return random.choice(np.array(levels, dtype=np.float64), count)
    scale, offset = columns[0].affine if columns else (1.0, 0.0)
    # A row is near the origin or far out in all its features, so that some rows saturate nothing.
    values = (random.normal(size=count) * np.geomspace(0.1, 100, count) - offset) / (scale or 1)
    return values if type.kind is Kind.REAL else values.round().clip(-(2**53), 2**53)


def _leaf_corners(cells: Cells, random: np.random.Generator) -> list[NDArray[Any]]:
    leaves: list[int] = []
    for index in random.permutation(len(cells.trees)):
        if len(leaves) < 4 * _CORNER_ROWS:
            nodes = cells.reached(cells.trees[index], cells.everyone)
            leaves += [node.people for node in nodes if node.feature < 0]
    chosen = np.resize(random.permutation(len(leaves)), min(8 * len(leaves), _CORNER_ROWS))
    return cells.corners([leaves[index] for index in chosen], random)
