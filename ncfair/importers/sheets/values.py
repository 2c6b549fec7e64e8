"""One value of a sheet, as people type it."""

from __future__ import annotations

import re
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from ncfair.data import faults
from ncfair.data.cells.dates import read_date
from ncfair.data.cells.numbers import readings
from ncfair.data.cells.units import as_money, as_percent
from ncfair.importers.decisions import Constant, Unreadable

_TRUTHS = {"yes": True, "true": True, "y": True, "no": False, "false": False, "n": False}
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_DECIMAL = "say which mark is the decimal one, with `--decimal .` or `--decimal ,`"


class Typed(NamedTuple):
    value: Constant
    unit: str = ""  # a currency, or "%"
    text: str = ""  # as written, in case its column turns out to hold labels


class Values:
    """`mark` is the table's decimal mark, if it is known."""

    def __init__(self, mark: str | None) -> None:
        self.mark = mark

    def of_cell(self, cell: object) -> Typed | None:
        """A workbook's own number, date or truth value."""
        if isinstance(cell, bool):
            return Typed(cell, text=str(cell).lower())
        if isinstance(cell, int | float):
            # A spreadsheet keeps 15 digits, and any beyond are the noise of a formula.
            return Typed(Fraction(Decimal(f"{cell:.15g}")), text=f"{cell:.15g}")
        if isinstance(cell, date) and not isinstance(cell, datetime):
            return Typed(cell, text=cell.isoformat())
        if not isinstance(cell, str):
            raise Unreadable("it holds a time of day")
        return None

    def ordered(self, text: str) -> Typed | None:
        """A number or a date."""
        text = text.strip()
        if not re.search(r"\d", text):
            return None
        if call := re.fullmatch(r'date\("(.*)"\)', text):
            text = call[1]
        if number := self._number(text):
            return number
        try:
            return Typed(read_date(text, None), text=text)
        except faults.Ambiguous as error:
            raise Unreadable("its date can be read two ways; write it as 2024-01-31") from error
        except faults.Unreadable:
            return None

    def any(self, text: str) -> Typed:
        text = text.strip()
        if quoted := _QUOTED.fullmatch(text):
            return Typed(quoted[1], text=quoted[1])
        # 007 is a code.
        is_code = re.fullmatch(r"0\d+", text)
        return (not is_code and self.ordered(text)) or Typed(
            _TRUTHS.get(text.casefold(), text), text=text
        )

    def _number(self, text: str) -> Typed | None:
        money = as_money(text) if not text.endswith("-") else None
        if money is None or (text.startswith("(") and not money.sign and "," in text):
            return None
        share = as_percent(money.number)
        digits = re.sub(r"(?<=\d)\s?[kK]$", "", share.number)
        if not (found := readings(digits)) or len(digits) > 40 or "e" in digits.lower():
            return None
        unit = money.sign or share.sign
        if self.mark and self.mark not in found:
            return None
        if self.mark or len(set(found.values())) == 1:
            number = found[self.mark] if self.mark else next(iter(found.values()))
        elif money.sign and ("," in digits or money.sign[-1] not in "$£¥₹"):
            number = max(found.values(), key=abs)
        else:
            raise Unreadable(f"its number can be read two ways; {_DECIMAL}")
        scale = Fraction(1000 if digits != share.number else 1, 100 if share.sign else 1)
        return Typed(Fraction(number) * scale, unit, text)


def decimal_mark(texts: list[str], separator: str | None) -> str | None:
    """By the numbers that can be read only one way. A bare 1,2 could be a list."""
    marks = set[str]()
    for text in texts:
        for number in re.findall(r"\d[\d.,]*\d", text.replace("..", " ")):
            if len(found := readings(number)) == 1 and (
                separator == ";" or number != text or "." in found
            ):
                marks |= found.keys()
    if separator == ",":
        return "," if marks == {","} else "."
    if not marks and separator != ";" and not any(re.search(r"\d\.\d", text) for text in texts):
        return "."
    return marks.pop() if len(marks) == 1 else None
