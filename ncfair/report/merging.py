"""One report for several rule files."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ncfair.findings import Finding
from ncfair.report.document import Document, Population
from ncfair.report.outline import with_objection
from ncfair.report.report import Report


def merge(reports: Sequence[Report]) -> Report:
    """The first source of each report is its rule file. All have read the same table, if any."""
    documents = [_objecting(report._document) for report in reports]
    uses = Counter(name for document in documents for name in _subjects(document))
    shared = {name for name, count in uses.items() if count > 1}
    documents = [_with_distinct_audits(document, shared) for document in documents]
    populations = tuple(Population(d.sources[0].path, d.data) for d in documents if d.data)
    flagging = [report for report in reports if report._find_flagged]
    merged = Report(checks=(), flagged=partial(_all_flagged, flagging) if flagging else None)
    merged._document = replace(
        documents[0],
        sources=tuple(dict.fromkeys(source for d in documents for source in d.sources)),
        populations=populations if len({each.data for each in populations}) > 1 else (),
        audits=tuple(audit for d in documents for audit in d.audits),
        warnings=tuple(dict.fromkeys(warning for d in documents for warning in d.warnings)),
        checks=_each_once(documents),
        measures=tuple(measure for d in documents for measure in d.measures),
    )
    return merged


def _all_flagged(reports: Sequence[Report]) -> Any:
    import pandas

    frames = (x.flagged.assign(**{"rule file": x._document.sources[0].path}) for x in reports)
    return pandas.concat(frames, ignore_index=True)


def _objecting(document: Document) -> Document:
    """A file in which nothing was checked must not pass on the strength of another."""
    return replace(document, checks=with_objection(document))


def _subjects(document: Document) -> set[str]:
    return {*(audit.name for audit in document.audits), *(f.subject for f in document.checks)}


def _with_distinct_audits(document: Document, shared: set[str]) -> Document:
    """An audit whose name another file also uses becomes "loans (2024.rule)"."""
    names = {
        audit.name: f"{audit.name} ({document.sources[0].path})"
        for audit in document.audits
        if audit.name in shared
    }
    return replace(
        document,
        audits=tuple(replace(a, name=names.get(a.name, a.name)) for a in document.audits),
        checks=tuple(replace(f, subject=names.get(f.subject, f.subject)) for f in document.checks),
        measures=tuple(replace(m, audit=names.get(m.audit, m.audit)) for m in document.measures),
    )


def _each_once(documents: Sequence[Document]) -> tuple[Finding, ...]:
    """Files that `use` the same rule each check it, mostly with the same result."""
    by_place: dict[tuple[str, int], list[Finding]] = defaultdict(list)
    findings: list[Finding] = []
    for document in documents:
        new = [f for f in document.checks if f not in by_place[f.file, f.line]]
        for finding in new:
            by_place[finding.file, finding.line].append(finding)
        findings += new
    return tuple(findings)
