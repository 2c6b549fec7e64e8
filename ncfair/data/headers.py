"""Which column each input reads, and which row of a sheet or text file names the columns."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from ncfair.data.cells import tidy
from ncfair.data.faults import data_error, listed, quote
from ncfair.errors import DataError
from ncfair.ir.module import Input
from ncfair.ir.types import loose_name

HEADER_ROWS = 200  # how far down a header is looked for


def exact_name(name: str) -> str:
    """The two Unicode forms of a name look the same, and a rule file cannot tell them apart."""
    return unicodedata.normalize("NFC", name)


def find_columns(names: Sequence[str], inputs: Mapping[int, Input]) -> dict[int, list[int]]:
    """The positions of each input's column. Inputs that have none are left out."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(exact_name(name), []).append(position)
        loose.setdefault(loose_name(tidy(name)), []).append(position)
    return {
        index: found
        for index, input in inputs.items()
        if (
            found := exact.get(exact_name(input.column))
            or loose.get(loose_name(tidy(input.column)))
        )
    }


def match_columns(
    names: Sequence[str], inputs: Mapping[int, Input], table: str
) -> dict[int, list[int]]:
    found = find_columns(names, inputs)
    if len(found) < len(inputs):
        raise absent_columns(names, inputs, table)
    return found


def absent_columns(
    names: Sequence[str], inputs: Mapping[int, Input], table: str, advice: str | None = None
) -> DataError:
    found = find_columns(names, inputs)
    absent = [input for index, input in inputs.items() if index not in found]
    taken = {names[position] for positions in found.values() for position in positions}
    free = {loose_name(name): name for name in names if name not in taken and name.strip()}
    helps = [
        f"did you mean {quote(free[near[0]])}? Write `from {quote(free[near[0]])}` after the "
        f"type of {input.name}"
        for input in absent[:5]
        if (near := get_close_matches(loose_name(input.column), free, 1))
    ]
    if not helps:
        named = [name for name in names if name.strip()]
        helps = [f"its columns are {listed(named, 30)}" if named else "it has no columns at all"]
    return data_error(
        f"{table} has no column{'s' * (len(absent) > 1)} {listed([i.column for i in absent])}",
        "\nhelp: ".join(filter(None, [*helps, advice])),
    )


def header_among(rows: Sequence[Sequence[str]], inputs: Mapping[int, Input]) -> tuple[int, int]:
    """The first row that has the most of the inputs' columns, and how many it has.

    Where no row has any, it is the first that is about as full as the rows of the table.
    """
    best, most = 0, 0
    for number, row in enumerate(rows if inputs else ()):
        if (count := len(find_columns(row, inputs))) > most:
            best, most = number, count
        if most == len(inputs):
            break
    if most or not rows:
        return best, most
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    typical = sorted(filter(None, filled))[-1 - sum(map(bool, filled)) // 4] if any(filled) else 0
    enough = max(min(typical, 2), typical * 2 / 3)
    return next(number for number, count in enumerate(filled) if count >= enough), 0
