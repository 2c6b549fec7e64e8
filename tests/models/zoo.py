"""Small trained models of every kind that translates, and the table that they were trained on."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from ncfair.ir.nodes import Feature, ModelOptions
from ncfair.ir.types import INT, REAL, Kind, Type
from ncfair.models.loading import load_model

JOBS = ("clerk", "nurse", "driver")
FEATURES = (
    Feature("late", INT),
    Feature("years", INT),
    Feature("income", REAL),
    Feature("job", Type(Kind.CATEGORY, JOBS)),
)

_TREES = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
_NETWORK = {"hidden_layer_sizes": (4,), "max_iter": 60, "solver": "lbfgs", "random_state": 0}
CLASSIFIERS = {
    "logistic": lambda: linear_model.LogisticRegression(),
    "tree": lambda: tree.DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(**_TREES),
    "extra": lambda: ensemble.ExtraTreesClassifier(**_TREES),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**_TREES),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=5, max_depth=3),
    "network": lambda: neural_network.MLPClassifier(**_NETWORK),
}
REGRESSORS = {
    "linear": lambda: linear_model.LinearRegression(),
    "tree": lambda: tree.DecisionTreeRegressor(max_depth=4, random_state=0),
    "forest": lambda: ensemble.RandomForestRegressor(**_TREES),
    "boosting": lambda: ensemble.GradientBoostingRegressor(**_TREES),
    "histogram": lambda: ensemble.HistGradientBoostingRegressor(max_iter=5, max_depth=3),
    "network": lambda: neural_network.MLPRegressor(**_NETWORK),
}


@cache
def people(rows=300, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "late": random.integers(0, 6, rows),
            "years": random.integers(0, 8, rows),
            "income": random.uniform(10, 90, rows).round(2),
            "job": random.choice(JOBS, rows),
        }
    )


def targets(classes):
    """A number for 0 classes."""
    table = people()
    noise = np.random.default_rng(1).normal(size=len(table))
    score = (
        table.late - 0.3 * table.years - (table.income - 30) / 20 + (table.job == "driver") + noise
    )
    return np.digitize(score, [0.5, 2][: classes - 1]) if classes else score.to_numpy()


def fit(estimator, y):
    scaled = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    encoder = make_column_transformer(
        (scaled, ["income", "late", "years"]), (preprocessing.OneHotEncoder(), ["job"])
    )
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(encoder, estimator).fit(people(), y)


@cache
def trained(name, classes=2):
    return fit((CLASSIFIERS if classes else REGRESSORS)[name](), targets(classes))


def export(estimator, path, sample=None, **options):
    from skl2onnx import to_onnx

    sample = people().astype({"income": np.float32}) if sample is None else sample
    with warnings.catch_warnings(action="ignore"):
        path.write_bytes(to_onnx(estimator, sample, options=options or None).SerializeToString())
    return path


def bind(model, outcome=None, features=FEATURES):
    return load_model(model).bind(features, by_name=True, options=ModelOptions(outcome))


def columns(table, features=FEATURES):
    return [table[name].to_numpy(object if type.is_label else None) for name, type in features]
