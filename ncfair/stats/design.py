"""The columns of a regression, and the sums over its rows. No factor is spread into dummies.

Coefficients stand in one vector: the base's levels, the numbers, then the other factors' levels
but their first. The base is the factor with most levels, or else a lone intercept. Its part of
X'WX is diagonal and is solved for directly, so thousands of levels cost no more than a few.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ncfair.jit.kernel import kernel
from ncfair.stats.intervals import Floats
from ncfair.threads import parallel_map

T = TypeVar("T")
Codes = NDArray[np.int32]
_BLOCK, _SHARE = 1 << 12, 1 << 17
# A column with less than this share of itself left, once the others are taken out, adds nothing.
_COLLINEAR = 1e-10


class Gram(NamedTuple):
    """X'WX: the base's diagonal, the base against the rest, and the rest against itself."""

    diagonal: Floats
    cross: Floats
    rest: Floats

    def __add__(self, other: Any) -> Gram:
        return Gram(*(a + b for a, b in zip(self, other, strict=True)))

    def times(self, vectors: Floats) -> Floats:
        base, rest = np.split(vectors, [len(self.diagonal)])
        top = self.diagonal[:, None] * base + self.cross @ rest
        return np.vstack([top, self.cross.T @ base + self.rest @ rest])


@dataclass(frozen=True)
class Design:
    numbers: Floats  # a row for each, centred and scaled
    codes: Codes  # a row for each factor: the base first and the groups last
    levels: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(self.codes.shape[1])

    @property
    def starts(self) -> NDArray[np.int64]:
        """Where each factor's level 0 would stand, and at the end the last coefficient."""
        first = self.levels[0] + len(self.numbers) - 1
        return np.append(0, first + np.cumsum([0, *(count - 1 for count in self.levels[1:])]))

    @property
    def width(self) -> int:
        return int(self.starts[-1]) + 1

    def take(self, rows: Any) -> Design:
        numbers = np.ascontiguousarray(self.numbers[:, rows])
        return Design(numbers, np.ascontiguousarray(self.codes[:, rows]), self.levels)

    def effects(self, coefficients: Floats, factor: int) -> Floats:
        """Those of one factor's levels."""
        start = self.starts[factor]
        effects = coefficients[start : start + self.levels[factor]].copy()
        effects[0] *= factor == 0
        return effects

    def slopes(self, coefficients: Floats) -> Floats:
        return coefficients[self.levels[0] : self.levels[0] + len(self.numbers)]

    def predict(self, coefficients: Floats, rows: slice = np.s_[:]) -> Floats:
        scores: Floats = self.slopes(coefficients) @ self.numbers[:, rows]
        for factor, codes in enumerate(self.codes):
            scores += self.effects(coefficients, factor).take(codes[rows])
        return scores

    def sums(self, amounts: Floats, rows: slice = np.s_[:]) -> Floats:
        """X'v."""
        parts = [
            np.bincount(codes[rows], amounts, count) if count > 1 else amounts.sum(keepdims=True)
            for codes, count in zip(self.codes, self.levels, strict=True)
        ]
        others = (part[1:] for part in parts[1:])
        return np.concatenate([parts[0], self.numbers[:, rows] @ amounts, *others])

    def gram(self, weights: Floats, rows: slice = np.s_[:]) -> Gram:
        numbers, codes = self.numbers[:, rows], self.codes[:, rows]
        count, base = len(numbers), self.levels[0]
        rest = self.width - base
        # A level 0 goes to a spare last row or column, which is cheaper than a test.
        places = np.full(sum(self.levels[1:]), rest, np.int32)
        firsts = np.cumsum([0, *self.levels[1:-1]], dtype=np.int32)
        places[np.setdiff1d(np.arange(len(places)), firsts)] = np.arange(count, rest)
        diagonal = np.zeros(base)
        cross, square = np.zeros((base, rest + 1)), np.zeros((rest + 1, rest + 1))
        dense = np.zeros((count, count))
        for start in range(0, len(weights), _BLOCK):
            some = slice(start, start + _BLOCK)
            own, block = np.ascontiguousarray(weights[some]), numbers[:, some]
            weighed = np.multiply(block.T, own[:, None], order="C")
            dense += block @ weighed
            at = np.array(codes[:, some].T, order="C")
            _add_factors(weighed, own, at, firsts, places, diagonal, cross, square)
        square = square[:rest, :rest]
        square = square + square.T - np.diag(square.diagonal())
        square[:count, :count] = dense
        return Gram(diagonal, cross[:, :rest], square)

    def total(self, work: Callable[[slice], Sequence[Any]]) -> list[Any]:
        """The sums of what `work` gives for shares of the rows, on all cores."""
        return reduce(_added, self._each(work))

    def _each(self, work: Callable[[slice], T]) -> Iterator[T]:
        shares = [slice(at, at + _SHARE) for at in range(0, self.size, _SHARE)]
        return map(work, shares) if len(shares) == 1 else parallel_map(work, shares)


