"""What an audit counts its rows by: the axes that its settings give, and its groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncfair.data.columns import Column, Rows
from ncfair.errors import UsageError
from ncfair.fairness.counts.tabulate import HEAVIEST, Key
from ncfair.ir.distances import on_one_scale
from ncfair.ir.module import Audit, Median, Module, Outcomes, Term
from ncfair.ir.types import TEXT, Type, spell, to_cell

CROSS = " × "


class Axis(NamedTuple):
    """A node's value, its bin, or True if it is known. Each is None where the node is missing.

    `median` is whether the node's value is on the favorable side of the audit's median.
    """

    kind: Literal["value", "bin", "known", "median"]
    node: int


class Need(NamedTuple):
    """A value that a check cannot do without, and what to call it."""

    axis: Axis
    name: str

    @staticmethod
    def of(term: Term) -> Need:
        return Need(Axis("known", term.node), term.text)


@dataclass(frozen=True)
class Grouping:
    """One attribute, or the cross of several. A group is a tuple with a value of each."""

    terms: tuple[Term, ...] = ()
    privileged: Key | None = None

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(Axis("value", term.node) for term in self.terms)

    @cached_property
    def name(self) -> str:
        return CROSS.join(term.text for term in self.terms)

    def label(self, group: Key) -> str:
        return CROSS.join(map(level_name, group, (term.type for term in self.terms)))

    def phrase(self, group: Key) -> str:
        """For a sentence, where a bare `true` or `3` would say nothing."""
        return CROSS.join(
            spell(level, term.type)
            if isinstance(level, str)
            else f"`{term.text} = {spell(level, term.type)}`"
            for level, term in zip(group, self.terms, strict=True)
        )

    def ordered(self, groups: Iterable[Key]) -> list[Key]:
        """Categories in their declared order, and other values ascending."""
        ranks = [{label: at for at, label in enumerate(term.type.labels)} for term in self.terms]
        return sorted(
            groups,
            key=lambda group: [
                (rank.get(level, len(rank)), level)
                for level, rank in zip(group, ranks, strict=True)
            ],
        )


def level_name(level: bool | int | str, type: Type) -> str:
    return str(level).lower() if isinstance(level, bool) else str(to_cell(level, type))


def settings(audit: Audit) -> dict[str, str]:
    """Those that are set, as source text."""
    terms = {
        "system": audit.system,
        "auditor": audit.auditor,
        "favorable": audit.favorable,
        "qualified": audit.qualified,
        "where": audit.where,
        "weight": audit.weight,
        "key": audit.key,
    }
    texts = {name: term.span.phrase for name, term in terms.items() if term}
    if audit.allow_missing:
        texts["allow_missing"] = spell(audit.allow_missing, TEXT)
    return texts


def true_rows(column: Column) -> NDArray[np.bool_]:
    return column.values if column.known is None else column.values & column.known


class Layout:
    """An audit in a copy of its module, to whose graph the checks may add nodes."""

    def __init__(self, module: Module, audit: Audit) -> None:
        self.graph = module.graph.copy()
        self.module, self.audit = replace(module, graph=self.graph), audit
        system, auditor, favorable = audit.system, audit.auditor, audit.favorable
        self.protected = tuple(self.grouping([each.term]) for each in module.protected)
        self.qualified = audit.qualified and Axis("value", audit.qualified.node)
        # Whether the system's outcome is favorable, and whether the auditor's is.
        self.favored: Axis | None = None
        self.deserving: Axis | None = None
        if isinstance(favorable, Outcomes):
            self.favored = Axis("value", favorable.of_system)
            if favorable.of_auditor is not None:
                self.deserving = Axis("value", favorable.of_auditor)
        elif isinstance(favorable, Median):
            self.favored = Axis("median", self.graph.magnitude(system.node))
            if auditor and on_one_scale(system.type, auditor.type):
                self.deserving = Axis("median", self.graph.magnitude(auditor.node))
        # The cheapest axes that are None just where the system, or the auditor, has no value.
        self.system = self._presence(system, self.favored)
        self.auditor = auditor and self._presence(auditor, self.deserving)

    @staticmethod
    def _presence(term: Term, favored: Axis | None) -> Axis:
        return favored if favored and favored.kind == "value" else Axis("known", term.node)

    @property
    def auditor_is_partial(self) -> bool:
        return self.audit.auditor_rule is not None and self.audit.auditor_rule.partial

    def undecided_by_blanks(self) -> Axis | None:
        """Whether a `partial` auditor has no value where, with no empty cell, it might have one."""
        graph, rule = self.graph, self.audit.auditor_rule
        if rule is None or not rule.partial:
            return None
        inputs = [self.module.inputs[index] for index in graph.inputs_of([rule.node])]
        if not (blanks := [graph.is_missing(each.node) for each in inputs if each.optional]):
            return None
        tests = [graph.is_missing(rule.node), graph.any_of(blanks)]
        if None not in (conditions := [clause.condition for clause in rule.clauses]):
            uncovered = graph.negate(graph.any_of(x for x in conditions if x is not None))
            tests.append(graph.negate(graph.is_true(uncovered)))
        return Axis("value", graph.all_of(tests))

    def grouping(self, terms: Sequence[Term]) -> Grouping:
        declared = {each.term.node: each.privileged for each in self.module.protected}
        privileged = tuple(declared.get(term.node) for term in terms)
        return Grouping(tuple(terms), None if None in privileged else privileged)

    @property
    def weighing_nodes(self) -> tuple[int, ...]:
        """Those that `weights` and `people` read."""
        return (self.audit.weight.node,) if self.audit.weight else ()

    def weights(self, columns: Mapping[int, Column]) -> NDArray[np.float64] | None:
        """Each row's `weight`, or 0 where it has none. None if the audit sets none."""
        if self.audit.weight is None:
            return None
        weight = columns[self.audit.weight.node]
        # Weights that are out of range belong to unused rows, or are an error raised later.
        usable = (weight.values > 0) & (True if weight.known is None else weight.known)
        return np.where(usable, np.minimum(weight.values.astype(float), HEAVIEST), 0.0)

    def people(self, columns: Mapping[int, Column]) -> NDArray[np.int64] | None:
        """How many people each row stands for. None where that is always one."""
        return None

    def column(self, axis: Axis, columns: Mapping[int, Column]) -> Column:
        """The values of an axis such as `favored`, in rows that have its node."""
        if axis.kind == "median":
            raise UsageError("this check does not work with a `favorable` that is a median")
        return columns[axis.node]

    def chosen(self, rows: Rows, weighed: bool = False) -> NDArray[np.bool_]:
        """The kept rows inside `where`; if `weighed`, only those of known weight."""
        chosen = np.ones(rows.size, bool) if rows.kept is None else rows.kept
        if self.audit.where:
            chosen = chosen & true_rows(rows.columns[self.audit.where.node])
        if weighed and self.audit.weight:
            known = rows.columns[self.audit.weight.node].known
            chosen = chosen if known is None else chosen & known
        return chosen

    def judged(self, rows: Rows) -> NDArray[np.bool_]:
        """The rows on which the system can be held against the auditor."""
        assert self.audit.distance is not None
        chosen, known = self.chosen(rows, weighed=True), rows.columns[self.audit.distance].known
        return chosen if known is None else chosen & known
