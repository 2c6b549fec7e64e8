import sqlite3
import threading
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from adbc_driver_postgresql import dbapi

import ncfair
from tests.command import ncfair as command
from tests.postgres import PASSWORD, running_server

TEXT = """input sex: optional {"F", "M"} input pay: real input day: date
input hired: bool protected sex
rule late: bool { when day > 2024-01-01 and pay > 10.1 -> true otherwise -> false }
audit a { system = hired auditor = late favorable = true
  require impact_ratio() require noncomparative(epsilon = 1) }"""
ROWS = [
    ("F", "10.10", "2024-03-01", False),
    ("M", "10.11", "2024-03-01", True),
    (None, "7", "2023-03-01", True),
    ("F", "99", "2025-01-01", True),
]
EXPECTED = ncfair.compile(TEXT).check(pd.DataFrame(ROWS, columns=["sex", "pay", "day", "hired"]))


def fill(connection):
    connection.execute('DROP TABLE IF EXISTS "Our People"')
    connection.execute(
        'CREATE TABLE "Our People" ("Sex" TEXT, pay NUMERIC(9, 2), day DATE, hired BOOLEAN, '
        "other TEXT)"
    )
    values = ", ".join(str((*row, "x")).replace("None", "NULL") for row in ROWS)
    connection.execute(f'INSERT INTO "Our People" VALUES {values}')
    connection.commit()


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def address(request, tmp_path):
    engine = request.param
    place = (
        request.getfixturevalue("postgres") if engine == "postgres" else str(tmp_path / "people.db")
    )
    connect = {"sqlite": sqlite3.connect, "duckdb": duckdb.connect, "postgres": psycopg.connect}[
        engine
    ]
    with closing(connect(place)) as connection:
        fill(connection)
    return place


@pytest.mark.parametrize("how", [{"table": "Our People"}, {"query": 'SELECT * FROM "Our People";'}])
def test_a_database_gives_the_report_of_the_same_rows(address, how):
    program = ncfair.compile(TEXT)
    report = program.check(address, **how)
    assert report.checks == EXPECTED.checks and len(report.flagged) == 1
    assert list(program.evaluate(address, "late", **how)) == [False, True, False, True]
    assert PASSWORD not in report.to_json() + report.to_html() + str(report)


def test_every_command_reads_one(address, saved):
    file, data = saved(TEXT, "a.rule"), ["--data", address, "--table", "Our People"]
    for arguments, code in (
        (["check", file, "--investigate"], 1),
        (["eval", file, "--rule", "late"], 0),
        (["init"], 0),
        (["diff", file, file], 0),
        (["explain", file, "--row", 1], 0),
    ):
        result = command(*arguments, *data)
        assert result.returncode == code, result.stderr
        assert PASSWORD not in result.stdout + result.stderr


def test_nothing_is_written(address):
    program = ncfair.compile(TEXT)
    for query in (
        'DELETE FROM "Our People" RETURNING *',
        'SELECT * FROM "Our People"; COMMIT; DELETE FROM "Our People"',
    ):
        with pytest.raises(ncfair.Error):
            program.check(address, query=query)
    assert program.check(address, table="Our People").data.rows_read == len(ROWS)


def test_a_wrong_table_or_password_is_named_without_the_password(postgres):
    for address in (postgres, postgres.replace(PASSWORD, f"not-{PASSWORD}")):
        with pytest.raises(ncfair.Error) as error:
            ncfair.compile(TEXT).check(address, table="nobody")
        assert PASSWORD not in str(error.value)


def test_a_connection_of_the_callers(postgres):
    with closing(psycopg.connect(postgres)) as connection:
        fill(connection)
    with dbapi.connect(postgres) as connection:
        assert ncfair.compile(TEXT).check(connection, table="Our People").checks == EXPECTED.checks


def test_a_server_that_stops_in_the_middle_gives_no_verdict():
    text = (
        "input n: int let m = model(n) let even = floor(n / 2) * 2 == n protected even audit a { "
        "system = m > 0 favorable = true require impact_ratio() }"
    )
    with running_server() as server:
        first = threading.Lock()

        def model(n):
            if len(n) > 5000 and first.acquire(blocking=False):
                server.stop()
            return np.ones(len(n))

        with pytest.raises(ncfair.DataError):
            ncfair.compile(text, models={"m": model}).check(
                server.url, query="SELECT generate_series(1, 200000000) AS n"
            )
