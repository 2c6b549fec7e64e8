"""Decision tables over eight inputs, each with one planted gap and one planted overlap."""

from __future__ import annotations

import random
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

Box = tuple[tuple[int, int], ...]
"""For each input, the first step and the one after the last."""

# An int has one value to a step, a real a hundredth, and a category one label.
STEPS = {"int": 1000, "real": 100_000, "category": 6}
INTS = ("int",) * 8
MIXED = ("int", "real", "category", "int", "real", "category", "int", "real")


@dataclass(frozen=True)
class DecisionTable:
    """Without the two faults, the clauses would give each person exactly one value.

    The last clause lies inside another and disagrees with it. That is an overlap in a plain rule,
    and a clause that can never decide in an ordered one.
    """

    kinds: tuple[str, ...]
    clauses: list[tuple[Box, int]]
    gap: Box
    ordered: bool

    def condition(self, box: Box) -> str:
        tests = []
        for number, (kind, (low, high)) in enumerate(zip(self.kinds, box, strict=True)):
            name, last = f"x{number}", STEPS[kind]
            if (low, high) == (0, last):
                continue
            if kind == "category":
                tests.append(f"{name} in {_labels(low, high)}")
            elif kind == "int" and low > 0 and high < last:
                tests.append(f"{name} in {low}..{high - 1}")
            else:
                start, end = (step / 100 if kind == "real" else step for step in (low, high))
                tests += [f"{name} >= {start}"] * (low > 0) + [f"{name} < {end}"] * (high < last)
        return " and ".join(tests) or "true"

    @property
    def text(self) -> str:
        types = {"int": "int in 0..999", "real": "real in 0..1000"}
        lines = [
            f"input x{number}: {types.get(kind) or _labels(0, STEPS[kind])}"
            for number, kind in enumerate(self.kinds)
        ]
        lines.append(f"{'ordered ' * self.ordered}rule table: int in 0..9 {{")
        lines += (f"  when {self.condition(box)} -> {value}" for box, value in self.clauses)
        return "\n".join([*lines, "}", ""])


def decision_table(
    size: int,
    shape: Literal["grid", "splits", "fall-through"],
    kinds: tuple[str, ...] = MIXED,
    *,
    ordered: bool = False,
    seed: int = 0,
) -> DecisionTable:
    """`fall-through` is an ordered table that leaves out the bounds which its order implies."""
    chance = random.Random(seed)
    whole = tuple((0, STEPS[kind]) for kind in kinds)
    if shape == "grid":
        boxes = written = _grid(whole, size, chance)
    else:
        boxes, loose = zip(*_splits(whole, size, chance), strict=True)
        written = list(loose if shape == "fall-through" else boxes)
    clauses = [(box, chance.randrange(10)) for box in written]
    # Later clauses would fill any other hole in a fall-through table.
    missing = len(clauses) - 1 if shape == "fall-through" else chance.randrange(len(clauses))
    del clauses[missing]
    host, value = chance.choice(clauses)
    if shape != "fall-through":
        chance.shuffle(clauses)
    inner = (*host[:-1], (host[-1][0], (sum(host[-1]) + 1) // 2))
    return DecisionTable(kinds, [*clauses, (inner, (value + 1) % 10)], boxes[missing], ordered)


def _labels(low: int, high: int) -> str:
    return "{" + ", ".join(f'"{"abcdef"[step]}"' for step in range(low, high)) + "}"


def _grid(whole: Box, size: int, chance: random.Random) -> list[Box]:
    counts = {1000: (5, 5, 5, 2, 2, 2, 1, 1), 10_000: (5, 5, 5, 5, 2, 2, 2, 2)}.get(size)
    bands = []
    for (_, steps), count in zip(whole, counts or (2, 2, 2, 2, size // 16, 1, 1, 1), strict=True):
        cuts = [0, *sorted(chance.sample(range(1, steps), count - 1)), steps]
        bands.append(list(pairwise(cuts)))
    return list(product(*bands))


def _splits(whole: Box, size: int, chance: random.Random) -> list[tuple[Box, Box]]:
    """The leaves of a random tree, in order: each as it is, and without what the order implies."""
    leaves, pending = [], [(whole, whole, size)]
    while pending:
        box, loose, count = pending.pop()
        if count == 1:
            leaves.append((box, loose))
            continue
        axis = chance.choice([n for n, (low, high) in enumerate(box) if high - low > 1])
        low, high = box[axis]
        margin = (high - low) // 4
        cut = chance.randrange(low + max(1, margin), high - margin)
        first, second = (low, cut), (cut, high)
        stated = (loose[axis][0], cut)
        if chance.random() < 0.5:
            first, second, stated = second, first, (cut, loose[axis][1])
        share = min(count - 1, max(1, round(count * chance.uniform(0.3, 0.7))))
        pending.append((_with(box, axis, second), loose, count - share))
        pending.append((_with(box, axis, first), _with(loose, axis, stated), share))
    return leaves


def _with(box: Box, axis: int, extent: tuple[int, int]) -> Box:
    return (*box[:axis], extent, *box[axis + 1 :])
