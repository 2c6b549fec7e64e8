import csv
import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ncfair.data.columns import Column
from ncfair.data.opening import open_table
from ncfair.data.writers.files import write_table
from ncfair.errors import UsageError
from ncfair.ir.types import BOOL, DATE, INT, REAL, TEXT
from tests.data.reading import inputs_of, rows

KNOWN = np.array([True, False, True])
RESULTS = [
    ("i", INT, Column(np.array([-1, 0, 3], np.int8), KNOWN)),
    ("r", REAL, Column(np.array([0.1 + 0.2, np.nan, 1e22]), KNOWN)),
    ("b", BOOL, Column(np.array([True, True, False]), KNOWN)),
    ("d", DATE, Column(np.array([0, 2**40, -1]), KNOWN)),
    ("t", TEXT, Column(np.array([0, 99, 1]), KNOWN, ('a,"b"\n\tc', "é"))),
]


def write(path, results, chosen=None):
    with write_table(path) as writer:
        writer.write(writer.encode(results, chosen=chosen))


def copy(data, path, declarations="n: int"):
    with (
        open_table(data, inputs_of(declarations), whole=True, batch_rows=1) as table,
        write_table(path) as writer,
    ):
        for piece in table.map(lambda b: writer.encode([("out", INT, b.columns[0])], b.original)):
            writer.write(piece)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
def test_results_read_back(suffix, tmp_path):
    path = tmp_path / f"out.{suffix}"
    write(path, [("n", INT, Column(np.arange(3))), *RESULTS])
    assert rows(path, "i: int; r: real; b: bool; d: date; t: text") == [
        (-1, 0.1 + 0.2, True, "1970-01-01", 'a,"b"\n\tc'),
        (None,) * 5,
        (3, 1e22, False, "1969-12-31", "é"),
    ]


def test_csv_is_quoted_only_where_it_must_be(capsysbinary):
    write(None, RESULTS, np.array([False, True, True]))
    assert capsysbinary.readouterr().out.decode() == "i,r,b,d,t\n,,,,\n3,1e+22,false,1969-12-31,é\n"
    write("-", RESULTS[:1])
    assert capsysbinary.readouterr().out == b'i\n-1\n""\n3\n'
    write("-", RESULTS, np.zeros(3, bool))
    assert capsysbinary.readouterr().out == b"i,r,b,d,t\n"


def test_our_text_is_no_formula(tmp_path):
    labels = ("=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t=1", "a=1")
    write(tmp_path / "a.csv", [("=name", TEXT, Column(np.arange(7), None, labels))])
    with open(tmp_path / "a.csv", newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=name", *(f"'{label}" for label in labels[:-1]), "a=1"]


def test_a_text_file_keeps_its_cells(saved, tmp_path):
    copy(saved('Title\nn;;x;x\n007; a ;"1,5";=A1\n\n2.0;NA;"q""";\n'), tmp_path / "out.csv")
    expected = 'n,,x,x,out\n007, a ,"1,5",=A1,7\n2.0,NA,"q""",,2\n'
    assert (tmp_path / "out.csv").read_text() == expected


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table(
        {
            "n": pa.array([1, 2], pa.int8()),
            "money": [Decimal("1.50"), None],
            "list": [[1, 2], None],
            "small": pa.array([0.1, np.nan], pa.float32()),
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "at": pa.array([datetime(2024, 1, 31, 12), None], pa.timestamp("ms", "UTC")),
            "day": [date(2024, 1, 31), None],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    for name in ("out.parquet", "out.csv", "out.jsonl"):
        copy(tmp_path / "in.parquet", tmp_path / name)
    written = pq.read_table(tmp_path / "out.parquet").drop("out")
    assert written.schema == pq.read_table(tmp_path / "in.parquet").schema
    pd.testing.assert_frame_equal(written.to_pandas(), table.to_pandas())
    first = '1,1.50,"[1, 2]",0.1,a,2024-01-31 12:00:00.000Z,2024-01-31,1'
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == first
    objects = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(each["small"], each["list"]) for each in objects] == [(0.1, [1, 2]), (None, None)]


def test_json_lines_keep_their_values(saved, tmp_path):
    lines = [{"n": 1, "x": {"a": [1.5]}, "out": "1"}, {"n": "2", "x": 2**70, "out": None}]
    copy(saved("\n".join(map(json.dumps, lines)), "in.jsonl"), tmp_path / "out.jsonl")
    found = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert found == [{**line, "out.1": int(line["n"])} for line in lines]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_no_file(name, tmp_path):
    with pytest.raises(KeyboardInterrupt), write_table(tmp_path / name) as writer:
        writer.write(writer.encode(RESULTS))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_name_that_promises_another_format(tmp_path):
    with pytest.raises(UsageError, match=r"\.csv, \.tsv"):
        write(tmp_path / "out.xlsx", RESULTS)
