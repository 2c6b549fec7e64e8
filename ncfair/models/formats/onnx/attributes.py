"""The attributes that a translation accounts for. An operator with any other is untranslatable."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

_ANY = None
_ROWS_STAY = {"axis": (1, -1)}


def _free(*names: str) -> dict[str, None]:
    return dict.fromkeys(" ".join(names).split(), _ANY)


_CLASSES = "classlabels_strings classlabels_ints classlabels_int64s"
_NODES = _free(
    "nodes_treeids nodes_nodeids nodes_featureids nodes_modes nodes_values nodes_hitrates",
    "nodes_truenodeids nodes_falsenodeids nodes_missing_value_tracks_true base_values",
    "post_transform",
)

# For each operator, its attributes with the values that they may have.
KNOWN: Mapping[str, Mapping[str, Container[Any] | None]] = {
    "Constant": _free("value"),
    "Reshape": _free("allowzero"),
    "Flatten": _ROWS_STAY,
    "Squeeze": _free("axes"),
    "Unsqueeze": _free("axes"),
    "Dropout": _free("ratio seed"),
    "Cast": _free("to saturate"),
    "Concat": _ROWS_STAY,
    "Gather": _ROWS_STAY,
    "Softmax": _ROWS_STAY,
    "LogSoftmax": _ROWS_STAY,
    "Scaler": _free("offset scale"),
    "Imputer": _free("imputed_value_floats replaced_value_float"),
    "OneHotEncoder": _free("cats_strings cats_int64s zeros"),
    "LabelEncoder": _free(
        "keys_strings keys_int64s keys_floats keys_tensor values_floats values_int64s",
        "values_tensor default_float default_int64 default_string default_tensor",
    ),
    "LeakyRelu": _free("alpha"),
    "Gemm": {**_free("alpha beta transB"), "transA": (0,)},
    "BatchNormalization": {**_free("epsilon momentum"), "training_mode": (0,), "spatial": (1,)},
    "LinearClassifier": _free("coefficients intercepts multi_class post_transform", _CLASSES),
    "LinearRegressor": _free("coefficients intercepts targets post_transform"),
    "TreeEnsembleClassifier": {
        **_NODES,
        **_free("class_treeids class_nodeids class_ids class_weights", _CLASSES),
    },
    "TreeEnsembleRegressor": {
        **_NODES,
        **_free("target_treeids target_nodeids target_ids target_weights"),
        **_free("n_targets aggregate_function"),
    },
    "TreeEnsemble": _free(
        "nodes_featureids nodes_modes nodes_splits nodes_hitrates nodes_trueleafs",
        "nodes_truenodeids nodes_falseleafs nodes_falsenodeids nodes_missing_value_tracks_true",
        "leaf_targetids leaf_weights membership_values n_targets tree_roots aggregate_function",
        "post_transform",
    ),
    "Normalizer": _free("norm"),
    "ReduceSum": {"axes": _ANY, "keepdims": _ANY, "noop_with_empty_axes": (0,)},
}


def unknown_attribute(node: Any) -> str | None:
    known = KNOWN.get(node.op_type, {})
    for attribute in node.attribute:
        name = attribute.name.removesuffix("_as_tensor")
        if name not in known:
            return f"the attribute {attribute.name}"
        if (values := known[name]) is not None and attribute.i not in values:
            return f"{attribute.name} = {attribute.i}"
    return None
