"""An audit of a PostgreSQL table, and importing a decision table."""

from __future__ import annotations

import csv
import shutil
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from xml.sax.saxutils import escape

from benchmarks.harness import NCFAIR, SCRATCH, Comparison, Skipped, run_command

RULE = """input sex: {"F", "M"} input race: text input age: int input score: real input hired: bool
protected sex protected race
audit a { system = hired favorable = true where = age >= 18 qualified = score > 0.3
  require impact_ratio() require equal_opportunity(delta = 0.1) }"""
TABLE = """CREATE UNLOGGED TABLE people AS SELECT n AS id, (ARRAY['F', 'M'])[1 + n % 2] AS sex,
  'race ' || n % 7 AS race, 18 + n % 53 AS age, random() AS score, random() < 0.4 AS hired
  FROM generate_series(1, 10000000) AS n"""
FETCH = """import sys
from adbc_driver_postgresql import dbapi
with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    cursor.execute("SELECT sex, race, age, score, hired FROM people")
    assert sum(len(batch) for batch in cursor.fetch_record_batch()) == 10_000_000"""


def database() -> Iterator[Comparison]:
    import psycopg

    from tests.postgres import running_server

    if not (shutil.which("pg_ctl") or Path("/usr/lib/postgresql").is_dir()):
        raise Skipped("PostgreSQL is not installed")
    (file := SCRATCH / "database.rule").write_text(RULE)
    with running_server() as server:
        with psycopg.connect(server.url) as connection:
            connection.execute(TABLE)
        ours = run_command([*NCFAIR, "check", file, "--data", server.url, "--table", "people"], 3)
        peer = run_command([sys.executable, "-c", FETCH, server.url], 3)
    task = "An audit of 10M rows in PostgreSQL"
    yield Comparison(task, ours.seconds, "only fetching them", peer.seconds, "within", 1.5)
    yield Comparison(task, ours.megabytes, "the limit", 500, "within", 1, "MB")


def write_tables(sheet: Path, model: Path) -> None:
    bands = ["< 100", *(f"[{100 * n}..{100 * n + 100})" for n in range(1, 9)), ">= 900"]
    rows = [[*cells, str(at % 7)] for at, cells in enumerate(product(bands, repeat=4))]
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([[*"abcd", "result"], *rows])
    inputs = (f"<input><inputExpression><text>{x}</text></inputExpression></input>" for x in "abcd")
    tags = [*["inputEntry"] * 4, "outputEntry"]
    rules = (
        "".join(
            f"<{x}><text>{escape(cell)}</text></{x}>" for x, cell in zip(tags, row, strict=True)
        )
        for row in rows
    )
    model.write_text(
        '<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/"><decision name="result">'
        f"<decisionTable>{''.join(inputs)}<output/>{''.join(f'<rule>{x}</rule>' for x in rules)}"
        "</decisionTable></decision></definitions>"
    )


def importing() -> Iterator[Comparison]:
    sources, rule = [SCRATCH / "table.csv", SCRATCH / "table.dmn"], SCRATCH / "imported.rule"
    write_tables(*sources)
    for source, kind in zip(sources, ("a sheet", "DMN"), strict=True):
        first = run_command(
            ["sh", "-c", '"$0" import "$1" > "$2"', *NCFAIR, source, rule], 3
        ).seconds
        check = run_command([*NCFAIR, "check", rule], 3).seconds
        task = f"Importing and checking 10,000 rows of {kind}"
        yield Comparison(task, first + check, "checking alone", check, "within", 2)


def run() -> Iterator[Comparison]:
    SCRATCH.mkdir(exist_ok=True)
    yield from importing()
    yield from database()