def _added(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return [x + y for x, y in zip(a, b, strict=True)]


@kernel
def _add_factors(
    weighed: Any, weights: Any, codes: Any, firsts: Any, places: Any, diagonal: Any, cross: Any,
    square: Any,
) -> None:  # fmt: skip
    for row in range(len(weights)):
        weight, base = weights[row], codes[row, 0]
        diagonal[base] += weight
        for number in range(weighed.shape[1]):
            cross[base, number] += weighed[row, number]
        for factor in range(1, codes.shape[1]):
            codes[row, factor] = places[firsts[factor - 1] + codes[row, factor]]
        for factor in range(1, codes.shape[1]):
            place = codes[row, factor]
            cross[base, place] += weight
            for number in range(weighed.shape[1]):
                square[place, number] += weighed[row, number]
            for other in range(1, factor + 1):
                square[place, codes[row, other]] += weight


class Solver:
    """Solves with X'WX. A column that the others determine gets 0; the last `groups` go first."""

    def __init__(self, gram: Gram, groups: int, kept: NDArray[np.intp] | None = None) -> None:
        self._base = len(gram.diagonal)
        with np.errstate(divide="ignore"):
            self._inverse = np.where(gram.diagonal > 0, 1 / gram.diagonal, 0)
        self._ratios = gram.cross * self._inverse[:, None]
        self._scale = np.sqrt(np.where(gram.rest.diagonal() > 0, gram.rest.diagonal(), 1))
        left = (gram.rest - gram.cross.T @ self._ratios) / np.outer(self._scale, self._scale)
        self.kept = _independent(left, len(left) - groups) if kept is None else kept
        self._left = left[np.ix_(self.kept, self.kept)]
        self.rank = int(np.count_nonzero(self._inverse)) + len(self.kept)

    def __call__(self, sums: Floats) -> Floats:
        """For a vector, or for a matrix of them in columns. Raises LinAlgError."""
        base, rest = np.split(sums.reshape(len(sums), -1), [self._base])
        kept, scale = self.kept, self._scale[self.kept, None]
        found = np.zeros(rest.shape)
        found[kept] = (
            np.linalg.solve(self._left, (rest - self._ratios.T @ base)[kept] / scale) / scale
        )
        top = self._inverse[:, None] * base - self._ratios @ found
        return np.vstack([top, found]).reshape(sums.shape)


def _independent(matrix: Floats, split: int) -> NDArray[np.intp]:
    """Those of the columns before `split` that add something, then those of the others."""
    first = _pivots(matrix[:split, :split])
    shared = matrix[first, split:]
    left = matrix[split:, split:] - shared.T @ np.linalg.solve(matrix[np.ix_(first, first)], shared)
    return np.append(first, split + _pivots(left))


def _pivots(matrix: Floats) -> NDArray[np.intp]:
    from scipy.linalg.lapack import dpstrf

    if not matrix.diagonal().max(initial=0) > _COLLINEAR:
        return np.empty(0, np.intp)
    _, order, rank, _ = dpstrf(matrix, tol=_COLLINEAR)
    return np.sort(order[:rank] - 1).astype(np.intp)
