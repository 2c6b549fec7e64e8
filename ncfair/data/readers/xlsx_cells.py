"""The cells of an xlsx sheet whose value, as calamine gives it, is not what they hold or show."""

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
_STYLES, _OFF = "xl/styles.xml", ("0", "false")
_SIGN = re.compile(r'[<>≤≥]|[0#]["\\ ]*\+')
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[\s/>]""")


class Unsound(NamedTuple):
    row: int
    column: int
    error: str | None  # such as "#DIV/0!"; None for a formula that was never calculated


def _read(content: bytes, title: str) -> tuple[ElementTree.Element, bytes, bytes] | None:
    """The workbook, the sheet and the styles. None for other kinds of workbook."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if _BOOK not in parts:
            return None
        book, links = (ElementTree.fromstring(archive.read(parts[x])) for x in (_BOOK, _LINKS))
        styles = archive.read(parts[_STYLES]) if _STYLES in parts else b"<styleSheet/>"
        return book, archive.read(parts[_part_of(title, book, links)]), styles


def restyled_cells(content: bytes, title: str) -> Iterator[tuple[int, int, str]]:
    """Those to which their look gives another meaning, each with how."""
    if not (parts := _read(content, title)):
        return
    styles, looks = ElementTree.fromstring(parts[2]), {}
    fonts = [x.find("{*}strike") for x in styles.iterfind("{*}fonts/{*}font")]
    struck = {at for at, x in enumerate(fonts) if x is not None and x.get("val") not in _OFF}
    codes = {x.get("numFmtId"): x.get("formatCode", "") for x in styles.iterfind("*/{*}numFmt")}
    for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        if int(style.get("fontId", 0)) in struck:
            looks[str(at)] = "is struck through"
        elif _SIGN.search(re.sub(r"\[.*?\]", "", codes.get(style.get("numFmtId"), ""))):
            looks[str(at)] = "shows a sign that is only part of its format"
    for row, column, cell in _cells(parts[1]) if looks else ():
        if len(cell) and (look := looks.get(cell.get("s", "0"))):
            yield row, column, look


def unsound_cells(content: bytes, title: str) -> Iterator[Unsound]:
    """Rows and columns count from 0."""
    if not (parts := _read(content, title)):
        return
    book, sheet, _ = parts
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
