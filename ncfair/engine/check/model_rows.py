"""What a table can tell about the models of a rule file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ncfair.data.collect import Collected, Pieces, known_rows, plain_values
from ncfair.data.columns import Column, Rows
from ncfair.data.joining import codes_in_use
from ncfair.errors import Error, ModelError
from ncfair.ir.checks import ConditionClaim
from ncfair.ir.module import Module
from ncfair.ir.nodes import Op
from ncfair.models.binding import Bound
from ncfair.models.matching import Spellings
from ncfair.scan.run import scan
from ncfair.scan.sources.base import Source
from ncfair.verify.claims.kinds import terms_of

_MOST_ROWS, _MOST_COMPARED = 20_000, 2000
_RANK = -1  # not a node
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Sample:
    """The rows of lowest rank."""

    rows: Collected
    most: int

    @staticmethod
    def of(rows: Collected, most: int) -> _Sample:
        return _Sample(rows.take(np.sort(np.argsort(rows.columns[_RANK].values)[:most])), most)

    def __add__(self, other: _Sample) -> _Sample:
        return _Sample.of(Pieces((self.rows, other.rows)).join(), self.most)


class _Sampler:
    """Rows that break a claim come first, and the others as if by chance."""

    def __init__(self, inputs: Iterable[int], conditions: Iterable[int], most: int) -> None:
        self._most = most
        self._inputs, self._conditions = tuple(inputs), tuple(conditions)
        self.nodes = self._inputs + self._conditions

    def count(self, rows: Rows) -> _Sample:
        ranks = np.arange(rows.start + 1, rows.start + 1 + rows.size, dtype=np.uint64) * _SCATTER
        for node in self._conditions:
            ranks[~rows.columns[node].values & known_rows(rows.columns[node])] >>= np.uint64(32)
        ranked = replace(rows, columns={**rows.columns, _RANK: Column(ranks)})
        return _Sample.of(Pieces.of(ranked, (*self._inputs, _RANK), rows.kept).parts[0], self._most)


def rows_for_claims(module: Module, source: Source) -> Mapping[int, Column]:
    """By input. A claim asks nothing of the table, so one that does not suit it gives no rows."""
    graph = module.graph
    inputs = graph.inputs_of(term.node for claim in module.claims for term in terms_of(claim))
    conditions = (x.condition.node for x in module.claims if isinstance(x, ConditionClaim))
    sampler = _Sampler((module.inputs[index].node for index in inputs), conditions, _MOST_ROWS)
    with suppress(Error):
        if source.can_reread or source.is_frame:
            rows = scan(module, source, [sampler]).tally(sampler).rows
            return {index: rows.columns[module.inputs[index].node] for index in inputs}
    return {}


class UnlikeTraining(_Sampler):
    """A counter of some of the rows that reach models."""

    def __init__(self, module: Module, roots: Iterable[int]) -> None:
        graph = module.graph
        calls = [at for at in graph.needed(roots) if graph[at].op is Op.MODEL]
        self._calls = {at: (graph.models[graph[at].value], graph[at].args) for at in calls}
        nodes = (node for at in calls for node in (at, *graph[at].args))
        super().__init__(dict.fromkeys(nodes), (), _MOST_COMPARED)

    def warnings(self, sample: _Sample) -> Iterator[str]:
        for call, (model, args) in self._calls.items():
            if isinstance(model, Bound):
                columns = sample.rows.take(known_rows(sample.rows.columns[call])).columns
                yield from model.doubts_about([plain_values(columns[node]) for node in args])


class TextFeatures:
    """A counter of the values that reach models as text, which no declaration lists."""

    def __init__(self, module: Module, roots: Iterable[int]) -> None:
        graph, self._module = module.graph, module
        calls = (graph[at] for at in graph.needed(roots) if graph[at].op is Op.MODEL)
        # Each is a model's spellings, a position, its node, and that of its flag if it has one.
        self._texts: list[tuple[Spellings, int, int, int | None]] = [
            (model.spellings, at, call.args[at], model.flags.get(at) and call.args[model.flags[at]])
            for call in calls
            if isinstance(model := graph.models[call.value], Bound)
            for at in model.spellings.texts
        ]
        self.nodes = tuple({x for each in self._texts for x in each[2:] if x is not None})

    def count(self, rows: Rows) -> Counter[tuple[int, str]]:
        kept, seen = (
            Pieces.of(rows, self.nodes, rows.kept).parts[0].columns,
            Counter[tuple[int, str]](),
        )
        for *_, node, flag in self._texts:
            column = kept[node]
            if flag is not None:  # the value that stands in for a blank never reaches the model
                column = replace(column, known=known_rows(column) & ~kept[flag].values)
            seen.update((node, column.labels[code]) for code in codes_in_use(column))
        return seen

    def warnings(self, seen: Counter[tuple[int, str]]) -> Iterator[str]:
        graph = self._module.graph
        protected = set(graph.inputs_of(each.term.node for each in self._module.protected))
        for spellings, position, node, _ in self._texts:
            try:
                yield from spellings.compare(position, {label for at, label in seen if at == node})
            except ModelError as error:
                # Among postcodes, say, each side is bound to lack some of the other's.
                if not protected.isdisjoint(graph.inputs_of([node])):
                    raise
                cause = str(error).splitlines()[0]
                yield f"{cause[0].upper()}{cause[1:]}. Are they the same values, spelled otherwise?"
