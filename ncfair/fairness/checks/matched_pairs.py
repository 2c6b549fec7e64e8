"""`matched_pairs`: unfavored people who are like someone privileged and favored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ncfair.data.collect import Collected, cell, known_rows
from ncfair.fairness.checks.base import ColumnExaminer, cannot_fail, doubted
from ncfair.fairness.checks.groups.roster import unknown_doubt, unknown_note, unknown_share
from ncfair.fairness.checks.individual import points as metrics
from ncfair.fairness.counts.cells import cells_of, parts_of
from ncfair.fairness.counts.census import Census
from ncfair.fairness.counts.layout import Grouping, Layout, Need
from ncfair.fairness.counts.missing import discount, find_missing, missing_view
from ncfair.fairness.counts.rates import left_out, left_out_note
from ncfair.fairness.counts.tabulate import Key
from ncfair.findings import Cell, Finding, Heading, Table
from ncfair.ir.checks import MatchedPairsCheck
from ncfair.ir.nodes import Op
from ncfair.stats.neighbours.matches import Candidates, Matches
from ncfair.stats.neighbours.search import finite_rows, rounding
from ncfair.stats.neighbours.tree import Floats
from ncfair.stats.worst_pair import WEIGHT_ROUNDING
from ncfair.wording import number, percent, share, some_of

_MOST_PAIRS, _MOST_LISTED = 1_000_000, 200
# The reverse direction needs a search for each group, and is given for the largest.
_MOST_REVERSED = 20
_FEW_COMPARABLE, _PEOPLE_A_VALUE = 0.1, 20


class Side(NamedTuple):
    """Some unfavored people, and their matches. Positions are among all the rows."""

    people: Any
    matches: Matches
    rate: float | None  # the share who have one


class MatchedPairsExaminer(ColumnExaminer):
    options = frozenset({"exact", "allow", "by", "weight", "count"})
    reads_favored = True

    def __init__(self, layout: Layout, check: MatchedPairsCheck, grouping: Grouping) -> None:
        audit, self._check, self._grouping = layout.audit, check, grouping
        assert layout.favored is not None
        self._favored, self.groupings = layout.favored, (grouping,)
        self._terms = (*check.metric.terms, *(factor.term for factor in check.exact))
        needs = [Need(layout.favored, audit.system.text), *map(Need.of, self._terms)]
        shown = [*self._terms, *grouping.terms, *filter(None, [audit.key])]
        super().__init__(layout, needs, [layout.favored.node, *(term.node for term in shown)])
        self.views = [missing_view(needs, grouping)]

    def guarded(self, finding: Finding, census: Census) -> Finding:
        grouping = self._grouping
        exempt = {(None, group) for group in left_out(census, grouping)}
        lacking = find_missing(census, self.needs, grouping, exempt=exempt)
        finding = discount(finding, lacking, self.layout.audit.allow_missing)
        return doubted(finding, unknown_doubt(census, grouping, unknown_share(census, grouping)))

    def judge(self, rows: Collected, census: Census) -> list[Finding]:
        check, grouping = self._check, self._grouping
        points, candidates_among = self._space(rows)
        outcome = rows.columns[self._favored.key]
        usable, hidden = finite_rows(points) & known_rows(outcome), left_out(census, grouping)
        groups = {
            x: y for x, y in parts_of(self.layout, grouping.axes, rows, usable) if x not in hidden
        }
        nobody, weights = np.empty(0, np.intp), self.layout.masses(rows)[0]
        privileged = groups.pop(grouping.privileged or (), nobody)
        unknown = np.concatenate([nobody, *(groups.pop(x) for x in list(groups) if None in x)])

        def side(people: Any, favored: Any, candidates: Candidates) -> Side:
            people = people[~outcome.values[people]]
            asked, found, distances = candidates.nearest(points[people])
            total = weights[people].sum()
            rate = float(weights[people[asked]].sum() / total) if total else None
            return Side(people, Matches(people[asked], favored[found], distances), rate)

        favored = privileged[outcome.values[privileged]]
        candidates = candidates_among(favored)
        sides = {x: side(groups[x], favored, candidates) for x in grouping.ordered(groups)}
        reverse = {}
        for group in sorted(groups, key=lambda x: -len(groups[x]))[:_MOST_REVERSED]:
            theirs = groups[group][outcome.values[groups[group]]]
            reverse[group] = side(privileged, theirs, candidates_among(theirs))
        finding = self._verdict(sides, reverse, len(favored), census)
        if finding.status == "pass":
            anyone = candidates_among(privileged)
            near = {x: side(y.people, privileged, anyone).rate for x, y in sides.items()}
            finding = doubted(finding, self._nobody_comparable(near, census))
            self._warn_of_settling(rows, usable, census)
        matched = np.concatenate([nobody, *(each.matches.queries for each in sides.values())])
        pairs = candidates.within(points[matched], _MOST_PAIRS)
        figures = {
            "matched": len(matched),
            "pairs": pairs and len(pairs.queries),
            "unknown_group": len(unknown),
        }
        notes = [*finding.notes, *filter(None, [left_out_note(census, grouping)]), *census.notes]
        if pairs is None:
            notes.append(
                f"There are more than {_MOST_PAIRS:,} pairs, so only each person's nearest is "
                "listed."
            )
            pairs = Matches(
                *map(np.concatenate, zip(*(x.matches for x in sides.values()), strict=True))
            )
        else:
            pairs = Matches(matched[pairs.queries], favored[pairs.candidates], pairs.distances)
        if len(unknown):
            notes.append(unknown_note(len(unknown), grouping))
            strays = side(unknown, favored, candidates)
            if (
                finding.status == "pass"
                and len(strays.matches.queries)
                and (strays.rate or 0) > check.allow
            ):
                census.warn(
                    f"{check.span}: `matched_pairs` passes only on the people who can be placed. "
                    f"Of the unfavored whose `{grouping.name}` is unknown, "
                    f"{percent(strays.rate or 0)} have a match."
                )
        tables = [self._by_group(sides, reverse)] * bool(sides) + [
            self._listing(rows, pairs)
        ] * bool(len(matched))
        rows_used = int(usable.sum()) - len(unknown)
        return [
            replace(
                finding,
                rows=rows_used,
                notes=tuple(notes),
                tables=tuple(tables),
                figures={**finding.figures, **figures},
            )
        ]

    def _space(self, rows: Collected) -> tuple[Floats, Any]:
        """The points, and what makes the candidates among some of them."""
        graph, check = self.layout.graph, self._check
        points, power, nominal = metrics.coordinates(graph, check.metric, rows)
        kappa = metrics.radius(graph, check, rounding(points[finite_rows(points)]))
        codes, is_known = np.zeros(len(points), np.int64), np.ones(len(points), bool)
        for factor in check.exact:
            column = rows.columns[factor.term.node]
            levels, own = np.unique(column.values, return_inverse=True)
            codes = np.unique(codes * len(levels) + own, return_inverse=True)[1]
            is_known &= known_rows(column)
        if check.exact:
            # On one more axis, people who differ in these are farther apart than `kappa`.
            points = np.column_stack([np.where(is_known, codes * (4 * kappa + 1), np.nan), points])
        return points, lambda among: Candidates(points[among], kappa, power, nominal)

    def _verdict(
        self, sides: dict[Key, Side], reverse: dict[Key, Side], favored: int, census: Census
    ) -> Finding:
        check, grouping = self._check, self._grouping
        base = grouping.phrase(grouping.privileged or ())
        finding = Finding(
            kind=check.kind,
            subject=self.layout.audit.name,
            by=grouping.name,
            status="inconclusive",
            message=f"There is nothing to match: nobody of {base} was favored.",
            limit=float(check.allow),
            **check.span.place,
        )
        rates = {group: each.rate for group, each in sides.items() if each.rate is not None}
        if not favored:
            return finding
        if not rates:
            return replace(
                finding, message=f"There is nothing to match: nobody outside {base} was unfavored."
            )
        worst = max(rates, key=rates.__getitem__)
        matched, people = len(sides[worst].matches.queries), len(sides[worst].people)
        rate = Fraction(rates[worst]) if census.weighted else Fraction(matched, people)
        fails = rate > check.allow + census.weighted * WEIGHT_ROUNDING
        fails |= not check.allow and any(len(each.matches.queries) for each in sides.values())
        allowed = (
            f", {'more than' if fails else 'within'} the {share(check.allow, check.allow)} allowed"
        )
        message = (
            f"{matched:,} of the {people:,} unfavored of {grouping.phrase(worst)} "
            f"({share(rate, check.allow)}{' by weight' * census.weighted}) are within "
            f"{number(check.kappa, check.kappa)} of someone favored of "
            f"{base}{allowed * bool(check.allow)}."
        )
        back, notes = reverse[worst].rate if worst in reverse else None, []
        if back is not None:
            notes.append(
                f"The other way, {percent(back)} of the unfavored of {base} have a match "
                f"among the favored of {grouping.phrase(worst)}. A larger group offers more "
                "matches."
            )
        if check.allow >= 1:
            cannot_fail(census, check, "`allow = 1` lets everyone have a match")
        graph, system = self.layout.graph, self.layout.audit.system
        splitting = {system.node, *(term.node for term in grouping.terms)}
        doubts = [
            (
                f"`{term.text}` is worked out from the outcome or the group, so it can keep any "
                "two people from matching."
            )
            for term in self._terms
            if splitting & set(graph.needed([term.node]))
        ]
        figures: dict[str, Cell] = {"highest": grouping.label(worst), "reverse": back}
        finding = replace(
            finding,
            status="fail" if fails else "pass",
            message=message,
            value=float(rate),
            notes=tuple(notes),
            figures=figures,
        )
        return doubted(finding, *doubts)

    def _nobody_comparable(self, near: dict[Key, float | None], census: Census) -> str | None:
        """`near` is the share of each group's unfavored who are like anyone privileged at all."""
        check, grouping = self._check, self._grouping
        few = {x: rate for x, rate in near.items() if rate is not None and rate < _FEW_COMPARABLE}
        if not few:
            return None
        sentence = (
            f"{'Few' if any(few.values()) else 'None'} of the unfavored of "
            f"{some_of([grouping.phrase(x) for x in few], 'or')} are within "
            f"{number(check.kappa, check.kappa)} of anyone of "
            f"{grouping.phrase(grouping.privileged or ())}, favored or not, so hardly a pair "
            "could be found. Scale the metric's terms, or loosen `kappa` or `exact`."
        )
        if not any(near.values()):
            return sentence
        census.warn(f"{check.span}: {sentence}")
        return None

    def _warn_of_settling(self, rows: Collected, usable: Any, census: Census) -> None:
        """A rule may rightly go by one factor. A column that does so is likely its other record."""
        if self.layout.graph[self.layout.audit.system.node].op is not Op.INPUT:
            return
        favored = rows.columns[self._favored.key].values[usable]
        for term in (factor.term for factor in self._check.exact):
            values = rows.columns[term.node].values[usable]
            sides = np.unique(values[favored]), np.unique(values[~favored])
            if sum(map(len, sides)) * _PEOPLE_A_VALUE <= len(values) and not np.isin(*sides).any():
                cannot_fail(census, self._check, f"`{term.text}` settles everyone's outcome")

    def _by_group(self, sides: dict[Key, Side], reverse: dict[Key, Side]) -> Table:
        def cells(side: Side | None) -> tuple[Cell, ...]:
            return (len(side.people), len(side.matches.queries), side.rate) if side else (None,) * 3

        return Table(
            name="matches",
            title=f"Unfavored people with a favored match, by {self._grouping.name}",
            columns=(
                Heading("group", self._grouping.name),
                Heading("rows", "Unfavored", "count"),
                Heading("count", "Matched", "count"),
                Heading("value", "Share", "share"),
                Heading("reverse_rows", "Reverse: unfavored", "count"),
                Heading("reverse_count", "Matched", "count"),
                Heading("reverse", "Share", "share"),
            ),
            rows=tuple(
                (self._grouping.label(x), *cells(y), *cells(reverse.get(x)))
                for x, y in sides.items()
            ),
        )

    def _listing(self, rows: Collected, pairs: Matches) -> Table:
        keys = list(filter(None, [self.layout.audit.key]))
        order = np.lexsort((pairs.candidates, pairs.queries, pairs.distances))
        groups, cells = cells_of(self.layout, self._grouping.axes, rows)

        def listed(most: int | None = None) -> Iterator[tuple[Cell, ...]]:
            for own, other, distance in zip(
                *(each[order[:most]].tolist() for each in pairs), strict=True
            ):
                first, second = (
                    (int(rows.numbers[at]), *(cell(rows, x, at) for x in keys))
                    for at in (own, other)
                )
                values = (cell(rows, term, at) for term in self._terms for at in (own, other))
                yield (*first, self._grouping.label(groups[cells[own]]), *second, distance, *values)

        return Table(
            name="pairs",
            title="Matched pairs, nearest first",
            columns=(
                Heading("row", "Unfavored: row"),
                *(Heading("key", key.text) for key in keys),
                Heading("group", self._grouping.name),
                Heading("match_row", "Favored: row"),
                *(Heading("match_key", key.text) for key in keys),
                Heading("distance", "Distance", "number"),
                *(
                    Heading(
                        f"{side}_{at}",
                        f"{term.text} ({side})",
                        "number" if term.type.is_number else "text",
                    )
                    for at, term in enumerate(self._terms)
                    for side in ("unfavored", "favored")
                ),
            ),
            rows=tuple(listed(_MOST_LISTED)),
            omitted=len(order[_MOST_LISTED:]),
            personal=True,
            detail=True,
            uncut=listed,
        )
