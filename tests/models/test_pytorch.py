"""PyTorch modules against their own outputs."""

import pickle

import numpy as np
import pytest

from ncfair.errors import ModelError
from ncfair.ir.nodes import Feature
from ncfair.ir.types import REAL
from ncfair.models.loading import load_model
from ncfair.models.structure import Untranslatable

torch = pytest.importorskip("torch")
nn = torch.nn

FEATURES = [Feature(name, REAL) for name in "abc"]
X = np.random.default_rng(0).normal(size=(50, 3))


class Written(nn.Module):
    def __init__(self, skip=False):
        super().__init__()
        self.first, self.last, self.skip = nn.Linear(3, 3), nn.Linear(3, 1), skip
        self.register_buffer("mean", torch.tensor([1.0, 2, 3]))

    def forward(self, x):
        hidden = nn.functional.relu(self.first((x - self.mean) / 2))
        return torch.sigmoid(self.last(hidden + x if self.skip else hidden)).squeeze(-1)


def chain(outputs, *after):
    hidden = nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Dropout()
    return nn.Sequential(*hidden, nn.Linear(5, outputs), *after)


def bind(module, outcome=None):
    return load_model(module).bind(FEATURES, by_name=False, outcome=outcome)


@pytest.mark.parametrize(
    ("make", "outcome", "meaning"),
    [
        (lambda: nn.Linear(3, 1), None, lambda y: y[:, 0]),
        (lambda: nn.Linear(3, 1).double(), True, lambda y: y[:, 0].sigmoid()),
        (lambda: chain(1, nn.Sigmoid()), 0, lambda y: 1 - y[:, 0]),
        (lambda: chain(2), None, lambda y: y.softmax(1)[:, 1]),
        (lambda: chain(3, nn.Softmax(1)), 2, lambda y: y[:, 2]),
        (lambda: chain(3, nn.LogSoftmax(1)), 0, lambda y: y[:, 0].exp()),
        (Written, None, lambda y: y),
    ],
)
def test_outputs_and_translations(make, outcome, meaning):
    torch.manual_seed(0)
    module = make()
    model = bind(module, outcome)
    assert module.training
    x = torch.tensor(X, dtype=next(module.parameters()).dtype)
    expected = meaning(module.eval()(x)).detach().numpy()
    assert model.predict(list(X.T)) == pytest.approx(expected, abs=1e-6)
    assert model.structure().predict(list(X.T)) == pytest.approx(expected, abs=1e-6)
    assert model.predict([column[7:8] for column in X.T]) == model.predict(list(X.T))[7]


@pytest.mark.parametrize(
    ("make", "message"), [(lambda: chain(1, nn.GELU()), "GELU"), (lambda: Written(True), "chain")]
)
def test_other_modules_run_but_have_no_translation(make, message):
    model = bind(make())
    assert np.isfinite(model.predict(list(X.T))).all()
    with pytest.raises(Untranslatable, match=message):
        model.structure()


def test_a_module_pickles_and_equals_itself():
    module = chain(2)
    model = bind(module)
    assert model == bind(module) != bind(chain(2))
    assert (pickle.loads(pickle.dumps(model)).predict(list(X.T)) == model.predict(list(X.T))).all()


def test_the_wrong_number_of_features():
    with pytest.raises(ModelError, match="takes 4 features"):
        bind(nn.Linear(4, 1))
    with pytest.raises(ModelError, match="the model failed"):
        load_model(Written()).bind(FEATURES[:2], by_name=False, outcome=None)
