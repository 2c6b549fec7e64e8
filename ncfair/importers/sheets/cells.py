"""One condition of a sheet, as people type it."""

from __future__ import annotations

import re
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

from ncfair.data.cells.cell import fold
from ncfair.importers.decisions import Unreadable
from ncfair.importers.sheets.values import Typed, Values

ANY = (
    "",
    "-",
    "--",
    "–",
    "—",
    "*",
    "any",
    "all",
    "(any)",
    "anything",
    "any value",
    "don't care",
    "don’t care",
    "dont care",
    "doesn't matter",
    "irrelevant",
    "either",
    "anyone",
    "everyone",
    "regardless",
    "no limit",
)
OTHERWISE = ("otherwise", "else", "default", "all others", "everyone else", "anything else")
_NULL = ("null", "missing", "blank", "(blank)")
_REPEATS = ('"', "〃", "ditto", "same", "as above", "same as above")
_UNCLEAR = ("n/a", "na", "?", "tbd", "both", *_REPEATS)
_SIGNS = str.maketrans(
    {
        "≥": ">=",
        "≤": "<=",
        "⩾": ">=",
        "⩽": "<=",
        "≠": "!=",
        "–": "-",
        "—": "-",
        "−": "-",
        "＜": "<",
        "＞": ">",
    }
)
_BEFORE = {
    ">=": r">=|=>|at least|from|min(?:imum|\.)?|on or after",
    "<=": r"<=|=<|at most|up to|max(?:imum|\.)?|on or before|no more than",
    ">": r">|over|above|more than|greater than|after",
    "<": r"<|under|below|less than|fewer than|before",
}
_AFTER = {
    ">=": r"\+|(?:or|and|&) (?:more|above|over|older|higher|up|later)",
    "<=": r"(?:or|and|&) (?:less|below|under|younger|lower|fewer|earlier)",
}
_NEGATED = re.compile(r"not\s*\((.*)\)|(?:not |!=|<>|except |other than )\s*(.+)", re.IGNORECASE)
_OF_THE_REST = re.compile(
    r"non[- ]\w|(all|any|every\w*) (other|but|except|else|remaining)|rest of |(all|any) \w+s$"
    r"|not |exclud|remaining$|(the )?rest$|(any|all)\.$",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r'[^\W\d][^"/|]*([/|] ?[^\W\d][^"/|]*)+')
# A-C, A1 to A4, Eng* and !Driver
_PATTERN = re.compile(
    r'[A-Z]\d?( ?[-–—] ?| to | through )[A-Z]\d?|[^"“]*\*[^"]*|[!~^][^"]+|%\w[^"]*|[^\W\d]+%'
)
# Senior+, Senior and above, Fair to Good and Rent only
_RUN_OF_LABELS = re.compile(
    r'[^\W\d][^"]*(?i:[a-z]{3}\+| only| (?:or|and|&) (?:more|above|over|older|higher|up|better'
    r"|less|below|under|younger|lower|worse))"
    r"|[A-Z]\w* (?:to|through) [A-Z]\w*"
)
_BROKEN_LINE = re.compile(r"[^,;\s][ \r]*\n")
_INTERVAL = re.compile(r"([\[(\]])(.+?)(?:\.\.|,\s|;)(.+?)([\])\[])")

Bounds = tuple[tuple[str, Typed], ...]


class Cell(NamedTuple):
    alternatives: tuple[Bounds, ...]
    with_null: bool = False
    is_negated: bool = False


