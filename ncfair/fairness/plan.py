"""One audit: what to count in each batch of rows, and what the counts then say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ncfair.data.cells.cell import fold
from ncfair.data.collect import Pieces
from ncfair.data.columns import Rows
from ncfair.errors import DataError
from ncfair.fairness.checks.groups.overview import Overview
from ncfair.fairness.checks.noncomparative.flagging import Listing
from ncfair.fairness.checks.registry import examiners
from ncfair.fairness.counts import medians
from ncfair.fairness.counts.census import Census, Counts, Standing, View, count_rows, plan_tables
from ncfair.fairness.counts.layout import Axis, Layout, settings
from ncfair.fairness.counts.measures import measure_views, measures
from ncfair.fairness.counts.tabulate import HEAVIEST, NOBODY, extent
from ncfair.findings import AuditSummary, Finding, Measure, RowCount
from ncfair.ir.module import Audit, Median, Module
from ncfair.ir.types import TEXT, spell
from ncfair.wording import counted, some_of


@dataclass(frozen=True)
class AuditResult:
    summary: AuditSummary
    findings: tuple[Finding, ...]
    measures: tuple[Measure, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Tally:
    """What some batches contribute. Tallies add up in any order."""

    counts: Any  # Counts, or while a median is not yet known the Pieces to count
    gathered: tuple[Any, ...]
    keys: Pieces
    largest_distance: float | None
    bad_weight: tuple[int, float] | None  # the first row with one, and that weight

    def __add__(self, other: Tally) -> Tally:
        distances = (tally.largest_distance for tally in (self, other))
        return Tally(
            self.counts + other.counts,
            tuple(a + b for a, b in zip(self.gathered, other.gathered, strict=True)),
            self.keys + other.keys,
            max((distance for distance in distances if distance is not None), default=None),
            min(filter(None, (self.bad_weight, other.bad_weight)), default=None),
        )


class AuditPlan:
    """A counter for a scan of `module`, which is the given module with further nodes."""

    def __init__(self, module: Module, audit: Audit) -> None:
        self._layout = layout = Layout(module, audit)
        self.module, self._audit = layout.module, audit
        self._examiners = [each for check in audit.checks for each in examiners(layout, check)]
        self._examiners = self._examiners or [Overview(layout)]
        groupings = [*layout.protected, *(by for each in self._examiners for by in each.groupings)]
        self._groupings = list({each.axes: each for each in groupings[::-1]}.values())[::-1]
        self._group_terms = [term for grouping in self._groupings for term in grouping.terms]
        self._group_terms += [term for each in self._examiners for term in each.strata]
        self._median = audit.favorable if isinstance(audit.favorable, Median) else None
        if self._median and self._median.per:
            self._group_terms.append(self._median.per)

        flaggings = filter(None, (each.flagging for each in self._examiners))
        self._strictest = min(flaggings, key=lambda each: each.epsilon, default=None)
        self._flagged = Axis("value", self._strictest.node) if self._strictest else None
        self._blank = layout.undecided_by_blanks() if self._strictest else None
        accounted = [
            ("the system", layout.system),
            ("the auditor", layout.auditor),
            ("qualified", layout.qualified),
            ("where", audit.where and Axis("known", audit.where.node)),
            ("weight", audit.weight and Axis("known", audit.weight.node)),
            *((term.text, Axis("value", term.node)) for term in self._group_terms),
        ]
        self._accounted = [(name, axis) for name, axis in dict.fromkeys(accounted) if axis]
        views: list[View] = [
            *((axis,) for _, axis in self._accounted),
            *([(self._blank,)] if self._blank else []),
            *measure_views(layout, self._groupings, self._flagged),
            *(view for examiner in self._examiners for view in examiner.views),
        ]
        self._tables = plan_tables(layout, views)
        self._measures_distance = any(each.needs_largest_distance for each in self._examiners)

        standing = [term.node for term in (audit.where, audit.weight) if term]
        self._counted_nodes = _distinct(
            standing,
            (axis.node for table in self._tables for axis in table),
            [audit.distance] if self._measures_distance else [],
        )
        self.nodes = _distinct(
            self._counted_nodes,
            [audit.key.node] if audit.key else [],
            *(e.nodes for e in self._examiners),
        )
        self.flagged_nodes = _distinct(standing, self._strictest.nodes) if self._strictest else ()

    def count(self, rows: Rows) -> Tally:
        layout, key = self._layout, self._audit.key
        counts: Counts | Pieces
        if self._median:
            counts = medians.hold(rows, self._counted_nodes)
        else:
            counts = count_rows(layout, self._tables, rows)
        return Tally(
            counts,
            tuple(examiner.gather(rows) for examiner in self._examiners),
            Pieces.of(rows, [key.node], layout.chosen(rows)) if key else Pieces(),
            self._largest_distance(rows),
            self._bad_weight(rows),
        )

    def flagged(self, rows: Rows) -> Listing:
        """These rows' flagged people, at the audit's smallest `epsilon`. Reads `flagged_nodes`."""
        return self._strictest.everyone(rows) if self._strictest else []

    def conclude(self, tally: Tally) -> AuditResult:
        layout, counts = self._layout, tally.counts
        if tally.bad_weight:
            raise self._weight_error(*tally.bad_weight)
        notes: Sequence[str] = ()
        if self._median:
            rows, sides, notes = medians.release(layout, self._median, counts)
            counts = count_rows(layout, self._tables, rows, sides)
        census = Census(layout, counts, tally.largest_distance, notes)
        findings = tuple(
            finding
            for examiner, gathered in zip(self._examiners, tally.gathered, strict=True)
            for finding in examiner.findings(census, gathered)
        )
        return AuditResult(
            self._summary(census),
            findings,
            tuple(each for by in self._groupings for each in measures(census, by, self._flagged)),
            (
                *self._blank_warnings(census),
                *self._case_warnings(census),
                *self._key_warnings(tally.keys),
                *census.warnings,
            ),
        )

    def _largest_distance(self, rows: Rows) -> float | None:
        if not self._measures_distance or self._audit.distance is None:
            return None
        ends = extent(rows.columns[self._audit.distance].values, self._layout.judged(rows))
        return ends and ends[1]

    def _bad_weight(self, rows: Rows) -> tuple[int, float] | None:
        if not self._audit.weight:
            return None
        weights = rows.columns[self._audit.weight.node].values
        bad = ~((weights >= 0) & (weights <= HEAVIEST)) & self._layout.chosen(rows, weighed=True)
        first = int(bad.argmax()) if bad.any() else None
        return None if first is None else (rows.start + first + 1, weights[first].item())

    def _weight_error(self, row: int, weight: float) -> DataError:
        assert self._audit.weight is not None
        name = self._audit.weight.text
        expected = "0 or more" if weight < 0 else f"at most {HEAVIEST:g}"
        return DataError(
            f"row {row}: the weight `{name}` of audit `{self._audit.name}` is {weight}, "
            f"but a weight must be {expected}\n"
            "help: correct the row, or leave such rows out with `keep` or `where`"
        )

    def _summary(self, census: Census) -> AuditSummary:
        audit = self._audit
        standings = {key[0]: sums.rows for key, sums in census.everyone().items()}
        inside = (Standing.USED, Standing.NO_WEIGHT, Standing.NO_WHERE)
        lacking = []
        for name, axis in self._accounted:
            cells = census.everyone(axis)
            if count := sum(cells.get((each, None), NOBODY).rows for each in inside):
                lacking.append(RowCount(f"no value for {name}", count))
        return AuditSummary(
            name=audit.name,
            settings=settings(audit),
            rows=sum(standings.get(each, 0) for each in inside),
            outside_where=standings.get(Standing.OUTSIDE, 0),
            lacking=tuple(lacking),
        )

    def _blank_warnings(self, census: Census) -> Iterator[str]:
        rule = self._audit.auditor_rule
        if self._blank and rule and (blank := census.used(self._blank).get((True,), NOBODY).rows):
            yield (
                f"In audit `{self._audit.name}`, `{rule.name}` leaves "
                f"{counted(blank, 'person', 'people')} undecided for lack of an input. The rule is "
                "`partial`, so they are not judged and do not count against `allow_missing`. "
                "A clause such as `when missing(…)` decides them."
            )

    def _case_warnings(self, census: Census) -> Iterator[str]:
        for term in {term.node: term for term in self._group_terms if term.type == TEXT}.values():
            spellings: dict[str, list[str]] = {}
            for (label,) in sorted(census.used(Axis("value", term.node)).keys() - {(None,)}):
                spellings.setdefault(fold(label), []).append(spell(label, TEXT))
            if alike := [" / ".join(each) for each in spellings.values() if len(each) > 1]:
                yield (
                    f"`{term.text}` has values that differ only in case, and each counts as a "
                    f"group of its own: {some_of(alike)}. Declare its values, as in "
                    '`{"Female", "Male"}`, to read them as one.'
                )

    def _key_warnings(self, pieces: Pieces) -> Iterator[str]:
        key = self._audit.key
        if key is None:
            return
        column = pieces.join().columns[key.node]
        keys = np.sort(column.values if column.known is None else column.values[column.known])
        if repeats := int(np.count_nonzero(keys[1:] == keys[:-1])):
            yield (
                f"In audit `{self._audit.name}`, {counted(repeats, 'row')} "
                f"{'repeats' if repeats == 1 else 'repeat'} the `{key.text}` of another. "
                "Each row counts as a person, and intervals take the rows to be independent."
            )


def _distinct(*groups: Iterable[int | None]) -> tuple[int, ...]:
    return tuple(sorted({node for group in groups for node in group if node is not None}))
