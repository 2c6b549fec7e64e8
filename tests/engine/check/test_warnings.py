import pytest

import ncfair

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("call", "level", "warnings"),
    [("model(x)", 0.5, 1), ("model(x, outcome = 1)", 0.5, 0), ("model(x)", 100, 0)],
)
def test_a_bare_output_that_is_used_as_a_probability(call, level, warnings):
    text = f"input x: real let risk = {call} audit a {{ system = risk >= {level} }}"
    report = ncfair.compile(text, models={"risk": torch.nn.Linear(1, 1)}).check({"x": [0.0, 1.0]})
    assert ["`outcome = 1`" in warning for warning in report.warnings] == [True] * warnings
