"""Pictures of equal cells: the heat map and the map of gaps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from ncfair.findings import Table
from ncfair.report.cells import spelled
from ncfair.report.views.html.pictures.frame import (
    MOST_LEVELS,
    brief_count,
    canvas,
    heading_of,
    records,
)
from ncfair.report.views.html.svg import LINE, add, legend, percent
from ncfair.wording import counted, printable, shortened, width

_CELL_HEIGHT = 26
_SHADES = 5


class _Tile(NamedTuple):
    style: str
    text: str
    tip: str


def _grid(
    figure: Element,
    table: Table,
    tiles: dict[tuple[str, str], _Tile],
    across: tuple[str, Sequence[str]],
    up: tuple[str, Sequence[str]],
) -> bool:
    """Equal cells. `across` and `up` are each an axis's title and its levels."""
    (x_title, xs), (y_title, ys) = across, up
    if max(len(xs), len(ys)) > MOST_LEVELS:
        return False
    longest = max(map(width, ys))
    gutter, room = ("narrow", 6) if longest <= 6 else ("wide", 16)
    # Labels that would collide on a phone are set at a slant.
    slanted = max(map(width, xs)) * len(xs) > 40
    top, bottom = LINE + 4, LINE + 4 + _CELL_HEIGHT * len(ys)
    below = LINE + (5 * min(max(map(width, xs)), 16) if slanted else 0)
    svg = canvas(figure, table, bottom + below + LINE + 6, gutter)
    figure.attrib["class"] += " few" if len(xs) <= 4 else " many" if len(xs) > 8 else ""
    add(svg, "text", "name", y_title and f"↑ {y_title}", x=0, y=12)
    for row, y in enumerate(reversed(ys)):
        level = top + row * _CELL_HEIGHT
        middle = level + _CELL_HEIGHT // 2 + 4
        add(add(svg, "text", "end", shortened(y, room), x=-6, y=middle), "title", text=y)
        for column, x in enumerate(xs):
            tile = tiles.get((x, y), _Tile("shade0", "", ""))
            cell = add(svg, "g", f"tile {tile.style}")
            box = {"x": percent(column / len(xs)), "width": percent(1 / len(xs))}
            add(cell, "rect", "", "", y=level, height=_CELL_HEIGHT, **box)
            add(cell, "text", "middle", tile.text, x=percent((column + 0.5) / len(xs)), y=middle)
            add(cell, "title", text=tile.tip)
    for column, x in enumerate(xs):
        foot = add(svg, "svg", x=percent((column + 0.5) / len(xs)), y=bottom + LINE - 2)
        label = add(foot, "text", "slanted end" if slanted else "middle", shortened(x, 16))
        add(label, "title", text=x)
    add(svg, "text", "name end", f"{x_title} →", x="100%", y=bottom + below + LINE + 2)
    return True


def paint_heat_map(figure: Element, table: Table, limit: float | None) -> bool:
    rows = records(table)
    most = max(row["rows"] for row in rows) or 1
    x_title, y_title = heading_of(table, "system").title, heading_of(table, "auditor").title
    tiles = {}
    for row in rows:
        x, y = spelled(row["system"], "text"), spelled(row["auditor"], "text")
        shade = math.ceil(_SHADES * math.sqrt(row["rows"] / most))
        flagged = bool(row["flagged"] and row["rows"])
        tiles[x, y] = _Tile(
            f"shade{shade}{' marked' if flagged else ''}",
            (brief_count(row["rows"]) if row["rows"] else "") + "*" * flagged,
            f"{x_title} {x}, {y_title} {y}: {counted(row['rows'], 'row')}",
        )
    xs, ys = (_levels([row[key] for row in rows]) for key in ("system", "auditor"))
    drawn = _grid(figure, table, tiles, (x_title, xs), (y_title, ys))
    legend(figure, [("shade3", "Not flagged"), ("shade3 marked", "Flagged (*)")])
    return drawn


def _levels(cells: Sequence[Any]) -> list[str]:
    levels = list(dict.fromkeys(cells))
    if all(isinstance(level, int | float) for level in levels):
        levels.sort()
    return [spelled(level, "text") for level in levels]


def paint_gap_map(figure: Element, table: Table, limit: float | None) -> bool:
    rows = records(table)
    tiles = {}
    for row in rows:
        count = "" if row["rows"] is None else brief_count(row["rows"])
        tiles[spelled(row["x_label"], "text"), spelled(row["y_label"], "text")] = _Tile(
            "shade3 marked" if row["gap"] else "shade1",
            (f"{count}*" if count else "gap") if row["gap"] else count,
            printable(row["condition"] or ""),
        )

    def axis(name: str) -> tuple[str, list[str]]:
        low, label = f"{name}_low", f"{name}_label"
        ordered = sorted(rows, key=lambda row: -math.inf if row[low] is None else row[low])
        labels = dict.fromkeys(spelled(row[label], "text") for row in ordered)
        return heading_of(table, label).title, list(labels)

    drawn = _grid(figure, table, tiles, axis("x"), axis("y"))
    has_counts = any(row["rows"] is not None for row in rows)
    gap = "A gap (*), with the undecided rows in it" if has_counts else "A gap"
    legend(figure, [("shade1", "Everyone is decided"), ("shade3 marked", gap)])
    return drawn
