"""`ncfair init`."""

import os
import shlex
from dataclasses import asdict

import click

from ncfair.cli import options
from ncfair.data.options import ReadOptions


@click.command()
@options.table(required=True, can_skip=False)
@options.output
def command(table: options.TableFlags, output: str | None) -> None:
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

    options.refuse_replacing(output)
    flags = " ".join(
        f"--{flag} {shlex.quote(value if isinstance(value, str) else ','.join(value))}"
        for flag, value in asdict(table.reading).items()
        if value != getattr(ReadOptions(), flag)
    )
    source = table.source()
    name = os.path.basename(name_of(source.path or "").rstrip("/"))
    text = starter_file(survey(source.open({}, whole=True)), name, flags)
    options.write_text(text, output, source.files)
