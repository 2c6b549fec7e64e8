"""Individual fairness under a Mahalanobis distance on four features.

ncfair does a whole `Program.check` of a frame: the verdict, the worst pair, the curve and the
largest distance. The peer whitens the rows, then takes each pair once with `cdist`, in blocks, for
the verdict alone. The features are correlated reals, so no two rows are alike. A score that is a
smooth function of them is the hardest case: every row is in a pair that nearly sets a record.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import ncfair
from benchmarks.harness import NCFAIR, SCRATCH, Comparison, best_time, run_command

FEATURES = ["a", "b", "c", "d"]
KAPPA = 0.5
BLOCK = 64
OUTCOMES = {
    "decile": "deciles of a noisy score",
    "band": "deciles of a smooth score",
    "noisy": "a noisy real score",
    "smooth": "a smooth real score",
}


def rule(outcome: str) -> str:
    inputs = "".join(f"input {name}: real\n" for name in FEATURES)
    return (
        f"{inputs}input {outcome}: {'int' if outcome in ('decile', 'band') else 'real'}\n"
        f"audit pairs {{\n  system = {outcome}\n  require individual("
        f"metric = mahalanobis(a, b, c, d), kappa = {KAPPA}, delta = 0.1)\n}}\n"
    )


def people(size: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(size, 4))
    frame = pd.DataFrame(causes @ rng.normal(size=(4, 4)), columns=FEATURES)
    score = causes @ [1, 0.5, -0.3, 0.2]
    noisy = score + rng.normal(0, 0.5, size)
    return frame.assign(
        decile=pd.qcut(noisy, 10, labels=False),
        band=pd.qcut(score, 10, labels=False),
        noisy=noisy,
        smooth=1 / (1 + np.exp(-score)),
    )


def all_pairs(frame: pd.DataFrame, outcome: str) -> float:
    points, values = frame[FEATURES].to_numpy(), frame[outcome].to_numpy()
    points = points @ np.linalg.cholesky(np.linalg.inv(np.cov(points.T)))
    largest = 0
    for start in range(0, len(points), BLOCK):
        first, second = np.nonzero(cdist(points[start : start + BLOCK], points[start:]) <= KAPPA)
        largest = max(largest, np.abs(values[start + first] - values[start + second]).max())
    return largest


def run() -> Iterator[Comparison]:
    programs = {outcome: ncfair.compile(rule(outcome)) for outcome in OUTCOMES}
    frame = people(20_000)
    for outcome, title in OUTCOMES.items():
        check, peer = partial(programs[outcome].check, frame), partial(all_pairs, frame, outcome)
        assert math.isclose(check().checks[-1].value, peer())
        ours, theirs = best_time(check), best_time(peer, 2, warm_up=False)
        yield Comparison(f"20,000 rows, {title}", ours, "blocked cdist", theirs, "faster", 20)

    small, large = people(100_000), people(1_000_000)
    for outcome in ("decile", "band"):
        times = [best_time(partial(programs[outcome].check, rows), 2) for rows in (large, small)]
        task = f"1M rows, {OUTCOMES[outcome]}"
        yield Comparison(task, times[0], "100,000 rows", times[1], "within", 20)

    SCRATCH.mkdir(exist_ok=True)
    table, rules = SCRATCH / "individual.parquet", SCRATCH / "individual.rule"
    large.to_parquet(table)
    rules.write_text(rule("band"))
    usage = run_command([*NCFAIR, "check", rules, "--data", table], repeats=1, exit_code=1)
    yield Comparison(
        "1M rows, the command's memory", usage.megabytes, "1 GB", 1000, "within", 1, "MB"
    )
