"""The kernels that take people through dense layers, a block at a time: scores and Euler steps.

Arrays of units are flat: unit u of person p is at `u * LANES + p`, so that one vector instruction
serves many people and a block stays in the core's own cache for all its steps. Every width is
padded to a multiple of TILE.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ncfair.jit.kernel import kernel

Array: TypeAlias = NDArray[Any]

LANES = 128
TILE = 4
IDENTITY, RELU, TANH, SIGMOID = range(4)
# The columns of `layers`: where a layer's inputs and weights start, its widths, its activation.
SOURCE, WEIGHTS, INPUTS, OUTPUTS, ACTIVATION = range(5)

FUSED = {"contract", "nsz"}
# Slopes below this move nobody, and in float32 they would turn into slow subnormal numbers.
NEGLIGIBLE = 1e-25


@kernel(forceinline=True)
def _at(unit: int) -> int:
    """Where a unit starts. Knowing that it is not negative lets loops over it be vectorised."""
    return max(unit * LANES, 0)


@kernel(forceinline=True)
def _row(weights: Array, start: int, stride: int) -> tuple[Any, Any, Any, Any]:
    return (
        weights[np.uint64(start)],
        weights[np.uint64(start + stride)],
        weights[np.uint64(start + 2 * stride)],
        weights[np.uint64(start + 3 * stride)],
    )


@kernel(fastmath=FUSED)
def _accumulate(
    target: Array,
    first_output: int,
    outputs: int,
    source: Array,
    first_input: int,
    inputs: int,
    weights: Array,
    start: int,
    per_output: int,
    per_input: int,
) -> None:
    """target += weights @ source, four outputs by four inputs at a time. Strides transpose."""
    for output in range(0, outputs, TILE):
        to = _at(first_output + output)
        for input in range(0, inputs, TILE):
            at = _at(first_input + input)
            tile = start + output * per_output + input * per_input
            a = _row(weights, tile, per_input)
            b = _row(weights, tile + per_output, per_input)
            c = _row(weights, tile + 2 * per_output, per_input)
            d = _row(weights, tile + 3 * per_output, per_input)
            for lane in range(LANES):
                w, x = source[at + lane], source[at + lane + LANES]
                y, z = source[at + lane + 2 * LANES], source[at + lane + 3 * LANES]
                out = to + lane
                target[out] = target[out] + a[0] * w + a[1] * x + a[2] * y + a[3] * z
                out += LANES
                target[out] = target[out] + b[0] * w + b[1] * x + b[2] * y + b[3] * z
                out += LANES
                target[out] = target[out] + c[0] * w + c[1] * x + c[2] * y + c[3] * z
                out += LANES
                target[out] = target[out] + d[0] * w + d[1] * x + d[2] * y + d[3] * z


@kernel(forceinline=True, fastmath=FUSED)
def _tanh(x: float) -> float:
    """Lambert's continued fraction, good to 1e-10. The C library's tanh is not vectorised."""
    x = min(max(x, -12.0), 12.0)
    top, bottom = 41.0, 1.0
    for odd in range(39, 0, -2):
        top, bottom = odd * top + x * x * bottom, top
    return x * bottom / top


@kernel(fastmath=FUSED)
def _activate(units: Array, start: int, size: int, activation: int) -> None:
    start = max(start, 0)
    if activation == RELU:
        for at in range(size):
            units[start + at] = units[start + at] if units[start + at] > 0 else np.float32(0)
    elif activation == TANH:
        for at in range(size):
            units[start + at] = _tanh(units[start + at])
    elif activation == SIGMOID:
        for at in range(size):
            units[start + at] = 0.5 + 0.5 * _tanh(0.5 * units[start + at])


@kernel(fastmath=FUSED)
def _differentiate(slopes: Array, units: Array, start: int, size: int, activation: int) -> None:
    """From the slopes of a layer's activated units to those of their sums."""
    start = max(start, 0)
    if activation == RELU:
        for at in range(size):
            slope = slopes[start + at]
            slopes[start + at] = slope if units[start + at] > 0 else np.float32(0)
    elif activation == TANH:
        for at in range(size):
            slopes[start + at] *= 1 - units[start + at] * units[start + at]
    elif activation == SIGMOID:
        for at in range(size):
            slopes[start + at] *= units[start + at] * (1 - units[start + at])


