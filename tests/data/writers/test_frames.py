import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ncfair.data.columns import Column
from ncfair.data.opening import open_table
from ncfair.data.writers.frames import filter_rows, rows_to_frame, to_frame, to_series
from ncfair.ir.types import BOOL, DATE, INT, REAL, TEXT, Kind, Type
from tests.data.reading import inputs_of, rows

GRADE = Type(Kind.CATEGORY, ("low", "high"), ordered=True)


def test_results_have_nullable_types_on_the_callers_index():
    results = [
        ("i", INT, Column(np.array([5, 0]), np.array([True, False]))),
        ("r", REAL, Column(np.array([0.5, 0]), np.array([True, False]))),
        ("b", BOOL, Column(np.array([True, True]), np.array([True, False]))),
        ("g", GRADE, Column(np.array([1, 9], np.int8), np.array([True, False]), GRADE.labels)),
        ("t", TEXT, Column(np.array([2, 9]), np.array([True, False]), ("z", "", "z"))),
        ("d", DATE, Column(np.array([1, 2**60]), np.array([True, False]))),
    ]
    expected = pd.DataFrame(
        {
            "i": pd.array([5, None], "Int64"),
            "r": pd.array([0.5, None], "Float64"),
            "b": pd.array([True, None], "boolean"),
            "g": pd.Categorical(["high", None], GRADE.labels, ordered=True),
            "t": pd.Categorical(["z", None]),
            "d": np.array(["1970-01-02", "NaT"], "datetime64[s]"),
        },
        index=["a", "a"],
    )
    pd.testing.assert_frame_equal(to_frame(results, expected), expected)
    values = np.array([5, 0])
    series = to_series(("i", INT, Column(values, np.array([True, False]))), expected)
    pd.testing.assert_series_equal(series, expected.i)
    assert np.shares_memory(series.array._data, values)


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda columns: {"n": np.array(columns["n"]), "m": pd.Series(columns["n"], [7, 8, 9])},
    ],
)
def test_filtering_keeps_the_kind(make):
    data = make({"n": [1, 2, 3]})
    kept = filter_rows(data, np.array([True, False, True]))
    assert type(kept) is type(data)
    assert rows(kept, "n: int") == [(1,), (3,)]
    assert len(rows(data, "n: int")) == 3


def test_a_files_rows_have_the_inputs_types(saved):
    path = saved("pay;sex;note\n1.234,5;f;007\n1;M;x\n2;m;\n")
    inputs = inputs_of('pay: real; sex: {"F", "M"}')
    with open_table(path, inputs, whole=True, batch_rows=1) as table:
        frame = rows_to_frame(table.map(lambda b: (b.original, b.columns[0].values != 1)))
    assert frame.pay.tolist() == [1234.5, 2]
    assert frame.sex.tolist() == ["F", "M"]
    assert frame.note.fillna("").tolist() == ["007", ""]
