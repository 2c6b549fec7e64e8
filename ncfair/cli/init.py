"""`ncfair init`."""

import os
import shlex
from dataclasses import asdict

from ncfair.cli import options
from ncfair.data.options import ReadOptions
from ncfair.errors import UsageError


def command(
    data: options.Data,
    output: options.Output = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Write a first rule file from a table's columns.

    Each column becomes an input with the narrowest type that fits it. Likely protected attributes
    and an audit follow as comments.

    \b
    Example:
      ncfair init --data lending.csv
      ncfair init --data export.xlsx --sheet 2024 --output hiring.rule
    """
    from ncfair.data.files import name_of
    from ncfair.data.starter import starter_file
    from ncfair.data.survey import survey

    if output is not None and os.path.isfile(output) and os.path.getsize(output):
        raise UsageError(f"{output} already exists\nhelp: choose another name, or remove it first")
    reading = ReadOptions(encoding=encoding, separator=separator, decimal=decimal, sheet=sheet)
    flags = " ".join(
        f"--{flag} {shlex.quote(value)}"
        for flag, value in asdict(reading).items()
        if value != getattr(ReadOptions(), flag)
    )
    text = starter_file(survey(data, reading), os.path.basename(name_of(data).rstrip("/")), flags)
    options.write_text(text, output, [data])
