"""Warnings about an audit as a whole: its result may be right, but something looks amiss."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ncfair.data.cells.cell import fold
from ncfair.data.collect import Pieces
from ncfair.fairness.counts.census import Census, View
from ncfair.fairness.counts.layout import Axis, Layout
from ncfair.fairness.counts.tabulate import NOBODY, UNIT
from ncfair.findings import Finding
from ncfair.ir.module import Audit, Term
from ncfair.ir.nodes import Op
from ncfair.ir.types import BOOL, INT, TEXT, Kind, spell
from ncfair.wording import counted, some_of

# Survey weights are whole numbers too, but a table of counts has few rows for each person.
_MOST_COUNT_ROWS = 10_000
_MANY_PEOPLE = 100
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?\b.*|all|sum|overall|appli(ed|cants|cations)|candidates"
)
_COUNT = re.compile(
    "n|count|cnt|freq|frequency|headcount"
    "|(n|num|numberof|total)?(applicants|candidates|people|persons)|(applicant|employee|row)count"
)


def _outcome(layout: Layout) -> Axis | None:
    system = layout.audit.system
    return layout.favored or (Axis("value", system.node) if system.type == BOOL else None)


def views(layout: Layout) -> list[View]:
    outcome = _outcome(layout)
    return [
        (outcome, layout.qualified, layout.deserving),
        *((*by.axes, outcome) for by in layout.protected),
        *([(outcome, *tests)] if (tests := _tests_of_subtotal(layout)) else []),
        *((axis,) for axis in _counted_labels(layout)),
    ]


def _counted_labels(layout: Layout) -> list[Axis]:
    """The outcome's column, where that holds labels and each row stands for many."""
    audit, inputs = layout.audit, layout.graph.inputs_of([layout.audit.system.node])
    if not (audit.count or audit.weight) or len(inputs) != 1:
        return []
    node = layout.module.inputs[inputs[0]].node
    return [Axis("value", node)] if layout.graph.type(node).is_label else []


