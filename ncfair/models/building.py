"""The steps from which translators build a structure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ncfair.models.structure import (
    Column,
    Dense,
    Floats,
    Layer,
    Level,
    Mixture,
    Structure,
    Untranslatable,
)


def floats(values: ArrayLike) -> Floats:
    return np.array(values, dtype=np.float64)


def unchanged(columns: Sequence[Column], *, float32: bool) -> Structure:
    """The structure whose scores are these columns."""
    layer = Layer(np.eye(len(columns)), np.zeros(len(columns)))
    return Structure(tuple(columns), Dense((layer,)), float32=float32)


def is_unchanged(structure: Structure) -> bool:
    if not isinstance(structure.body, Dense) or structure.link != "identity":
        return False
    (weights, bias, _), *others = structure.body.layers
    return not others and not bias.any() and np.array_equal(weights, np.eye(len(weights)))


def affine(structure: Structure, weights: ArrayLike, bias: ArrayLike = 0.0) -> Structure:
    """outputs @ weights + bias."""
    if structure.link == "sigmoid":
        structure = _with_layer(replace(structure, link="identity"), "sigmoid")
    if structure.link != "identity" or isinstance(structure.body, Mixture):
        raise Untranslatable("it goes on computing after a softmax")
    return replace(structure, body=structure.body.mapped(floats(weights), floats(bias)))


def rescale(structure: Structure, scale: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> Structure:
    """outputs * scale + offset."""
    scales = np.broadcast_to(floats(scale).ravel(), structure.width)
    offsets = np.broadcast_to(floats(offset).ravel(), structure.width)
    body = structure.body
    complement = np.all(scales == -1) and np.all(offsets == 1)
    if structure.link == "sigmoid" and complement and not isinstance(body, Mixture):
        return replace(structure, body=body.mapped(np.diag(scales)))
    return affine(structure, np.diag(scales), offsets)


def select(structure: Structure, indexes: Sequence[int]) -> Structure:
    """Some of the outputs."""
    if structure.link == "softmax" or isinstance(structure.body, Mixture):
        raise Untranslatable("it picks among the results of a softmax")
    return replace(structure, body=structure.body.mapped(np.eye(structure.width)[:, indexes]))


def activate(
    structure: Structure, activation: Literal["relu", "tanh", "sigmoid", "softmax"]
) -> Structure:
    if structure.link != "identity":
        structure = rescale(structure)
    if activation == "softmax" and structure.width == 2:
        return replace(affine(structure, [[1, -1], [-1, 1]]), link="sigmoid")
    if activation == "sigmoid" or activation == "softmax":
        return replace(structure, link=activation)
    return _with_layer(structure, activation)


def leaky_relu(structure: Structure, slope: float) -> Structure:
    """relu(x) - slope × relu(-x)."""
    same = np.eye(structure.width)
    both = activate(affine(structure, np.hstack([same, -same])), "relu")
    return affine(both, np.vstack([same, -slope * same]))


def _with_layer(structure: Structure, activation: Literal["relu", "tanh", "sigmoid"]) -> Structure:
    if not isinstance(structure.body, Dense):
        raise Untranslatable(f"it puts the result of its trees through {activation}")
    *hidden, last = structure.body.layers
    same = Layer(np.eye(len(last.bias)), np.zeros(len(last.bias)))
    sizes = structure.body.sizes.then(same._replace(activation=activation))
    layers = (*hidden, last._replace(activation=activation), same)
    return replace(structure, body=Dense(layers, sizes))


def look_up(column: Column, table: Mapping[Any, float], default: float) -> Column:
    """The column, put through a table. A default of NaN means that other values are refused."""
    levels: dict[Level, float] = {
        level.item() if isinstance(level, np.generic) else level: float(number)
        for level, number in table.items()
        # A person with a missing feature never reaches the model.
        if level is not None and level == level
    }
    if column.table is not None:
        known = [*column.table]
        numbers = column(np.array([*known, None], dtype=object))
        mapped = [number if np.isnan(number) else levels.get(number, default) for number in numbers]
        return Column(column.feature, dict(zip(known, mapped, strict=False)), mapped[-1])
    if any(step.operation != "float32" for step in column.steps):
        raise Untranslatable("it encodes the categories of a feature after scaling it")
    if not all(isinstance(level, str | int | float) for level in levels):
        raise Untranslatable("it has categories that are neither text nor numbers")
    return Column(column.feature, levels, default)


def one_hot(column: Column, codes: Mapping[Any, int], default: Sequence[float]) -> list[Column]:
    """A column for each code, with its value for a level that has none."""
    return [
        look_up(column, {level: own == code for level, own in codes.items()}, unknown)
        for code, unknown in enumerate(default)
    ]


def numbered(levels: Iterable[Any]) -> dict[Any, int]:
    return {level: code for code, level in enumerate(levels)}
