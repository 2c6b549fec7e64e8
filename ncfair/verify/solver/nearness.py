"""When two people are within kappa of each other, as conditions in the IR."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from ncfair.ir.graph import Graph
from ncfair.ir.module import Metric
from ncfair.ir.nodes import Op
from ncfair.ir.types import REAL, Kind, exact

Matrix: TypeAlias = Sequence[Sequence[float]]

# A covariance is made of floats, so its ball is widened: rounding must not hide a pair on the edge.
_WIDENING = Fraction(1, 10**9)
_RANK_NOISE = 1e-12
_SCALE_NOISE = 1e-24


class Nearness(NamedTuple):
    within: tuple[int, ...]  # all true: the two are within kappa
    perhaps: tuple[int, ...]  # all true: a value is missing, and the rest do not put them apart


def gap(graph: Graph, left: int, right: int) -> int:
    """The distance d as a real, which cannot overflow."""
    if graph.type(left).is_number:
        left, right = graph.cast(left, REAL), graph.cast(right, REAL)
    return graph.cast(graph.distance(left, right), REAL)


def nearness(
    graph: Graph, metric: Metric, kappa: Fraction, twin: Mapping[int, int], precision: Matrix | None
) -> Nearness:
    """`twin` maps the metric's terms to the second person's. Only mahalanobis needs `precision`."""
    terms = [term.node for term in metric.terms]
    lacking = graph.any_of(graph.is_missing(node) for term in terms for node in (term, twin[term]))
    if precision is not None:
        parts, singular = _whitened(graph, terms, twin, precision)
        radius = kappa * (1 + _WIDENING) + singular * _WIDENING
        within = _within(graph, "euclidean", parts, radius)
        return Nearness((graph.negate(lacking), *within), (lacking,))
    parts = [gap(graph, term, twin[term]) for term in terms]
    zero = graph.const(0, REAL)
    at_least = [graph.choose(graph.is_missing(part), zero, part) for part in parts]
    return Nearness(
        _within(graph, metric.kind, parts, kappa),
        (lacking, *_within(graph, metric.kind, at_least, kappa)),
    )


def _within(graph: Graph, kind: str, parts: Sequence[int], radius: Fraction) -> tuple[int, ...]:
    def at_most(value: int, limit: Fraction) -> int:
        return graph.compare(Op.LE, value, graph.const(limit, REAL))

    box = tuple(at_most(part, radius) for part in parts)
    if kind == "chebyshev" or len(parts) < 2 or not radius:
        return box
    if kind == "manhattan":
        return (at_most(add_up(graph, parts), radius),)
    signed = [graph[part].args[0] if graph[part].op is Op.ABS else part for part in parts]
    squares = add_up(graph, (graph.arithmetic(Op.MUL, part, part) for part in signed))
    # The box follows from the ball, and settles most questions without multiplying.
    return (*box, at_most(squares, radius**2))


def add_up(graph: Graph, parts: Iterable[int]) -> int:
    total, *rest = parts
    for part in rest:
        total = graph.arithmetic(Op.ADD, total, part)
    return total


def _whitened(
    graph: Graph, terms: Sequence[int], twin: Mapping[int, int], precision: Matrix
) -> tuple[list[int], bool]:
    """Parts whose Euclidean length is the distance, and whether a mix of terms has length 0."""
    differences, axes = [], []
    column = 0
    for term in terms:
        type = graph.type(term)
        if type.kind is Kind.CATEGORY:
            # One-hot differences add up to 0, so the first label's follows from the others.
            for position, label in enumerate(type.labels[1:], 1):
                has = [graph.member(node, [label]) for node in (term, twin[term])]
                differences.append(_difference(graph, *has))
                axes.append({column + position: 1, column: -1})
        else:
            differences.append(_difference(graph, term, twin[term]))
            axes.append({column: 1})
        column += len(type.labels) or 1
    form = [
        [
            math.fsum(a * b * precision[i][j] for i, a in left.items() for j, b in right.items())
            for right in axes
        ]
        for left in axes
    ]
    rows = _factor(form, [sum(abs(precision[i][i]) for i in axis) for axis in axes])
    parts = []
    for row in rows:
        products = (
            graph.arithmetic(Op.MUL, graph.const(exact(weight), REAL), difference)
            for weight, difference in zip(row, differences, strict=True)
            if weight
        )
        parts.append(graph.add(Op.ABS, REAL, (add_up(graph, products),)))
    return parts, len(rows) < sum(map(any, zip(*rows, strict=True)))


def _difference(graph: Graph, left: int, right: int) -> int:
    sides = (graph.cast(graph.magnitude(side), REAL) for side in (left, right))
    return graph.arithmetic(Op.SUB, *sides)


def _factor(form: list[list[float]], scales: Sequence[float]) -> list[list[float]]:
    """Cholesky with pivoting. Rounding noise is dropped, which can only bring people nearer."""
    floor = _SCALE_NOISE * max(scales, default=0)
    left = [i for i, scale in enumerate(scales) if scale > floor]
    rows = []
    while left:
        pivot = max(left, key=lambda i: form[i][i] / scales[i])
        if form[pivot][pivot] <= _RANK_NOISE * scales[pivot]:
            break
        root = math.sqrt(form[pivot][pivot])
        row = [form[pivot][i] / root if i in left else 0.0 for i in range(len(scales))]
        left.remove(pivot)
        for i in left:
            for j in left:
                form[i][j] -= row[i] * row[j]
        rows.append(row)
    return rows
