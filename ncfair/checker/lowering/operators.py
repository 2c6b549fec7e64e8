"""Lowering logic, arithmetic and `if`."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from ncfair.checker.context import Context
from ncfair.checker.meanings import Mistake, Operand, Scalar
from ncfair.ir.graph import common_type
from ncfair.ir.nodes import Op
from ncfair.ir.types import BOOL, INT, Kind, Type, family
from ncfair.syntax.tree import Tree

_ARITHMETIC = {"+": Op.ADD, "-": Op.SUB, "*": Op.MUL, "/": Op.DIV}
_MAX_DIGITS = 10_000
_TOO_LONG = 10**_MAX_DIGITS


def condition(operand: Operand) -> int:
    meaning = operand.meaning
    if isinstance(meaning, Scalar) and meaning.type.kind is Kind.BOOL:
        return meaning.node
    help = None
    if operand.tree.kind in ("STRING", "NUMBER"):
        help = "say what is compared: `x == a or x == b`, or `x in {a, b}`"
    elif isinstance(meaning, Scalar):
        help = "compare it with something"
    raise operand.mismatch("a condition", help)


def numeric(operand: Operand) -> int:
    meaning = operand.meaning
    if isinstance(meaning, Scalar) and meaning.type.is_number:
        return meaning.node
    help = None
    if isinstance(meaning, Scalar) and meaning.type.kind is Kind.BOOL:
        help = f"write `(if {operand.tree.span.phrase} then 1 else 0)`"
    if isinstance(meaning, Scalar) and meaning.type.kind is Kind.DATE:
        help = "one date minus another gives the days between them"
    raise operand.mismatch("a number", help)


def junction(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    join = context.graph.all_of if tree.kind == "conjunction" else context.graph.any_of
    return Scalar(join(context.each(operands, condition)), BOOL, form=tree.kind, parts=operands)


def negation(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    node = context.graph.negate(condition(operands[0]))
    return Scalar(node, BOOL, form=tree.kind, parts=operands)


def implication(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    """`a implies b implies c` is `a implies (b implies c)`."""
    graph = context.graph
    *assumed, conclusion = context.each(operands, condition)
    node = graph.any_of([*map(graph.negate, assumed), conclusion])
    return Scalar(node, BOOL, form=tree.kind, parts=operands)


def arithmetic(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    graph = context.graph
    signs = [sign.text for sign in tree.children[1::2]]
    pair = [operand.meaning for operand in operands[:2]]
    if signs[0] == "-" and all(isinstance(x, Scalar) and x.type.kind is Kind.DATE for x in pair):
        later, earlier = (graph.magnitude(operand.scalar.node) for operand in operands[:2])
        nodes = [later, earlier, *context.each(operands[2:], numeric)]
    else:
        nodes = context.each(operands, numeric)
    total = nodes[0]
    for sign, node in zip(signs, nodes[1:], strict=True):
        total = graph.arithmetic(_ARITHMETIC[sign], total, node)
        folded = graph[total].value
        if isinstance(folded, Fraction) and max(map(abs, folded.as_integer_ratio())) >= _TOO_LONG:
            message = f"this constant has more than {_MAX_DIGITS:,} digits, which is the limit"
            raise Mistake(message, tree, "write it as a rounded number")
    return Scalar(total, graph.type(total))


def negative(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    graph = context.graph
    node = graph.arithmetic(Op.SUB, graph.const(0, INT), numeric(operands[0]))
    return Scalar(node, graph.type(node))


def conditional(context: Context, tree: Tree, operands: Sequence[Operand]) -> Scalar:
    graph = context.graph
    tests, branches = operands[:-1:2], [*operands[1::2], operands[-1]]
    conditions: list[int] = []
    with context.carrying_on():
        conditions = context.each(tests, condition)
    type = _branch_type(context, branches)
    if not conditions:
        raise Mistake
    *values, node = (graph.cast(branch.scalar.node, type) for branch in branches)
    for test, value in zip(reversed(conditions), reversed(values), strict=True):
        node = graph.choose(test, value, node)
    is_missing = graph[node].op is Op.CONST and graph[node].value is None
    literals: tuple[Operand, ...] = ()
    if all(branch.scalar.literals for branch in branches) and not is_missing:
        literals = tuple({x.scalar.node: x for b in branches for x in b.scalar.literals}.values())
    return Scalar(node, type, literals, form=tree.kind, parts=operands)


def _branch_type(context: Context, branches: Sequence[Operand]) -> Type:
    scalars = context.each(branches, lambda branch: branch.scalar)
    for branch in branches[1:]:
        if family(branch.scalar.type) is not family(scalars[0].type):
            message = f"this branch is {branch.noun}, but the first is {branches[0].noun}"
            raise Mistake(message, branch.tree, "every branch of an `if` has the same type")
    widest = common_type(context.graph.type(scalar.node) for scalar in scalars)
    # Literals that fit a declared category join it, and so keep its order.
    declared = {context.graph.type(scalar.node) for scalar in scalars if not scalar.literals}
    if len(declared) == 1 and set((only := declared.pop()).labels) == set(widest.labels):
        return only
    return widest
