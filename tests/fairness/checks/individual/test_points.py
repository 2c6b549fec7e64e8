import numpy as np
import pytest

from ncfair.data.collect import Collected, take
from ncfair.data.columns import Column
from ncfair.engine.loading import compile_module
from ncfair.errors import DataError
from ncfair.fairness.checks.individual.points import neighbourhood, precision


def mahalanobis(**columns):
    """The graph, metric and rows of `mahalanobis` over columns given as (type, Column)."""
    inputs = "".join(f"input {name}: {type}\n" for name, (type, _) in columns.items())
    module = compile_module(
        f"{inputs} audit a {{ system = 1 require individual("
        f"metric = mahalanobis({', '.join(columns)}), kappa = 1, delta = 1) }}"
    )
    by_node = {module.values[name].node: column for name, (_, column) in columns.items()}
    size = len(next(iter(by_node.values())).values)
    return module.graph, module.audits[0].checks[0].metric, Collected(np.arange(size) + 1, by_node)


def reals(values):
    return "real", Column(np.array(values, float))


def test_precision_is_the_pseudo_inverse_in_any_row_order():
    rng = np.random.default_rng(0)
    age, codes, owner = rng.normal(40, 9, 300), rng.integers(0, 3, 300), rng.random(300) < 0.3
    known = rng.random(300) < 0.9
    graph, metric, rows = mahalanobis(
        age=("optional real", Column(age, known)),
        job=('{"c", "a", "b", "unseen"}', Column(codes, None, ("c", "a", "b", "unseen"))),
        owner=("bool", Column(owner)),
        constant=reals([0.1] * 300),
        months=reals(age * 12),
    )
    matrix = np.column_stack([age, np.eye(4)[codes], owner, np.zeros(300), age * 12])[known]
    found = precision(graph, metric, rows)
    assert np.allclose(found, np.linalg.pinv(np.cov(matrix.T), 1e-12), atol=1e-9)

    order = rng.permutation(300)
    shuffled = Collected(rows.numbers, {node: take(c, order) for node, c in rows.columns.items()})
    assert precision(graph, metric, shuffled) == found


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e12, 1e200])
def test_units_do_not_change_a_mahalanobis_distance(scale):
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    plain = neighbourhood(*mahalanobis(x=reals(x), y=reals(y)))
    scaled = neighbourhood(*mahalanobis(x=reals(x * scale), y=reals(y)))
    assert scaled.largest_distance == pytest.approx(plain.largest_distance, rel=1e-12)


def test_rows_that_never_vary_are_all_alike():
    people = neighbourhood(*mahalanobis(x=reals([0.1] * 3)))
    assert people.curve(np.array([1.0, 5.0, 2.0]), 0).within(0) == (0, 4, 0, 1)


@pytest.mark.parametrize("values", [[], [1]])
def test_a_covariance_needs_two_rows(values):
    assert precision(*mahalanobis(x=reals(values))) is None


def test_names_are_too_many_to_be_one_hot():
    names = Column(np.arange(1500), None, [f"n{number}" for number in range(1500)])
    with pytest.raises(DataError, match="`name` has 1,500 different values"):
        neighbourhood(*mahalanobis(name=("text", names)))
