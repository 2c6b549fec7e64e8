"""A pass that says less than it seems to, says so."""

import pytest

from tests.fairness.auditing import audit, finding


def notes(inputs, body, **columns):
    text = f"input group: text protected group {inputs} audit a {{ system = score {body} }}"
    found = finding(audit(text, {"group": ["a", "b"] * (len(columns["score"]) // 2), **columns}))
    return found.status, found.notes


@pytest.mark.parametrize(
    ("type", "value", "farthest"),
    [
        ("bool", True, 1),
        ("text", "x", 1),
        ('{"x", "y", "z"}', "x", 1),
        ('ordered {"x", "y", "z"}', "x", 2),
        ("int in 1..10", 1, 9),
        ("real in 0..2", 1.0, 2),
    ],
)
def test_an_epsilon_that_nobody_could_reach(type, value, farthest):
    reachable, beyond = (
        notes(
            f"input score: {type}",
            f"auditor = score require noncomparative(epsilon = {epsilon})",
            score=[value] * 2,
        )
        for epsilon in (farthest, farthest + 0.5)
    )
    assert reachable == ("pass", ())
    assert beyond[1][0].endswith("this check cannot fail.")


def test_groups_that_share_no_outcome_among_many():
    status, (note,) = notes(
        "input score: int", "require statistical_parity(delta = 0.1)", score=list(range(100))
    )
    assert (status, note[:24]) == ("pass", "Each of the 100 outcomes")


def test_a_favorable_that_nobody_got():
    body = "favorable = 50.. require statistical_parity(delta = 0.1)"
    status, (note,) = notes("input score: real", body, score=[0.9, 0.1])
    assert (status, note[:40]) == ("pass", "Nobody compared got a favorable outcome.")


def test_the_rows_that_a_least_size_leaves_out():
    body = "favorable = true require statistical_parity(delta = 0.1, given = job, min_group = 1)"
    status, found = notes(
        "input score: bool input job: int", body, score=[True] * 20, job=[0, *range(19)]
    )
    assert (status, found[-1]) == ("pass", "In all, the least size leaves out 18 rows.")


@pytest.mark.parametrize(
    ("type", "scores", "per", "median"),
    [
        ("int", [1, 2, 3, 9], "", "2.5"),
        ("real", [0.1, 0.1, 0.2, 9], "", "0.15"),
        ("int", [1, 2, 3, 8], "per = group", '2 for "a" and 5 for "b"'),
        ('ordered {"x", "y"}', ["x", "y", "x", "y"], "", 'between "x" and "y"'),
        ("date", ["2024-01-31"] * 2, "", "2024-01-31"),
    ],
)
def test_the_median_is_stated(type, scores, per, median):
    for check in ("", "require impact_ratio()"):
        body = f"favorable = above_median({per}) {check}"
        _, found = notes(f"input score: {type}", body, score=scores)
        assert f"The median of `score` is {median}." in found
