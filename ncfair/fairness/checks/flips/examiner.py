"""`require ignores`, `increasing` and `decreasing`: change one thing about each row, and look."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ncfair.backends.columns.evaluator import Evaluator
from ncfair.data.collect import Collected, cell, known_rows, person
from ncfair.data.columns import Batch, Column
from ncfair.fairness.checks.base import ColumnExaminer, cannot_fail, doubted
from ncfair.fairness.checks.flips.trials import Trials, trials, with_values_of
from ncfair.fairness.checks.individual.points import is_nominal
from ncfair.fairness.counts.cells import parts_of
from ncfair.fairness.counts.census import Census
from ncfair.fairness.counts.layout import Layout, Need, true_rows
from ncfair.findings import Cell, Finding, Heading, Person, Table
from ncfair.ir.checks import IgnoresCheck, MonotoneCheck
from ncfair.ir.distances import farthest
from ncfair.ir.module import Term, namesake_doubt
from ncfair.ir.nodes import Op
from ncfair.ir.types import Kind
from ncfair.progress import report_progress
from ncfair.stats.intervals import Floats
from ncfair.stats.worst_pair import WEIGHT_ROUNDING
from ncfair.wording import amount, counted, finite, listed, share

_ROUNDING = 1e-12
_MOST_LISTED, _MOST_EXAMPLES = 200, 3


class Flips(NamedTuple):
    """For each row."""

    is_tried: Any
    moves: Floats  # the farthest that its value goes beyond `delta`, or 0
    trials: Any  # the one that moves it so


class FlipExaminer(ColumnExaminer):
    options = frozenset({"allow", "delta", "weight", "count"})

    def __init__(self, layout: Layout, check: IgnoresCheck | MonotoneCheck) -> None:
        module, graph, self._check = layout.module, layout.graph, check
        self._attributes = (
            check.attributes if isinstance(check, IgnoresCheck) else (check.attribute,)
        )
        self._varied = graph.inputs_of(term.node for term in self._attributes)
        self._keeps = [
            x.node for x in module.keeps if set(graph.inputs_of([x.node])) & set(self._varied)
        ]
        value = check.value
        self._measured = value.node if is_nominal(value.type) else graph.magnitude(value.node)
        self._order = (
            [graph.magnitude(check.attribute.node)] if isinstance(check, MonotoneCheck) else []
        )
        self._roots = [value.node, self._measured, *self._order, *self._keeps]
        self._read = sorted({*graph.inputs_of(self._roots), *self._varied})
        is_partial = any(rule.partial and rule.node == value.node for rule in module.rules)
        needs = [Need.of(value)] * (not is_partial) + [
            Need.of(x) for x in self._attributes if self._order
        ]
        shown = [
            *filter(None, [layout.audit.key]),
            *(x for by in layout.protected for x in by.terms),
        ]
        nodes = [
            *self._roots,
            *(module.inputs[x].node for x in self._read),
            *(x.node for x in shown),
        ]
        super().__init__(layout, needs, nodes)

    def judge(self, rows: Collected, census: Census) -> list[Finding]:
        check, module = self._check, self.layout.module
        evaluator = Evaluator(module, self._roots, lenient=True)
        tried = trials(module, self._varied, rows, check.value.node)
        flips = self._flips(evaluator, rows, tried)
        if not tried.is_exhaustive and flips.moves.any():
            tried = with_values_of(tried, module, self._varied, rows, flips.moves > 0)
            flips = self._flips(evaluator, rows, tried)
        weights, names = (
            self.layout.masses(rows)[0],
            listed([f"`{x.text}`" for x in self._attributes]),
        )
        people, moved = int(flips.is_tried.sum()), np.flatnonzero(flips.moves)
        finding = Finding(
            kind=check.kind,
            subject=self.layout.audit.name,
            status="inconclusive",
            message=f"No row has a `{check.value.text}` and could be given another {names}.",
            limit=float(check.allow),
            rows=people,
            **check.span.place,
        )
        if not weights[flips.is_tried].sum():
            return [finding]
        rate = Fraction(float(weights[moved].sum())) / Fraction(
            float(weights[flips.is_tried].sum())
        )
        fails = rate > check.allow + census.weighted * WEIGHT_ROUNDING or (
            len(moved) and not check.allow
        )
        order = moved[np.argsort(-flips.moves[moved], kind="stable")]
        largest = finite(flips.moves.max()) if check.value.type.is_number else None
        notes = [f"The largest change is {amount(largest, check.delta)}."] if largest else []
        if not tried.is_exhaustive:
            notes.append(
                f"{names} can take too many values to try all, so {len(tried.changes):,} were "
                "tried on each row. `prove` covers every one."
            )
        twins = [self._pair(evaluator, rows, tried, flips, at) for at in order[:_MOST_EXAMPLES]]
        return [
            replace(
                finding,
                status="fail" if fails else "pass",
                message=self._message(len(moved), people, rate, bool(fails), census.weighted),
                value=float(rate),
                notes=tuple(notes),
                counterexamples=tuple(twins),
                personal=bool(twins),
                tables=(
                    *self._by_group(rows, flips),
                    *[self._listing(rows, flips, order)] * bool(twins),
                ),
                figures={
                    "changed": len(moved),
                    "largest_change": largest,
                    "trials": len(tried.changes),
                },
            )
        ]

    def guarded(self, finding: Finding, census: Census) -> Finding:
        check, graph = self._check, self.layout.graph
        if check.allow >= 1:
            cannot_fail(census, check, "`allow = 1` lets every row change")
        if check.delta >= farthest(check.value.type, check.value.type):
            cannot_fail(census, check, "no two values of this type are more than `delta` apart")
        read = graph.inputs_of([check.value.node])
        is_computed = any(rule.node == check.value.node for rule in self.layout.module.rules)
        is_computed |= any(graph[at].op is Op.MODEL for at in graph.needed([check.value.node]))
        doubt = namesake_doubt(self.layout.module, check.value, self._varied)
        if len(read) == 1 and read[0] not in self._varied and not is_computed:
            doubt = (
                f"`{check.value.text}` comes from a column, which no change in another column can "
                "move. Give the rule or the model that made it."
            )
        return doubted(super().guarded(finding, census), doubt)

    def _twins(self, evaluator: Evaluator, rows: Collected, change: dict[int, Column]) -> Collected:
        inputs, size = self.layout.module.inputs, len(rows.numbers)
        cells = {x: replace(y, values=np.repeat(y.values, size)) for x, y in change.items()}
        columns = {
            index: cells.get(index) or rows.columns[inputs[index].node] for index in self._read
        }
        found = evaluator(Batch(size, columns)).columns
        return Collected(rows.numbers, {**found, **{inputs[x].node: y for x, y in columns.items()}})

    def _flips(self, evaluator: Evaluator, rows: Collected, tried: Trials) -> Flips:
        check, size = self._check, len(rows.numbers)
        flips = Flips(np.zeros(size, bool), np.zeros(size), np.zeros(size, np.intp))
        codes: dict[str, int] = {}
        own, inputs = _numbers(rows.columns[self._measured], codes), self.layout.module.inputs
        given = {x: _numbers(rows.columns[inputs[x].node], codes) for x in self._varied}
        for at, change in enumerate(tried.changes if size else ()):
            report_progress("Changing each row", at / len(tried.changes))
            twins = self._twins(evaluator, rows, change)
            other = _numbers(twins.columns[self._measured], codes)
            differs = np.logical_or.reduce(
                [given[x] != _numbers(y, codes) for x, y in change.items()]
            )
            counts = np.logical_and.reduce(
                [differs, *(true_rows(twins.columns[x]) for x in self._keeps)]
            )
            moves = other - own
            if self._order:
                steps = np.sign(
                    _numbers(twins.columns[self._order[0]], codes)
                    - _numbers(rows.columns[self._order[0]], codes)
                )
                moves *= -steps if check.kind == "increasing" else steps
                counts &= (steps != 0) & ~np.isnan(moves)
            else:
                moves = (moves != 0) * 1.0 if is_nominal(check.value.type) else np.abs(moves)
                # To be decided or not is a change too, unless the row's own attribute is blank.
                is_stated = np.logical_and.reduce([~np.isnan(each) for each in given.values()])
                moves[np.isnan(own) != np.isnan(other)] = np.inf
                counts &= np.where(np.isnan(own), is_stated & ~np.isnan(other), True)
            slack = (
                _ROUNDING * np.fmax(np.abs(own), np.abs(other))
                if check.value.type.kind is Kind.REAL
                else 0
            )
            wider = counts & (moves > float(check.delta) + slack) & (moves > flips.moves)
            flips.moves[wider], flips.trials[wider] = moves[wider], at
            flips.is_tried[counts] = True
        report_progress("Changing each row", 1)
        return flips

    def _message(self, moved: int, people: int, rate: Fraction, fails: bool, weighted: bool) -> str:
        check, names = self._check, listed([f"`{term.text}`" for term in self._attributes])
        what = {
            "ignores": "changes",
            "increasing": "moves against it",
            "decreasing": "moves with it",
        }[check.kind]
        beyond = f" by more than {amount(check.delta, check.delta)}" * bool(check.delta)
        portion = f"{share(rate, check.allow)}{' by weight' * weighted}"
        who = f"{moved:,} of the {counted(people, 'row')} ({portion})"
        allowed = (
            f", {'more than' if fails else 'within'} the {share(check.allow, check.allow)} allowed"
        )
        who = (
            who + allowed * bool(check.allow) if moved else f"none of the {counted(people, 'row')}"
        )
        return f"When only {names} changes, `{check.value.text}` {what}{beyond} for {who}."

    def _pair(
        self, evaluator: Evaluator, rows: Collected, tried: Trials, flips: Flips, at: int
    ) -> tuple[Person, ...]:
        module, own = self.layout.module, rows.take(np.array([at]))
        twin = self._twins(evaluator, own, tried.changes[flips.trials[at]])
        inputs = {
            module.inputs[x].name: Term(
                module.inputs[x].node, module.inputs[x].type, module.inputs[x].span
            )
            for x in self._read
        }
        terms = {**inputs, self._check.value.text: self._check.value}
        return tuple(
            {**person(own, (), 0), **{name: cell(each, term, 0) for name, term in terms.items()}}
            for each in (own, twin)
        )

    def _by_group(self, rows: Collected, flips: Flips) -> Iterator[Table]:
        weights = self.layout.masses(rows)[0]
        for grouping in self.layout.protected if flips.moves.any() else ():
            parts = {
                x: y
                for x, y in parts_of(self.layout, grouping.axes, rows, flips.is_tried)
                if None not in x
            }
            found = []
            for group in grouping.ordered(parts):
                moved, masses = flips.moves[parts[group]] > 0, weights[parts[group]]
                rate = float(masses @ moved / masses.sum()) if masses.any() else None
                found.append((grouping.label(group), int(moved.sum()), len(moved), rate))
            yield Table(
                name=f"changed by {grouping.name}",
                title=f"Rows whose value changes, by {grouping.name}",
                columns=(
                    Heading("group", grouping.name),
                    Heading("count", "Changed", "count"),
                    Heading("rows", "People", "count"),
                    Heading("value", "Share", "share"),
                ),
                rows=tuple(found),
            )

    def _listing(self, rows: Collected, flips: Flips, order: Any) -> Table:
        key, value = self.layout.audit.key, self._check.value
        terms = [*filter(None, [key]), value]

        def people(most: int | None = None) -> Iterator[tuple[Cell, ...]]:
            for at in order[:most].tolist():
                yield (
                    int(rows.numbers[at]),
                    *(cell(rows, x, at) for x in terms),
                    finite(flips.moves[at]),
                )

        return Table(
            name="changed",
            title="Rows whose value changes, farthest first",
            columns=(
                Heading("row", "Row"),
                *[Heading("key", "Key")] * bool(key),
                Heading("value", value.text, "number" if value.type.is_number else "text"),
                Heading("change", "Largest change", "number"),
            ),
            rows=tuple(people(_MOST_LISTED)),
            omitted=len(order[_MOST_LISTED:]),
            personal=True,
            detail=True,
            uncut=people,
        )


def _numbers(column: Column, codes: dict[str, int]) -> Floats:
    """NaN where missing. Labels are numbered in `codes` as they are met."""
    values = column.values.astype(float)
    if column.labels:
        table = np.array([codes.setdefault(label, len(codes)) for label in column.labels], float)
        values = table.take(column.values, mode="clip")
    return np.where(known_rows(column), values, np.nan)
