"""Short policies that answer one question as a long one would, in far less time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ncfair.importers.decisions import DecisionTable, Policy, Row, Test, variables_read


def abridged(policy: Policy) -> Policy:
    """With only the first row to have each cell, which shows any mistake that all would."""

    def shorter(table: DecisionTable) -> DecisionTable:
        firsts: dict[object, int] = {}
        for at, row in enumerate(table.rows):
            for cell in enumerate((*row.tests, *row.results)):
                firsts.setdefault(cell, at)
        return replace(table, rows=[table.rows[at] for at in dict.fromkeys(firsts.values())])

    decisions = [shorter(x) if isinstance(x, DecisionTable) else x for x in policy.decisions]
    return policy._replace(decisions=decisions)


def with_same_gaps(policy: Policy) -> Policy:
    """In each table whose results nothing reads, rows that differ in one cell are joined."""
    read = variables_read(policy) if len(policy.decisions) > 1 else set()

    def shorter(table: DecisionTable) -> DecisionTable:
        rows, is_read = table.rows, any(each.variable in read for each in table.outputs)
        is_computed = any(x is None or x.constant is None for row in rows for x in row.results)
        if table.hit == "unique" and not (is_read or is_computed):
            for column in reversed(range(len(table.subjects))):
                rows = _joined(rows, column)
        return replace(table, rows=rows)

    decisions = [shorter(x) if isinstance(x, DecisionTable) else x for x in policy.decisions]
    return policy._replace(decisions=decisions)


def _joined(rows: Sequence[Row], column: int) -> list[Row]:
    alike: dict[object, list[Row]] = {}
    for at, row in enumerate(rows):
        test = row.tests[column]
        others = (*row.tests[:column], *row.tests[column + 1 :])
        alike.setdefault(at if test is None or test.is_negated else others, []).append(row)
    joined = []
    for first, *rest in alike.values():
        tests = list(first.tests)
        if rest:
            own = [test for row in (first, *rest) if (test := row.tests[column])]
            alternatives = dict.fromkeys(x for test in own for x in test.alternatives)
            tests[column] = Test(tuple(alternatives), any(test.with_null for test in own))
        joined.append(first._replace(tests=tests))
    return joined
