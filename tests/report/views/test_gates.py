import itertools
import json
from xml.etree import ElementTree

import pytest

from ncfair.findings import SourceFile
from tests.report.rendering import render
from tests.report.samples import AWKWARD, finding, report_of, whole_report

STATUSES = ["pass", "fail", "inconclusive", "skipped", "info"]


def sarif_run(report):
    log = json.loads(render(report, "sarif").encode())
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    return run


def junit(report):
    return ElementTree.fromstring(render(report, "junit").encode())


@pytest.mark.parametrize(
    "statuses", [both for size in range(3) for both in itertools.combinations(STATUSES, size)]
)
def test_a_build_service_sees_green_only_for_a_pass(statuses):
    report = report_of(*map(finding, statuses), sources=[SourceFile("a.rule", "0" * 64)])
    levels = {result["level"] for result in sarif_run(report)["results"]}
    assert bool(levels & {"error", "warning"}) == (report.status != "pass")
    assert ("error" in levels) == (report.status == "fail")
    root = junit(report)
    failures, errors = (len(root.findall(f".//testcase/{tag}")) for tag in ("failure", "error"))
    assert bool(failures + errors) == (report.status != "pass")
    for element in (root, *root):
        assert (element.get("failures"), element.get("errors")) == (str(failures), str(errors))
        assert element.get("tests") == str(len(root.findall(".//testcase")))


def test_sarif_puts_each_finding_on_its_line():
    run = sarif_run(whole_report())
    rules = run["tool"]["driver"]["rules"]
    assert [
        (
            rules[result["ruleIndex"]]["id"],
            result["level"],
            result["locations"][0]["physicalLocation"]["region"]["startLine"],
        )
        for result in run["results"]
    ] == [
        ("total", "note", 3),
        ("claim", "warning", 9),
        ("statistical_parity", "error", 20),
        ("noncomparative", "error", 21),
        ("individual", "warning", 22),
    ]
    assert run["artifacts"][0] == {"location": {"uri": "a.rule"}, "hashes": {"sha-256": "a" * 64}}


@pytest.mark.parametrize(
    ("path", "uri"),
    [("./my rules/é#1.rule", "my%20rules/%C3%A9%231.rule"), ("/x/a b", "file:///x/a%20b")],
)
def test_sarif_paths_are_uris(path, uri):
    (result,) = sarif_run(report_of(finding("fail", file=path)))["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": uri}


def test_sarif_knows_a_finding_again_after_it_moves():
    checks = [finding("fail", by="sex"), finding("fail", by="sex", line=8), finding("fail", by="a")]
    first, moved, other = (
        sarif_run(report_of(check))["results"][0]["partialFingerprints"] for check in checks
    )
    assert first == moved != other


def test_users_text_is_no_placeholder_or_link_in_sarif():
    text = sarif_run(report_of(finding("fail", message=AWKWARD)))["results"][0]["message"]["text"]
    assert "{{0}}[a] (1)" in text


def test_junit_stays_well_formed_whatever_the_text():
    root = junit(whole_report(AWKWARD))
    assert "<script>alert(1)</script>\"'&]]>=1+1\\x1b" in root.find(".//failure").get("message")


def test_junit_names_are_unique():
    root = junit(report_of(finding("fail"), finding(line=4), finding(line=5)))
    names = [case.get("name") for case in root.iter("testcase")]
    assert names == ["loans: claim", "loans: claim (2)", "loans: claim (3)"]
