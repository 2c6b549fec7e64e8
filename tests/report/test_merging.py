from ncfair.findings import AuditSummary, DataSummary, Measure, RowCount, SourceFile
from ncfair.report.merging import merge
from ncfair.report.report import Report
from tests.report.samples import finding, report_of


def audited(file, status, kept):
    dropped = (RowCount("keep adult", 10 - kept),)
    return report_of(
        finding(kind="total", subject="shared", file="base.rule"),
        finding(status, file=file),
        sources=[SourceFile(file, "1"), SourceFile("base.rule", "2")],
        data=DataSummary(path="t.csv", sha256="3", rows_read=10, rows_kept=kept, dropped=dropped),
        audits=[AuditSummary(name="loans", settings={}, rows=kept)],
        measures=[
            Measure(
                audit="loans", subject="system", measure="precision", by="a", group="b", value=1
            )
        ],
    )


def test_audits_of_one_name_stay_apart_and_a_shared_rule_comes_once():
    report = merge([audited("a.rule", "pass", 8), audited("b.rule", "fail", 8)])
    names = ["loans (a.rule)", "loans (b.rule)"]
    assert report.status == "fail"
    assert [check.subject for check in report.checks] == ["shared", *names]
    assert report.measures["audit"].tolist() == names
    assert [s["path"] for s in report.to_dict()["sources"]] == ["a.rule", "base.rule", "b.rule"]
    assert str(report).count("10 rows read") == 1


def test_each_file_accounts_for_its_own_rows():
    report = merge([audited("a.rule", "pass", 8), audited("b.rule", "pass", 5)])
    stored = Report.from_dict(report.to_dict())
    assert "8 kept by a.rule" in str(stored)
    assert "5 kept by b.rule" in str(stored)
    assert "kept by b.rule" in stored.to_html()


def test_an_empty_file_does_not_pass_beside_a_good_one():
    good = report_of(finding(), sources=[SourceFile("a.rule", "1")])
    report = merge([good, report_of(sources=[SourceFile("empty.rule", "2")])])
    assert report.status == "inconclusive"
    assert (report.checks[1].kind, report.checks[1].file) == ("nothing_checked", "empty.rule")
