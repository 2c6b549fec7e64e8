"""Cells that are valid, and yet probably not what they are read as."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date

import numpy as np

from ncfair.data.collect import known_rows
from ncfair.data.columns import Rows
from ncfair.data.faults import quote
from ncfair.ir.module import Input, Module
from ncfair.ir.nodes import Op
from ncfair.ir.types import NO_ANSWER, TEXT, to_days
from ncfair.wording import counted, listed

# `%y` reads up to 68 as this century. No record is dated so far ahead, but people were born then.
_FAR_AHEAD = to_days(date(2045, 1, 1))
_CENTURY = 'State the first year that it can mean, as in `date("{} from 1930")`.'
_LONGEST_NO_ANSWER = max(map(len, NO_ANSWER))


def _lacks_century(input: Input) -> bool:
    return "%y" in (input.date_format or "") and input.first_year is None


class SuspectCells:
    """A counter for a scan. It reads nothing that these roots, and `keep`, do not."""

    def __init__(self, module: Module, roots: Iterable[int]) -> None:
        graph, self._module = module.graph, module
        needed = graph.needed([*roots, *(keep.node for keep in module.keeps)])
        inputs = [module.inputs[index] for index in graph.inputs_of(needed)]
        self._texts = [x for x in inputs if x.type == TEXT]
        self._dates = list(filter(_lacks_century, inputs))
        self._ages = {
            node: self._short_years(node) for node in needed if graph[node].op is Op.YEARS
        }
        self.nodes = (*(each.node for each in (*self._texts, *self._dates)), *self._ages)

    def _short_years(self, node: int) -> list[Input]:
        module = self._module
        return [
            module.inputs[x]
            for x in module.graph.inputs_of([node])
            if _lacks_century(module.inputs[x])
        ]

    def count(self, rows: Rows) -> Counter[tuple[int, str]]:
        found: Counter[tuple[int, str]] = Counter()

        def add(
            node: int, label: str, suspects: np.typing.NDArray[np.bool_], even_dropped: bool
        ) -> None:
            if suspects.any():
                suspects &= known_rows(rows.columns[node])
                kept = suspects if even_dropped or rows.kept is None else suspects & rows.kept
                found[node, label] += int(np.count_nonzero(kept))

        for input in self._texts:
            column = rows.columns[input.node]
            for code, label in enumerate(column.labels):
                if len(label) <= _LONGEST_NO_ANSWER and label.casefold() in NO_ANSWER:
                    add(input.node, label, column.values == code, False)
        for input in self._dates:
            add(input.node, "", rows.columns[input.node].values >= _FAR_AHEAD, True)
        for node, short_years in self._ages.items():
            add(node, "", rows.columns[node].values < 0, bool(short_years))
        return +found

    def warnings(self, found: Counter[tuple[int, str]]) -> Iterator[str]:
        module = self._module
        for input in self._texts:
            named = {
                x.value for x in module.text_literals if module.inputs[x.input].node == input.node
            }
            labels = sorted(
                label for node, label in found if node == input.node and label not in named
            )
            if labels:
                rows = sum(found[input.node, label] for label in labels)
                yield (
                    f"{input.span}: `{input.name}` is {listed([*map(quote, labels)], 'or')} in "
                    f"{counted(rows, 'row')}, and as `text` that is a value like any other. If it "
                    "means no answer, declare `optional text missing "
                    f"{{{', '.join(map(quote, labels))}}}`."
                )
        told: set[int] = set()
        for node, short_years in self._ages.items():
            if rows := found[node, ""]:
                names = (f"`{name}`" for name, term in module.values.items() if term.node == node)
                advice = "Are its two dates in the right order?"
                if short_years:
                    told.update(input.node for input in short_years)
                    advice = f"`%y` reads 55 as 2055. {_CENTURY.format(short_years[0].date_format)}"
                yield f"{next(names, '`years(…)`')} is negative in {counted(rows, 'row')}. {advice}"
        for input in self._dates:
            if (rows := found[input.node, ""]) and input.node not in told:
                yield (
                    f"{input.span}: `{input.name}` is in 2045 or later in {counted(rows, 'row')}, "
                    f"since `%y` reads 55 as 2055. {_CENTURY.format(input.date_format)}"
                )
