"""Warnings about an audit as a whole: its result may be right, but something looks amiss."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ncfair.data.cells.cell import fold
from ncfair.data.collect import Pieces
from ncfair.fairness.counts.census import Census, View
from ncfair.fairness.counts.layout import Axis, Layout
from ncfair.fairness.counts.tabulate import NOBODY, UNIT
from ncfair.ir.module import Audit, Term
from ncfair.ir.types import BOOL, TEXT, spell
from ncfair.wording import counted, some_of

# Survey weights are whole numbers too, but a table of counts has few rows for each person.
_MOST_COUNT_ROWS = 10_000


def _outcome(layout: Layout) -> Axis | None:
    system = layout.audit.system
    return layout.favored or (Axis("value", system.node) if system.type == BOOL else None)


def views(layout: Layout) -> list[View]:
    return [(_outcome(layout),)]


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
    filters = {keep.span.phrase: keep.node for keep in layout.module.keeps}
    filters |= {f"where = {audit.where.text}": audit.where.node} if audit.where else {}
    for text, node in filters.items():
        if audit.checks and audit.system.node in graph.needed([node]):
            yield (
                f"In audit `{audit.name}` everyone has the same outcome, and `{text}` chooses "
                f"the rows by `{audit.system.text}` itself. No comparison of rates can then fail."
            )


def weights_like_counts(census: Census, has_fractions: bool) -> Iterator[str]:
    audit = census.layout.audit
    total = census.used().get((), NOBODY)
    if audit.weight and not audit.count and not has_fractions:
        people = total.weight // UNIT
        if total.rows < min(people, _MOST_COUNT_ROWS):
            yield (
                f"In audit `{audit.name}`, every `{audit.weight.text}` is a whole number. If the "
                f"{counted(total.rows, 'row')} stand for {people:,} people, write "
                f"`count = {audit.weight.text}`: with `weight`, intervals and p-values are those "
                f"of a sample of {total.rows:,}."
            )
