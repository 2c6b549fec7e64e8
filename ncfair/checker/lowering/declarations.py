"""Checking declared types, and making one variable of all the inputs that read one column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from typing import Any

from ncfair.checker.context import Context, Definition
from ncfair.checker.lowering import literals
from ncfair.checker.meanings import Mistake, Scalar, string_value
from ncfair.ir.graph import common_type
from ncfair.ir.module import Input
from ncfair.ir.nodes import Op
from ncfair.ir.signatures import TYPES
from ncfair.ir.types import Kind, Number, Type, family, loose_name, spell
from ncfair.syntax.diagnostics import did_you_mean
from ncfair.syntax.tree import Tree

_OTHER_NAMES = {
    **dict.fromkeys(("float", "double", "decimal", "number", "numeric"), "real"),
    **dict.fromkeys(("str", "string"), "text"),
    "integer": "int",
    "boolean": "bool",
    "datetime": "date",
}


def declared_type(context: Context, statement: Tree) -> Type:
    if (category := statement.find("category_type")) is not None:
        labels = _labels(category.child("set"))
        if not labels:
            raise Mistake("a category needs at least one value", category)
        if (blank := next((x for x in labels if x != x.strip() or not x), None)) is not None:
            message = f'"{blank}" can match no cell, because cells are trimmed and empty is missing'
            raise Mistake(message, category)
        return Type(Kind.CATEGORY, labels, ordered=category.find('"ordered"') is not None)
    tree = statement.child("named_type")
    name = tree.children[0].identifier
    if name not in TYPES:
        help = did_you_mean(_OTHER_NAMES.get(name.lower(), name), TYPES)
        help = help or f'the types are {", ".join(TYPES)} and sets such as {{"a", "b"}}'
        raise Mistake(f"`{name}` is not a type", tree.children[0], help)
    kind = Kind(name)
    if (format := tree.find("format")) and (kind is not Kind.DATE or statement.kind != "input"):
        raise Mistake("only an input of type `date` takes a format", format)
    bounds = tree.find("range")
    return Type(kind) if bounds is None else _bounded(context, kind, bounds)


def _bounded(context: Context, kind: Kind, tree: Tree) -> Type:
    ends: list[Number | None] = [None, None]
    for child in tree.children:
        if child.kind == '".."':
            continue
        end = (literals.day if child.kind == "DATE" else literals.number)(context, child, ())
        value = context.graph[end.node].value
        if family(end.type) is not family(Type(kind)):
            raise Mistake(f"`{child.text}` cannot bound the type `{kind}`", child)
        if kind is Kind.INT and end.type.kind is Kind.REAL:
            if value.denominator != 1 or abs(value) >= 2**63:
                raise Mistake("an int's bounds are whole numbers of up to 64 bits", child)
            value = int(value)
        ends[child is not tree.children[0]] = Fraction(value) if kind is Kind.REAL else value
    low, high = ends
    if low is not None and high is not None and low > high:
        raise Mistake("this range is empty", tree, "the lower end comes first")
    return Type(kind, low=low, high=high)


def _labels(tree: Tree) -> tuple[str, ...]:
    labels: dict[str, None] = {}
    for member in tree.children[1:-1:2]:
        if member.kind != "STRING":
            help = f'write "{member.span.phrase}"'
            raise Mistake("a category's values are in double quotes", member, help)
        if (label := string_value(member)) in labels:
            raise Mistake(f"{member.text} is listed twice", member)
        labels[label] = None
    return tuple(labels)


def _declared_input(context: Context, definition: Definition) -> Input:
    statement = definition.statement
    type = declared_type(context, statement)
    column = statement.find("column")
    spellings: tuple[str, ...] = ()
    if (listed := statement.find("spellings")) is not None:
        if listed.children[0].text != "missing":
            raise Mistake("expected `missing` or a statement", listed.children[0])
        spellings = _labels(listed.child("set"))
        if both := [label for label in spellings if label in type.labels]:
            raise Mistake(f"{spell(both[0], type)} is both a value and missing", listed)
    return Input(
        name=definition.name,
        column=string_value(column.children[1]) if column else definition.name,
        type=type,
        optional=statement.find('"optional"') is not None,
        missing=spellings,
        date_format=_date_format(statement),
        node=-1,
        span=statement.span,
    )


def _date_format(statement: Tree) -> str | None:
    named = statement.find("named_type")
    if named is None or (tree := named.find("format")) is None:
        return None
    format = string_value(tree.children[1])
    sample = datetime(2001, 11, 23)
    try:
        complete = datetime.strptime(sample.strftime(format), format).date() == sample.date()
    except Exception:  # strptime raises re.error for a repeated field
        complete = "%z" in format.lower() and "%d" in format
    if not complete:
        help = 'use %Y, %m and %d, as in `date("%m/%d/%Y")`'
        raise Mistake("this format does not give a year, a month and a day", tree, help)
    return format


def declare_inputs(context: Context, definitions: Sequence[Definition]) -> tuple[Input, ...]:
    """Give each input definition its meaning. Those of the main scope come first."""
    by_column: dict[str, list[tuple[Definition, Input]]] = {}
    for definition in definitions:
        definition.done = True
        with context.carrying_on():
            declared = _declared_input(context, definition)
            by_column.setdefault(loose_name(declared.column), []).append((definition, declared))
    inputs: list[Input] = []
    taken = set(context.scope.definitions)
    for readers in by_column.values():
        with context.carrying_on():
            variable = _one_variable(readers)
            first = readers[0][0]
            if first.scope.prefix:
                if first.name in taken:
                    variable = replace(variable, name=first.full_name)
                else:
                    context.scope.definitions[first.name] = first
                taken.add(variable.name)
            node = context.graph.add(Op.INPUT, variable.type.unbounded, (), len(inputs))
            inputs.append(replace(variable, node=node))
            for definition, declared in readers:
                definition.meaning = _view(context, inputs[-1], declared.type)
    return tuple(inputs)


def _one_variable(readers: Sequence[tuple[Definition, Input]]) -> Input:
    """The main file's declarations must all hold. Without any, it is what any version allows."""
    own = [reader for reader in readers if not reader[0].scope.prefix]
    variable = readers[0][1]
    for definition, other in readers[1:]:
        at, first = definition.statement, f"`{variable.name}` at {variable.span}"
        if other.column != variable.column:
            message = f'"{other.column}" and "{variable.column}" could be the same column'
            raise Mistake(message, at, f"spell it as {first} does, or rename one of the columns")
        if family(other.type) is not family(variable.type):
            message = f"`{other.name}` reads the same column as {first}, but as another type"
            raise Mistake(message, at, "read it once, and derive the other with `let`")
        if own and definition.scope.prefix:
            continue
        if len({variable.date_format, other.date_format} - {None}) > 1:
            raise Mistake(f"{first} reads this column with another format", at)
        type = (_narrowest if own else _widest)(variable.type, other.type)
        if (type.kind is Kind.CATEGORY and not type.labels) or (
            type.low is not None and type.high is not None and type.low > type.high
        ):
            raise Mistake(f"no value fits both this type and that of {first}", at)
        variable = replace(
            variable,
            type=type,
            optional=(all if own else any)((variable.optional, other.optional)),
            missing=tuple(dict.fromkeys(variable.missing + other.missing)),
            date_format=variable.date_format or other.date_format,
        )
    return variable


