"""How far a real model's floating-point arithmetic may take it from its translation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ncfair.models.structure import Dense, Floats, Mixture, Structure, Trees


class Rounding(NamedTuple):
    """Each score is within `|columns| @ slopes + floor` of exact, and the link adds `link`."""

    slopes: Floats
    floor: float
    link: float

    def of_value(self, matrix: Floats) -> Floats:
        """No link is steeper than 1."""
        return np.abs(matrix) @ self.slopes + self.floor + self.link


def unit(structure: Structure) -> float:
    """Twice the relative error of one operation."""
    return float(np.finfo(np.float32 if structure.float32 else np.float64).eps)


def rounding(structure: Structure) -> Rounding:
    """A sum of n terms, in any order, is within n roundings of the sum of their sizes."""
    body, epsilon = structure.body, unit(structure)
    link = 0.0 if structure.link == "identity" and not isinstance(body, Mixture) else 4 * epsilon
    if isinstance(body, Trees):
        size = np.abs(body.base) + sum(np.abs(tree.values).max(axis=0) for tree in body.trees)
        floor = (len(body.trees) + 4) * epsilon * float(size.max())
        return Rounding(np.zeros(len(structure.columns)), floor, link)
    layers = body.layers if isinstance(body, Dense) else ((body.weights, body.bias, "sigmoid"),)
    slopes, floor = np.eye(len(structure.columns)), np.zeros(len(structure.columns))
    operations = 4
    for weights, bias, activation in layers:
        slopes, floor = slopes @ np.abs(weights), floor @ np.abs(weights) + np.abs(bias)
        floor += activation in ("tanh", "sigmoid")
        operations += len(weights) + 2
    share = operations * epsilon
    return Rounding(share * slopes.max(axis=1), share * float(floor.max()), link)
