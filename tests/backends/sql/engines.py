"""SQL run on real engines, and held to the interpreter."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal

import duckdb
import psycopg
import pytest

from ncfair.backends.sql.export import to_sql
from ncfair.ir.interpreter import Interpreter
from ncfair.ir.types import Kind, from_days

TYPES = {Kind.BOOL: "BOOLEAN", Kind.INT: "INTEGER", Kind.REAL: "FLOAT8", Kind.DATE: "DATE"}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def fill(self, columns, rows):
        """`columns` has each one's SQL type by its name."""
        names = ", ".join('"{}" {}'.format(x.replace('"', '""'), y) for x, y in columns.items())
        self.connection.execute("DROP TABLE IF EXISTS people")
        self.connection.execute(f"CREATE TEMP TABLE people (place INTEGER, {names})")
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * (len(columns) + 1))
        for place, row in enumerate(rows):
            self.connection.execute(f"INSERT INTO people VALUES ({marks})", [place, *row])

    def select(self, module, node):
        sql = to_sql(module, node, self.dialect).sql
        return [
            x
            for (x,) in self.connection.execute(
                f"SELECT {sql} FROM people ORDER BY place"
            ).fetchall()
        ]

    def assert_agrees(self, module, people, nodes):
        columns = {x.column: TYPES.get(x.type.kind, "TEXT") for x in module.inputs}
        inputs = list(enumerate(module.inputs))
        self.fill(columns, [[_stored(person[at], x.type) for at, x in inputs] for person in people])
        expected = list(map(Interpreter(module.graph, nodes), people))
        for node in nodes:
            wanted = [_stored(each[node], module.graph.type(node)) for each in expected]
            is_real = module.graph.type(node).kind is Kind.REAL
            found = [
                float(x) if isinstance(x, Decimal) else str(x) if isinstance(x, date) else x
                for x in self.select(module, node)
            ]
            assert found == (pytest.approx(wanted, abs=1e-9) if is_real else wanted), to_sql(
                module, node, self.dialect
            ).sql


def _stored(value, type):
    if value is None or type.kind not in (Kind.REAL, Kind.DATE):
        return value
    return float(value) if type.kind is Kind.REAL else from_days(value).isoformat()


@contextmanager
def database(dialect, request):
    connect = {
        "sqlite": lambda: sqlite3.connect(":memory:"),
        "duckdb": duckdb.connect,
        "postgres": lambda: psycopg.connect(request.getfixturevalue("postgres"), autocommit=True),
    }[dialect]
    with closing(connect()) as connection:
        if dialect == "postgres":
            connection.execute("SET jit = off")
        yield Database(dialect, connection)
