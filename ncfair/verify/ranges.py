"""`in_range`: can a value leave the rule's type?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ncfair.ir.graph import Graph
from ncfair.ir.module import Rule
from ncfair.ir.nodes import Op
from ncfair.ir.rules import in_range_of
from ncfair.ir.types import spell
from ncfair.verify.boxes import Box, Effort
from ncfair.verify.drafts import Draft
from ncfair.verify.examination import Examination
from ncfair.verify.regions import Regions


def stray_tests(graph: Graph, rule: Rule) -> dict[int, int]:
    """For each value that is not plainly of the rule's type, the condition that it is not."""
    if rule.mode == "sum" or graph.type(rule.node) == rule.type:
        return {}
    return {
        value: graph.negate(in_range_of(graph, value, rule.type))
        for value in dict.fromkeys(clause.value for clause in rule.clauses)
        if graph[value].op is not Op.CONST or not rule.type.admits(graph[value].value)
    }


def check_in_range(exam: Examination) -> Draft:
    rule, effort = exam.rule, exam.people.effort()
    if rule.mode == "sum":
        regions = Regions(complete=_sum_is_within(exam.graph, rule))
    else:
        regions = exam.people.regions(
            _straying(exam, stray_tests(exam.graph, rule), effort), effort
        )
    outside = exam.graph.negate(rule.in_range)
    evidence = exam.witnesses.settle(
        regions,
        lambda values: values[rule.node] is not None and not rule.type.admits(values[rule.node]),
        lambda: outside,
    )
    if evidence.status == "pass":
        return exam.draft("in_range", "pass", f"{exam.name} stays within `{rule.type}`.")
    if evidence.status == "inconclusive":
        message = evidence.unsettled(f"{exam.name} stays within `{rule.type}`")
        return exam.draft("in_range", "inconclusive", message)
    values = evidence.examples[0].values
    value = spell(values[rule.node], rule.type)
    message = f"{exam.name} can be {value}, which is outside its type, `{rule.type}`."
    position = None if rule.decider is None else values[rule.decider]
    if not isinstance(position, int):
        return replace(exam.draft("in_range", "fail", message, evidence.examples), touched=outside)
    span = rule.clauses[position].span
    message += f" That value comes from line {span.line}."
    draft = exam.draft("in_range", "fail", message, evidence.examples, span)
    return draft.listing(regions, exam.printer, outside)


def _straying(exam: Examination, tests: Mapping[int, int], effort: Effort) -> Iterator[Box]:
    for position, clause in enumerate(exam.rule.clauses):
        if clause.value in tests:
            within = exam.space.intersect(
                exam.space.boxes(tests[clause.value]), [exam.people.bounds]
            )
            yield from exam.decisions.decided_by(position, within, effort)


def _sum_is_within(graph: Graph, rule: Rule) -> bool:
    """Whether the type holds the sum of all negative points, and that of all positive ones."""
    nodes = [graph[clause.value] for clause in rule.clauses]
    if any(node.op is not Op.CONST for node in nodes):
        return graph.type(rule.node) == rule.type
    points = [node.value or 0 for node in nodes]
    extremes = sum(min(0, point) for point in points), sum(max(0, point) for point in points)
    return all(map(rule.type.admits, extremes))
