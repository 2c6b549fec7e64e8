"""Comparing two versions of a rule file, and counting whom the differences touch in a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ncfair.ir.module import Module
from ncfair.report.report import Report
from ncfair.verify.diff.run import compare_versions

if TYPE_CHECKING:
    from ncfair.scan.sources.base import Source


def diff(old: Module, new: Module, source: Source | None, *, budget: float) -> Report:
    """The report passes only if the two are proved to treat everyone alike."""
    differences = compare_versions(old, new, budget=budget)
    sources = dict.fromkeys([*old.sources, *new.sources])
    if source is None or differences.module is None:
        findings = [change.draft.finished(None) for change in differences.changes]
        unread = ["The table was not read, because it cannot suit both versions."]
        return Report(checks=findings, sources=sources, warnings=() if source is None else unread)
    from ncfair.engine.diff.movements import MovementCounter
    from ncfair.scan.run import scan

    counter = MovementCounter(differences.module, differences.changes)
    result = scan(differences.module, source, [counter])
    findings = counter.findings(differences.changes, result.tally(counter))
    return Report(checks=findings, sources=sources, data=result.summary, warnings=result.warnings)
