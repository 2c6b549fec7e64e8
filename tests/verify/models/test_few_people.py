import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import ncfair


@pytest.mark.parametrize("seed", range(3))
def test_the_largest_change_among_few_people_is_that_of_brute_force(seed):
    people = np.array(list(itertools.product(range(20), range(5), range(2))))
    chance = np.random.default_rng(seed)
    good = people @ [0.2, -0.3, 1] + chance.logistic(size=len(people)) > 2
    model = LogisticRegression().fit(people, good)
    truth = np.ptp(model.predict_proba(people)[:, 1].reshape(-1, 2), axis=1).max()
    text = (
        "input a: int in 0..19 input b: int in 0..4 input g: bool let s = model(a, b, g)"
        " prove ignores(s, g, delta = 0.9)"
    )
    found = ncfair.compile(text, models={"s": model}).verify().checks[-1]
    assert (found.status, found.value) == ("pass", pytest.approx(truth, abs=1e-12))
