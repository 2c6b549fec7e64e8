"""Lowering a rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ncfair.checker.context import Context
from ncfair.checker.lowering.comparisons import require_label
from ncfair.checker.lowering.declarations import declared_type
from ncfair.checker.lowering.operators import condition
from ncfair.checker.meanings import ClauseParts, Mistake, Operand, Scalar, string_value
from ncfair.ir.edits import rule_nodes
from ncfair.ir.graph import common_type, in_range_of
from ncfair.ir.module import Clause, Rule
from ncfair.ir.nodes import Op
from ncfair.ir.types import Kind, Type, family
from ncfair.syntax.tree import Tree


def clause_parts(context: Context, tree: Tree, operands: Sequence[Operand]) -> ClauseParts:
    return ClauseParts(tuple(operands))


def rule(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    graph, definition = context.graph, context.defining[-1]
    declared = declared_type(context, tree)
    owner = f"`{definition.name}`"
    mode: Literal["plain", "ordered", "sum"] = "plain"
    before = len(context.diagnostics)
    clauses: list[Clause] = []
    with context.carrying_on():
        mode = _mode(tree, declared)
    with context.carrying_on():
        clauses = context.each(operands, lambda part: _clause(context, part, declared, owner))
    if not clauses or len(context.diagnostics) > before:
        # Its type is still known, so the expressions that use it can be checked.
        return Scalar(graph.add(Op.INPUT, declared.unbounded, (), -1), declared)

    type = declared.unbounded
    if type.kind is Kind.CATEGORY:
        widest = common_type([type, *(graph.type(clause.value) for clause in clauses)])
        type = type if widest.labels == type.labels else widest
    clauses = [clause._replace(value=graph.cast(clause.value, type)) for clause in clauses]
    node, decider = rule_nodes(graph, mode, clauses, type)
    description = tree.find("description")
    lowered = Rule(
        name=definition.full_name,
        type=declared,
        mode=mode,
        partial=tree.find('"partial"') is not None,
        description=string_value(description.children[0]) if description else None,
        clauses=tuple(clauses),
        node=node,
        decider=decider,
        in_range=in_range_of(graph, node, declared),
        span=tree.span,
        aliased=bool(definition.scope.prefix),
    )
    return Scalar(node, declared if type == declared.unbounded else type, rule=lowered)


def _mode(tree: Tree, declared: Type) -> Literal["plain", "ordered", "sum"]:
    modifiers = tree.all('"ordered"', '"partial"', '"sum"')
    words = [modifier.text for modifier in modifiers]
    if len(set(words)) < len(words):
        raise Mistake(f"`{words[-1]}` is repeated", modifiers[-1])
    if not tree.all("clause", "fallback"):
        raise Mistake(
            "this rule has no clauses", tree.child("NAME"), "add `when CONDITION -> VALUE`"
        )
    if "sum" not in words:
        return "ordered" if "ordered" in words else "plain"
    if "ordered" in words:
        raise Mistake("a sum rule adds up every true clause, so it has no order", modifiers[0])
    if not declared.is_number:
        raise Mistake("a sum rule is an int or a real", tree.child("NAME"))
    if (fallback := tree.find("fallback")) is not None:
        help = "it is 0 when no clause is true; `when true -> 10` gives everyone points"
        raise Mistake("a sum rule has no `otherwise`", fallback.children[0], help)
    return "sum"


def _clause(context: Context, part: Operand, declared: Type, owner: str) -> Clause:
    assert isinstance(part.meaning, ClauseParts)
    *tests, result = part.meaning.operands
    *conditions, value = context.each(
        [*tests, result],
        lambda x: _value(context, x, declared, owner) if x is result else condition(x),
    )
    reason = part.tree.children[-1]
    return Clause(
        conditions[0] if tests else None,
        value,
        string_value(reason.children[1]) if reason.kind == "reason" else None,
        part.tree.span,
        tests[0].tree.span if tests else None,
    )


def _value(context: Context, operand: Operand, declared: Type, owner: str) -> int:
    scalar = operand.scalar
    if family(scalar.type) is not family(declared):
        raise operand.mismatch(f"a value of {owner}, whose type is `{declared}`")
    if declared.kind is Kind.INT and scalar.type.kind is Kind.REAL:
        help = "round it down with `floor(…)`, or make the rule a `real`"
        raise operand.mismatch(f"an int, as {owner} is", help)
    if declared.kind is Kind.CATEGORY:
        for literal in scalar.literals:
            require_label(context, literal, declared, owner)
        if scalar.type.kind is Kind.TEXT:
            raise Mistake(f"{operand.quoted} is text, but {owner} is a category", operand.tree)
        labels = set(scalar.type.labels)
        if not labels & set(declared.labels) or (
            declared.ordered and labels - set(declared.labels)
        ):
            message = f"{operand.quoted} has values that {owner} does not"
            raise Mistake(message, operand.tree, f"it is {scalar.type}")
    return scalar.node
