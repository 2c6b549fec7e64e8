"""Tables as inline SVG. Every meaning has a shape or a word as well as a colour."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

from ncfair.findings import Heading, Picture, Style, Table
from ncfair.report.cells import spelled, spelled_rows
from ncfair.report.views.html.svg import LINE, Axis, add, legend, percent, tick_label
from ncfair.wording import counted, number, printable, shortened, width

_MOST_INTERVALS = 300
_MOST_LEVELS = 30
_PLOT_HEIGHT = 200
_CELL_HEIGHT = 26
_SHADES = 5

_Row = dict[str, Any]


def draw(table: Table, limit: float | None = None) -> str | None:
    """The table's picture as HTML, or None where it has none or nothing can be drawn."""
    if table.picture is None or not table.rows:
        return None
    figure = Element("div", {"class": f"picture {table.picture}"})
    painter = _PAINTERS[table.picture]
    if not (painter.suits(table) and painter.paint(figure, table, limit)):
        return None
    return tostring(figure, encoding="unicode", method="html")


def _records(table: Table) -> list[_Row]:
    keys = [heading.key for heading in table.columns]
    return [dict(zip(keys, row, strict=True)) for row in table.rows]


def _heading(table: Table, key: str) -> Heading:
    heading = next(heading for heading in table.columns if heading.key == key)
    return heading._replace(title=printable(heading.title))


def _canvas(figure: Element, table: Table, height: int, gutter: str = "narrow") -> Element:
    frame = add(figure, "div", f"plot {gutter}")
    label = printable(table.title)
    return add(frame, "svg", width="100%", height=height, role="img", aria_label=label)


def _upright(parent: Element, style: str, part: float, top: object, bottom: object) -> None:
    add(parent, "line", style, x1=percent(part), x2=percent(part), y1=top, y2=bottom)


def _intervals(figure: Element, table: Table, limit: float | None) -> bool:
    rows = _records(table)[: None if table.whole else _MOST_INTERVALS]
    figures = [row[key] for row in rows for key in ("value", "low", "high") if row[key] is not None]
    if not figures:
        return False
    bands = {row.get("panel"): table.bands.get(row.get("panel", ""), table.band) for row in rows}
    axis = Axis.over([*figures, *(edge for band in bands.values() for edge in band or ())])
    heading = _heading(table, "value")
    ends = [at for at, h in enumerate(table.columns) if h.key in ("value", "at_most")]
    texts = spelled_rows(table, len(rows), limit)
    values = iter(" to ".join(dict.fromkeys(row[at] for at in ends)) for row in texts)
    if len(rows) > _MOST_LEVELS:
        figure.attrib["class"] += " dense"
        _scale(figure, axis, heading.style)
    for panel, members in groupby(rows, lambda row: row.get("panel")):
        if panel:
            add(figure, "div", "panel", spelled(panel, "text"))
        for row in members:
            add(figure, "div", "group", spelled(row["group"], "text"))
            _interval(add(figure, "div", "track"), row, axis, bands[panel])
            add(figure, "div", "value", next(values))
    _scale(figure, axis, heading.style)
    meanings = {
        "dot": heading.title,
        "whisker": "Interval",
        "band": "Within the limit",
        "diamond hollow": "Beyond it, but not the whole interval",
        "diamond": "Wholly beyond it",
    }
    drawn = {element.get("class") for element in figure.iter()}
    drawn |= {"dot"} if len(ends) == 1 else set()
    legend(figure, [entry for entry in meanings.items() if entry[0] in drawn])
    return True


def _scale(figure: Element, axis: Axis, style: Style) -> None:
    svg = add(add(figure, "div", "scale"), "svg", width="100%", height=LINE, aria_hidden="true")
    for tick in axis.ticks:
        add(svg, "text", "middle", tick_label(tick, style), x=percent(axis.at(tick)), y=13)


def _interval(track: Element, row: _Row, axis: Axis, band: tuple[float, float] | None) -> None:
    svg = add(track, "svg", width="100%", height="100%", aria_hidden="true")
    if band:
        start, end = map(axis.at, band)
        add(svg, "rect", "band", x=percent(start), width=percent(end - start), height="100%")
    for tick in axis.ticks:
        _upright(svg, "rule", axis.at(tick), 0, "100%")
    for edge in band or ():
        _upright(svg, "edge", axis.at(edge), 0, "100%")
    value, low, high = row["value"], row["low"], row["high"]
    if low is not None or high is not None:
        start, end = 0 if low is None else axis.at(low), 1 if high is None else axis.at(high)
        add(svg, "line", "whisker", x1=percent(start), x2=percent(end), y1="50%", y2="50%")
    # A point at one end of a span would be taken for an estimate.
    if value is None or row.get("at_most", value) != value:
        return
    point = add(svg, "svg", x=percent(axis.at(value)), y="50%")
    if band is None or _meets(value, value, band):
        add(point, "circle", "dot", r=4.5)
    else:
        doubtful = (low, high) != (None, None) and _meets(low, high, band)
        add(point, "path", "diamond hollow" if doubtful else "diamond", d="M0-6 6 0 0 6-6 0Z")


