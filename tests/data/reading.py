"""Reading a table into plain Python values, for comparison."""

from ncfair.data.opening import open_table
from ncfair.data.options import ReadOptions
from ncfair.engine.loading import compile_module
from ncfair.ir.types import Kind, from_days

BAD = "<unreadable>"


def inputs_of(declarations):
    """From "age: int; sex: text"."""
    text = "\n".join(f"input {each}" for each in declarations.split("; "))
    return dict(enumerate(compile_module(text).inputs))


def cells_of(batch, index, input):
    column = batch.columns[index]
    assert len(column.values) == batch.size
    assert column.values.flags.c_contiguous
    assert column.values.dtype.kind == {Kind.BOOL: "b", Kind.REAL: "f"}.get(input.type.kind, "i")
    for position, value in enumerate(column.values.tolist()):
        if index in batch.unreadable and batch.unreadable[index][position]:
            assert not column.known[position]
            yield BAD
        elif column.known is not None and not column.known[position]:
            yield None
        elif input.type.is_label:
            yield column.labels[value]
        else:
            yield from_days(value).isoformat() if input.type.kind is Kind.DATE else value


def batches(data, declarations, *, batch_rows=None, **options):
    inputs = inputs_of(declarations)
    with open_table(data, inputs, ReadOptions(**options), batch_rows=batch_rows) as table:
        return list(table.map(lambda batch: batch))


def rows(data, declarations, **options):
    inputs, found = inputs_of(declarations), []
    for batch in batches(data, declarations, **options):
        assert batch.start == len(found)
        found += zip(*(cells_of(batch, *each) for each in inputs.items()), strict=True)
    return found


def column(cells, type, **options):
    return [value for (value,) in rows({"x": cells}, f"x: {type}", **options)]
