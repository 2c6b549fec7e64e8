"""The flat table of nodes: in dependency order, with equal nodes shared."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from ncfair.ir.nodes import BoundModel, Node, Op
from ncfair.ir.operations import apply
from ncfair.ir.types import BOOL, INT, INT_MAX, INT_MIN, REAL, TEXT, Kind, Type, Value

# A rule stays a rule even when it is constant, so that it keeps its clauses.
_NEVER_FOLDED = (Op.MODEL, Op.DECIDE)


class Graph:
    """Nodes are named by their index. A compiled module's graph is shared: `copy` it to add."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.models: list[BoundModel] = []
        self._indexes: dict[Node, int] = {}

    def copy(self) -> Graph:
        twin = Graph()
        twin.nodes, twin.models = self.nodes.copy(), self.models.copy()
        twin._indexes = self._indexes.copy()
        return twin

    def __getitem__(self, index: int) -> Node:
        return self.nodes[index]

    def type(self, index: int) -> Type:
        return self.nodes[index].type

    def add(self, op: Op, type: Type, args: tuple[int, ...] = (), value: Any = None) -> int:
        """This node's index. Operations on constants are folded, and may raise IntOverflow."""
        node = Node(op, type, args, value)
        index = self._indexes.get(node)
        if index is not None:
            return index
        nodes = self.nodes
        if args and op not in _NEVER_FOLDED and all(nodes[arg].op is Op.CONST for arg in args):
            folded = apply(node, [nodes[arg].value for arg in args], nodes[args[0]].type)
            return self.const(folded, type)
        index = self._indexes[node] = len(nodes)
        nodes.append(node)
        return index

    def needed(self, roots: Iterable[int]) -> list[int]:
        """The roots and every node they depend on, in dependency order."""
        seen = set(roots)
        pending = list(seen)
        while pending:
            for arg in self.nodes[pending.pop()].args:
                if arg not in seen:
                    seen.add(arg)
                    pending.append(arg)
        return sorted(seen)

    def inputs_of(self, roots: Iterable[int]) -> list[int]:
        """The indexes, into Module.inputs, of the inputs that the roots read."""
        nodes = (self.nodes[index] for index in self.needed(roots))
        return sorted(node.value for node in nodes if node.op is Op.INPUT)

    def follows_from(self, root: int, others: Iterable[int]) -> bool:
        """Whether the root reads inputs only by way of the other nodes."""
        seen, pending = set(others), [root]
        while pending:
            if (index := pending.pop()) not in seen:
                if self.nodes[index].op is Op.INPUT:
                    return False
                seen.add(index)
                pending += self.nodes[index].args
        return True

    def rewrite(self, roots: Iterable[int], replacements: Mapping[int, int]) -> dict[int, int]:
        """Rebuild the roots with some nodes replaced by others of their type. Maps old to new."""
        rebuilt = dict(replacements)
        for index in self.needed(roots):
            if index not in rebuilt:
                op, type, args, value = self.nodes[index]
                rebuilt[index] = self.add(op, type, tuple(rebuilt[arg] for arg in args), value)
        return rebuilt

    def const(self, value: Value, type: Type) -> int:
        if type.kind is Kind.REAL and isinstance(value, int):
            value = Fraction(value)
        return self.add(Op.CONST, type, (), value)

    def negate(self, condition: int) -> int:
        node = self.nodes[condition]
        return node.args[0] if node.op is Op.NOT else self.add(Op.NOT, BOOL, (condition,))

    def all_of(self, conditions: Iterable[int]) -> int:
        return self._junction(Op.AND, conditions)

    def any_of(self, conditions: Iterable[int]) -> int:
        return self._junction(Op.OR, conditions)

    def _junction(self, op: Op, conditions: Iterable[int]) -> int:
        args = tuple(dict.fromkeys(conditions))
        if not args:
            return self.const(op is Op.AND, BOOL)
        return args[0] if len(args) == 1 else self.add(op, BOOL, args)

    def is_missing(self, value: int) -> int:
        return self.add(Op.MISSING, BOOL, (value,))

    def is_true(self, condition: int) -> int:
        """Like the condition, but false where that is unknown."""
        return self.all_of([self.negate(self.is_missing(condition)), condition])

    def cast(self, value: int, type: Type) -> int:
        return value if self.nodes[value].type == type else self.add(Op.CAST, type, (value,))

    def unify(self, *values: int) -> tuple[int, ...]:
        """Values of compatible types, cast to one."""
        type = common_type(self.nodes[value].type for value in values)
        return tuple(self.cast(value, type) for value in values)

    def arithmetic(self, op: Op, left: int, right: int) -> int:
        """ADD, SUB, MUL, DIV, MIN or MAX, with ints made real where needed."""
        if op is Op.DIV:
            left = self.cast(left, REAL)
        args = self.unify(left, right)
        return self.add(op, self.type(args[0]), args)

    def compare(self, op: Op, left: int, right: int) -> int:
        """EQ, LT or LE. An int stays an int beside a real constant; a label constant gives IN."""
        a, b = self.nodes[left], self.nodes[right]
        if a.type.is_label:
            for subject, other in ((left, b), (right, a)):
                if other.op is Op.CONST and other.value is not None:
                    return self.member(subject, [other.value])
        if a.type == b.type:
            return self.add(op, BOOL, (left, right))
        for constant, other, on_right in ((b, a, True), (a, b, False)):
            if constant.op is Op.CONST and other.type == INT and constant.value is not None:
                upward = on_right == (op is Op.LT)
                whole = math.ceil(constant.value) if upward else math.floor(constant.value)
                if INT_MIN <= whole <= INT_MAX and (op is not Op.EQ or whole == constant.value):
                    bound = self.const(whole, INT)
                    return self.add(op, BOOL, (left, bound) if on_right else (bound, right))
        return self.add(op, BOOL, self.unify(left, right))

    def member(self, subject: int, labels: Iterable[str]) -> int:
        type = self.type(subject)
        return self.add(Op.IN, BOOL, (subject,), frozenset(filter(type.admits, labels)))

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        branches = self.unify(then, otherwise)
        return self.add(Op.IF, self.type(branches[0]), (condition, *branches))

    def magnitude(self, value: int) -> int:
        """A number that orders the value: itself, a date's days, a category's rank, or 0 and 1."""
        kind = self.type(value).kind
        if kind is Kind.BOOL:
            return self.choose(value, self.const(1, INT), self.const(0, INT))
        if kind is Kind.CATEGORY:
            return self.add(Op.RANK, INT, (value,))
        return self.cast(value, INT) if kind is Kind.DATE else value

    def distance(self, left: int, right: int) -> int:
        """d: the difference of numbers, days, or ranks in one ordered set; otherwise 0 or 1."""
        type = self.type(left)
        if type.is_label and not (type.ordered and type == self.type(right)):
            return self.magnitude(self.negate(self.compare(Op.EQ, left, right)))
        difference = self.arithmetic(Op.SUB, self.magnitude(left), self.magnitude(right))
        return self.add(Op.ABS, self.type(difference), (difference,))