@kernel
def _logistic_slopes(
    slopes: Array, units: Array, start: int, shares: Array, targets: Array, work: Array
) -> None:
    """The loss is -log Σ share · sigmoid(±score). A single logit is a mixture of one."""
    for lane in range(LANES):
        sign = 1.0 if targets[lane] >= 0 else -1.0
        if len(shares) == 1:
            slopes[start + lane] = -sign / (1 + math.exp(sign * units[start + lane]))
            continue
        # Terms are relative to the largest, in case every one of them would underflow.
        shift = -math.inf
        for part in range(len(shares)):
            shift = max(shift, min(sign * units[start + part * LANES + lane], 0.0))
        total = 0.0
        for part in range(len(shares)):
            margin = sign * units[start + part * LANES + lane]
            small = math.exp(-abs(margin))
            right = 1.0 if margin >= 0 else small if shift == 0 else math.exp(margin - shift)
            term = shares[part] * right / (1 + small)
            work[part] = term * (small if margin >= 0 else 1.0) / (1 + small)
            total += term
        for part in range(len(shares)):
            slopes[start + part * LANES + lane] = -sign * work[part] / total


@kernel
def _softmax_slopes(slopes: Array, units: Array, start: int, targets: Array, work: Array) -> None:
    """The loss is softplus(log Σ exp(wrong scores) - log Σ exp(right scores))."""
    for lane in range(LANES):
        target = targets[lane]
        if len(work) == 2:
            own = 0 if target == 0 or ~target == 1 else LANES
            ours, theirs = start + own + lane, start + LANES - own + lane
            slopes[theirs] = 1 / (1 + math.exp(units[ours] - units[theirs]))
            slopes[ours] = -slopes[theirs]
            continue
        top_right = top_wrong = -math.inf
        for at in range(len(work)):
            if at == target or 0 <= ~target != at:
                top_right = max(top_right, units[start + at * LANES + lane])
            else:
                top_wrong = max(top_wrong, units[start + at * LANES + lane])
        right = wrong = 0.0
        for at in range(len(work)):
            if at == target or 0 <= ~target != at:
                work[at] = math.exp(units[start + at * LANES + lane] - top_right)
                right += work[at]
            else:
                work[at] = math.exp(units[start + at * LANES + lane] - top_wrong)
                wrong += work[at]
        miss = 1 / (1 + right / wrong * math.exp(top_right - top_wrong))
        for at in range(len(work)):
            total = -right if at == target or 0 <= ~target != at else wrong
            slopes[start + at * LANES + lane] = miss * work[at] / total


@kernel(fastmath=FUSED)
def _forward(layers: Array, weights: Array, sums: Array, units: Array) -> None:
    """From the first units, each layer's in turn. A unit's sum starts from its entry in `sums`."""
    for layer in range(len(layers)):
        source, inputs = layers[layer, SOURCE], layers[layer, INPUTS]
        outputs, start = layers[layer, OUTPUTS], layers[layer, WEIGHTS]
        own = source + inputs
        first = _at(own)
        for at in range(_at(outputs)):
            units[first + at] = sums[first + at]
        _accumulate(units, own, outputs, units, source, inputs, weights, start, 1, outputs)
        _activate(units, first, _at(outputs), layers[layer, ACTIVATION])


