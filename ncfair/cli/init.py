"""`ncfair init`."""

import os
import shlex
from dataclasses import asdict

import click

from ncfair.cli import options
from ncfair.data.options import ReadOptions
from ncfair.errors import UsageError


@click.command()
@options.data(required=True)
@options.output
@options.reading(can_skip=False)
def command(data: str, output: str | None, reading: ReadOptions) -> None:
    """Write a first rule file from a table's columns.

    Each column becomes an input with the narrowest type that fits it. Likely protected attributes
    and an audit follow as comments.

    \b
    Example:
      ncfair init --data lending.csv
      ncfair init --data export.xlsx --sheet 2024 --output hiring.rule
    """
    from ncfair.data.readers.detect import name_of
    from ncfair.data.survey import survey
    from ncfair.importers.starter import starter_file

    if output is not None and os.path.isfile(output) and os.path.getsize(output):
        raise UsageError(f"{output} already exists\nhelp: choose another name, or remove it first")
    flags = " ".join(
        f"--{flag} {shlex.quote(value)}"
        for flag, value in asdict(reading).items()
        if value != getattr(ReadOptions(), flag)
    )
    text = starter_file(survey(data, reading), os.path.basename(name_of(data).rstrip("/")), flags)
    options.write_text(text, output, [data])
