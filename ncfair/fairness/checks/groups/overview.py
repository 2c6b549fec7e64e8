"""An audit with no `require`: its rates by each attribute and each cross of two, and no verdict."""

from __future__ import annotations

from itertools import combinations
from typing import Any

from ncfair.fairness.checks.base import Examiner
from ncfair.fairness.checks.groups.wording import unknown_note
from ncfair.fairness.counts.census import Census
from ncfair.fairness.counts.layout import Layout
from ncfair.fairness.counts.missing import EVERYONE
from ncfair.fairness.counts.panels import Panel, rate_table
from ncfair.fairness.counts.rates import FAVORABLE, highest, members
from ncfair.findings import Cell, Finding
from ncfair.wording import counted, share


class Overview(Examiner):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        terms = [each.term for each in layout.module.protected]
        self.groupings = (*layout.protected, *map(layout.grouping, combinations(terms, 2)))
        self.views = [(*grouping.axes, layout.favored) for grouping in (EVERYONE, *self.groupings)]

    def findings(self, census: Census, gathered: Any) -> list[Finding]:
        audit, favored = self._layout.audit, self._layout.favored
        everyone = members(census, EVERYONE, EVERYONE, favored, None).get((), {}).get(())
        rows = sum(sums.rows for sums in census.used().values())
        message = "This audit requires nothing, so it has no verdict."
        notes, tables = list(census.notes), []
        figures: dict[str, Cell] = {}
        rate = None if everyone is None else FAVORABLE.of(everyone.mix, census).rate
        if favored is None:
            notes.append("Set `favorable` to see the rates of each group.")
        elif everyone is None or rate is None:
            notes.append(f"There are no rates: {FAVORABLE.why_undefined(census.weighted)}.")
        else:
            if lacking := rows - everyone.with_outcome.rows:
                notes.append(f"Not counted: {counted(lacking, 'row')} with no outcome.")
            rows -= lacking
            message += f" The favorable rate over its {counted(rows, 'row')} is {share(rate)}."
            for grouping in self.groupings:
                groups = members(census, grouping, EVERYONE, favored, None).get((), {})
                shares = {group: FAVORABLE.of(each.mix, census) for group, each in groups.items()}
                unknown = rows - sum(each.with_outcome.rows for each in groups.values())
                figures[f"unknown {grouping.name}"] = unknown
                if unknown and census.weighted:
                    notes.append(unknown_note(unknown, grouping))
                reference = grouping.privileged
                if reference not in shares:
                    reference = highest(shares.items())
                tables.append(
                    rate_table(
                        census,
                        grouping,
                        [Panel((), FAVORABLE, shares, frozenset(), reference)],
                        name=f"rates by {grouping.name}",
                        title=f"{FAVORABLE.title}, by {grouping.name}",
                        versus="ratio",
                        unknown=unknown,
                    )
                )
        return [
            Finding(
                kind="audit",
                subject=audit.name,
                status="info",
                message=message,
                rows=rows,
                notes=tuple(notes),
                tables=tuple(tables),
                figures=figures,
                **audit.span.place,
            )
        ]
