"""Holds the kernels against the interpreter, on every node of a program."""

import numpy as np

from ncfair.backends.columns.evaluator import Evaluator, value_at
from ncfair.data.columns import Batch, Column
from ncfair.ir.interpreter import Interpreter
from ncfair.ir.operations import IntOverflow
from ncfair.ir.types import Kind


def batch_of(module, people, seed=0):
    """As a reader may give it: any width of int, labels in any order, junk in unknown cells."""
    chance, columns = np.random.default_rng(seed), {}
    for index, input in enumerate(module.inputs):
        cells = [person[index] for person in people]
        known, labels = np.array([cell is not None for cell in cells], bool), ()
        if input.type.is_label:
            labels = sorted({cell for cell in cells if cell is not None})
            labels = chance.permutation([*labels, *labels[:1], "unused"]).tolist()
            cells = [-7 if cell is None else labels.index(cell) for cell in cells]
        if input.type.kind is Kind.REAL:
            values = np.array([np.nan if cell is None else float(cell) for cell in cells])
        elif input.type.kind is Kind.BOOL:
            values = np.array([cell is None or cell for cell in cells], bool)
        else:
            values = np.array([99 if cell is None else cell for cell in cells], np.int64)
            widths = [values.astype(width) for width in ("i1", "i2", "i4", "i8")]
            widths = [each for each in widths if (each == values).all()]
            values = widths[chance.integers(len(widths))]
        columns[index] = Column(values, None if known.all() else known, labels)
    return Batch(len(people), columns)


def assert_agree(module, people, roots, seed=0):
    graph = module.graph
    result = Evaluator(module, roots, lenient=seed % 2 == 1)(batch_of(module, people, seed))
    assert result.invalid is None
    interpret = Interpreter(graph, roots)
    for position, person in enumerate(people):
        overflowed = result.overflowed is not None and result.overflowed[position]
        try:
            values = interpret(person)
            reals = {
                root: float(values[root])
                for root in roots
                if graph.type(root).kind is Kind.REAL and values[root] is not None
            }
        except (IntOverflow, OverflowError):
            assert overflowed, person
            continue
        assert not overflowed, person
        for root in roots:
            found = value_at(result.columns[root], graph.type(root), position)
            if root in reals:
                assert abs(found - values[root]) <= 1e-10 * (1 + abs(reals[root])), (root, person)
            else:
                assert found == values[root], (graph[root], person)
