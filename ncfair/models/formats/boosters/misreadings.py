"""Whether a table would go through the trees as the training rows did, if read in another way.

A saved booster keeps how many rows reached each node, but not how their cells were prepared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ncfair.models.structure import Floats, Tree

FIRST_TREES = 20
_TREES_A_FEATURE, _COMMON = 5, 0.01
# In the share of a feature's tests that go the other way than in training.
_LEAST_MISFIT, _WIDE_MISFIT, _MOST_LEFT = 0.05, 0.2, 0.35
_CODES = (0, -1, *(sign * (10**digits - 1) for digits in range(1, 7) for sign in (1, -1)))
_FACTORS, _MANY_VALUES, _MOST_LABELS = (12, 100, 1000), 30, 8


class Traffic:
    """Of one tree. `weights` are those of its leaves in training, which are about their rows."""

    def __init__(self, tree: Tree, weights: Floats) -> None:
        self._tree, self._parents = tree, [0] * bool(tree.left[0] >= 0)
        for node in self._parents:
            self._parents += (x for x in (tree.left[node], tree.right[node]) if tree.left[x] >= 0)
        self._trained = self._at_nodes(weights)

    def _at_nodes(self, at_leaves: Any) -> Floats:
        sums, left, right = at_leaves.tolist(), self._tree.left, self._tree.right
        for node in reversed(self._parents):
            sums[node] = sums[left[node]] + sums[right[node]]
        return np.asarray(np.divide(sums, sums[0] or 1))

    def tests(self, feature: int) -> Any:
        return np.flatnonzero((self._tree.column == feature) & (self._tree.left >= 0))

    def misfit(self, matrix: Floats, feature: int) -> Floats:
        """The share that goes the other way at the feature's tests, and all that comes to them."""
        nodes = self.tests(feature)
        given = self._at_nodes(np.bincount(self._tree.leaves(matrix), minlength=len(self._trained)))
        reached = np.minimum(given[nodes], self._trained[nodes])
        own, trained = (
            x[self._tree.left[nodes]] / x[nodes].clip(1e-12) for x in (given, self._trained)
        )
        return np.array([reached @ np.abs(own - trained), reached.sum()])


def misreading(
    trees: Sequence[Traffic], matrix: Floats, feature: int, name: str, labels: Sequence[Any] | None
) -> str | None:
    """A clause on what was probably done to this feature in training, and what to do."""
    trees = [each for each in trees if len(each.tests(feature))][:_TREES_A_FEATURE]
    values, trial = matrix[:, feature], matrix.copy()

    def misfit(column: Floats) -> float:
        trial[:, feature] = column
        astray, reached = np.sum([each.misfit(trial, feature) for each in trees], axis=0)
        return float(astray / reached) if reached else 1.0

    if not trees or (as_given := misfit(values)) < _LEAST_MISFIT:
        return None
    readings = dict(
        _of_numbers(values, name) if labels is None else _of_codes(values, name, labels)
    )
    # A subgroup differs a little from training in many ways that some other unit would mend.
    if labels is None and as_given >= _WIDE_MISFIT:
        readings |= _in_other_units(values, name)
    found = {said: misfit(column) for said, column in readings.items()}
    best = min(found, key=found.__getitem__, default=None)
    return best if best and found[best] <= as_given * _MOST_LEFT else None


def _of_numbers(values: Floats, name: str) -> Iterator[tuple[str, Floats]]:
    is_blank = np.isnan(values)
    known = values[~is_blank]
    if not len(known):
        return
    for code in (x for x in _CODES if x in (0, known.min(), known.max())):
        if np.mean(values == code) >= _COMMON:
            advice = f'declare it `optional … missing {{"{code:g}"}}` and give `blanks = "pass"`'
            yield (
                f"{code:g} counts as a blank in {name}. If so, {advice}",
                np.where(values == code, np.nan, values),
            )
    for fill in (*_CODES, np.median(known), known.mean()) if is_blank.mean() >= _COMMON else ():
        yield _filled(name, f"{fill:g}"), np.where(is_blank, fill, values)


def _in_other_units(values: Floats, name: str) -> Iterator[tuple[str, Floats]]:
    known, advice = values[~np.isnan(values)], "If so, give the model that"
    for factor in _FACTORS:
        yield f"{name} is multiplied by {factor}. {advice}", values * factor
        yield f"{name} is divided by {factor}. {advice}", values / factor
    if len(np.unique(known)) >= _MANY_VALUES and known.min() >= 0:
        yield f"it gets log(1 + x) of {name}. If so, add that as a column", np.log1p(values)


def _of_codes(values: Floats, name: str, labels: Sequence[Any]) -> Iterator[tuple[str, Floats]]:
    is_blank = np.isnan(values)
    codes, counts = np.unique(values[~is_blank], return_counts=True)
    commonest = codes[np.argsort(-counts)[:1]].astype(int).tolist()
    unused = [code for code in range(len(labels)) if code not in codes][:_MOST_LABELS]
    for code in (*unused, *commonest) if is_blank.mean() >= _COMMON else ():
        said = f'"{labels[code]}"' if isinstance(labels[code], str) else f"{labels[code]}"
        yield _filled(name, said), np.where(is_blank, code, values)


def _filled(name: str, value: str) -> str:
    return (
        f"the blanks of {name} are filled in, as with {value}. If so, give the model "
        f"`if missing(x) then {value} else x`, or whatever filled them"
    )
