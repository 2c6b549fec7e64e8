"""`ncfair eval`."""

import sys
from typing import Annotated

import typer

from ncfair.cli import options
from ncfair.data.options import ReadOptions
from ncfair.wording import printable


def command(
    file: options.RuleFile,
    data: options.Data,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this rule or `let`. May be repeated."),
    ] = None,
    kept: Annotated[bool, typer.Option("--kept", help="Only the rows that `keep` keeps.")] = False,
    clauses: Annotated[
        bool, typer.Option("--clauses", help="Add the line of each rule's deciding clause.")
    ] = False,
    output: options.Output = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    on_invalid: options.OnInvalid = "error",
) -> None:
    """Write the table with a column for each rule.

    Every row is written, in order, and an undecided person gets an empty cell. The result is CSV,
    unless --output ends in .tsv, .jsonl or .parquet.

    \b
    Example:
      ncfair eval lending.rule --data lending.csv
      ncfair eval lending.rule --data lending.csv --kept --clauses --output decided.parquet
    """
    from ncfair.engine.export import export
    from ncfair.engine.loading import load_module

    reading = ReadOptions(
        encoding=encoding, separator=separator, decimal=decimal, sheet=sheet, on_invalid=on_invalid
    )
    module = load_module(file)
    warnings = export(module, data, reading, output, rules=rule or (), kept=kept, clauses=clauses)
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
