"""Proofs on small models against the real model's value for every possible person."""

import itertools

import numpy as np
import pandas as pd
import pytest

from ncfair.engine.loading import compile_module
from ncfair.verify import model_search
from ncfair.verify.claims import check_claims
from tests.models import zoo

INPUTS = """
input late: int in 0..5
input years: int in 0..7
input income: int in 30..33
input job: {"clerk", "nurse", "driver"}
"""
LEVELS = {"late": range(6), "years": range(8), "income": range(30, 34), "job": zoo.JOBS}
EVERYONE = pd.DataFrame(itertools.product(*LEVELS.values()), columns=list(LEVELS))


def between(values, share):
    """A short decimal between two neighbouring values."""
    distinct = np.unique(np.round(values, 4))
    at = int(share * (len(distinct) - 1))
    return round(float(distinct[at : at + 2].mean()) + 2e-5, 6)


def claims_and_truths(risk):
    """`risk` has an axis for each input."""
    cut = between(risk, 0.5)
    for axis, name in enumerate(LEVELS):
        for text, value in (("risk", risk), (f"risk >= {cut}", 1.0 * (risk >= cut))):
            steps = np.diff(value, axis=axis)
            yield f"ignores({text}, {name})", not steps.any()
            if name != "job":
                yield f"increasing({text}, {name})", steps.min() >= 0
                yield f"decreasing({text}, {name})", steps.max() <= 0
    auditor = np.arange(6).reshape(-1, 1, 1, 1) / 5
    steepest = np.abs(np.diff(risk, axis=0)).max()
    for slack in (-0.002, 0.002):
        low, high = risk[3:].min() + slack, risk[:, 4:, :, 1].max() + slack
        yield f"late > 2 implies risk >= {low:.5f}", slack < 0
        yield f'years >= 4 and job == "nurse" implies 100 * risk < {100 * high:.3f}', slack > 0
        epsilon = np.abs(risk - auditor).max() + slack
        yield f"noncomparative(risk, late / 5, epsilon = {epsilon:.5f})", slack > 0
        metric = 'manhattan(late, 2 * years, 2 * income, if job == "clerk" then 0 else if job == "nurse" then 2 else 4)'
        yield (
            f"individual(risk, metric = {metric}, kappa = 1, delta = {steepest + slack:.5f})",
            slack > 0,
        )


def verdicts(source, outcome, claims):
    call = "model()" if outcome is None else f"model(outcome = {outcome})"
    text = f"{INPUTS}\nlet risk = {call}\n" + "".join(f"prove {claim}\n" for claim in claims)
    return check_claims(compile_module(text, models={"risk": source}))[: len(claims)]


KINDS = (
    [(name, 2) for name in zoo.CLASSIFIERS]
    + [(name, 0) for name in zoo.REGRESSORS]
    + [(name, 3) for name in zoo.CLASSIFIERS]
)


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize(("name", "classes"), KINDS)
def test_proofs_agree_with_trying_everyone(name, classes, exported, blind, tmp_path, monkeypatch):
    if blind:
        monkeypatch.setattr(model_search.Search, "breed", lambda *_: None)
    source = zoo.trained(name, classes)
    if exported:
        source = zoo.export(source, tmp_path / "m.onnx")
    outcome = classes - 1 if classes else None
    risk = zoo.bind(source, outcome).predict(zoo.columns(EVERYONE)).reshape(6, 8, 4, 3)
    claims, truths = zip(*claims_and_truths(risk), strict=True)
    findings = verdicts(source, outcome, claims)
    wrong = [
        (claim, truth, finding.message)
        for claim, truth, finding in zip(claims, truths, findings, strict=True)
        if finding.status != ("pass" if truth else "fail")
    ]
    assert not wrong, "\n".join(map(str, wrong))
