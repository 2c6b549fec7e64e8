import pytest

from ncfair.backends.columns import evaluator
from ncfair.ir.interpreter import Interpreter


@pytest.fixture
def interpreted(monkeypatch):
    """The rows that the kernels hand to the interpreter."""
    rows = []

    class Counting(Interpreter):
        def __call__(self, person, given=None):
            rows.append(given)
            return super().__call__(person, given)

    monkeypatch.setattr(evaluator, "Interpreter", Counting)
    return rows