class Cells:
    """Those of one column. `texts` are all its cells, folded."""

    def __init__(self, values: Values, texts: Collection[str]) -> None:
        self._values, self._texts = values, texts
        self._named = {x.strip(' "') for text in texts for x in re.split("[,;]", text)}

    def read(self, cell: object) -> Cell | None:
        if own := self._values.of_cell(cell):
            return Cell(((("==", own),),))
        text = " ".join(str(cell).split())
        if fold(text) in (*ANY, *OTHERWISE):
            return None
        if fold(text) in _UNCLEAR:
            raise Unreadable("its meaning is unclear; write `any`, the value, or text in quotes")
        signed = text.translate(_SIGNS)
        if negated := _NEGATED.fullmatch(signed if "≠" in text else text):
            text = negated[1] or negated[2] or ""
        whole = self._bounds(text)
        if not whole and _BROKEN_LINE.search(str(cell).strip()) and not text.startswith(('"', "“")):
            raise Unreadable("its lines could be one value or several; use commas, or quotes")
        is_worded = negated and negated[2] and fold(negated[0]).startswith("not ")
        if is_worded and not (whole or text.startswith(('"', "“")) or fold(text) in _NULL):
            raise Unreadable(
                f"it could be one value, or all but one; write `not({text})`, or quotes for a value"
            )
        parts = [] if whole else self._parts(text)
        found = [whole] if whole else [self._alternative(x) for x in parts if fold(x) not in _NULL]
        return Cell(tuple(found), len(found) < len(parts), negated is not None)

    def bare(self, cell: object) -> Typed | None:
        """A number or a date that stands alone, with no sign of comparison."""
        if isinstance(cell, bool):
            return None
        return self._values.of_cell(cell) or self._values.ordered(str(cell))

    def _parts(self, text: str) -> list[str]:
        if re.fullmatch(r"\d+,\d+", text):
            raise Unreadable(
                "it could be a list or a number; put a space after the comma, or use `--decimal ,`"
            )
        # A comma between digits belongs to a number, unless the cell is only a list of those.
        inner = "" if re.fullmatch(r"\d{1,2}(?:,\d{1,2}){2,}", text) else r"|(?<=\d),(?=\d)"
        parts = [x.strip() for x in re.findall(rf'(?:"[^"]*"|“[^”]*”|[^,;]{inner})+', text)]
        if not parts or "" in parts:
            raise Unreadable("its list has an empty place")
        return [each for part in parts for each in self._either(part)]

    def _either(self, text: str) -> list[str]:
        """`Own or rent` is two values, and `Black or African American` is one."""
        parts = re.split(r'\s+or\s+(?=(?:[^"]*"[^"]*")*[^"]*$)', text, flags=re.IGNORECASE)
        if len(parts) == 1 or self._bounds(text):
            return [text]
        if all(
            self._bounds(x) or x.startswith('"') or fold(x) in (*self._texts, *_NULL) for x in parts
        ):
            return parts
        raise Unreadable(
            "it could be one value or several; use commas for several, or quotes for one"
        )

    def _alternative(self, text: str) -> Bounds:
        if bounds := self._bounds(text):
            return bounds
        text = text.removeprefix("=").strip()
        if not text.startswith(('"', "“")) and re.search(r"[<>=≥≤≠]|\.\.|^[\[\]]", text):
            raise Unreadable("it is no comparison, range or value that can be read")
        if _OF_THE_REST.match(text):
            raise Unreadable(
                "it could be one value, or all but some; write `not(…)`, or quotes for one value"
            )
        if _PATTERN.fullmatch(text) or _RUN_OF_LABELS.fullmatch(text):
            raise Unreadable(
                "it could be one value, or stand for others; list the values, or use quotes for one"
            )
        parts = fold(text).split(" and ")
        if _SEVERAL.fullmatch(text) or (len(parts) > 1 and self._named.intersection(parts)):
            raise Unreadable(
                "it could be one value or several; use commas for several, or quotes for one"
            )
        return (("==", self._values.any(text)),)

    def _bounds(self, written: str) -> Bounds | None:
        """A number or date, a comparison with one, or a range."""
        text, ordered = written.translate(_SIGNS).strip(), self._values.ordered
        if interval := _INTERVAL.fullmatch(text):
            signs = ">=" if interval[1] == "[" else ">", "<=" if interval[4] == "]" else "<"
            if found := self._range(interval[2], interval[3], *signs):
                return found
        if not re.fullmatch(r"0\d+", text) and (value := ordered(text.lstrip("= "))):
            return (("==", value),)
        if bound := self._bound(text):
            return (bound,)
        for match in re.finditer(r"\s(?:and|to|but|&)\s|\.\.|-|\s(?=<)", text, re.IGNORECASE):
            left, right = text[: match.start()], text[match.end() :]
            low, high = self._bound(left), self._bound(right)
            is_between = fold(left).startswith("between ")
            if fold(match[0]) in ("and", "but", "&", "") and not (is_between or (low and high)):
                continue
            if (low and low[0][0] != ">") or (high and high[0][0] != "<"):
                continue
            ends = low[1].text if low else left[8 * is_between :], high[1].text if high else right
            if found := self._range(*ends, low[0] if low else ">=", high[0] if high else "<="):
                return found
        return None

    def _bound(self, text: str) -> tuple[str, Typed] | None:
        patterns = [(sign, rf"(?:{words})\s*(.+)") for sign, words in _BEFORE.items()]
        patterns += [(sign, rf"(.+?)\s*(?:{words})") for sign, words in _AFTER.items()]
        for sign, pattern in patterns:
            match = re.fullmatch(pattern, text.strip(), re.IGNORECASE)
            if match and (value := self._values.ordered(match[1])):
                return sign, value
        return None

    def _range(self, first: str, last: str, above: str, below: str) -> Bounds | None:
        low, high = self._values.ordered(first), self._values.ordered(last)
        if low is None or high is None or type(low.value) is not type(high.value):
            return None
        # In 36-42% and $20-50k the ending belongs to both.
        if isinstance(number := low.value, Fraction):
            if high.unit == "%" and not low.unit:
                low = Typed(number / 100, "%")
            elif last.strip()[-1] in "kK" and first.strip()[-1] not in "kK" and number < 1000:
                low = low._replace(value=number * 1000)
        if low.value > high.value:  # type: ignore[operator]
            raise Unreadable("its range runs from high to low")
        return (above, low), (below, high)
