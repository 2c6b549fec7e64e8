"""Made-up findings that use every part of a report."""

from ncfair.findings import (
    AuditSummary,
    DataSummary,
    Finding,
    Heading,
    Measure,
    Region,
    RowCount,
    SourceFile,
    Table,
)
from ncfair.report.report import Report

# Markup, a spreadsheet formula, terminal and direction controls, what XML forbids, a SARIF link.
AWKWARD = "<script>alert(1)</script>\"'&]]>=1+1\x1b[31m\x00\x9b\u202e\uffff\udc80{0}[a](1)\nPASS"
SECRET = "applicant-4711"


def finding(status="pass", **fields):
    usual = {"kind": "claim", "subject": "loans", "message": "So.", "file": "a.rule", "line": 3}
    return Finding(status=status, **usual | fields)


def report_of(*findings, **fields):
    return Report(checks=findings, **fields)


def table(columns, rows, **fields):
    """`columns` is like "group value:share"."""
    headings = tuple(
        Heading(key, key.capitalize(), style or "text")
        for key, _, style in (column.partition(":") for column in columns.split())
    )
    return Table(columns=headings, rows=tuple(rows), **{"name": "t", "title": "Figures"} | fields)


def rates(rows, **fields):
    return table("group value:share low:share high:share", rows, picture="intervals", **fields)


def heat_map(rows):
    return table("system auditor rows:count flagged", rows, picture="heat_map", detail=True)


def curve(rows, **fields):
    return table("kappa:number system:number auditor:number", rows, picture="curve", **fields)


def gap_map(rows):
    columns = "x_low x_high y_low y_high x_label y_label gap rows:count condition:code"
    return table(columns, rows, picture="gap_map", detail=True)


def histogram(rows, **fields):
    return table("low:number high:number rows:count", rows, picture="histogram", **fields)


def whole_report(word="North"):
    """`word` stands wherever a user's text can."""
    flagged = table(
        "key income:number group",
        [(SECRET, 9000.5, word), ("b10", 10000.0, "b"), ("b9", None, "c"), ("c", -20.0, "d")],
        title="Flagged people",
        personal=True,
        omitted=7,
    )
    gaps = gap_map(
        [
            (4, None, 0, 1, "4..", word, False, 30, "late >= 4"),
            (0, 3, 0, 1, "0..3", word, True, 12, f"region == {word}"),
        ]
    )
    checks = [
        finding(
            "info",
            kind="total",
            subject="deserved",
            source=f"partial rule deserved: bool {{\n  when region == {word} -> true\n}}",
            regions=(Region(f"region == {word}", 12),),
            counterexamples=(({"region": word, word: None},),),
            tables=(gaps,),
        ),
        finding(kind="consistent", subject="deserved"),
        finding(kind="reachable", subject="deserved"),
        finding("skipped", subject=word, line=9, file=f"{word}.rule"),
        finding(
            "fail",
            kind="statistical_parity",
            by=word,
            line=20,
            message=f"The gap for `{word}` and {word} is too wide.",
            source="require statistical_parity(delta = 0.1)",
            value=0.3,
            limit=0.1,
            notes=(word,),
            figures={"worst": word},
            tables=(
                rates(
                    [(word, 0.3, 0.2, 0.4), ("South", 0.6, 0.5, 0.7), ("East", None, None, None)],
                    band=(0.5, 0.6),
                    title=f"Rates by {word}",
                ),
            ),
        ),
        finding(
            "fail",
            kind="noncomparative",
            line=21,
            tables=(heat_map([(word, "a", 50, False), ("b", "a", 11, True)]), flagged),
        ),
        finding(
            "inconclusive",
            kind="individual",
            line=22,
            personal=True,
            counterexamples=(({"key": SECRET, "age": 30}, {"key": "b9", "age": 30}),),
            tables=(curve([(0, 1, 0), (0.4, 3, 1), (1.5, 4, 3)], mark=(0.5, 2)),),
        ),
        finding(
            kind="gradient_flow",
            line=23,
            tables=(histogram([(1, 1.5, 80), (1.5, 2, 15), (2, None, 5)], mark=(1.25, 0)),),
        ),
    ]
    about = {"audit": "loans", "subject": "system", "by": word, "group": word}
    return Report(
        checks=checks,
        sources=[SourceFile("a.rule", "a" * 64), SourceFile(f"{word}.rule", "b" * 64)],
        data=DataSummary(
            path=f"{word}.csv",
            sha256="c" * 64,
            rows_read=1200,
            rows_kept=1100,
            dropped=(RowCount(f"keep region != {word}", 100),),
        ),
        audits=[
            AuditSummary(
                name="loans",
                settings={"system": word},
                rows=1000,
                outside_where=100,
                lacking=(RowCount(f"no {word}", 12),),
            )
        ],
        warnings=[f"No row has {word}."],
        measures=[
            Measure(**about, measure="favorable_rate", value=0.3, low=0.2, high=0.4, rows=10),
            Measure(**about, measure="impact_ratio", value=None, reason=word),
        ],
    )