@kernel(fastmath=FUSED)
def _climb_block(
    layers: Array,
    weights: Array,
    shares: Array,
    directions: Array,
    sums: Array,
    targets: Array,
    units: Array,
    slopes: Array,
    free: Array,
    work: Array,
    step_size: float,
    pull: float,
    steps: int,
) -> None:
    """Leave x - x₀ in the first units. Layer after layer follows them, and the scores are last.

    `sums` holds the biases and, in the first layer, x₀'s part too, so that a large x₀ costs the
    movement no digits. Without `shares` the scores feed a softmax.
    `pull` is the share of the movement outside `directions` that a step takes back.
    """
    width = layers[0, INPUTS]
    rank, moved = len(directions) // width, _at(width)
    scores = _at(layers[-1, SOURCE] + layers[-1, INPUTS])
    for at in range(len(units)):
        units[at] = slopes[at] = 0
    for _ in range(steps):
        _forward(layers, weights, sums, units)
        if len(shares):
            _logistic_slopes(slopes, units, scores, shares, targets, work)
        else:
            _softmax_slopes(slopes, units, scores, targets, work)
        for at in range(len(slopes) - scores):
            slope = step_size * slopes[scores + at]
            slopes[scores + at] = 0.0 if abs(slope) < NEGLIGIBLE else slope

        for at in range(len(free)):
            free[at] = 0
        _accumulate(free, 0, rank, units, 0, width, directions, 0, width, 1)
        for at in range(len(free)):
            free[at] *= pull
        for at in range(moved):
            units[at] *= 1 - pull
        _accumulate(units, 0, width, free, 0, rank, directions, 0, 1, width)

        for layer in range(len(layers) - 1, -1, -1):
            source, inputs = layers[layer, SOURCE], layers[layer, INPUTS]
            outputs, start = layers[layer, OUTPUTS], layers[layer, WEIGHTS]
            own, first = source + inputs, _at(source)
            _differentiate(slopes, units, _at(own), _at(outputs), layers[layer, ACTIVATION])
            if layer:
                for at in range(_at(inputs)):
                    slopes[first + at] = 0
                _accumulate(
                    slopes, source, inputs, slopes, own, outputs, weights, start, outputs, 1
                )
            else:
                _accumulate(units, 0, inputs, slopes, own, outputs, weights, start, outputs, 1)


@kernel
def _enter(points: Array, first: int, units: Array) -> int:
    """Make the people from `first` on the first units. Returns how many there are."""
    count = min(LANES, len(points) - first)
    for axis in range(points.shape[1]):
        for lane in range(count):
            units[_at(axis) + lane] = points[max(first, 0) + lane, axis]
    return count


@kernel
def score(
    layers: Array, weights: Array, biases: Array, points: Array, units: Array, scores: Array
) -> None:
    """Fills `scores`, which has a column for each person."""
    last = layers[-1, SOURCE] + layers[-1, INPUTS]
    for first in range(0, len(points), LANES):
        count = _enter(points, first, units)
        _forward(layers, weights, biases, units)
        for output in range(len(scores)):
            for lane in range(count):
                scores[output, first + lane] = units[_at(last + output) + lane]


@kernel
def climb(
    layers: Array,
    first_sums: Array,
    weights: Array,
    climbing_weights: Array,
    biases: Array,
    shares: Array,
    directions: Array,
    points: Array,
    targets: Array,
    moves: Array,
    origin: Array,
    sums: Array,
    units: Array,
    slopes: Array,
    free: Array,
    work: Array,
    step_size: float,
    pull: float,
    steps: int,
) -> None:
    """Fills `moves`. `first_sums` is the first layer without its activation; see `_climb_block`."""
    start = _at(layers[0, INPUTS])
    end = start + _at(layers[0, OUTPUTS])
    for first in range(0, len(points), LANES):
        count = _enter(points, first, origin)
        _forward(first_sums, weights, biases, origin)
        for at in range(len(sums)):
            sums[at] = origin[at] if start <= at < end else biases[at]
        own = targets[first : first + LANES]
        _climb_block(
            layers,
            climbing_weights,
            shares,
            directions,
            sums,
            own,
            units,
            slopes,
            free,
            work,
            step_size,
            pull,
            steps,
        )
        for lane in range(count):
            for axis in range(moves.shape[1]):
                moves[first + lane, axis] = units[_at(axis) + lane]
