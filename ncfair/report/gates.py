"""What SARIF and JUnit have in common: both go to a build service, and must not look green."""

from __future__ import annotations

from ncfair.findings import Finding
from ncfair.report.document import Document, without_people
from ncfair.report.outline import unsettled


def gate_findings(document: Document) -> tuple[Finding, ...]:
    """The findings without single people, and with one that objects whenever the verdict does."""
    findings = without_people(document).checks
    if document.status == "pass" or unsettled(findings):
        return findings
    nothing_checked = Finding(
        kind="nothing_checked",
        subject="",
        status="inconclusive",
        message="Nothing was checked: there is no rule, claim or `require` that could pass.",
        file=document.sources[0].path if document.sources else "",
        line=1,
    )
    return (*findings, nothing_checked)
