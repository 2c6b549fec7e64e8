"""What intervals can say of a linear model or a network."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ncfair.ir.types import Kind
from ncfair.models.cells import labels_of
from ncfair.models.margins import Extent, Margins
from ncfair.models.structure import Dense, Floats

_MOST_LEVELS = 256
# Relative room for the rounding of the intervals' own arithmetic.
_WIDENING = 1e-12


class DenseShape:
    """The network over one box of features, in exact arithmetic."""

    def __init__(self, margins: Margins, body: Dense, box: Sequence[Extent]) -> None:
        self.body, self._columns = body, margins.structure.columns
        self._features, self._box = margins.features, box
        self.lows, self.highs = np.array([self._ends(at) for at in range(len(self._columns))]).T
        lows, highs = self.lows, self.highs
        self.sums: list[tuple[Floats, Floats]] = []  # each layer's, before its activation
        for weights, bias, activation in body.layers:
            lows, highs = _through(lows, highs, weights, bias)
            self.sums.append((lows, highs))
            if activation == "relu":
                lows, highs = np.maximum(lows, 0), np.maximum(highs, 0)
            elif activation != "identity":
                lows = np.full(len(bias), -1.0 if activation == "tanh" else 0.0)
                highs = np.ones(len(bias))

    def _ends(self, position: int) -> tuple[float, float]:
        column = self._columns[position]
        extent, (scale, offset) = self._box[column.feature], column.affine
        if column.table is None:
            numbers = np.array([extent.low, extent.high])
        else:
            numbers = np.array([*column.table.values(), column.default])
        numbers = numbers[~np.isnan(numbers)] * scale
        room = _WIDENING * (np.abs(numbers) + abs(offset))
        return float((numbers + offset - room).min()), float((numbers + offset + room).max())

    def moves(self, feature: int) -> list[Floats] | None:
        """The directions in which the columns go as a feature rises. None: too many to list."""
        own = {at: c for at, c in enumerate(self._columns) if c.feature == feature}
        type, extent = self._features[feature].type, self._box[feature]
        if all(column.table is None for column in own.values()):
            return [
                np.array([own[at].affine[0] if at in own else 0 for at in range(len(self.lows))])
            ]
        if type.is_label:
            levels: list[object] = [
                label
                for label in labels_of(type, [*own.values()])
                if extent.labels is None or label in extent.labels or type.kind is Kind.TEXT
            ]
        elif type.kind is not Kind.REAL and extent.high - extent.low < _MOST_LEVELS:
            levels = [*range(math.floor(extent.low), math.ceil(extent.high) + 1)]
        else:
            return None
        points = np.zeros((len(levels), len(self.lows)))
        for at, column in own.items():
            points[:, at] = column(np.array(levels, dtype=object))
        return list(np.diff(points[~np.isnan(points).any(axis=1)], axis=0))

    def slopes(self, direction: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest slope of each margin along a direction."""
        lows = highs = direction
        for (weights, _, activation), (least, most) in zip(
            self.body.layers, self.sums, strict=True
        ):
            lows, highs = _through(lows, highs, weights, 0.0)
            if activation != "identity":
                relu = activation == "relu"
                gentlest = (least > 0) * float(relu)
                steepest = (most > 0) * 1.0 if relu else 0.25 if activation == "sigmoid" else 1.0
                lows = np.minimum(lows * gentlest, lows * steepest)
                highs = np.maximum(highs * gentlest, highs * steepest)
        return lows, highs


def _through(
    lows: Floats, highs: Floats, weights: Floats, bias: Floats | float
) -> tuple[Floats, Floats]:
    ends = lows[:, None] * weights, highs[:, None] * weights
    least, most = np.minimum(*ends), np.maximum(*ends)
    return (
        least.sum(axis=0) + bias - _WIDENING * (np.abs(least).sum(axis=0) + np.abs(bias)),
        most.sum(axis=0) + bias + _WIDENING * (np.abs(most).sum(axis=0) + np.abs(bias)),
    )
