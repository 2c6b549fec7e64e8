"""Which column each input reads, and which row of a sheet or text file names the columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import zip_longest

from ncfair.data.cells.cell import NO_ANSWER, tidy
from ncfair.data.faults import data_error, listed, quote
from ncfair.errors import DataError
from ncfair.ir.module import Input
from ncfair.ir.types import loose_name

HEADER_ROWS = 200  # how far down a header is looked for
_FIGURES = re.compile(r"[-+]?\d[\d.,:/ T%-]*")


def exact_name(name: str) -> str:
    """The two Unicode forms of a name look the same, and a rule file cannot tell them apart."""
    return unicodedata.normalize("NFC", name)


def name_key(name: str) -> str:
    """Equal for names that may stand for each other."""
    return loose_name(tidy(name))


def find_columns(names: Sequence[str], inputs: Mapping[int, Input]) -> dict[int, list[int]]:
    """The positions of each input's column. Inputs that have none are left out."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(exact_name(name), []).append(position)
        loose.setdefault(name_key(name), []).append(position)
    return {
        index: found
        for index, input in inputs.items()
        if (found := exact.get(exact_name(input.column)) or loose.get(name_key(input.column)))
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
    """The row that names the columns, and how many of the inputs' columns it has.

    A title may name them too, so rows about as full as those of the table come first.
    """
    filled = {at: n for at, row in enumerate(rows) if (n := sum(bool(c.strip()) for c in row))}
    if not filled:
        return 0, 0
    typical = sorted(filled.values())[-1 - len(filled) // 4]
    full = [at for at, count in filled.items() if count >= max(min(typical, 2), typical * 2 / 3)]

    @cache
    def found(at: int) -> int:
        return len(find_columns(rows[at], inputs)) if inputs else 0

    complete = (at for at in full if inputs and found(at) == len(inputs))
    header = next(complete, None)
    if header is None:
        header = max(filled, key=found)
    # The first row of people may hold one column's name by chance, but not those of them all.
    for below in (at for at in filled if at > header):
        if not 1 < len(inputs) == found(below):
            break
        header = below
    if found(header):
        return header, found(header)
    # With no names to go by, it is the fullest row of words above the first full row of values.
    valued = [at for at in full if any(map(is_value, rows[at]))]
    body = next((at for at in valued if filled[at] >= typical), 0)
    worded = [at for at in full if at < body and at not in valued]
    return max(worded, key=filled.__getitem__, default=full[0]), 0


def refuse_people_above(
    above: Sequence[Sequence[str]], below: Sequence[Sequence[str]], header: str
) -> None:
    """Titles are skipped, but not the first of two tables that were joined end to end."""
    columns = [set(map(_likeness, cells)) - {""} for cells in zip_longest(*below, fillvalue="")]
    width = sum(map(bool, columns))
    matches = (
        sum(_likeness(c) in seen for c, seen in zip(row, columns, strict=False)) for row in above
    )
    if (count := sum(width > 1 and 2 * each > width for each in matches)) > 1:
        raise data_error(
            f"{header} names the columns, but {count} rows above it look like rows of the table",
            "give all the rows one header at the top, or remove those that do not belong",
        )


def _likeness(cell: str) -> str:
    return "0" if _FIGURES.fullmatch(cell.strip()) else cell.strip().casefold()


def is_value(cell: str) -> bool:
    """A number, a date or no answer: an unlikely name for a column."""
    return cell.strip().casefold() in NO_ANSWER or _FIGURES.fullmatch(cell.strip()) is not None
