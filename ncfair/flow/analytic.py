"""Linear models, logistic mixtures and dense networks, laid out for the Euler kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncfair.flow import euler
from ncfair.flow.euler import LANES, TILE
from ncfair.flow.terrain import Settings, Standing, Targets, right_classes, standing_from_logits
from ncfair.models.structure import Dense, Floats, Layer, Mixture

_ACTIVATIONS = {
    "identity": euler.IDENTITY,
    "relu": euler.RELU,
    "tanh": euler.TANH,
    "sigmoid": euler.SIGMOID,
}
_CACHE_LINE = 64
# About how many weights a block of people goes through in a step, between two signs of progress.
_BLOCK_WORK = 2_500_000


class Analytic:
    """The scores of a dense body are logits. `single` climbs in float32; losses are float64.

    Nothing here calls BLAS, whose own threads would compete with ours, and whose rounding depends
    on a row's neighbours.
    """

    threaded = False

    def __init__(self, body: Dense | Mixture, single: bool) -> None:
        if isinstance(body, Mixture):
            used = body.shares > 0
            self._shares = body.shares[used] / body.shares.sum()
            body = Dense((Layer(body.weights[:, used], body.bias[used]),))
        else:
            self._shares = np.ones(1 if len(body.layers[-1].bias) == 1 else 0)
        self._dtype = np.float32 if single else np.float64
        matrices = [_padded(layer.weights) for layer in body.layers]
        starts = np.cumsum([0, len(matrices[0]), *(matrix.shape[1] for matrix in matrices)])
        offsets = np.cumsum([0, *(matrix.size for matrix in matrices)])
        self._layers = np.array(
            [
                (starts[at], offsets[at], *matrices[at].shape, _ACTIVATIONS[layer.activation])
                for at, layer in enumerate(body.layers)
            ],
            np.int64,
        )
        self._weights = np.concatenate(matrices, axis=None)
        self._climbing_weights = self._weights.astype(self._dtype)
        biases = np.concatenate([np.zeros(starts[1]), *(_padded(x.bias) for x in body.layers)])
        self._biases = np.repeat(biases, LANES)
        self._first = slice(starts[1], starts[2])
        self._scores = slice(starts[-2], starts[-2] + len(body.layers[-1].bias))
        self.block_rows = LANES * min(max(_BLOCK_WORK // (LANES * len(self._weights)), 1), 16)

    def standing(self, points: Floats, targets: Targets) -> Standing:
        blocks = self._forward(points, self._layers)
        scores = np.hstack([units[self._scores].copy() for _, units in blocks]).T[: len(points)]
        if len(self._shares):
            # The log of each probability, as the logits of two classes.
            weights = np.log(self._shares)
            sides = [weights - np.logaddexp(0.0, side) for side in (scores, -scores)]
            scores = np.logaddexp.reduce(sides, axis=2).T
            targets = (targets >= 0).astype(np.int64)
        return standing_from_logits(scores, right_classes(targets, scores.shape[1]))

    def climb(self, points: Floats, targets: Targets, basis: Floats, settings: Settings) -> Floats:
        directions = _padded(basis).astype(self._dtype)
        sums, units, slopes = (_aligned(len(self._biases), self._dtype) for _ in range(3))
        sums[:] = self._biases
        free = _aligned(len(directions) * LANES, self._dtype)
        work = np.empty(self._scores.stop - self._scores.start)
        targets = np.pad(targets, (0, -len(targets) % LANES))
        moves = np.empty_like(points)
        first_sums = self._layers[:1].copy()
        first_sums[0, euler.ACTIVATION] = euler.IDENTITY
        for block, origin in self._forward(points, first_sums):
            sums.reshape(-1, LANES)[self._first] = origin[self._first]
            euler.climb(
                self._layers,
                self._climbing_weights,
                self._shares,
                directions.ravel(),
                sums,
                targets[block],
                units,
                slopes,
                free,
                work,
                float(settings.step_size),
                settings.pull,
                int(settings.steps),
            )
            size, width = moves[block].shape
            moves[block] = units.reshape(-1, LANES)[:width, :size].T
        return moves

    def _forward(self, points: Floats, layers: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
        """Each block of people with its units, a row each, in a buffer that is used again."""
        units = _aligned(len(self._biases), np.float64).reshape(-1, LANES)
        for start in range(0, len(points), LANES):
            block = slice(start, start + LANES)
            size, width = points[block].shape
            units[:width, :size] = points[block].T
            euler.forward(layers, self._weights, self._biases, units.ravel())
            yield block, units


def _aligned(size: int, dtype: type) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory: NDArray[Any] = np.zeros(size + _CACHE_LINE, dtype)
    skip = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + size]


def _padded(array: Floats) -> Floats:
    return np.pad(array, [(0, -size % TILE) for size in array.shape])
