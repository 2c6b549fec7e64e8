import json

import pandas as pd
import pytest

from ncfair.cli.main import run
from ncfair.engine.diff.run import diff
from ncfair.engine.loading import compile_module
from ncfair.scan.sources.detect import as_source

POLICY = """
input late: int in 0..9
input sex:  optional {"f", "m"}
protected sex
keep late < 8
ordered rule offer: {"no", "ask", "yes"} {
  when late > 4 -> "no"
  when late > 1 -> "ask"
  otherwise     -> "yes"
}
sum rule points: int {
  when true     -> 10
  when late > 2 -> -5
}
"""
AUDIT = 'audit a { system = offer favorable = "yes" }'
PEOPLE = pd.DataFrame({"late": [0, 1, 1, 2, 2, 2, 5, 7, 9], "sex": [*"ffmmm", None, *"fmf"]})


def compared(old, new, data=PEOPLE):
    report = diff(
        compile_module(old),
        compile_module(new),
        None if data is None else as_source(data),
        budget=1,
    )
    return {finding.subject: finding for finding in report.checks}


def table(finding, name):
    (found,) = (table for table in finding.tables if table.name == name)
    return [dict(zip((c.key for c in found.columns), row, strict=True)) for row in found.rows]


def by_group(finding, *keys):
    return {row["group"]: tuple(row[key] for key in keys) for row in table(finding, "groups")}


def test_favorable_tells_winners_from_losers():
    new = POLICY.replace("late > 1", "late == 1 or late > 2")
    finding = compared(POLICY + AUDIT, new + AUDIT)["offer"]
    assert table(finding, "changes") == [
        {"condition": "late == 2", "old": '"ask"', "new": '"yes"', "effect": "win", "rows": 3},
        {"condition": "late == 1", "old": '"yes"', "new": '"ask"', "effect": "lose", "rows": 2},
    ]
    assert by_group(finding, "rows", "changed", "win", "lose") == {
        "f": (3, 1, 0, 1),
        "m": (4, 3, 2, 1),
        "(unknown)": (1, 1, 1, 0),
    }
    assert (finding.rows, finding.figures) == (8, {"rows_affected": 5, "win": 3, "lose": 2})


def test_without_favorable_moves_are_named_as_they_are():
    findings = compared(POLICY, POLICY.replace("e > 1", "e > 0").replace("e > 2", "e > 1"))
    assert findings["offer"].figures == {"rows_affected": 2, '"yes" → "ask"': 2}
    assert findings["points"].figures == {"rows_affected": 3, "up": 0, "down": 3}


def test_the_newly_undecided_are_not_counted_as_losers():
    new = POLICY.replace('otherwise     -> "yes"', 'when late == 0 -> "yes"')
    figures = compared(POLICY + AUDIT, new + AUDIT)["offer"].figures
    assert figures == {"rows_affected": 2, "win": 0, "lose": 0, "undecided": 2}


def test_a_row_that_only_one_version_covers_counts_there_and_not_for_the_rules():
    new = POLICY.replace("0..9", "0..12").replace("late < 8", "late != 7").replace("> 4", "> 5")
    people = pd.concat([PEOPLE, pd.DataFrame({"late": [12], "sex": ["m"]})])
    findings = compared(POLICY, new, people)
    assert findings["late"].regions[0].rows == 1
    assert [(r.condition, r.rows) for r in findings["keep"].regions] == [
        ("late == 7", 1),
        ("late >= 8", 1),
    ]
    assert (findings["offer"].rows, findings["offer"].figures["rows_affected"]) == (7, 1)


def test_versions_differ_even_if_no_row_shows_it():
    finding = compared(POLICY, POLICY.replace("> 4", "> 3"))["offer"]
    assert (finding.status, finding.figures["rows_affected"]) == ("fail", 0)


@pytest.mark.parametrize(
    ("new", "code"),
    [
        (POLICY.replace("late > 4", "not late <= 4"), 0),
        (POLICY.replace("late > 4", "late > 3"), 1),
        (POLICY.replace("late > 4", "lat > 4"), 2),
    ],
)
def test_the_command(new, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.rule").write_text(POLICY)
    (tmp_path / "new.rule").write_text(new)
    PEOPLE.to_csv("people.csv", index=False)
    assert run(["diff", "old.rule", "new.rule", "--data", "people.csv", "-o", "out.json"]) == code
    if code < 2:
        report = json.loads((tmp_path / "out.json").read_text())
        assert (report["status"], report["data"]["rows_kept"]) == (["pass", "fail"][code], 8)
    assert run(["diff", "old.rule", "new.rule", "--output", "old.rule"]) == 2
    assert (tmp_path / "old.rule").read_text() == POLICY


def test_the_command_is_inconclusive_without_the_budget_to_compare(tmp_path):
    paths = [tmp_path / "old.rule", tmp_path / "new.rule"]
    for path, condition in zip(paths, ("2 * late > 8", "late > 4"), strict=True):
        path.write_text(POLICY.replace("late > 4", condition))
    assert run(["diff", *map(str, paths)]) == 0
    assert run(["diff", *map(str, paths), "--budget", "1e-9"]) == 3