def total_among_outcomes(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    labels = (key[0] for axis in _counted_labels(census.layout) for key in census.used(axis))
    totals = sorted(x for x in labels if x and _TOTAL.fullmatch(fold(x)))
    if totals and any(each.status == "pass" for each in findings):
        yield (
            f"In audit `{census.layout.audit.name}`, {spell(totals[0], TEXT)} counts as an "
            "outcome. If its rows add up others, those people are counted twice, which narrows "
            "any gap. Leave such rows out, and give every real outcome a row."
        )


def _tests_of_subtotal(layout: Layout) -> tuple[Axis, ...]:
    """Whether the outcome's one column is above 0, above 1, and at most the row's people."""
    graph, audit = layout.graph, layout.audit
    total, inputs = audit.count or audit.weight, graph.inputs_of([audit.system.node])
    if total is None or len(inputs) != 1 or not _outcome(layout):
        return ()
    node = layout.module.inputs[inputs[0]].node
    if graph.type(node).kind is not Kind.INT or node == total.node:
        return ()
    above = (graph.compare(Op.LT, graph.const(bound, INT), node) for bound in (0, 1))
    return tuple(Axis("value", x) for x in (*above, graph.compare(Op.LE, node, total.node)))


def outcome_like_subtotal(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    """As in columns of applicants and hires, where one hire makes the whole row favored."""
    layout, audit = census.layout, census.layout.audit
    if not (tests := _tests_of_subtotal(layout)) or all(x.status == "fail" for x in findings):
        return
    rows = [key for key in census.used(_outcome(layout), *tests) if None not in key]
    is_cut_at_one = len({favored == some for favored, some, _, _ in rows}) == 1
    if is_cut_at_one and any(key[2] for key in rows) and all(key[3] for key in rows):
        yield (
            f"In audit `{audit.name}`, all the people of a row get one outcome, but "
            f"`{audit.system.text}` looks like how many of them got it. If so, give each outcome "
            "a row of its own, with its number of people."
        )


def undecided_by_blanks(census: Census, blank: Axis | None) -> Iterator[str]:
    audit = census.layout.audit
    rule = audit.auditor_rule
    if blank and rule and (people := census.used(blank).get((True,), NOBODY).rows):
        yield (
            f"In audit `{audit.name}`, `{rule.name}` leaves "
            f"{counted(people, 'person', 'people')} undecided for lack of an input. The rule is "
            "`partial`, so they are not judged and do not count against `allow_missing`. "
            "A clause such as `when missing(…)` decides them."
        )


def groups_in_two_cases(census: Census, terms: Iterable[Term]) -> Iterator[str]:
    for term in {term.node: term for term in terms if term.type == TEXT}.values():
        spellings: dict[str, list[str]] = {}
        for (label,) in sorted(census.used(Axis("value", term.node)).keys() - {(None,)}):
            spellings.setdefault(fold(label), []).append(spell(label, TEXT))
        if alike := [" / ".join(each) for each in spellings.values() if len(each) > 1]:
            yield (
                f"`{term.text}` has values that differ only in case, and each counts as a "
                f"group of its own: {some_of(alike)}. Declare its values, as in "
                '`{"Female", "Male"}`, to read them as one.'
            )


def repeated_keys(audit: Audit, pieces: Pieces) -> Iterator[str]:
    if audit.key is None:
        return
    column = pieces.join().columns[audit.key.node]
    keys = np.sort(column.values if column.known is None else column.values[column.known])
    if repeats := int(np.count_nonzero(keys[1:] == keys[:-1])):
        yield (
            f"In audit `{audit.name}`, {counted(repeats, 'row')} "
            f"{'repeats' if repeats == 1 else 'repeat'} the `{audit.key.text}` of another. "
            "Each row counts as a person, and intervals take the rows to be independent."
        )


def outcome_filtered(census: Census) -> Iterator[str]:
    layout = census.layout
    audit, graph, outcome = layout.audit, layout.graph, _outcome(layout)
    if outcome is None or len(census.used(outcome).keys() - {(None,)}) != 1:
        return
    for text, node, _ in layout.filters:
        if audit.checks and audit.system.node in graph.needed([node]):
            yield (
                f"In audit `{audit.name}` everyone has the same outcome, and `{text}` chooses "
                f"the rows by `{audit.system.text}` itself. No comparison of rates can then fail."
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
    if layout.graph[audit.system.node].op is not Op.INPUT or not (outcome := _outcome(layout)):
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
    return max(sizes) - min(sizes) <= (sum(sizes) < _MANY_PEOPLE)


def copied_outcome(census: Census, findings: Sequence[Finding]) -> Iterator[str]:
    layout, audit = census.layout, census.layout.audit
    standards = (
        ("qualified", audit.qualified, layout.qualified),
        ("auditor", audit.auditor, layout.deserving),
    )
    outcome, graph = _outcome(layout), layout.graph
    if outcome is None or all(each.status != "pass" for each in findings):
        return
    passed = {each.kind for each in findings if each.status == "pass"}
    for name, term, axis in standards:
        if not term or not axis or term.node == audit.system.node:
            continue
        cells = {x: y.rows for x, y in census.used(outcome, axis).items() if None not in x}
        if sum(cells.values()) < _MANY_PEOPLE or not {(True, True), (False, False)} <= cells.keys():
            continue
        # A lender may well follow a written policy to the letter, but no outcome is foreseen.
        is_restated = (
            graph[audit.system.node].op is Op.INPUT
            and len(graph.inputs_of([term.node])) == 1
            and all(rule.node not in graph.needed([term.node]) for rule in layout.module.rules)
        )
        start = f"In audit `{audit.name}`, `{name} = {term.text}`"
        if len(cells) == 2 and (is_restated or name == "qualified"):
            yield (
                f"{start} agrees with the outcome in every row. If it only restates the outcome, "
                "no check against it can fail."
            )
        elif (
            name == "qualified"
            and is_restated
            and (False, True) not in cells
            and passed & {"equal_opportunity", "equalized_odds"}
        ):
            yield (
                f"{start} holds for nobody who was turned down. If it is known only of the "
                "favored, as repayment is, the qualified cannot be seen to fare unequally."
            )