def _meets(low: float | None, high: float | None, band: tuple[float, float]) -> bool:
    """A figure on an edge is inside, whatever the error of its arithmetic."""
    slack = 1e-12
    return (low is None or low <= band[1] + slack) and (high is None or high >= band[0] - slack)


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
    if max(len(xs), len(ys)) > _MOST_LEVELS:
        return False
    longest = max(map(width, ys))
    gutter, room = ("narrow", 6) if longest <= 6 else ("wide", 16)
    # Labels that would collide on a phone are set at a slant.
    slanted = max(map(width, xs)) * len(xs) > 40
    top, bottom = LINE + 4, LINE + 4 + _CELL_HEIGHT * len(ys)
    below = LINE + (5 * min(max(map(width, xs)), 16) if slanted else 0)
    svg = _canvas(figure, table, bottom + below + LINE + 6, gutter)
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


def _brief_count(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if count >= size:
            return f"{number(count / size, places=1)}{suffix}"
    return f"{number(count / 1000, places=0)}k" if count >= 10_000 else number(count, places=0)


def _heat_map(figure: Element, table: Table, limit: float | None) -> bool:
    rows = _records(table)
    most = max(row["rows"] for row in rows) or 1
    x_title, y_title = _heading(table, "system").title, _heading(table, "auditor").title
    tiles = {}
    for row in rows:
        x, y = spelled(row["system"], "text"), spelled(row["auditor"], "text")
        shade = math.ceil(_SHADES * math.sqrt(row["rows"] / most))
        flagged = bool(row["flagged"] and row["rows"])
        tiles[x, y] = _Tile(
            f"shade{shade}{' marked' if flagged else ''}",
            (_brief_count(row["rows"]) if row["rows"] else "") + "*" * flagged,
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


def _gap_map(figure: Element, table: Table, limit: float | None) -> bool:
    rows = _records(table)
    tiles = {}
    for row in rows:
        count = "" if row["rows"] is None else _brief_count(row["rows"])
        tiles[spelled(row["x_label"], "text"), spelled(row["y_label"], "text")] = _Tile(
            "shade3 marked" if row["gap"] else "shade1",
            (f"{count}*" if count else "gap") if row["gap"] else count,
            printable(row["condition"] or ""),
        )

    def axis(name: str) -> tuple[str, list[str]]:
        low, label = f"{name}_low", f"{name}_label"
        ordered = sorted(rows, key=lambda row: -math.inf if row[low] is None else row[low])
        labels = dict.fromkeys(spelled(row[label], "text") for row in ordered)
        return _heading(table, label).title, list(labels)

    drawn = _grid(figure, table, tiles, axis("x"), axis("y"))
    has_counts = any(row["rows"] is not None for row in rows)
    gap = "A gap (*), with the undecided rows in it" if has_counts else "A gap"
    legend(figure, [("shade1", "Everyone is decided"), ("shade3 marked", gap)])
    return drawn


def _plot(figure: Element, table: Table, y: Axis, titles: tuple[str, str]) -> Element:
    """A canvas with its upright scale and both titles."""
    svg = _canvas(figure, table, _level(0) + 2 * LINE + 8)
    add(svg, "text", "name", f"↑ {titles[1]}", x=0, y=12)
    add(svg, "text", "name end", f"{titles[0]} →", x="100%", y=_level(0) + 2 * LINE + 4)
    for tick in y.ticks:
        level = _level(y.at(tick))
        label = _brief_count(tick) if tick >= 1000 else tick_label(tick)
        add(svg, "line", "rule", x1=0, x2="100%", y1=level, y2=level)
        add(svg, "text", "end", label, x=-6, y=level + 4)
    return svg


def _level(part: float) -> int:
    return round(LINE + 10 + _PLOT_HEIGHT * (1 - part))


def _curve(figure: Element, table: Table, limit: float | None) -> bool:
    rows = [row for row in _records(table) if row["kappa"] is not None]
    curves = [heading for heading in table.columns if heading.key != "kappa"]
    gaps = [row[curve.key] for curve in curves for row in rows if row[curve.key] is not None]
    if not gaps:
        return False
    kappa, delta = table.mark or (0, 0)
    # Room beyond the last step and above the limit, or neither would show.
    x = Axis.over([rows[-1]["kappa"] * 1.05, kappa * 1.25])
    y = Axis.over([*gaps, delta * 1.1])
    svg = _plot(figure, table, y, (_heading(table, "kappa").title, "Largest gap in outcome (δ)"))
    for tick in x.ticks:
        add(svg, "text", "middle", tick_label(tick), x=percent(x.at(tick)), y=_level(0) + LINE)
    entries = [(f"series{i}", printable(curve.title)) for i, curve in enumerate(curves)]
    if table.mark:
        corner, top = _level(y.at(delta)), _level(1)
        add(svg, "rect", "barred", y=top, width=percent(x.at(kappa)), height=corner - top)
        add(svg, "line", "limit", x1=0, x2=percent(x.at(kappa)), y1=corner, y2=corner)
        _upright(svg, "limit", x.at(kappa), top, corner)
        zone = f"Beyond the limit: δ over {tick_label(delta)} within κ = {tick_label(kappa)}"
        entries.append(("barred", zone))
    box = {"viewBox": "0 0 1000 1000", "preserveAspectRatio": "none"}
    area = add(svg, "svg", "", "", y=_level(1), width="100%", height=_PLOT_HEIGHT, **box)
    for index, curve in enumerate(curves):
        steps = [
            (round(1000 * x.at(row["kappa"])), round(1000 * (1 - y.at(row[curve.key]))))
            for row in rows
            if row[curve.key] is not None
        ]
        if steps:
            # A cut table says nothing of what lies past its last row.
            rest = "".join(f"H{a}V{b}" for a, b in steps[1:]) + ("" if table.omitted else "H1000")
            add(area, "path", f"curve series{index}", d=f"M{steps[0][0]} {steps[0][1]}{rest}")
    legend(figure, entries)
    return True


def _histogram(figure: Element, table: Table, limit: float | None) -> bool:
    bins = _records(table)
    y = Axis.over([4, *(row["rows"] for row in bins)])
    titles = (printable(table.title), _heading(table, "rows").title)
    svg = _plot(figure, table, y, titles)
    mark = table.mark[0] if table.mark else None
    marked_at = None
    every = math.ceil(len(bins) / 6)
    for index, row in enumerate(bins):
        low, high = row["low"], row["high"]
        height = max(_level(0) - _level(y.at(row["rows"])), 1 if row["rows"] else 0)
        box = {"x": percent((index + 0.05) / len(bins)), "width": percent(0.9 / len(bins))}
        bar = add(svg, "rect", "bar", "", y=_level(0) - height, height=height, **box)
        span = f"From {spelled(low, 'number')}" + ("" if high is None else f" to {number(high)}")
        add(bar, "title", text=f"{span}: {counted(row['rows'], 'row')}")
        if low is not None and high is None:
            add(svg, "text", "end", f"≥ {number(low, places=2)}", x="100%", y=_level(0) + LINE)
        elif low is not None and index % every == 0 and index + 2 * (every - 1) < len(bins):
            label = number(low, places=2)
            add(svg, "text", "middle", label, x=percent(index / len(bins)), y=_level(0) + LINE)
        if mark is not None and low is not None and low <= mark:
            inside = min((mark - low) / (high - low), 1) if high is not None and high > low else 0
            marked_at = (index + inside) / len(bins)
    if mark is not None:
        _upright(svg, "limit", marked_at or 0, _level(1), _level(0))
        legend(figure, [("limit", f"The limit, {tick_label(mark)}")])
    return True


class _Painter(NamedTuple):
    paint: Callable[[Element, Table, float | None], bool]
    numbers: tuple[str, ...]
    labels: tuple[str, ...] = ()

    def suits(self, table: Table) -> bool:
        """A stored report can hold any columns under any picture's name."""
        keys = {heading.key for heading in table.columns}
        return keys.issuperset((*self.numbers, *self.labels)) and not any(
            isinstance(row[key], str) for row in _records(table) for key in self.numbers
        )


_PAINTERS: dict[Picture, _Painter] = {
    "intervals": _Painter(_intervals, ("value", "low", "high"), ("group",)),
    "heat_map": _Painter(_heat_map, ("rows",), ("system", "auditor", "flagged")),
    "gap_map": _Painter(
        _gap_map, ("x_low", "y_low", "rows"), ("x_label", "y_label", "gap", "condition")
    ),
    "curve": _Painter(_curve, ("kappa",)),
    "histogram": _Painter(_histogram, ("low", "high", "rows")),
}
