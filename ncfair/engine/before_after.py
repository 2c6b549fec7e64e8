"""Each `require` of two versions of a file, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ncfair.findings import Cell, Finding, Heading, Table


def before_and_after(
    before: Sequence[Finding], after: Sequence[Finding], name: str = "requires", title: str = ""
) -> Table:
    """They are paired by audit, kind and grouping, and in order where those are the same."""
    old, new = _requires(before), _requires(after)
    rows = []
    for key in {**old, **new}:
        sides = [side.get(key) for side in (old, new)]
        limit = next(each.limit for each in reversed(sides) if each)
        cells: list[Cell] = [
            cell for x in sides for cell in ((x.value, x.status) if x else (None, ""))
        ]
        audit, kind, by, _ = key
        rows.append((audit, kind, by or "", limit, *cells))
    return Table(
        name=name,
        title=title or "Each requirement, before and after",
        columns=(
            Heading("audit", "Audit"),
            Heading("check", "Check"),
            Heading("by", "By"),
            Heading("limit", "Limit", "number"),
            Heading("before", "Before", "number"),
            Heading("status_before", "Verdict"),
            Heading("after", "After", "number"),
            Heading("status_after", "Verdict"),
        ),
        rows=tuple(rows),
        whole=True,
    )


def _requires(findings: Iterable[Finding]) -> dict[tuple[str, str, str | None, int], Finding]:
    found: dict[tuple[str, str, str | None, int], Finding] = {}
    for each in (x for x in findings if x.status != "info" and x.source.startswith("require")):
        key = each.subject, each.kind, each.by
        found[*key, sum(other[:3] == key for other in found)] = each
    return found
