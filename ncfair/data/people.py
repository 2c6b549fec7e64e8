"""Single rows of collected columns, as a finding shows them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ncfair.data.collect import Collected
from ncfair.findings import Cell, Person
from ncfair.ir.module import Term
from ncfair.ir.types import Kind, to_cell


def cell(rows: Collected, term: Term, position: int) -> Cell:
    column = rows.columns[term.node]
    if column.known is not None and not column.known[position]:
        return None
    value = column.values[position].item()
    if term.type.kind is Kind.REAL:
        return value if math.isfinite(value) else None
    return column.labels[value] if term.type.is_label else to_cell(value, term.type)


def person(rows: Collected, terms: Iterable[Term], position: int) -> Person:
    """The row's number, then each term's value under its text."""
    values = {term.text: cell(rows, term, position) for term in terms}
    return {"row number" if "row" in values else "row": int(rows.numbers[position]), **values}
