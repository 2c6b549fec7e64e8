"""sqlglot trees, with parentheses wherever an operand needs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from sqlglot import exp

from ncfair.errors import UsageError

Sql: TypeAlias = Any
# Engines limit an expression's depth, so a longer chain is split in halves.
_LONGEST_CHAIN = 40


def operand(tree: Sql) -> Sql:
    is_compound = isinstance(tree, exp.Binary | exp.Not | exp.In | exp.Neg)
    return exp.Paren(this=tree) if is_compound else tree


def binary(kind: type, left: Sql, right: Sql) -> Sql:
    is_comparison = issubclass(kind, exp.Predicate) and not issubclass(kind, exp.Is)
    if is_comparison:
        sides = (
            x if isinstance(x, exp.Mul | exp.Add | exp.Sub) else operand(x) for x in (left, right)
        )
        return kind(this=next(sides), expression=next(sides))
    return kind(this=operand(left), expression=operand(right))


def chain(kind: type, parts: Sequence[Sql]) -> Sql:
    if len(parts) > _LONGEST_CHAIN:
        half = len(parts) // 2
        return binary(kind, chain(kind, parts[:half]), chain(kind, parts[half:]))
    tree = operand(parts[0]) if len(parts) > 1 else parts[0]
    for part in parts[1:]:
        tree = kind(this=tree, expression=operand(part))
    return tree


def case(arms: Iterable[tuple[Sql, Sql]], default: Sql = None, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=value) for test, value in arms]
    return (
        exp.Case(this=subject and operand(subject), ifs=ifs, default=default)
        if ifs
        else default or exp.Null()
    )


def call(name: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(tree: Sql, type: str) -> Sql:
    return exp.Cast(this=tree, to=exp.DataType.build(type))


def number(value: object) -> Sql:
    digits = str(value)
    literal = exp.Literal(this=digits.removeprefix("-"), is_string=False)
    return exp.Neg(this=literal) if digits.startswith("-") else literal


def text(value: str) -> Sql:
    return exp.Literal.string(storable(value))


def storable(value: str) -> str:
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise UsageError(f"SQL cannot hold the text {value!a}")
    return value


def among(tree: Sql, values: Iterable[Sql]) -> Sql:
    return exp.In(this=operand(tree), expressions=list(values))


def is_null(tree: Sql) -> Sql:
    return binary(exp.Is, tree, exp.Null())


def size(root: Sql) -> int:
    """In nodes, once the parts that are shared are written out each time."""
    sizes: dict[int, int] = {}
    pending = [root]
    while pending:
        parts = list(pending[-1].iter_expressions())
        if waiting := [part for part in parts if id(part) not in sizes]:
            pending += waiting
        else:
            sizes[id(pending.pop())] = 1 + sum(sizes[id(part)] for part in parts)
    return sizes[id(root)]
