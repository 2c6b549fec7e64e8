"""The flagged people of several audits, as one table in the order of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ncfair.backends.columns.evaluator import value_at
from ncfair.backends.columns.stage import dtype_of
from ncfair.data.collect import take
from ncfair.data.columns import Column, Rows
from ncfair.data.joining import compact, concatenate
from ncfair.ir.types import TEXT, Type, spell

if TYPE_CHECKING:
    from ncfair.data.writers.frames import Result
    from ncfair.fairness.plan import AuditPlan


class FlaggedLister:
    """Audits share the columns of one name. Where their types differ, the column is text."""

    def __init__(self, plans: Sequence[AuditPlan]) -> None:
        self._plans = [plan for plan in plans if plan.flagged_nodes]
        self.nodes = tuple(node for plan in self._plans for node in plan.flagged_nodes)

    def count(self, rows: Rows) -> list[Result]:
        listings = [compact(plan.flagged(rows)) for plan in self._plans]
        if len(listings) == 1:
            return listings[0]
        types: dict[str, Type] = {}
        for listing in listings:
            for name, type, _ in listing:
                types[name] = type if types.get(name, type) == type else TEXT
        joined = concatenate([_conformed(listing, types) for listing in listings])
        numbers = next(column.values for name, _, column in joined if name == "row")
        order = np.argsort(numbers, kind="stable")
        return [(name, type, take(column, order)) for name, type, column in joined]


def _conformed(listing: Sequence[Result], types: dict[str, Type]) -> list[Result]:
    size = len(listing[0][2].values)
    present = {
        name: column if type == types[name] or type.is_label else _as_text(column, type)
        for name, type, column in listing
    }
    return [(name, type, present.get(name) or _nothing(type, size)) for name, type in types.items()]


def _nothing(type: Type, size: int) -> Column:
    return Column(np.zeros(size, dtype_of(type)), np.zeros(size, bool), type.labels)


def _as_text(column: Column, type: Type) -> Column:
    values = column.values if column.known is None else np.where(column.known, column.values, False)
    distinct, codes = np.unique(values, return_inverse=True)
    labels = [spell(value_at(Column(distinct), type, at), type) for at in range(len(distinct))]
    return Column(codes, column.known, labels)


def flagged_frame(listings: Sequence[Sequence[Result]]) -> Any:
    from ncfair.data.writers.frames import to_frame

    return to_frame(concatenate(listings))
