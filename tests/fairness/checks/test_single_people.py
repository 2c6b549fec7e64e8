"""`matched_pairs`, and the claims of `prove` on a table's rows."""

import numpy as np
import pytest

from tests.fairness.applicants import INPUTS, applicants, run
from tests.fairness.auditing import finding, table


@pytest.mark.parametrize("seed", range(4))
def test_matched_pairs_are_those_of_brute_force(seed):
    data = applicants(seed).assign(row=range(1, 601))
    pairs = data[~data.hired & (data.group != "a")].merge(
        data[data.hired & (data.group == "a")], on="site"
    )
    pairs = pairs[np.hypot(pairs.x_x - pairs.x_y, pairs.y_x - pairs.y_y) <= 0.15]
    found = finding(
        run(
            "matched_pairs(metric = euclidean(x, y), kappa = 0.15, exact = factors(site))",
            data,
            chunk=99,
        )
    )
    assert {(x["row"], x["match_row"]) for x in table(found, "pairs")} == set(
        zip(pairs.row_x, pairs.row_y, strict=True)
    )
    shares = pairs.groupby("group_x").row_x.nunique() / data[~data.hired].groupby("group").size()
    assert (found.status, found.value) == ("fail", pytest.approx(shares.max()))


def test_matching_on_the_group_itself_is_no_pass():
    found = finding(
        run(
            "matched_pairs(metric = euclidean(x), kappa = 1, exact = factors(group))", applicants(0)
        )
    )
    assert found.status == "inconclusive"


@pytest.mark.parametrize(
    ("check", "changes"),
    [
        ("ignores(r, group)", lambda x: x.grade > 3),
        ("ignores(r, group, delta = 2)", lambda x: x.grade > 9),
        ("ignores(r > 4, group, site)", lambda x: (x.grade > 3) & (x.y <= 4) & (x.y > 2)),
        ("increasing(r, y)", lambda x: x.grade > 9),
        ("decreasing(r, y)", lambda x: x.grade > 0),
        ("increasing(r, grade)", lambda x: x.grade > 9),
        ("decreasing(r, grade)", lambda x: x.group == "a"),
        ("ignores(y > 1.5 and y < 1.51 and grade == 2, y)", lambda x: x.grade == 2),
    ],
)
def test_flips_count_the_rows_that_change(check, changes):
    data = applicants(0, 2000)
    inputs = INPUTS + 'let r = y + (if group == "a" and grade > 3 then 2 else 0)'
    found = finding(run(check, data, inputs=inputs, chunk=700))
    assert found.value == pytest.approx(changes(data).mean())
    assert found.status == ("fail" if changes(data).any() else "pass")
    assert found.personal == bool(found.counterexamples) == changes(data).any()


def test_a_flip_of_a_stored_decision_is_no_pass():
    found = finding(run("ignores(hired, group)", applicants(0)))
    assert found.status == "inconclusive"
    assert "column" in found.message
