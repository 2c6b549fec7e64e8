"""Sums over every subgroup that a few comparisons describe, from histograms of the factors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncfair.jit.kernel import kernel
from ncfair.progress import report_progress
from ncfair.stats.intervals import Floats
from ncfair.threads import parallel_map

MOST_DEPTH = 4
Codes = NDArray[np.uint16]


class Binned(NamedTuple):
    """A factor. After its `levels` comes a bin for the missing, and then one for the rare."""

    codes: Codes
    levels: int
    is_ordered: bool
    has_missing: bool
    bins: int

    def spans(self, comparisons: int) -> NDArray[np.intp]:
        """The first and last bin of what so many comparisons on this factor can choose."""
        count, missing = self.levels, [(self.levels, self.levels)] * self.has_missing
        if not self.is_ordered:
            found = [*((at, at) for at in range(count)), *missing] if comparisons == 1 else []
        elif comparisons == 1:
            found = [(0, at) for at in range(count - 1 + self.has_missing)]
            found += [*((at, count - 1) for at in range(1, count)), *missing]
        else:
            found = [(a, b) for a in range(1, count - 1) for b in range(a, count - 1)]
        return np.array(found, np.intp).reshape(-1, 2)


class Choice(NamedTuple):
    """The rows whose bin of one factor is from `first` to `last`."""

    factor: int
    first: int
    last: int


class Block(NamedTuple):
    """The subgroups that use each of these factors, each with so many comparisons."""

    factors: tuple[int, ...]
    costs: tuple[int, ...]
    kept: NDArray[np.intp]  # their flat positions in the product of the factors' spans
    sums: Floats  # by subgroup, group, state and amount


class Rows(NamedTuple):
    """Each row's cell is its group times `states`, plus its state. A last group is for the rest."""

    cells: NDArray[np.int32]
    groups: int
    states: int
    amounts: Floats | None  # a row for each, starting with its people; None: one person each


@dataclass(frozen=True)
class Subgroups:
    """Those in which enough groups have enough people. The first, if any is, is everyone."""

    factors: Sequence[Binned]
    blocks: list[Block]
    starts: NDArray[np.intp]
    sums: Floats

    def choices(self, subgroup: int) -> list[Choice]:
        at = int(np.searchsorted(self.starts, subgroup, "right")) - 1
        factors, costs, kept, _ = self.blocks[at]
        spans = [self.factors[x].spans(cost) for x, cost in zip(factors, costs, strict=True)]
        place = np.unravel_index(kept[subgroup - self.starts[at]], [len(x) for x in spans])
        return [Choice(x, *y[z].tolist()) for x, y, z in zip(factors, spans, place, strict=True)]

    @property
    def comparisons(self) -> NDArray[np.intp]:
        return np.repeat([sum(each.costs) for each in self.blocks], np.diff(self.starts))


def described(factors: Sequence[Binned], depth: int) -> int:
    """How many subgroups up to `depth` comparisons describe."""
    counts = np.array([1.0])
    for factor in factors:
        counts = np.convolve(counts, [1, len(factor.spans(1)), len(factor.spans(2))])[: depth + 1]
    return int(counts.sum())


def subgroups(
    factors: Sequence[Binned], depth: int, rows: Rows, least: int, groups: int
) -> Subgroups:
    """Keeps those in which `groups` groups have `least` people each."""
    spans = [{cost: factor.spans(cost) for cost in (1, 2)} for factor in factors]
    tasks = list(_tasks(len(factors), depth))

    def blocks_of(task: tuple[tuple[int, ...], list[tuple[int, ...]]]) -> list[Block]:
        counted, subsets = task
        histogram, found = _histogram([factors[at] for at in counted], rows), []
        for subset in subsets:
            others = tuple(axis for axis, at in enumerate(counted) if at not in subset)
            table = histogram.sum(axis=others) if others else histogram
            for costs in product((1, 2), repeat=len(subset)):
                chosen = [spans[at][cost] for at, cost in zip(subset, costs, strict=True)]
                if sum(costs) <= depth and all(map(len, chosen)):
                    sums = _select(table, [factors[at] for at in subset], chosen)
                    sizes = sums[..., 0] @ np.ones(rows.states)
                    kept = np.flatnonzero((sizes >= least) @ np.ones(rows.groups) >= groups)
                    found.append(Block(subset, costs, kept, sums[kept]))
        return found

    blocks: list[Block] = []
    for done, found in enumerate(parallel_map(blocks_of, tasks), 1):
        report_progress("Searching subgroups", done / len(tasks))
        blocks += found
    starts = np.cumsum([0, *(len(each.kept) for each in blocks)])
    sums = np.concatenate([each.sums for each in blocks])
    return Subgroups(factors, [each._replace(sums=sums[:0]) for each in blocks], starts, sums)


