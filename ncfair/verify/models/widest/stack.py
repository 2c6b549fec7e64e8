"""The arrays of one branch and bound, and driving its kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ncfair.models.structure import Curve, Floats
from ncfair.progress import report_progress
from ncfair.verify.models.widest import kernel
from ncfair.verify.models.widest.dimensions import WORD, Dimension
from ncfair.verify.models.widest.leaves import LeafSet, Leaves

# In leaves looked at. Ctrl-C waits for one stretch.
_STRETCH = 20_000_000
_WORK_A_BOX = 5_000_000
_CHANGES = np.append(0, np.geomspace(1e-4, 100, 63))


class Run(NamedTuple):
    is_finished: bool
    value: float | None  # the best beyond the threshold
    box: int
    work: float


class Stack:
    def __init__(
        self,
        leaves: Leaves,
        dimensions: Sequence[Dimension],
        sets: Sequence[LeafSet],
        base: Floats,
        link: int,
        curves: Sequence[Curve] = (),
    ) -> None:
        self._leaves, self._base, self._link, self._curves = leaves, base, link, _tables(curves)
        self._masks = leaves.packed([box for each in sets for box in each.boxes])
        self._gains = np.concatenate([np.empty((0, len(base))), *(each.gains for each in sets)])
        self._sets = np.repeat(np.arange(len(sets), dtype=np.int32), [len(x.boxes) for x in sets])
        self._fields, self._reach = _fields(dimensions)
        self._tops = np.zeros((len(sets) + 1, len(base)))
        self.cap = np.inf  # on the change of a lone margin

    def run(
        self,
        threshold: float,
        tolerance: float,
        work: float,
        start: int,
        accept: Callable[[int, float], bool] | None,
    ) -> Run:
        """Looks for a box beyond `threshold`. Without `accept`, every solved box is believed."""
        count, width, channels = len(self._sets), self._masks.shape[1], len(self._base)
        stack = [
            np.zeros((64, width), np.uint64),
            np.zeros((64, channels)),
            np.zeros((64, 3), np.int64),
        ]
        stack[0][0], stack[1][0], stack[2][0] = (
            self._leaves.packed([start])[0],
            self._base,
            (0, count, -1),
        )
        pool = np.resize(np.arange(count, dtype=np.int32), 4 * count)
        words, changed = (
            np.zeros((2, width), np.uint64),
            np.zeros(2 * len(self._fields) + 1, np.int64),
        )
        state, best = (
            np.array([threshold, tolerance, -np.inf, 1, 0, self.cap]),
            Run(False, None, 0, 0),
        )
        arrays = (
            self._masks,
            self._gains,
            self._sets,
            self._fields,
            self._reach,
            self._link,
            self._curves,
        )
        search: Any = kernel.search
        spent, outcome = 0.0, kernel.PAUSED
        while outcome != kernel.FINISHED and spent < work:
            report_progress("Searching the trees", None)
            state[kernel.WORK] = stretch = min(work - spent, _STRETCH)
            outcome = search(
                *arrays,
                *stack,
                pool,
                self._tops,
                np.zeros((4, channels)),
                words,
                changed,
                state,
                accept is None,
            )
            spent += stretch - state[kernel.WORK]
            if outcome == kernel.FULL:
                pool = (
                    np.resize(pool, 2 * len(pool))
                    if 2 * stack[2][int(state[kernel.HEIGHT]) - 1, 1] > len(pool)
                    else pool
                )
                stack = [np.resize(each, (len(each) + 64, each.shape[1])) for each in stack]
            value, box = (
                float(state[kernel.BEST]),
                int.from_bytes(words[0].astype("<u8").tobytes(), "little"),
            )
            if accept is None and value > threshold:
                best = Run(False, value, box, 0)
            elif accept is not None and outcome == kernel.SOLVED:
                spent += _WORK_A_BOX
                if accept(box, value):
                    best, state[kernel.THRESHOLD] = Run(False, value, box, 0), value + tolerance
        return best._replace(is_finished=outcome == kernel.FINISHED, work=spent)

    def ceiling(self) -> float:
        """Of a plain sum: each set's best leaf, whether or not they meet."""
        starts = np.flatnonzero(np.diff(self._sets, prepend=-1))
        return float(np.maximum.reduceat(self._gains[:, 0], starts).sum()) if len(starts) else 0.0


def _fields(dimensions: Sequence[Dimension]) -> tuple[Any, Any]:
    fields: list[list[int]] = []
    reach = [np.zeros(1, np.uint64)]
    for each in dimensions:
        rows = each.reach if each.varies else None
        for side in range(1 + each.varies):
            start, partner = each.shifts[side] // WORD, len(fields) + 1 - 2 * side if rows else -1
            fields.append([start, start + each.words, partner, sum(map(len, reach))])
            if rows:
                content = b"".join(row.to_bytes(8 * each.words, "little") for row in rows)
                bits = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
                square = np.resize(bits, (each.size, each.words * WORD))
                square = np.pad(square, ((0, each.words * WORD - each.size), (0, 0)))
                packed = np.packbits(square.T if side else square, axis=1, bitorder="little")
                reach.append(np.ascontiguousarray(packed).view("<u8").ravel().astype(np.uint64))
    return np.array(fields, np.int64).reshape(-1, 4), np.concatenate(reach)


def _tables(curves: Sequence[Curve]) -> Floats:
    """For each: its points, and then points above the most that it rises over each distance."""
    corners = [curve.corners() for curve in curves]
    tables = np.zeros((len(curves) or 1, 4, max([len(_CHANGES), *map(len, corners)])))
    for table, curve, xs in zip(tables, curves, corners, strict=False):
        ys = curve(xs)
        rises = [
            max((np.interp(xs + x, xs, ys) - ys).max(), (ys - np.interp(xs - x, xs, ys)).max())
            for x in _CHANGES[1:]
        ]
        # Each distance has the rise of the next, so that the lines between lie above the truth.
        for row, values in enumerate((xs, ys, _CHANGES, np.append(rises, 1))):
            table[row] = np.pad(values, (0, table.shape[1] - len(values)), "edge")
    return tables
