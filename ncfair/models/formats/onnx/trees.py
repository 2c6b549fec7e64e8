"""Reading the tree ensembles of ONNX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ncfair.models.building import affine, floats, look_up, rescale
from ncfair.models.structure import Column, Floats, Structure, Tree, Trees, Untranslatable

_MODES = ("LEAF", "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")
_WHOLE_UP_TO = 2**24  # beyond it, several whole numbers are one float32


def read_trees(columns: Sequence[Column], settings: Mapping[str, Any]) -> Structure:
    """The scores before the operator's `post_transform`."""
    modes, owners = settings["nodes_modes"], settings["nodes_treeids"]
    if strange := sorted(set(modes.tolist()).difference(_MODES)):
        raise Untranslatable(f"its trees use the test {strange[0]}")
    aggregate = settings.get("aggregate_function", "SUM")
    if aggregate not in ("SUM", "AVERAGE"):
        raise Untranslatable(f"it takes the {aggregate} of its trees")
    starts = np.flatnonzero(np.diff(owners, prepend=owners[0] - 1))
    stride = settings["nodes_nodeids"].max() + 1
    keys = owners * stride + settings["nodes_nodeids"]
    order = np.argsort(keys)

    def positions(trees: Any, nodes: Any) -> Any:
        return order[np.searchsorted(keys, trees * stride + nodes, sorter=order) % len(keys)]

    threshold = floats(settings["nodes_values"])
    columns, tested = list(columns), settings["nodes_featureids"].copy()
    # A test for equality becomes `> 0.5` on a new column that is 1 for that value.
    added: dict[tuple[int, float], int] = {}
    for at in np.flatnonzero((modes == "BRANCH_EQ") | (modes == "BRANCH_NEQ")):
        column, level = key = int(tested[at]), float(threshold[at])
        if not abs(level) < _WHOLE_UP_TO:
            raise Untranslatable(f"its trees test for equality with {level:g}")
        if key not in added:
            added[key] = len(columns)
            columns.append(look_up(columns[column], {level: 1}, 0))
        tested[at], threshold[at] = added[key], 0.5
    strict = (modes == "BRANCH_LT") | (modes == "BRANCH_GTE")
    threshold[strict] = np.nextafter(threshold[strict], -np.inf)
    yes = positions(owners, settings["nodes_truenodeids"])
    no = positions(owners, settings["nodes_falsenodeids"])
    upward = (modes == "BRANCH_GT") | (modes == "BRANCH_GTE") | (modes == "BRANCH_EQ")
    first = np.repeat(starts, np.diff(starts, append=len(keys)))
    left = np.where(modes == "LEAF", -1, np.where(upward, no, yes) - first)
    right = np.where(upward, yes, no) - first

    prefix = "class" if "class_ids" in settings else "target"
    scores = settings[f"{prefix}_ids"]
    labels = settings.get("classlabels_strings", settings.get("classlabels_int64s", ()))
    lone = len(labels) == 2 and len(set(scores.tolist())) == 1
    values = np.zeros((len(keys), 1 if lone else len(labels) or settings["n_targets"]))
    leaves = positions(settings[f"{prefix}_treeids"], settings[f"{prefix}_nodeids"])
    np.add.at(values, (leaves, 0 if lone else scores), floats(settings[f"{prefix}_weights"]))
    if aggregate == "AVERAGE":
        values /= len(starts)
    base: Floats = np.zeros(values.shape[1])
    if len(settings.get("base_values", ())):
        base = floats(settings["base_values"])[-len(base) :]
    parts = (tested, threshold, left, right, values)
    trees = map(Tree, *(np.split(part, starts[1:]) for part in parts))
    structure = Structure(tuple(columns), Trees(tuple(trees), base), float32=True)
    return _both_classes(structure, settings) if lone else structure


def _both_classes(structure: Structure, settings: Mapping[str, Any]) -> Structure:
    """With two classes, the trees may score just the second."""
    both = affine(structure, [[-1, 1]])
    return (
        rescale(both, offset=[1, 0]) if settings.get("post_transform", "NONE") == "NONE" else both
    )
