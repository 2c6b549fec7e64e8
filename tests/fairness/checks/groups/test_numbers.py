import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ncfair


@pytest.mark.parametrize("favorable", ["..4", "7.."])
@pytest.mark.parametrize("type", ["int in 1..10", "int", "real"])
def test_the_measures_of_a_score_whatever_its_type(type, favorable):
    chance = np.random.default_rng(0)
    table = pd.DataFrame({"sex": chance.choice(["F", "M"], 500), "s": chance.integers(1, 11, 500)})
    table["able"] = chance.random(500) < table.s / 11
    table.loc[:20, "s"] = None
    report = ncfair.compile(
        f"input sex: text input s: optional {type} input able: bool protected sex"
        f" audit a {{ system = s favorable = {favorable} qualified = able }}"
    ).check(table)
    values = report.measures.query("group == 'F'").set_index("measure").value
    own = table.dropna().query("sex == 'F'")
    area = roc_auc_score(own.able, -own.s if favorable == "..4" else own.s)
    assert [values[x] for x in ("mean", "median", "auc")] == pytest.approx(
        [own.s.mean(), own.s.median(), area]
    )
