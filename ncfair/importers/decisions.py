"""Decision tables, whether they come from DMN or from a sheet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from ncfair.importers.spelling import literal
from ncfair.ir.types import REAL, Kind, spell

Constant: TypeAlias = bool | Fraction | str | date
Hit: TypeAlias = Literal["unique", "first", "sum"]


class Unreadable(Exception):
    """Why a cell cannot be imported, and perhaps what to do. The caller knows where it is."""


@dataclass(eq=False)
class Variable:
    """An input, or the result of a decision. Its kind may be unknown until a cell shows it."""

    name: str
    kind: Kind | None = None  # text stands for a category too
    column: str | None = None
    optional: bool = False
    allowed: Test | None = None
    unit: str | None = None


class Expression(NamedTuple):
    """`text` is in the rule language."""

    text: str
    own_kind: Kind | None = None
    constant: Constant | None = None
    variable: Variable | None = None  # if that is all it is
    reads: tuple[Variable, ...] = ()

    @staticmethod
    def of(value: Constant) -> Expression:
        if isinstance(value, bool):
            return Expression(str(value).lower(), Kind.BOOL, value)
        if isinstance(value, Fraction):
            return Expression(
                spell(value, REAL), Kind.INT if value.denominator == 1 else Kind.REAL, value
            )
        if isinstance(value, date):
            return Expression(value.isoformat(), Kind.DATE, value)
        return Expression(literal(value), Kind.TEXT, value)

    @staticmethod
    def naming(variable: Variable) -> Expression:
        return Expression(variable.name, variable=variable, reads=(variable,))

    @property
    def kind(self) -> Kind | None:
        return self.variable.kind if self.variable else self.own_kind

    @property
    def may_be_missing(self) -> bool:
        return self.constant is None and ("/" in self.text or any(x.optional for x in self.reads))


Bound: TypeAlias = tuple[str, Expression]  # a comparison's sign, and its right side


class Test(NamedTuple):
    """A cell's condition: any of its alternatives, each of one bound or two."""

    alternatives: tuple[tuple[Bound, ...], ...] = ()
    with_null: bool = False
    is_negated: bool = False

    @property
    def operands(self) -> list[Expression]:
        return [operand for bounds in self.alternatives for _, operand in bounds]

    @property
    def is_list(self) -> bool:
        return all(bounds[0][0] == "==" for bounds in self.alternatives)


class Row(NamedTuple):
    tests: Sequence[Test | None]  # None matches everyone
    results: Sequence[Expression | None]  # None gives no result
    note: str = ""


@dataclass
class Output:
    variable: Variable
    default: Expression | None = None


@dataclass
class DecisionTable:
    title: str
    hit: Hit
    subjects: Sequence[Expression]
    outputs: Sequence[Output]
    rows: Sequence[Row]
    remarks: list[str] = field(default_factory=list)


class Formula(NamedTuple):
    variable: Variable
    expression: Expression


class Policy(NamedTuple):
    inputs: Sequence[Variable]
    decisions: Sequence[DecisionTable | Formula]
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()


def family(kind: Kind | None) -> str | None:
    names = {
        Kind.INT: "a number",
        Kind.REAL: "a number",
        Kind.BOOL: "yes or no",
        Kind.DATE: "a date",
    }
    return kind and names.get(kind, "text")


def agree(subject: Expression, operand: Expression) -> None:
    """Whichever has no kind yet takes that of the other."""
    for one, other in ((subject, operand), (operand, subject)):
        if one.variable and one.kind is None:
            one.variable.kind = Kind.REAL if other.kind is Kind.INT else other.kind
    if family(subject.kind) != family(operand.kind):
        raise Unreadable(
            f"it is {family(operand.kind)}, but its column holds {family(subject.kind)}"
        )


def check_test(subject: Expression, test: Test) -> None:
    for operand in test.operands:
        agree(subject, operand)
    if not test.is_list and subject.kind in (Kind.TEXT, Kind.BOOL):
        raise Unreadable(f"it needs an order, but its column holds {family(subject.kind)}")


def variables_read(policy: Policy) -> set[Variable]:
    expressions: set[Expression | None] = set()
    for each in policy.decisions:
        if isinstance(each, Formula):
            expressions.add(each.expression)
            continue
        tests = {test for row in each.rows for test in row.tests if test}
        expressions.update(each.subjects, *(test.operands for test in tests))
        expressions.update(*(row.results for row in each.rows), (x.default for x in each.outputs))
    return {variable for each in expressions if each for variable in each.reads}
