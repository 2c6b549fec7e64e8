import json
import re

import ncfair
from ncfair.report.views.render import render
from tests.fairness.auditing import rates

TEXT = """input group: text input hired: bool protected group
rule r: bool { when hired -> true otherwise -> false }
audit a { system = r favorable = true require statistical_parity(delta = 0.35)
  require impact_ratio() require impact_ratio(minimum = 0.5) }"""
FAILING = ncfair.compile(TEXT).check(rates(a=(50, 100), b=(10, 100), c=(20, 100)))


def test_a_pass_is_one_line(rules):
    report = ncfair.load(rules / "lending.rule").check(rules / "lending.csv")
    assert len(str(report).splitlines()) <= 45 and "Proposition" not in str(report)
    assert "Proposition" in report.to_text(verbose=True)


def test_failures_come_worst_first_and_end_in_the_next_step():
    lines = str(FAILING).splitlines()
    assert lines[0] == "FAIL  3 failed"
    headings = [line for line in lines[1:] if line.startswith("FAIL  a")]
    assert ["minimum = 0.5" in x for x in headings] == [
        False,
        True,
        False,
    ] and "parity" in headings[2]
    assert "--investigate" in str(FAILING) and "repair --rule r" in str(FAILING)


def test_the_summary_names_every_failing_group_and_tells_checks_apart():
    summary = re.sub("<[^>]+>", "", FAILING.to_html().partition("</header>")[0])
    assert (
        "&#34;b&#34; and &#34;c&#34;" in summary
        and "minimum = 0.5" in summary
        and "Favorable: true" in summary
    )


def test_figures_alone_are_no_verdict(rules):
    report = ncfair.load(rules / "local_law_144.rule").check(rules / "hiring.csv")
    assert report.status == "pass" and str(report).startswith("NO VERDICT")
    assert "Pass" not in report.to_html().partition("<body>")[2].partition("</header>")[0]


def test_findings_of_one_line_have_fingerprints_of_their_own():
    results = json.loads(render(FAILING._document, "sarif"))["runs"][0]["results"]
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in results}) == 3
