"""Group measures for sex, race and their cross.

`Program.check` on a pandas frame gives four rates, their differences and ratios, intervals and
p-values for each of the three groupings. Fairlearn's `MetricFrame` gives the four rates alone, and
only for the cross. Polars only counts each combination of sex, race, outcome and label.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import ncfair
from benchmarks.harness import Comparison, best_time

SEXES = ["Female", "Male"]
RACES = ["African-American", "Asian", "Caucasian", "Hispanic", "Native American", "Other"]
AUDIT = """
input sex: {"Female", "Male"}
input race: text
input selected: bool
input able: bool
input w: real

protected sex
protected race

audit selection {
  system = selected
  favorable = true
  qualified = able
  %s
  require statistical_parity(delta = 0.1, confidence = 0.95)
  require equalized_odds(delta = 0.1, by = cross(sex, race), confidence = 0.95)
}
"""


def people(size: int, races: list[str] = RACES) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    able = rng.random(size) < 0.55
    return pd.DataFrame(
        {
            "sex": pd.Categorical.from_codes(rng.integers(0, 2, size), SEXES),
            "race": pd.Categorical.from_codes(rng.integers(0, len(races), size), races),
            "selected": rng.random(size) < 0.3 + 0.4 * able,
            "able": able,
        }
    )


def our_rates(report: Any, name: str) -> dict[str, float]:
    measures = report.measures.query("measure == @name and by == 'sex × race'")
    return dict(zip(measures.group, measures.value, strict=True))


def against_fairlearn(program: ncfair.Program) -> Iterator[Comparison]:
    from fairlearn import metrics
    from sklearn.metrics import precision_score

    text = people(1_000_000).astype({"sex": "str", "race": "str"})
    functions = {
        "favorable_rate": metrics.selection_rate,
        "true_positive_rate": metrics.true_positive_rate,
        "false_positive_rate": metrics.false_positive_rate,
        "precision": precision_score,
    }
    start = time.perf_counter()
    crossed = metrics.MetricFrame(
        metrics=functions,
        y_true=text.able,
        y_pred=text.selected,
        sensitive_features=text[["sex", "race"]],
    )
    peer = time.perf_counter() - start
    report = program.check(text)
    for name, rates in crossed.by_group.items():
        ours = our_rates(report, name)
        assert all(math.isclose(ours[" × ".join(group)], rate) for group, rate in rates.items())
    seconds = best_time(lambda: program.check(text))
    yield Comparison("1M rows, text columns", seconds, "Fairlearn", peer, "faster", 700)


def against_polars(
    task: str, program: ncfair.Program, frame: pd.DataFrame, target: float | None
) -> Comparison:
    import polars as pl

    table = pl.from_pandas(frame)
    total = pl.col("w").sum() if "w" in frame else pl.len()

    def count() -> Any:
        return table.group_by("sex", "race", "selected", "able").agg(total.alias("n"))

    rate = pl.col("n").filter("selected").sum() / pl.col("n").sum()
    ours = our_rates(program.check(frame), "favorable_rate")
    for sex, race, theirs in count().group_by("sex", "race").agg(rate).rows():
        assert math.isclose(ours[f"{sex} × {race}"], theirs)
    seconds = best_time(lambda: program.check(frame))
    return Comparison(task, seconds, "Polars group-by", best_time(count), "within", target)


def run() -> Iterator[Comparison]:
    plain, weighted = (ncfair.compile(AUDIT % setting) for setting in ("", "weight = w"))
    frame = people(10_000_000)
    yield against_polars("10M rows, categorical columns", plain, frame, 1)
    frame["w"] = np.random.default_rng(1).lognormal(0, 1, len(frame))
    yield against_polars("10M rows, weighted and summed exactly", weighted, frame, None)
    frame = people(10_000_000, [f"group {number}" for number in range(250)])
    yield against_polars("10M rows, 500 groups in the cross", plain, frame, 1)
    yield from against_fairlearn(plain)
