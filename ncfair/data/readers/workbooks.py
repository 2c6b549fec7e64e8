"""The cells of one sheet, through calamine."""

from __future__ import annotations

from typing import Any, TypeAlias

Corner: TypeAlias = tuple[int, int]


def plain_sheet(book: Any, title: str) -> Any:
    """Without its merged ranges, which take a second pass to read."""
    return book.get_sheet_by_name(title, load_merged_cells=False)


def cells_and_merges(
    book: Any, title: str
) -> tuple[list[list[Any]], list[tuple[Corner, Corner]] | None]:
    """The merged ranges are None in an OpenDocument file, where they cannot be read."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = plain_sheet(book, title), None
    return sheet.to_python(skip_empty_area=False), merged
