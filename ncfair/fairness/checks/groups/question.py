"""One group check on one grouping: what is asked, whichever method then answers it."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ncfair.data.columns import Column
from ncfair.errors import UsageError
from ncfair.fairness.checks.groups.kinds import KINDS, Mean, Quantity
from ncfair.fairness.counts.census import Census, View
from ncfair.fairness.counts.layout import Axis, Grouping, Layout, Need
from ncfair.fairness.counts.missing import discount, find_missing, missing_view
from ncfair.fairness.counts.tabulate import Key
from ncfair.findings import Finding
from ncfair.ir.checks import GroupCheck
from ncfair.ir.module import Median
from ncfair.ir.types import Kind


class Question:
    # What it settles by itself, so that every method honours these.
    options = frozenset({"delta", "minimum", "maximum", "by"})

    def __init__(self, layout: Layout, check: GroupCheck, grouping: Grouping) -> None:
        audit = layout.audit
        self.layout, self.check, self.grouping = layout, check, grouping
        self.kind = kind = KINDS[check.kind]
        self.quantities, self.contrast = kind.quantities, kind.contrast
        self.limit: Fraction = getattr(check, kind.contrast.argument)
        self.strata = Grouping(check.given)
        self.min_group, self.min_share = check.min_group, check.min_share
        self.outcome = layout.favored or Axis("value", audit.system.node)
        # Whether the person should have been favored, where the quantities depend on that.
        self.merit = {None: None, "qualified": layout.qualified, "auditor": layout.deserving}[
            kind.merit
        ]
        self.needs = [Need(layout.system, audit.system.text)]
        if isinstance(audit.favorable, Median) and audit.favorable.per:
            self.needs.append(Need.of(audit.favorable.per))
        if kind.merit and self.merit:
            self.needs.append(Need(self.merit, getattr(audit, kind.merit).text))

    @property
    def nodes(self) -> tuple[int, ...]:
        """Those that `values` reads, and those of the groups, the strata and the weights."""
        audit = self.layout.audit
        if self.layout.favored is None and audit.system.type.kind is not Kind.BOOL:
            raise UsageError(
                f"{self.check.span}: this check needs to know which outcomes are good\n"
                "help: add `favorable = …` to the audit"
            )
        axes = (self.outcome, self.merit, *self.grouping.axes, *self.strata.axes)
        return (*(axis.node for axis in axes if axis), *self.layout.weighing_nodes)

    def values(self, quantity: Quantity, columns: Mapping[int, Column]) -> Column:
        """Floats whose mean is the quantity, known for the rows that it is taken among."""
        if isinstance(quantity, Mean):
            system = columns[self.layout.audit.system.node]
            return Column(system.values.astype(float, copy=False), system.known)
        outcome = self.layout.column(self.outcome, columns)
        states = _states(outcome) * 3
        states += _states(self.layout.column(self.merit, columns)) if self.merit else 2
        hits = [quantity.hit(given, due) for given in _STATES for due in _STATES]
        among = np.array([hit is not None for hit in hits])
        return Column(np.array([bool(hit) for hit in hits], float)[states], among[states])

    def views(self, needs: Sequence[Need] = ()) -> list[View]:
        """What `guarded` asks the census for, with these further needs."""
        return [missing_view([*self.needs, *needs], self.grouping, self.strata)]

    def finding(self, **fields: Any) -> Finding:
        return Finding(
            kind=self.check.kind,
            subject=self.layout.audit.name,
            by=self.grouping.name,
            limit=float(self.limit),
            **self.check.span.place,
            **fields,
        )

    def guarded(
        self,
        finding: Finding,
        census: Census,
        needs: Sequence[Need] = (),
        exempt: Container[tuple[Key | None, Key]] = (),
    ) -> Finding:
        """The finding once the rows that lack a value are held against `allow_missing`."""
        needs = [*self.needs, *needs]
        lacking = find_missing(census, needs, self.grouping, self.strata, exempt=exempt)
        return discount(finding, lacking, self.layout.audit.allow_missing)


def questions(layout: Layout, check: GroupCheck) -> list[Question]:
    groupings = (layout.grouping(check.by),) if check.by else layout.protected
    return [Question(layout, check, grouping) for grouping in groupings]


_STATES = (False, True, None)


def _states(column: Column) -> np.typing.NDArray[np.intp]:
    """Each row's position in `_STATES`."""
    states = column.values.astype(np.intp)
    return states if column.known is None else np.where(column.known, states, 2)
