"""The cells of an xlsx sheet that have no sound value, which calamine gives as empty or as 0."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple
from xml.etree import ElementTree

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[\s/>]""")


class Unsound(NamedTuple):
    row: int
    column: int
    error: str | None  # such as "#DIV/0!"; None for a formula that was never calculated


def unsound_cells(content: bytes, title: str) -> Iterator[Unsound]:
    """Rows and columns count from 0. Other kinds of workbook give none."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if _BOOK not in parts:
            return
        book, links = (ElementTree.fromstring(archive.read(parts[x])) for x in (_BOOK, _LINKS))
        sheet = archive.read(parts[_part_of(title, book, links)])
    if not _ERROR_OR_FORMULA.search(sheet):
        return
    # Libraries that write formulas store nothing or 0, and ask the spreadsheet to calculate.
    asks = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
    placeholders = ("", "0") if asks else ("",)
    for row, column, cell in _cells(sheet):
        kind, value = cell.get("t", "n"), cell.findtext("{*}v", "")
        if kind == "e":
            yield Unsound(row, column, value or None)
        elif kind == "n" and value in placeholders and cell.find("{*}f") is not None:
            yield Unsound(row, column, None)


def _part_of(title: str, book: ElementTree.Element, links: ElementTree.Element) -> str:
    sheet = next(x for x in book.iterfind("{*}sheets/{*}sheet") if x.get("name") == title)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    target = next(x.attrib["Target"] for x in links if x.get("Id") == link).lower()
    return posixpath.normpath(posixpath.join("/" if target[:3] == "xl/" else "/xl", target))[1:]


def _cells(sheet: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """A row or a cell that does not say where it is follows the one before."""
    row = 0
    for _, element in ElementTree.iterparse(io.BytesIO(sheet)):
        if element.tag.rpartition("}")[2] == "row":
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789").upper()
                column = reduce(lambda n, x: 26 * n + ord(x) - 64, letters, 0) or column + 1
                yield row - 1, column - 1, cell
            element.clear()
