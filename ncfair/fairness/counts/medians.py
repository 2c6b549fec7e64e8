"""`above_median()` and `below_median()`: the one setting that needs all the rows at once."""

from __future__ import annotations

import json
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncfair.data.collect import Pieces, cell
from ncfair.data.columns import Column, Rows
from ncfair.fairness.counts.layout import Axis, Layout
from ncfair.ir.module import Median
from ncfair.ir.nodes import Op
from ncfair.ir.types import Type, exact, spell
from ncfair.wording import number, some_of

_KEPT = -1  # not a node: whether a collected row was kept, and so not invalid
# Sums of weights, and computed scores, that differ by less than this share differ by rounding.
_ROUNDING = 1e-13


def hold(rows: Rows, nodes: Iterable[int]) -> Pieces:
    """The rows that will be counted once the median is known."""
    kept = np.ones(rows.size, bool) if rows.kept is None else rows.kept
    marked = Rows(rows.start, rows.size, {**rows.columns, _KEPT: Column(kept)})
    return Pieces.of(marked, (*nodes, _KEPT), kept if rows.invalid is None else kept | rows.invalid)


def release(
    layout: Layout, median: Median, held: Pieces
) -> tuple[Rows, dict[Axis, Column], list[str]]:
    """The held rows, on which side of the system's median each outcome is, and a note of it."""
    assert layout.favored is not None
    people = held.join()
    columns = people.columns
    kept = columns[_KEPT].values
    rows = Rows(0, len(kept), columns, kept, ~kept)
    scores = columns[layout.favored.node]
    counted = layout.chosen(rows, weighed=True) & _known(scores)
    weights = layout.audit.weight and columns[layout.audit.weight.node].values
    if weights is not None:
        counted &= weights > 0
    sides = {
        axis: Column(np.zeros(rows.size, bool), np.zeros(rows.size, bool))
        for axis in filter(None, (layout.favored, layout.deserving))
    }
    system = layout.audit.system
    type, stated = layout.graph.type(system.node), {}
    for part in _parts(median.per and columns[median.per.node], rows.size):
        among = part[counted[part]]
        if not len(among):
            continue
        lower, upper = _middle(scores.values[among], None if weights is None else weights[among])
        place = ""
        if median.per:
            place = f" for {json.dumps(cell(people, median.per, int(part[0])), ensure_ascii=False)}"
        stated[place] = _spelled(lower, upper, type)
        for axis, side in sides.items():
            assert side.known is not None
            column = columns[axis.node]
            values = column.values[part]
            if axis == layout.favored:
                # No score lies between the two in the middle, so there is no need to average them.
                pivot = lower if median.above else upper
            else:
                pivot = lower if lower == upper else lower / 2 + upper / 2
            computed = values.dtype.kind == "f" and layout.graph[axis.node].op is not Op.INPUT
            slack = abs(pivot) * _ROUNDING if computed else 0
            side.values[part] = values > pivot + slack if median.above else values < pivot - slack
            side.known[part] = True if column.known is None else column.known[part]
    found = some_of([value + place for place, value in sorted(stated.items())])
    return rows, sides, [f"The median of `{system.text}` is {found}."] * bool(stated)


def _spelled(lower: Any, upper: Any, type: Type) -> str:
    if type.is_number:
        ends = [exact(end) if isinstance(end, float) else Fraction(end) for end in (lower, upper)]
        return number(sum(ends, Fraction()) / 2, places=6)
    first, second = (
        spell(type.labels[end] if type.is_label else end, type) for end in (lower, upper)
    )
    return first if lower == upper else f"between {first} and {second}"


def _known(column: Column) -> NDArray[np.bool_]:
    return np.ones(len(column.values), bool) if column.known is None else column.known


def _parts(per: Column | None, size: int) -> list[NDArray[np.intp]]:
    """The positions of the rows that share a median."""
    if per is None:
        return [np.arange(size)]
    known = np.flatnonzero(_known(per))
    order = known[np.argsort(per.values[known], kind="stable")]
    levels = per.values[order]
    return np.split(order, np.flatnonzero(levels[1:] != levels[:-1]) + 1)


def _middle(scores: NDArray[Any], weights: NDArray[Any] | None) -> tuple[Any, Any]:
    """The two middle scores, which may be one. A weight of 2 counts as two rows."""
    if weights is None:
        positions = [(len(scores) - 1) // 2, len(scores) // 2]
        lower, upper = np.partition(scores, positions)[positions].tolist()
        return lower, upper
    # Sorting by weight too makes the running sum the same in any order of rows.
    order = np.lexsort((weights, scores))
    running = np.cumsum(weights[order], dtype=np.longdouble)
    halves = running[-1] / 2 * np.array([1 - _ROUNDING, 1 + _ROUNDING])
    lower, upper = scores[order[np.searchsorted(running, halves)]].tolist()
    return lower, upper
