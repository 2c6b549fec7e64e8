"""Rules and audits with a part changed, as further nodes of the same graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ncfair.ir.graph import Graph
from ncfair.ir.module import Audit, Clause, Outcomes, Rule
from ncfair.ir.nodes import Deciding, Op
from ncfair.ir.types import INT, Type


def rule_nodes(
    graph: Graph, mode: str, clauses: Sequence[Clause], type: Type
) -> tuple[int, int | None]:
    """The rule's value, and the index of its deciding clause. A sum rule has no such clause."""
    conditions = tuple(clause.condition for clause in clauses if clause.condition is not None)
    if mode == "sum":
        node = zero = graph.const(0, type)
        for test, clause in zip(conditions, clauses, strict=True):
            points = graph.choose(test, clause.value, zero)
            node = points if node == zero else graph.arithmetic(Op.ADD, node, points)
        return node, None
    how = Deciding(ordered=mode == "ordered", otherwise=len(conditions) < len(clauses))
    decider = graph.add(Op.DECIDE, INT, conditions, how)
    return graph.add(Op.PICK, type, (decider, *(clause.value for clause in clauses))), decider


def without_clause(graph: Graph, rule: Rule, index: int) -> int:
    rest = [*rule.clauses[:index], *rule.clauses[index + 1 :]]
    if rule.mode != "sum" and len(rest) == 1 and rest[0].condition is None:
        return rest[0].value
    return rule_nodes(graph, rule.mode, rest, graph.type(rule.node))[0]


def with_system_rewritten(graph: Graph, audit: Audit, replacements: Mapping[int, int]) -> Audit:
    """The audit of a system in which some nodes are replaced. Its other settings stay."""

    def rewritten(node: int) -> int:
        return graph.rewrite([node], replacements)[node]

    favorable, system = audit.favorable, audit.system._replace(node=rewritten(audit.system.node))
    if isinstance(favorable, Outcomes):
        favorable = replace(favorable, of_system=rewritten(favorable.of_system))
    distance = audit.auditor and graph.distance(system.node, audit.auditor.node)
    return replace(audit, system=system, favorable=favorable, distance=distance)


def of_auditor(audit: Audit) -> Audit | None:
    """The audit with its auditor as the system. None if `favorable` does not speak of it."""
    favorable = audit.favorable
    if audit.auditor is None:
        return None
    if isinstance(favorable, Outcomes):
        if favorable.of_auditor is None:
            return None
        favorable = replace(favorable, of_system=favorable.of_auditor, of_auditor=None)
    return replace(
        audit,
        system=audit.auditor,
        favorable=favorable,
        auditor=None,
        auditor_rule=None,
        distance=None,
    )
