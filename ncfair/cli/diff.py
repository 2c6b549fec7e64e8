"""`ncfair diff`."""

from typing import Annotated

import typer

from ncfair.cli import options
from ncfair.data.options import ReadOptions
from ncfair.data.output import refuse_overwriting


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The rule file as it was.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The rule file as it is to be.")],
    data: options.OptionalData = None,
    format: options.Format = None,
    output: options.Output = None,
    budget: options.Budget = 1,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    on_invalid: options.OnInvalid = "error",
) -> None:
    """Prove two versions of a rule file equal, or show for whom they differ.

    The exit code is 0 if they treat everyone alike, 1 if they differ and 3 if that was not settled.
    With --data it counts who wins and who loses, by protected group.

    \b
    Example:
      ncfair diff lending-2024.rule lending.rule
      ncfair diff lending-2024.rule lending.rule --data lending.csv
    """
    from ncfair.engine.diff import diff
    from ncfair.engine.loading import load_module

    reading = ReadOptions(
        encoding=encoding, separator=separator, decimal=decimal, sheet=sheet, on_invalid=on_invalid
    )
    modules = load_module(old), load_module(new)
    inputs = [source.path for module in modules for source in module.sources]
    inputs += [data] if data else []
    if output:
        refuse_overwriting(output, inputs)
    options.finish(diff(*modules, data, reading, budget=budget), format, output, inputs)
