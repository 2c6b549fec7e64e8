"""Warnings that a table of totals is taken for one of people, or is laid out another way."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ncfair.data.cells.cell import fold
from ncfair.fairness.counts.census import Census, View
from ncfair.fairness.counts.layout import Axis, Layout
from ncfair.fairness.counts.tabulate import NOBODY, UNIT
from ncfair.fairness.suspicions import MANY_PEOPLE, yes_or_no
from ncfair.findings import Finding
from ncfair.ir.module import Audit
from ncfair.ir.nodes import Op
from ncfair.ir.types import INT, TEXT, Kind, spell
from ncfair.wording import counted

# Survey weights are whole numbers too, but a table of counts has few rows for each person.
_MOST_COUNT_ROWS = 10_000
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?\b.*|all|sum|overall|headcount|applied|screened|eligible"
    r"|interviewed|considered|(\S+ of )?(applicant|application|candidate)s?( received| pool)?"
)
_COUNT = re.compile(
    "n|count|cnt|freq|frequency|headcount"
    "|(n|num|numberof|total)?(applicants|candidates|people|persons)|(applicant|employee|row)count"
)


def views(layout: Layout) -> list[View]:
    return [view for view in (_label_view(layout), _subtotal_view(layout)) if view]


def _counted_column(layout: Layout) -> int | None:
    """In a table with `count`, the one input that the outcome comes from."""
    inputs = layout.graph.inputs_of([layout.audit.system.node]) if layout.audit.count else []
    return layout.module.inputs[inputs[0]].node if len(inputs) == 1 else None


def _label_view(layout: Layout) -> View:
    node = _counted_column(layout)
    return (Axis("value", node),) if node is not None and layout.graph.type(node).is_label else ()


def _subtotal_view(layout: Layout) -> View:
    """The outcome, and whether its column is above 0, above 1, and at most the count."""
    graph, count, node = layout.graph, layout.audit.count, _counted_column(layout)
    if not count or node is None or node == count.node or graph.type(node).kind is not Kind.INT:
        return ()
    above = (graph.compare(Op.LT, graph.const(bound, INT), node) for bound in (0, 1))
    tests = (Axis("value", x) for x in (*above, graph.compare(Op.LE, node, count.node)))
    return (outcome, *tests) if (outcome := yes_or_no(layout)) else ()


def total_among_outcomes(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    if not (view := _label_view(census.layout)) or all(x.status != "pass" for x in findings):
        return
    if totals := sorted(x for (x,) in census.used(*view) if x and _TOTAL.fullmatch(fold(x))):
        yield (
            f"In audit `{census.layout.audit.name}`, {spell(totals[0], TEXT)} counts as an "
            "outcome. If its rows add up others, those people are counted twice, which narrows "
            "any gap. Leave such rows out, and give every real outcome a row."
        )


def outcome_like_subtotal(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    """As in columns of applicants and hires, where one hire makes the whole row favored."""
    audit = census.layout.audit
    if not (view := _subtotal_view(census.layout)) or all(x.status == "fail" for x in findings):
        return
    rows = [key for key in census.used(*view) if None not in key]
    is_cut_at_one = len({favored == some for favored, some, _, _ in rows}) == 1
    if is_cut_at_one and any(key[2] for key in rows) and all(key[3] for key in rows):
        yield (
            f"In audit `{audit.name}`, all the people of a row get one outcome, but "
            f"`{audit.system.text}` looks like how many of them got it. If so, give each outcome "
            "a row of its own, with its number of people."
        )


def weights_like_counts(census: Census, has_fractions: bool) -> Iterator[str]:
    audit = census.layout.audit
    total = census.used().get((), NOBODY)
    if audit.weight and not (audit.count or audit.key) and not has_fractions:
        people = total.weight // UNIT
        if total.rows < min(people, _MOST_COUNT_ROWS):
            yield (
                f"In audit `{audit.name}`, every `{audit.weight.text}` is a whole number. If the "
                f"{counted(total.rows, 'row')} stand for {people:,} people, write "
                f"`count = {audit.weight.text}`: with `weight`, intervals and p-values are those "
                f"of a sample of {total.rows:,}. If each row is one person of a survey, set `key`."
            )


def rows_like_totals(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    """A table of totals has one row for each combination, so every rate is exactly a half."""
    layout, audit = census.layout, census.layout.audit
    if audit.count or audit.weight or audit.key or all(x.status == "fail" for x in findings):
        return
    if layout.graph[audit.system.node].op is not Op.INPUT or not (outcome := yes_or_no(layout)):
        return
    tables = [census.used(*by.axes, outcome) for by in layout.protected]
    are_even = (
        len(cells) >= 4
        and len(cells) == 2 * len({key[:-1] for key in cells})
        and _are_alike([sums.rows for sums in cells.values()])
        for cells in tables
    )
    if tables and all(are_even):
        yield (
            f"In audit `{audit.name}`, every group has about the same number of rows with each "
            "outcome, as in a table of totals. If a column says how many people a row stands for, "
            "name it in `count`. If each row is one person, set `key`."
        )


def unread_counts(
    audit: Audit, findings: Sequence[Finding], rows: int, unread: Iterable[str]
) -> Iterator[str]:
    if audit.count or audit.weight or audit.key or rows > _MOST_COUNT_ROWS:
        return
    names = [name for name in unread if _COUNT.fullmatch(re.sub(r"[\W_]", "", name.casefold()))]
    if names and any(each.status == "pass" for each in findings):
        yield (
            f"Audit `{audit.name}` takes each row for one person, and does not read the column "
            f"{spell(names[0], TEXT)}. If that says how many people a row stands for, name it in "
            "`count`. If each row is one person, set `key`."
        )


def _are_alike(sizes: Sequence[int]) -> bool:
    """A short table of totals may leave out a combination that nobody has."""
    return max(sizes) - min(sizes) <= (sum(sizes) < MANY_PEOPLE)