def common_type(types: Iterable[Type]) -> Type:
    """The narrowest type that holds the values of all these compatible ones."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    if distinct[0].is_number:
        return REAL
    if TEXT in distinct:
        return TEXT
    labels = dict.fromkeys(label for type in distinct for label in type.labels)
    return Type(Kind.CATEGORY, tuple(labels))


def in_range_of(graph: Graph, node: int, declared: Type) -> int:
    if declared.kind is Kind.CATEGORY:
        return graph.member(node, declared.labels)
    tests = []
    if declared.low is not None:
        tests.append(graph.compare(Op.LE, graph.const(declared.low, declared.unbounded), node))
    if declared.high is not None:
        tests.append(graph.compare(Op.LE, node, graph.const(declared.high, declared.unbounded)))
    return graph.all_of(tests or [graph.compare(Op.EQ, node, node)])


def as_multiple(graph: Graph, index: int) -> tuple[int, Fraction]:
    """A node, and the factor by which this one moves with it: `100 - 2 * x` gives x and -2."""
    scale = Fraction(1)
    while True:
        op, type, args, _ = graph[index]
        constants = [graph[x].value if graph[x].op is Op.CONST else None for x in args]
        if op is Op.CAST and type.is_number:
            index = args[0]
        elif op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV) and constants[1]:
            index = args[0]
            scale *= {Op.MUL: constants[1], Op.DIV: 1 / Fraction(constants[1])}.get(op, 1)
        elif op in (Op.ADD, Op.SUB, Op.MUL) and constants[0]:
            index = args[1]
            scale *= {Op.MUL: constants[0], Op.SUB: -1}.get(op, 1)
        else:
            return index, scale
