"""Reading scikit-learn's estimators. They are known by exact class: a subclass may do anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ncfair.models.building import activate, affine, floats, look_up, one_hot, unchanged
from ncfair.models.structure import (
    FLOAT32,
    Column,
    Floats,
    Link,
    Step,
    Structure,
    Tree,
    Trees,
    Untranslatable,
    plain_columns,
)

_LINEAR_REGRESSORS = {
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("Lars", "LassoLars", "BayesianRidge", "ARDRegression", "HuberRegressor", "SGDRegressor"),
    *("QuantileRegressor", "TheilSenRegressor", "LinearSVR"),
}
_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogitLink": "sigmoid",
    "HalfLogitLink": "sigmoid",
    "MultinomialLogit": "softmax",
}


def translate_estimator(estimator: Any, width: int) -> Structure:
    try:
        return _predictor(estimator, plain_columns(width))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # Trees are read from private attributes, which any release may change.
        raise Untranslatable(f"scikit-learn stores it in a form that is new ({error})") from error


def _class_name(estimator: Any) -> str:
    kind = type(estimator)
    ours = kind.__module__.startswith("sklearn.")
    return kind.__name__ if ours else f"{kind.__module__}.{kind.__name__}"


def _predictor(estimator: Any, columns: Sequence[Column]) -> Structure:
    name = _class_name(estimator)
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    if name == "Pipeline":
        for _, step in estimator.steps[:-1]:
            columns = _transform(step, columns)
        return _predictor(estimator.steps[-1][1], columns)
    if name in ("GridSearchCV", "RandomizedSearchCV"):
        return _predictor(estimator.best_estimator_, columns)
    if name == "FrozenEstimator":
        return _predictor(estimator.estimator, columns)
    if name in _LINEAR_REGRESSORS:
        return _linear(estimator, columns)
    if name in ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis") or (
        name == "SGDClassifier" and estimator.loss == "log_loss" and len(estimator.classes_) == 2
    ):
        logits = _linear(estimator, columns)
        return activate(logits, "sigmoid" if logits.width == 1 else "softmax")
    if family == "MLP":
        return _network(estimator, columns)
    if family in _FORESTS:
        return _forest(estimator, columns)
    if family == "GradientBoosting":
        return _boosting(estimator, columns)
    if family == "HistGradientBoosting":
        return _histogram_boosting(estimator, columns)
    raise Untranslatable(f"it uses {name}")


def _linear(estimator: Any, columns: Sequence[Column]) -> Structure:
    weights = np.atleast_2d(estimator.coef_).T
    return affine(unchanged(columns, float32=False), weights, estimator.intercept_)


def _network(estimator: Any, columns: Sequence[Column]) -> Structure:
    structure = unchanged(columns, float32=False)
    names = [estimator.activation] * (len(estimator.coefs_) - 1) + [estimator.out_activation_]
    for weights, bias, name in zip(estimator.coefs_, estimator.intercepts_, names, strict=True):
        structure = affine(structure, weights, bias)
        if name in ("relu", "tanh", "logistic", "softmax"):
            structure = activate(structure, "sigmoid" if name == "logistic" else name)
        elif name != "identity":
            raise Untranslatable(f"it uses the activation {name}")
    return structure


def _tree(tree: Any, values: Floats) -> Tree:
    return Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)


def _in_float32(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(column.then(FLOAT32) for column in columns)


def _forest(estimator: Any, columns: Sequence[Column]) -> Structure:
    members = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
    trees = tuple(_tree(tree, tree.value[:, 0] / len(members)) for tree in members)
    return Structure(_in_float32(columns), Trees(trees, np.zeros(trees[0].values.shape[1])))


def _link(estimator: Any) -> tuple[Link, float]:
    """The link, and what the scores are multiplied by before it."""
    name = type(estimator._loss.link).__name__
    if name not in _LINKS:
        raise Untranslatable(f"it uses the loss {estimator.loss}")
    return _LINKS[name], 2.0 if name == "HalfLogitLink" else 1.0


def _boosting(estimator: Any, columns: Sequence[Column]) -> Structure:
    if estimator.init not in (None, "zero"):
        raise Untranslatable(f"it starts from {_class_name(estimator.init)}")
    link, factor = _link(estimator)
    base = floats(estimator._raw_predict_init(np.zeros((1, len(columns)), np.float32))[0])
    steps = np.eye(len(base)) * estimator.learning_rate * factor
    trees = tuple(
        _tree(member.tree_, member.tree_.value[:, 0] * steps[score])
        for stage in estimator.estimators_
        for score, member in enumerate(stage)
    )
    return Structure(_in_float32(columns), Trees(trees, base * factor), link)


def _histogram_boosting(estimator: Any, given: Sequence[Column]) -> Structure:
    columns = list(given)
    levels: Sequence[Sequence[Any]] = ()
    if estimator._preprocessor is not None:
        # The estimator moves its categorical features to the front.
        levels = estimator._preprocessor.named_transformers_["encoder"].categories_
        order = np.argsort(~estimator.is_categorical_, kind="stable")
        columns = [given[position] for position in order]
    originals = columns.copy()
    for position, known in enumerate(levels):
        columns[position] = look_up(columns[position], dict.fromkeys(known, 0), 0)
    base = floats(estimator._baseline_prediction).ravel()
    trees = []
    for stage in estimator._predictors:
        for score, predictor in enumerate(stage):
            nodes = predictor.nodes
            column, threshold = nodes["feature_idx"].astype(np.intp), floats(nodes["num_threshold"])
            for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]):
                bits = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]]
                goes_right = {
                    level: 1 - (int(bits[code // 32]) >> code % 32 & 1)
                    for code, level in enumerate(levels[column[at]])
                }
                unknown = 1.0 - nodes["missing_go_to_left"][at]
                columns.append(look_up(originals[column[at]], goes_right, unknown))
                column[at], threshold[at] = len(columns) - 1, 0.5
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
            values = np.outer(nodes["value"], np.eye(len(base))[score])
            trees.append(Tree(column, threshold, left, nodes["right"].astype(np.intp), values))
    return Structure(tuple(columns), Trees(tuple(trees), base), _link(estimator)[0])


def _transform(step: Any, columns: Sequence[Column]) -> Sequence[Column]:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else columns
    match name := _class_name(step):
        case "Pipeline":
            for _, part in step.steps:
                columns = _transform(part, columns)
            return columns
        case "ColumnTransformer":
            chosen = step._transformer_to_input_indices
            return [
                column.then(Step("multiply", weight)) if weight else column
                for key, part, _ in step.transformers_
                if len(chosen[key])
                for weight in [(step.transformer_weights or {}).get(key)]
                for column in _transform(part, [columns[position] for position in chosen[key]])
            ]
        case "FunctionTransformer" if step.func is None:
            return columns
        case "StandardScaler":
            columns = _each(columns, "add", -step.mean_ if step.with_mean else None)
            return _each(columns, "divide", step.scale_)
        case "RobustScaler":
            columns = _each(columns, "add", -step.center_ if step.with_centering else None)
            return _each(columns, "divide", step.scale_)
        case "MinMaxScaler" if not step.clip:
            return _each(_each(columns, "multiply", step.scale_), "add", step.min_)
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return _each(columns, "divide", step.scale_)
        case "SimpleImputer" if _is_nan(step.missing_values) and not step.add_indicator:
            # Nothing is missing by the time that the model is asked.
            return [c for c, fill in zip(columns, step.statistics_, strict=True) if fill == fill]
        case "OneHotEncoder" if not step._infrequent_enabled:
            return _one_hot(step, columns)
        case "OrdinalEncoder" if not step._infrequent_enabled:
            unknown = np.nan if step.handle_unknown == "error" else float(step.unknown_value)
            return [
                look_up(column, {level: code for code, level in enumerate(levels)}, unknown)
                for column, levels in zip(columns, step.categories_, strict=True)
            ]
        case "VarianceThreshold" | "SelectKBest" | "SelectPercentile" | "SelectFromModel" | "RFE":
            return [columns[position] for position in step.get_support(indices=True)]
    raise Untranslatable(f"it uses {name}")


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def _each(columns: Sequence[Column], operation: Any, operands: Any) -> Sequence[Column]:
    if operands is None:
        return columns
    pairs = zip(columns, operands.tolist(), strict=True)
    return [column.then(Step(operation, operand)) for column, operand in pairs]


def _one_hot(encoder: Any, columns: Sequence[Column]) -> list[Column]:
    unknown = np.nan if encoder.handle_unknown == "error" else 0.0
    dropped = [None] * len(columns) if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        indicator
        for column, levels, drop in zip(columns, encoder.categories_, dropped, strict=True)
        for position, indicator in enumerate(one_hot(column, levels.tolist(), unknown))
        if position != drop
    ]
