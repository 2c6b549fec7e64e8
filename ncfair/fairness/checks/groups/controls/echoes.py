"""Controls that only restate the outcome, such as a pay band or a bonus of a tenth of pay."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ncfair.fairness.checks.groups.controls.fitting import Adjustment
from ncfair.fairness.checks.groups.question import Question
from ncfair.stats.proxies import binned
from ncfair.wording import percent, some_of

_MOST_ROWS, _ROWS_A_LEVEL = 4000, 5
# Shares of the outcome's variance. Grades and titles may rightly explain nearly all of pay.
_OF_A_RATE, _OF_A_MEAN, _MOST_GRADES = 0.8, 0.95, 50
_LEFT = 0.01  # by several numbers together


def echoes_of_outcome(question: Question, adjustment: Adjustment) -> Iterator[str]:
    is_rate, rules = bool(question.rates), {rule.node for rule in question.layout.module.rules}
    controls, rows = (
        adjustment.controls,
        np.s_[:: adjustment.controls.design.size // _MOST_ROWS + 1],
    )
    outcome = adjustment.sample.values[rows]
    order = np.argsort(outcome, kind="stable")
    # By rank, neither the scale nor a few far values matter.
    ranks = np.searchsorted(outcome[order], outcome).astype(float)
    factors = [*(x.factor for x in controls.numbers), *(x.factor for x in controls.nominals)]
    columns = (*controls.design.numbers, *controls.design.codes)
    parts = controls.design.slopes(adjustment.fit.coefficients) @ controls.design.numbers[:, rows]
    if (
        not is_rate
        and len(controls.numbers) > 1
        and (outcome - parts).var() < _LEFT * outcome.var()
    ):
        names = some_of([f"`{each.factor.text}`" for each in controls.numbers])
        yield f"The numbers {names} all but add up to the outcome"
    for at, (factor, column) in enumerate(zip(factors, columns, strict=False)):
        # A written policy is meant to account for the decisions.
        if not factor or (is_rate and factor.term.node in rules):
            continue
        values, is_number = column[rows].copy(), at < len(controls.numbers)
        levels = len(np.unique(values))
        if not is_rate and _is_banded(values[order], levels):
            yield f"`{factor.text}` only cuts the outcome into bands"
        elif is_rate or (is_number and levels > _MOST_GRADES):
            share = _explained(ranks, binned(values) if is_number else values)
            if share >= (_OF_A_RATE if is_rate else _OF_A_MEAN):
                yield f"`{factor.text}` alone accounts for {percent(share)} of the outcome"


def _is_banded(ordered: Any, levels: int) -> bool:
    """Whether each value covers one stretch of the outcome, and no other's."""
    runs = np.count_nonzero(ordered[1:] != ordered[:-1]) + 1
    return bool(2 < runs <= len(ordered) // _ROWS_A_LEVEL and runs == levels)


def _explained(values: Any, codes: Any) -> float:
    """The share of the variance that lies between the levels, less what chance would put there."""
    sizes = np.bincount(codes)
    freedom = len(values) - np.count_nonzero(sizes)
    if freedom < len(values) / 2 or not values.var():
        return 0
    left = values - (np.bincount(codes, values) / sizes.clip(1))[codes]
    return float(1 - left @ left / freedom / values.var(ddof=1))
