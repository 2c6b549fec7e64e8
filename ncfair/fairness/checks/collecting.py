"""The checks that need whole columns, under the same rule about gaps as the others."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from ncfair.data.collect import Pieces
from ncfair.data.columns import Rows
from ncfair.fairness.checks.base import Examiner
from ncfair.fairness.counts.census import Census
from ncfair.fairness.counts.layout import Layout, Need
from ncfair.fairness.counts.missing import discount, personal_missing, personal_missing_views
from ncfair.findings import Finding
from ncfair.ir.checks import FlowCheck, IndividualCheck


class ColumnExaminer(Examiner):
    def __init__(self, layout: Layout, check: IndividualCheck | FlowCheck) -> None:
        self._layout, self._check = layout, check
        asked = (layout.module, layout.audit, check)
        self._needs = [Need.of(term) for term in self._judge.needs(*asked)]
        self.views = personal_missing_views(layout, self._needs)
        self.nodes = self._judge.nodes(*asked)
        # A Mahalanobis covariance is that of all the kept rows, which `where` does not narrow.
        self._population = []
        if layout.audit.where and check.metric.kind == "mahalanobis":
            self._population = [term.node for term in check.metric.terms]

    @property
    def _judge(self) -> ModuleType:
        flow = isinstance(self._check, FlowCheck)
        return import_module(
            "ncfair.fairness.checks.gradient_flow"
            if flow
            else "ncfair.fairness.checks.individual.examiner"
        )

    def gather(self, rows: Rows) -> tuple[tuple[Pieces, Pieces | None]]:
        kept = Pieces.of(rows, self._population, rows.kept) if self._population else None
        return ((Pieces.of(rows, self.nodes, self._layout.chosen(rows)), kept),)

    def findings(
        self, census: Census, gathered: tuple[tuple[Pieces, Pieces], ...]
    ) -> list[Finding]:
        module, audit = self._layout.module, self._layout.audit
        chosen, kept = zip(*gathered, strict=True)
        population = {"kept": sum(kept, Pieces()).join()} if self._population else {}
        found = self._judge.judge(
            module, audit, self._check, sum(chosen, Pieces()).join(), **population
        )
        gaps = personal_missing(census, self._needs, weighed=False)
        return [discount(finding, gaps, audit.allow_missing) for finding in found]
