"""`consistent`: can two clauses give one person different values?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ncfair.findings import Heading, Table
from ncfair.ir.module import Clause, Rule
from ncfair.ir.nodes import Deciding, Op
from ncfair.ir.types import INT, Value, spell
from ncfair.verify.boxes import Exhausted
from ncfair.verify.decisions import unequal
from ncfair.verify.drafts import ROWS, CountedTable, Draft, in_regions
from ncfair.verify.examination import Examination, the_clauses
from ncfair.verify.regions import MOST_REGIONS, Regions
from ncfair.wording import listed

_PAIR = 50  # the effort of looking at two clauses


class _Overlap(NamedTuple):
    first: Clause
    second: Clause
    region: int


def check_consistent(exam: Examination) -> Draft:
    rule = exam.rule
    overlaps, regions = _overlaps(exam)
    evidence = exam.witnesses.settle(
        regions,
        lambda values: len(_disagreeing(rule, values)) == 2,
        lambda: _any_disagreement(exam),
    )
    if evidence.status == "pass":
        message = f"No two clauses of {exam.name} give one person different values."
        return exam.draft("consistent", "pass", message)
    if evidence.status == "inconclusive":
        message = evidence.unsettled(f"two clauses of {exam.name} can disagree")
        return exam.draft("consistent", "inconclusive", message)
    values = evidence.examples[0].values
    pair = _disagreeing(rule, values)
    given = listed([spell(values[clause.value], rule.type) for clause in pair])
    message = f"The {the_clauses(pair)} give one person different values: {given}."
    if regions.count > 1:
        message += f" In all, clauses disagree{in_regions(regions).removeprefix(',')}."
    is_all = regions.complete and not regions.omitted
    touched = exam.graph.any_of(regions.nodes) if is_all else _any_disagreement(exam)
    draft = exam.draft("consistent", "fail", message, evidence.examples, pair[1].span)
    return draft.listing(regions, exam.printer, touched, [_table(exam, overlaps, regions.omitted)])


def _overlaps(exam: Examination) -> tuple[list[_Overlap], Regions]:
    """The regions of two pairs of clauses may share people."""
    people, space, true = exam.people, exam.space, exam.decisions.true
    clauses, effort = exam.rule.clauses, people.effort()
    overlaps: list[_Overlap] = []
    omitted, complete = 0, True
    try:
        for second in range(len(true)):
            for first in exam.decisions.rivals(second, disagreeing=True):
                effort.spend(_PAIR + len(true[first]) * len(true[second]))
                shared = space.intersect(true[first], true[second])
                if not shared:
                    continue
                differ = unequal(exam.graph, clauses[first].value, clauses[second].value)
                shared = space.intersect(shared, space.boxes(differ))
                if len(overlaps) >= MOST_REGIONS:
                    omitted += any(people.may_hold_anyone(box, effort) for box in shared)
                    continue
                found = people.regions(space.intersect(shared, [people.bounds]), effort)
                overlaps += (_Overlap(clauses[first], clauses[second], n) for n in found.nodes)
                omitted += found.omitted
                if not found.complete:
                    raise Exhausted
    except Exhausted:
        complete = False
    shown = overlaps[:MOST_REGIONS]
    nodes = tuple(overlap.region for overlap in shown)
    return shown, Regions(nodes, (), omitted + len(overlaps) - len(shown), complete)


def _disagreeing(rule: Rule, values: Mapping[int, Value]) -> list[Clause]:
    """For one person, the first true clauses of two different values, if there are two."""
    firsts: dict[Value, Clause] = {}
    for clause in rule.clauses:
        if clause.condition is not None and values[clause.condition]:
            firsts.setdefault(values[clause.value], clause)
    return [clause for value, clause in firsts.items() if value is not None][:2]


def _any_disagreement(exam: Examination) -> int:
    """Whether some true clause's value differs from that of one which has a value."""
    graph = exam.graph
    by_value: dict[int, list[int]] = {}
    for clause in exam.rule.clauses:
        if clause.condition is not None:
            by_value.setdefault(clause.value, []).append(clause.condition)
    gives = {value: graph.any_of(conditions) for value, conditions in by_value.items()}
    for value, condition in gives.items():
        if exam.space.can_be_missing(value):
            gives[value] = graph.all_of([condition, graph.negate(graph.is_missing(value))])
    decider = graph.add(Op.DECIDE, INT, tuple(gives.values()), Deciding(False, False))
    first = graph.add(Op.PICK, graph.type(exam.rule.node), (decider, *gives))
    return graph.any_of(
        graph.all_of([condition, unequal(graph, first, value)])
        for value, condition in gives.items()
    )


def _table(exam: Examination, overlaps: Sequence[_Overlap], omitted: int) -> CountedTable:
    write = exam.printer
    table = Table(
        name="overlaps",
        title="Clauses that disagree",
        columns=(
            Heading("first_line", "Line"),
            Heading("first_value", "Gives", "code"),
            Heading("second_line", "Line"),
            Heading("second_value", "Gives", "code"),
            Heading("condition", "Where", "code"),
            ROWS,
        ),
        rows=tuple(
            (a.span.line, write(a.value), b.span.line, write(b.value), write(region), None)
            for a, b, region in overlaps
        ),
        omitted=omitted,
        # One overlap is told in full by the message and its region.
        detail=len(overlaps) < 2,
    )
    return CountedTable(table, tuple(overlap.region for overlap in overlaps))