def _tasks(count: int, depth: int) -> Iterator[tuple[tuple[int, ...], list[tuple[int, ...]]]]:
    """The factors of each histogram, and the sets of them that no earlier one holds."""
    seen: set[tuple[int, ...]] = set()
    for counted in combinations(range(count), min(depth, count)):
        subsets = (x for size in range(len(counted) + 1) for x in combinations(counted, size))
        fresh = [subset for subset in subsets if subset not in seen]
        seen.update(fresh)
        yield counted, fresh


def _select(table: Floats, factors: Sequence[Binned], spans: Sequence[NDArray[np.intp]]) -> Floats:
    for axis, (factor, ends) in enumerate(zip(factors, spans, strict=True)):
        if factor.is_ordered:
            # Unlike running sums, a product leaves an empty subgroup's weight exactly 0.
            bins = np.arange(factor.bins)
            inside = 1.0 * ((ends[:, :1] <= bins) & (bins <= ends[:, 1:]))
            table = np.moveaxis(np.tensordot(inside, table, (1, axis)), 0, axis)
        else:
            table = table[(*[np.s_[:]] * axis, np.s_[: len(ends)])]
    return table.reshape(-1, *table.shape[len(factors) :])


def _histogram(factors: Sequence[Binned], rows: Rows) -> Floats:
    shape = [*(factor.bins for factor in factors), rows.groups + 1, rows.states]
    strides = np.zeros(MOST_DEPTH, np.uint32)
    strides[: len(factors)] = [math.prod(shape[at + 1 :]) for at in range(len(factors))]
    unused = factors[0].codes if factors else np.zeros(len(rows.cells), np.uint16)
    a, b, c, d = [*(factor.codes for factor in factors), *[unused] * (MOST_DEPTH - len(factors))]
    add = partial(_add, rows.cells, a, b, c, d, strides, np.empty(1024, np.uint32))
    if rows.amounts is None:
        counts = np.zeros(math.prod(shape), np.uint32 if len(rows.cells) < 2**32 else np.int64)
        add(np.empty((0, 0)), counts, np.empty((0, 0)))
        sums = counts.astype(float)[:, None]
    else:
        sums = np.zeros((math.prod(shape), rows.amounts.shape[1]))
        add(rows.amounts, np.empty(0, np.uint32), sums)
    return sums.reshape(*shape, -1)[..., :-1, :, :]


@kernel
def _add(
    cells: Any, a: Any, b: Any, c: Any, d: Any, strides: Any, places: Any, amounts: Any,
    counts: Any, sums: Any,
) -> None:  # fmt: skip
    # Places are worked out in a loop of their own, which the compiler can vectorise.
    first, second, third, fourth = strides[0], strides[1], strides[2], strides[3]
    for start in range(0, len(cells), len(places)):
        size, offset = min(len(places), len(cells) - start), np.uint64(start)
        for step in range(size):
            row = offset + np.uint64(step)
            ends = np.uint32(a[row] * first) + np.uint32(b[row] * second)
            ends += np.uint32(c[row] * third) + np.uint32(d[row] * fourth)
            places[step] = ends + np.uint32(cells[row])
        if len(counts):
            for step in range(size):
                counts[places[step]] += 1
        else:
            for step in range(size):
                for column in range(amounts.shape[1]):
                    sums[places[step], column] += amounts[start + step, column]
