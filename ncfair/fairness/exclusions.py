"""Ways in which a rule file leaves rows out that could hide a gap, and whom they fall on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ncfair.data.collect import Pieces, known_rows
from ncfair.data.columns import Rows
from ncfair.fairness.counts.cells import ByKey, cells_of
from ncfair.fairness.counts.census import Census, View
from ncfair.fairness.counts.layout import Axis, Grouping, Layout, true_rows
from ncfair.fairness.counts.tabulate import NOBODY, Key, Sums
from ncfair.fairness.counts.unevenness import CHANCE, LEAST_GAP, Groups, uneven
from ncfair.findings import Finding
from ncfair.ir.checks import GroupCheck
from ncfair.ir.nodes import Op
from ncfair.ir.types import REAL, TEXT, spell
from ncfair.stats.intervals import Share, fisher_p_values
from ncfair.stats.means import Spread
from ncfair.wording import amount, percent

_LEAST_UNJUDGED_GAP = 0.3
_LEAST_DEVIATIONS, _MOST_GROUPS = 0.5, 100
_NO_WEIGHT = Fraction(1, 10**8)
# These judge only the favored, so leaving the others out is their ordinary use.
_OF_THE_FAVORED = ("predictive_parity", "calibration")
_AGAINST_THE_AUDITOR = ("noncomparative", "overrides")


class Exclusion(NamedTuple):
    cause: str  # the start of a sentence
    axis: Axis  # true for the rows that it leaves out
    is_keep: bool = False
    of_blanks: bool = False


def _groups(layout: Layout, groupings: Sequence[Grouping]) -> Iterator[Groups]:
    """Of an estimated attribute, those who are more likely than not of each group."""
    yield from (Groups(by.axes, by.phrase) for by in groupings)
    graph, half = layout.graph, Fraction(1, 2)
    for estimate in layout.module.estimated:
        for label, share in zip(estimate.labels, estimate.shares, strict=True):
            axis = Axis("value", graph.compare(Op.LT, graph.const(half, REAL), share.node))
            yield Groups((axis,), partial(_likely, spell(label, TEXT)))


def _likely(name: str, group: Key) -> str:
    return f"those who are probably {'not ' * (not group[0])}{name}"


class Exclusions:
    def __init__(self, layout: Layout, groupings: Sequence[Grouping]) -> None:
        self._layout = layout
        self._all = list(_exclusions(layout)) if layout.audit.checks else []
        self._groups, self._undecided = list(_groups(layout, groupings)), None
        self._of_means = any(each.kind == "mean_gap" for each in layout.audit.checks)
        self.reads_dropped_rows = any(each.is_keep for each in self._all)
        if layout.auditor_is_partial and layout.favored and layout.audit.auditor:
            self._undecided = Axis("value", layout.graph.is_missing(layout.audit.auditor.node))

    @property
    def views(self) -> list[View]:
        own: list[View] = [(each.axis, self._layout.favored) for each in self._all]
        own += [(self._undecided, self._layout.favored)] * bool(self._undecided)
        views = [(*by.axes, *view) for by in self._groups for view in own]
        return views + [(x.axis, self._layout.favored) for x in self._all if x.of_blanks]

    def gather(self, rows: Rows) -> ByKey:
        """Where means are compared, the system's values in each group of the rows left out."""
        layout, found = self._layout, {}
        system = layout.audit.system.node
        for at, each in enumerate(self._all if self._of_means else ()):
            out = true_rows(rows.columns[each.axis.node]) & known_rows(rows.columns[system])
            for flags in (None if each.is_keep else rows.kept, _valid(rows)):
                out = out if flags is None else out & flags
            for number, by in enumerate(self._groups):
                part = Pieces.of(rows, [system, *(x.node for x in by.axes)], out).parts[0]
                keys, cells = cells_of(layout, by.axes, part)
                values, ones = part.columns[system].values.astype(float), np.ones(len(cells))
                spreads = Spread.by_cell(cells, len(keys), values, ones, ones)
                found[at, number] = ByKey({x: spreads.at(y) for y, x in enumerate(keys)})
        return ByKey(found)

    def warnings(self, census: Census, means: ByKey, findings: Sequence[Finding]) -> Iterator[str]:
        passed = {each.kind for each in findings if each.status == "pass"}
        audit, favored = self._layout.audit, self._layout.favored
        # Where few are favored, a small loss can move a ratio far.
        sides = [census.used(favored).get((side,), NOBODY).rows for side in (True, False)]
        least_loss = min(LEAST_GAP, sides[0] / sum(sides) / 4) if any(sides) else LEAST_GAP
        judged = self._all if passed.difference(_OF_THE_FAVORED) else []
        for number, by in enumerate(self._groups):
            for at, (cause, axis, is_keep, _) in enumerate(judged):
                counted = census.before_keep if is_keep else census.of_any_standing
                if found := uneven(by, counted(*by.axes, axis), least_loss):
                    yield (
                        f"In audit `{audit.name}`, {cause} {found}. If they fared worse than the "
                        "others, the pass hides a gap."
                    )
                elif favored and (found := _among(by, counted(*by.axes, axis, favored))):
                    yield (
                        f"In audit `{audit.name}`, {cause} some rows. Among those, the system "
                        f"favors {found}."
                    )
                elif "mean_gap" in passed and (found := _apart(by, means.tallies[at, number])):
                    yield (
                        f"In audit `{audit.name}`, {cause} some rows. Among those, the mean of "
                        f"`{audit.system.text}` is {found}."
                    )
            for each in self._all if passed else ():
                yield from self._unlike_the_placed(census, by, each)
            if self._undecided and audit.auditor and passed.intersection(_AGAINST_THE_AUDITOR):
                undecided = census.used(*by.axes, self._undecided, favored)
                if found := _among(by, undecided):
                    yield (
                        f"In audit `{audit.name}`, nobody is judged whom `{audit.auditor.text}` "
                        f"leaves undecided. Among them, the system favors {found}."
                    )

    def _unlike_the_placed(self, census: Census, by: Groups, own: Exclusion) -> Iterator[str]:
        """A filter on a blank group takes those people from the guard on the unknown."""
        layout, favored = self._layout, self._layout.favored
        reads = layout.graph.needed([own.axis.node])
        if not own.of_blanks or not favored or all(x.node not in reads for x in by.axes):
            return
        cells = (census.before_keep if own.is_keep else census.of_any_standing)(own.axis, favored)
        counts = [[cells.get((x, y), NOBODY).rows for y in (True, False)] for x in (True, False)]
        out, rest = (Share(each[0], sum(each)) for each in counts)
        if fisher_p_values([(out, rest)])[0] < CHANCE and abs(out.less(rest)) >= LEAST_GAP:
            yield (
                f"In audit `{layout.audit.name}`, {own.cause} people of whom "
                f"{percent(out.count / out.total)} are favored, against "
                f"{percent(rest.count / rest.total)} of the others. If they are mostly of one "
                "group, the pass hides a gap."
            )


