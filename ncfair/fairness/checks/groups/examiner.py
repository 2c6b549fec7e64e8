"""A group check on rates, from counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ncfair.fairness.checks.base import Examiner
from ncfair.fairness.checks.groups.question import Question
from ncfair.fairness.checks.groups.transfer import Transfer
from ncfair.fairness.checks.groups.wording import Account
from ncfair.fairness.counts.census import Census, Standing
from ncfair.fairness.counts.layout import Grouping
from ncfair.fairness.counts.missing import EVERYONE, missing_view
from ncfair.fairness.counts.panels import Panel, rate_table
from ncfair.fairness.counts.rates import (
    FAVORABLE,
    Members,
    Rate,
    highest,
    members,
    outcome_rate,
)
from ncfair.fairness.counts.tabulate import NOBODY, Key, Sums
from ncfair.findings import Cell, Finding
from ncfair.ir.module import Median
from ncfair.stats.contrasts import RATIO
from ncfair.stats.intervals import DEFAULT_CONFIDENCE
from ncfair.stats.worst_pair import Comparison, compare


class GroupExaminer(Examiner):
    options = Question.options | {
        "given",
        "min_group",
        "min_share",
        "confidence",
        "lipschitz",
        "weight",
    }

    def __init__(self, question: Question) -> None:
        self._question, self._layout, self._check = question, question.layout, question.check
        self._rates = tuple(each for each in question.quantities if isinstance(each, Rate))
        self._strata, self._limit, self._needs = question.strata, question.limit, question.needs
        self._is_ratio = question.contrast == RATIO
        self.groupings, self.strata = (question.grouping,), question.strata.terms
        self._transfer = Transfer.of(self._layout, self._check, question.outcome, question.merit)
        self.needs_largest_distance = self._transfer is not None
        outcomes = self._transfer.axes if self._transfer else (question.outcome,)
        self.views = [(*view, *outcomes) for view in question.views()]

    def findings(self, census: Census, gathered: Any) -> list[Finding]:
        question, grouping = self._question, self._question.grouping
        strata = members(census, grouping, self._strata, question.outcome, question.merit)
        small = {stratum: self._small(census, groups) for stratum, groups in strata.items()}
        found = [self._finding(census, grouping, strata, small)]
        if self._transfer:
            found.append(self._transfer.finding(census, grouping, small))
        return found

    def _small(self, census: Census, groups: Mapping[Key, Members]) -> frozenset[Key]:
        least = self._check.min_share * sum(census.mass(each.size) for each in groups.values())
        return frozenset(
            group
            for group, each in groups.items()
            if each.size.rows < self._check.min_group
            or (census.mass(each.size) < least and (each.weights_known or not census.weighted))
        )

    def _panels(
        self,
        census: Census,
        grouping: Grouping,
        stratum: Key,
        groups: Mapping[Key, Members],
        small: frozenset[Key],
    ) -> list[Panel]:
        if self._layout.favored:
            shares = {
                rate: {group: rate.of(each.mix, census) for group, each in groups.items()}
                for rate in dict.fromkeys([*self._rates, FAVORABLE])
            }
            rates = self._rates
        else:
            shares = self._outcome_shares(census, groups)
            rates = tuple(shares)
        panels = []
        for rate in rates:
            reference = grouping.privileged
            if reference not in groups:
                ranking = shares.get(FAVORABLE, shares[rate]).items()
                reference = highest(each for each in ranking if each[0] not in small)
            title = [self._strata.label(stratum)] * bool(stratum)
            title += [rate.title] * (len(rates) > 1)
            panels.append(Panel(stratum, rate, shares[rate], small, reference, ": ".join(title)))
        return panels

    def _outcome_shares(self, census: Census, groups: Mapping[Key, Members]) -> dict[Any, Any]:
        """Without `favorable`: a rate for every outcome that someone in the stratum has."""
        system = Grouping((self._layout.audit.system,))
        seen = {key[:1] for each in groups.values() for key in each.mix if key[0] is not None}
        totals = {group: each.with_outcome for group, each in groups.items()}
        shares = {}
        for (outcome,) in system.ordered(seen):
            hits = {group: each.mix.get((outcome, None), NOBODY) for group, each in groups.items()}
            shares[outcome_rate(outcome, system.terms[0].type)] = {
                group: census.share(hit, totals[group].minus(hit)) for group, hit in hits.items()
            }
        return shares or {FAVORABLE: dict.fromkeys(groups, census.share(NOBODY, NOBODY))}

    def _finding(
        self,
        census: Census,
        grouping: Grouping,
        strata: Mapping[Key, Mapping[Key, Members]],
        small: Mapping[Key, frozenset[Key]],
    ) -> Finding:
        audit, check = self._layout.audit, self._check
        panels = [
            panel
            for stratum, groups in strata.items()
            for panel in self._panels(census, grouping, stratum, groups, small[stratum])
        ]
        # A least size also excuses a stratum that it leaves with nobody to compare.
        excused = check.given and (check.min_group or check.min_share)
        compared = [panel for panel in panels if len(panel.judged) > 1 or not excused]
        result = compare(
            [list(panel.judged.values()) for panel in compared],
            self._limit,
            ratio=self._is_ratio,
            confidence=check.confidence,
        )
        figures = self._accounting(census, grouping)
        judged = {(panel.stratum, group) for panel in compared for group in panel.judged}
        left_out = sum(
            each.size.rows
            for stratum, groups in strata.items()
            for group, each in groups.items()
            if (stratum, group) not in judged
        )
        account = Account(
            check, grouping, self._strata, self._limit, panels, compared, result, census.weighted
        )
        tables = []
        if panels:
            tables.append(
                rate_table(
                    census,
                    grouping,
                    panels,
                    title=account.title,
                    versus="ratio" if self._is_ratio else "difference",
                    unknown=figures["unknown_group"],
                    confidence=check.confidence or DEFAULT_CONFIDENCE,
                    bands=self._bands(panels),
                )
            )
        finding = self._question.finding(
            status=result.verdict,
            message=account.message(),
            value=result.worst and float(result.worst.value),
            rows=figures.pop("used"),
            notes=(*account.notes(figures["unknown_group"], left_out), *census.notes),
            tables=tuple(tables),
            figures={**figures, **self._worst_figures(grouping, compared, result)},
        )
        rates = [panel for panel in compared if panel.rate == FAVORABLE]
        tied = isinstance(audit.favorable, Median) and rates and not any(x.top for x in rates)
        if tied and finding.status == "pass":
            message = "Nobody's score is beyond the median, so the rates say nothing of the scores."
            finding = replace(finding, status="inconclusive", message=message)
        exempt = self._exempt(census, grouping, strata, small)
        return self._question.guarded(finding, census, exempt=exempt)

    def _exempt(
        self,
        census: Census,
        grouping: Grouping,
        strata: Mapping[Key, Mapping[Key, Members]],
        small: Mapping[Key, frozenset[Key]],
    ) -> set[tuple[Key | None, Key]]:
        """The groups that would be left out of the verdict even if they had no gaps."""
        whole = members(census, grouping, EVERYONE, None, None).get((), {})
        judged = {group for stratum in strata for group in strata[stratum].keys() - small[stratum]}
        return {(None, group) for group in self._small(census, whole) - judged} | {
            (stratum, group) for stratum in small for group in small[stratum]
        }

    def _accounting(self, census: Census, grouping: Grouping) -> dict[str, int]:
        """The audit's rows in three parts."""
        parts = dict.fromkeys(["used", "unknown_group", "lacking"], 0)
        cells: Mapping[Key, Sums] = census.everyone(
            *missing_view(self._needs, grouping, self._strata)
        )
        for (standing, *levels), sums in cells.items():
            if standing in (Standing.OUTSIDE, Standing.INVALID):
                continue
            if None in levels[: len(grouping.terms)]:
                parts["unknown_group"] += sums.rows
            else:
                usable = standing is Standing.USED and None not in levels
                parts["used" if usable else "lacking"] += sums.rows
        return parts

    def _bands(self, panels: Sequence[Panel]) -> dict[str, tuple[float, float]]:
        """By the panels' titles: where a rate must lie, given the highest."""
        bands = {}
        for panel in panels:
            if (top := panel.top) is not None:
                least = top * self._limit if self._is_ratio else top - self._limit
                bands[panel.title] = (max(float(least), 0.0), float(top))
        return bands

    def _worst_figures(
        self, grouping: Grouping, compared: Sequence[Panel], result: Comparison
    ) -> dict[str, Cell]:
        figures: dict[str, Cell] = {"pairs": result.pairs}
        if worst := result.worst:
            panel = compared[worst.panel]
            groups = list(panel.judged)
            figures["lowest"] = grouping.label(groups[worst.lowest])
            figures["highest"] = grouping.label(groups[worst.highest])
            if panel.stratum:
                figures["stratum"] = self._strata.label(panel.stratum)
        if confidence := self._check.confidence:
            figures |= {"confidence": float(confidence), "low": result.low, "high": result.high}
        return figures
