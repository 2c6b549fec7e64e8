"""Proving or refuting that a model is monotone, as a whole command.

Each model is trained on Adult with eight features and exported to ONNX. The time is that of
`ncfair check --rules-only` on one `increasing` claim, start-up included, beside the time to import
lark and z3. A refutation is checked on the scikit-learn model, and a proof against raising the
feature for every row of the table.
"""

from __future__ import annotations

import json
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import NCFAIR, SCRATCH, Comparison, import_time, real_table, run_command

TARGET = 15
RULE = """
input age:       int in 17..90
input education: int in 1..16
input gain:      int in 0..99_999
input loss:      int in 0..4_356
input hours:     int in 1..99
input male:      bool
input white:     bool
input married:   bool

let high_income = model("{name}.onnx", age, education, gain, loss, hours, male, white, married)

prove increasing(high_income, {feature})
"""


def _adult() -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(real_table("adult.csv"))
    features = {
        "age": table["age"],
        "education": table["education-num"],
        "gain": table["capital-gain"],
        "loss": table["capital-loss"],
        "hours": table["hours-per-week"],
        "male": table["sex"] == "Male",
        "white": table["race"] == "White",
        "married": table["marital-status"] == "Married-civ-spouse",
    }
    return pd.DataFrame(features, dtype=np.float32), (table["income"] == ">50K").astype(int)


def _models() -> Iterator[tuple[str, Any, str, bool]]:
    """A title, an estimator, a feature, and whether the model is monotone in it."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for size, shape in (("depth 3", {"max_depth": 3}), ("31 leaves", {"max_leaf_nodes": 31})):
        for monotone in (False, True):
            trees = HistGradientBoostingClassifier(
                max_iter=100,
                early_stopping=False,
                monotonic_cst=[0, monotone, 0, 0, 0, 0, 0, 0],
                **shape,
            )
            yield f"100 boosted trees, {size}", trees, "education", monotone
    for units, feature in ((50, "age"), (16, "education")):
        network = make_pipeline(
            StandardScaler(), MLPClassifier((units,), max_iter=8, random_state=0)
        )
        yield f"a network of {units} units", network, feature, feature == "education"


def _write(estimator: Any, x: Any, name: str, feature: str) -> Path:
    from skl2onnx import to_onnx

    SCRATCH.mkdir(parents=True, exist_ok=True)
    (SCRATCH / f"{name}.onnx").write_bytes(to_onnx(estimator, x[:1]).SerializeToString())
    path = SCRATCH / f"{name}.rule"
    path.write_text(RULE.format(name=name, feature=feature), encoding="utf-8")
    return path


def _verify(command: list[Any], estimator: Any, features: pd.DataFrame, monotone: bool) -> None:
    output = subprocess.run([*command, "--format", "json"], capture_output=True, check=False).stdout
    finding = next(c for c in json.loads(output)["checks"] if c["kind"] == "increasing")
    assert finding["status"] == ("pass" if monotone else "fail"), finding["message"]
    if monotone:
        sides = [features, features.assign(education=np.minimum(features.education + 1, 16))]
    else:
        sides = [
            pd.DataFrame([person])[features.columns] for person in finding["counterexamples"][0]
        ]
    before, after = (estimator.predict_proba(side.to_numpy(float))[:, 1] for side in sides)
    assert all(before <= after) == monotone


def run() -> Iterator[Comparison]:
    features, labels = _adult()
    x = features.to_numpy()
    baseline = import_time("lark, z3")
    for number, (title, estimator, feature, monotone) in enumerate(_models()):
        # A few epochs are enough, and the network says that it has not converged.
        with warnings.catch_warnings(action="ignore"):
            path = _write(estimator.fit(x, labels), x, f"monotone_{number}", feature)
        command = [*NCFAIR, "check", path, "--rules-only"]
        _verify(command, estimator, features, monotone)
        seconds = run_command(command, repeats=3, exit_code=0 if monotone else 1).seconds
        task = f"{'Proving' if monotone else 'Refuting'} monotonicity of {title}"
        yield Comparison(task, seconds, "import lark, z3", baseline, "within", TARGET)
