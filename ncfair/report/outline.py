"""How findings are named, counted and grouped, alike in every view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ncfair.findings import AuditSummary, DataSummary, Finding, Status
from ncfair.report.document import Document
from ncfair.wording import shortened

_LONGEST_SUBJECT = 80

_COUNTED_AS: dict[Status, str] = {
    "fail": "failed",
    "inconclusive": "inconclusive",
    "skipped": "skipped",
    "pass": "passed",
    "info": "for information",
}


class Section(NamedTuple):
    """The findings of one audit or, without one, all the others."""

    audit: AuditSummary | None
    findings: list[Finding]


def sections(document: Document) -> list[Section]:
    rules = Section(None, [])
    audits = {audit.name: Section(audit, []) for audit in document.audits}
    for finding in document.checks:
        audits.get(finding.subject, rules).findings.append(finding)
    return [rules, *audits.values()] if rules.findings else list(audits.values())


def ledgers(document: Document) -> list[tuple[str, DataSummary]]:
    """The row accounting: once, or for each rule file by name where they differ."""
    if document.populations:
        return [(population.file, population.data) for population in document.populations]
    return [("", document.data)] if document.data else []


def runs(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The findings in order. Plain passes about one statement share a list, to be shown as one."""

    def key(item: tuple[int, Finding]) -> object:
        index, finding = item
        return (finding.file, finding.line, finding.subject) if is_brief(finding) else index

    return [[finding for _, finding in run] for _, run in groupby(enumerate(findings), key)]


def is_brief(finding: Finding) -> bool:
    """A pass with nothing to show but its message."""
    shown = (finding.by, finding.regions, finding.counterexamples, finding.notes, finding.tables)
    return finding.status == "pass" and finding.value is None and not any(shown)


def unsettled(findings: Iterable[Finding]) -> list[Finding]:
    """What stands in the way of a pass, failures first."""
    order = ("fail", "inconclusive", "skipped")
    return sorted((f for f in findings if f.status in order), key=lambda f: order.index(f.status))


def with_objection(document: Document) -> tuple[Finding, ...]:
    """The findings, and one more if they are inconclusive only because none of them decides."""
    if document.status == "pass" or unsettled(document.checks):
        return document.checks
    nothing_checked = Finding(
        kind="nothing_checked",
        subject="",
        status="inconclusive",
        message="Nothing was checked: there is no rule, claim or `require` that could pass.",
        file=document.sources[0].path if document.sources else "",
        line=1,
    )
    return (*document.checks, nothing_checked)


def tally(findings: Sequence[Finding]) -> str:
    """As in "2 failed, 1 skipped, 6 passed"."""
    counts = Counter(finding.status for finding in findings)
    parts = [f"{counts[status]:,} {word}" for status, word in _COUNTED_AS.items() if counts[status]]
    if counts.keys() <= {"info"}:
        parts.insert(0, "nothing was checked")
    return ", ".join(parts)


def caveat(document: Document) -> str:
    """A pass of the proofs alone must not be taken for a pass of anyone's decisions."""
    is_diff = any(finding.kind.startswith("same_") for finding in document.checks)
    if document.status != "pass" or passed_requirements(document) or is_diff:
        return ""
    return "No `require` was checked, so this is no verdict on actual decisions."


def passed_requirements(document: Document) -> list[Finding]:
    audits = {audit.name for audit in document.audits}
    return [f for f in document.checks if f.status == "pass" and f.subject in audits]


def is_sequel(finding: Finding, before: Finding) -> bool:
    """Information that belongs with the finding before it."""
    return finding.status == "info" and (place(finding), finding.by) == (place(before), before.by)


def lists_regions(finding: Finding) -> bool:
    """Whether its regions need a list of their own, or a table has them with more beside them."""
    tables = (table for table in finding.tables if table.rows and not table.detail)
    in_table = any(column.key == "condition" for table in tables for column in table.columns)
    return bool(finding.regions or finding.regions_omitted) and not in_table


def subject(finding: Finding) -> str:
    """A claim's subject can be a condition of any length."""
    return shortened(finding.subject, _LONGEST_SUBJECT)


def qualifier(finding: Finding) -> str:
    """What tells a finding from others of its kind and subject."""
    if target := finding.figures.get("target"):
        return f" on {target}"
    return f" by {finding.by}" if finding.by else ""


def title(finding: Finding) -> str:
    name = finding.kind + qualifier(finding)
    return f"{subject(finding)}: {name}" if finding.subject else name


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}"
