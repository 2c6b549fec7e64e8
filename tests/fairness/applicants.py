"""A seeded table with a known gap, and audits of it."""

import numpy as np
import pandas as pd

from tests.fairness.auditing import audit

INPUTS = """
input group: optional {"a", "b", "c"}
input site: text
input grade: int
input x: optional real
input y: real
input twice: real
input hired: bool
input good: bool
input pay: real
input score: real
input w: real
input n: int
protected group privileged "a"
"""


def applicants(seed, size=600, *, gap=0.5, groups="abc", blanks=0.0):
    rng = np.random.default_rng(seed)
    group = rng.choice(list(groups), size)
    x, y = rng.normal(size=size) - 0.4 * (group == "b"), rng.lognormal(size=size)
    site, grade = rng.choice(["north", "south", "west"], size), rng.integers(1, 6, size)
    merit = 0.8 * x + 0.3 * np.log(y) + 0.4 * (site == "west")
    score = 1 / (1 + np.exp(-merit))
    return pd.DataFrame(
        {
            "group": group,
            "site": site,
            "grade": grade,
            "x": np.where(rng.random(size) < blanks, np.nan, x),
            "y": y,
            "twice": 2 * y,
            "hired": merit - gap * (group == "b") + rng.logistic(size=size) > 0,
            "good": rng.random(size) < score,
            "pay": np.exp(10 + 0.1 * (merit - gap * (group == "b")) + rng.normal(0, 0.1, size)),
            "score": score,
            "w": rng.uniform(0.3, 3, size),
            "n": rng.integers(0, 4, size),
        }
    )


def run(check, data, settings="", *, inputs=INPUTS, **options):
    system = "system = hired\nfavorable = true"
    if check.startswith("mean_gap"):
        system = "system = pay"
    elif check.startswith(("auc", "score")):
        system = "system = score"
    text = f"{inputs}\naudit a {{\n{system}\nqualified = good\n{settings}\nrequire {check}\n}}"
    return audit(text, data, **options)
