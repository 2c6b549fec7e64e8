"""Lowering calls of functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ncfair.checker.context import Context
from ncfair.checker.lowering.arguments import bind, signature_of
from ncfair.checker.lowering.model_calls import model
from ncfair.checker.meanings import (
    Codes,
    Cross,
    Meaning,
    MedianSplit,
    Mistake,
    Named,
    OneHot,
    Operand,
    Scalar,
    string_value,
)
from ncfair.ir.module import Metric, Rule
from ncfair.ir.nodes import Op
from ncfair.ir.types import INT, Kind, Type, family
from ncfair.syntax.tree import Tree


def named(context: Context, tree: Tree, operands: Sequence[Operand]) -> Named:
    token = tree.children[0].children[0]
    return Named(string_value(token) if token.kind == "STRING" else token.identifier, operands[0])


def call(context: Context, tree: Tree, operands: Sequence[Operand]) -> Meaning:
    signature = signature_of(tree, "function")
    if signature.name == "model":
        return model(context, tree, operands)
    graph = context.graph
    arguments = bind(context, signature, tree, operands)
    first: Any = next(iter(arguments.values()), ())
    match signature.name:
        case "abs":
            node = graph.add(Op.ABS, graph.type(first.node), (first.node,))
        case "floor":
            whole = first.type.kind is Kind.INT
            node = first.node if whole else graph.add(Op.FLOOR, INT, (first.node,))
        case "min" | "max":
            if len({family(term.type) for term in first}) > 1:
                raise Mistake(f"`{signature.name}` cannot mix numbers and dates", tree)
            node = first[0].node
            for term in first[1:]:
                node = graph.arithmetic(Op[signature.name.upper()], node, term.node)
        case "missing":
            node = graph.is_missing(first.node)
        case "years":
            node = graph.add(Op.YEARS, INT, (first.node, arguments["day"].node))
        case "reason":
            node = _reason(context, tree, first)
        case "cross":
            return Cross(tuple(operands))
        case "onehot":
            return OneHot(first)
        case "codes":
            if first.type.kind not in (Kind.CATEGORY, Kind.INT):
                raise operands[0].mismatch("a category or an int")
            return Codes(first)
        case "above_median" | "below_median":
            if len(first) > 1:
                raise Mistake("`per` takes one attribute", tree)
            return MedianSplit(signature.name == "above_median", first[0] if first else None)
        case "manhattan" | "euclidean" | "chebyshev" | "mahalanobis" | "sensitive_subspace" as kind:
            return Metric(kind, first, tree.span)
        case name:
            raise NotImplementedError(f"the function `{name}` has a signature but no lowering")
    return Scalar(node, graph.type(node))


def _reason(context: Context, tree: Tree, rule: Rule) -> int:
    if rule.decider is None:
        raise Mistake(f"`{rule.name}` is a sum rule, so no single clause decides it", tree)
    reasons = [clause.reason for clause in rule.clauses]
    labels = tuple(dict.fromkeys(reason for reason in reasons if reason is not None))
    if not labels:
        help = 'end a clause with `because "…"`'
        raise Mistake(f"no clause of `{rule.name}` gives a reason", tree, help)
    type = Type(Kind.CATEGORY, labels)
    values = (context.graph.const(reason, type) for reason in reasons)
    return context.graph.add(Op.PICK, type, (rule.decider, *values))