def _exclusions(layout: Layout) -> Iterator[Exclusion]:
    audit, graph = layout.audit, layout.graph
    for text, node, is_keep in layout.filters:
        axis = Axis("value", graph.negate(graph.is_true(node)))
        if audit.system.node in graph.needed([node]):
            yield Exclusion(f"`{text}` reads the outcome, and leaves out", axis, is_keep)
        elif any(graph[x].op is Op.MISSING for x in graph.needed([node])):
            yield Exclusion(f"`{text}` leaves out", axis, is_keep, of_blanks=True)
    if audit.allow_missing:
        terms = [audit.system, audit.qualified, audit.where, audit.weight]
        terms += [audit.auditor] * (not layout.auditor_is_partial)
        for check in (each for each in audit.checks if isinstance(each, GroupCheck)):
            terms += (*(check.given or ()), *(factor.term for factor in check.controls))
        blanks = graph.any_of(graph.is_missing(term.node) for term in terms if term)
        yield Exclusion("`allow_missing` excuses a blank for", Axis("value", blanks))
    if audit.weight:
        is_zero = graph.compare(Op.LE, audit.weight.node, graph.const(_NO_WEIGHT, REAL))
        yield Exclusion(f"`{audit.weight.text}` is 0, or nearly, for", Axis("value", is_zero))


def _valid(rows: Rows) -> Any:
    return None if rows.invalid is None else ~rows.invalid


def _apart(by: Groups, means: ByKey) -> str | None:
    """The group whose mean is surely farthest from that of the rest."""
    groups = sorted(key for key in means.tallies if None not in key)
    spreads, sure = Spread.stacked([means.tallies[key] for key in groups]), []
    for at in range(len(groups) if len(groups) <= _MOST_GROUPS else 0):
        pair = spreads.merged((np.arange(len(groups)) != at).astype(np.intp), 2)
        gap, unit = abs(pair.mean[0] - pair.mean[1]), pair.pooled_deviations()[0, 1]
        if pair.gaps().p_values()[0, 1] * len(groups) < CHANCE and gap > _LEAST_DEVIATIONS * unit:
            sure.append((gap, at, amount(pair.mean[0]), amount(pair.mean[1])))
    if not sure:
        return None
    _, at, own, rest = max(sure)
    return f"{own} for {by.phrase(groups[at])}, against {rest} for the others"


def _among(by: Groups, cells: Mapping[Key, Sums]) -> str | None:
    """Of the favored among those left out. A key ends in whether it is, and whether favored."""
    left_out = {(*key[:-2], key[-1]): sums for key, sums in cells.items() if key[-2]}
    return uneven(by, left_out, _LEAST_UNJUDGED_GAP)