def _narrowest(a: Type, b: Type) -> Type:
    if a.is_label:
        a, b = (b, a) if a.kind is Kind.TEXT else (a, b)
        return a._replace(labels=tuple(filter(b.admits, a.labels)))
    lows: list[Any] = [type.low for type in (a, b) if type.low is not None]
    highs: list[Any] = [type.high for type in (a, b) if type.high is not None]
    if Kind.INT in (a.kind, b.kind):
        a, lows, highs = Type(Kind.INT), [-(-low // 1) for low in lows], [x // 1 for x in highs]
    return Type(a.kind, low=max(lows, default=None), high=min(highs, default=None))


def _widest(a: Type, b: Type) -> Type:
    return _holding_both(a.unbounded, b.unbounded)._replace(
        low=None if a.low is None or b.low is None else min(a.low, b.low),
        high=None if a.high is None or b.high is None else max(a.high, b.high),
    )


def _holding_both(a: Type, b: Type) -> Type:
    """An ordered set stays ordered in another version that only adds values to it."""
    for wide, narrow in ((a, b), (b, a)):
        if a.ordered and b.ordered and tuple(filter(narrow.admits, wide.labels)) == narrow.labels:
            return wide
    return common_type([a, b])


def _view(context: Context, variable: Input, declared: Type) -> Scalar:
    """The variable as one declaration sees it: widened, so that the rules written for it check."""
    actual = variable.type.unbounded
    if actual == declared.unbounded:
        return Scalar(variable.node, variable.type)
    type = _holding_both(declared.unbounded, actual)
    if declared.kind is Kind.CATEGORY and set(type.labels) == set(declared.labels):
        type = declared
    bounded = type._replace(low=variable.type.low, high=variable.type.high)
    return Scalar(context.graph.cast(variable.node, type), bounded)
