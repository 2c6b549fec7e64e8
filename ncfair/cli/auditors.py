"""`ncfair auditors`."""

from typing import Annotated

import typer

from ncfair.cli import options
from ncfair.data.options import ReadOptions
from ncfair.data.output import refuse_overwriting


def command(
    file: options.RuleFile,
    data: options.Data,
    feedback: Annotated[
        str,
        typer.Option(metavar="TABLE", help="Answers: auditor, the key, and outcome or flag."),
    ],
    key: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of both tables; by default, the `key`."),
    ] = None,
    audit: Annotated[
        str | None, typer.Option(metavar="NAME", help="The audit whose system is the benchmark.")
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(metavar="DISTANCE", help="The distance that a flag stands for.")
    ] = None,
    format: options.Format = None,
    output: options.Output = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    on_invalid: options.OnInvalid = "error",
) -> None:
    """Tell from their feedback which auditors are fair.

    Exits with 0 if all are fair, 1 if any is biased, and otherwise 3.

    \b
    Example:
      ncfair auditors crowd.rule --data compas.csv --feedback answers.csv --key id
    """
    from ncfair.engine.auditors import assess_auditors
    from ncfair.engine.loading import load_module

    reading = ReadOptions(
        encoding=encoding, separator=separator, decimal=decimal, sheet=sheet, on_invalid=on_invalid
    )
    module = load_module(file)
    inputs = [*(source.path for source in module.sources), data, feedback]
    if output is not None:
        refuse_overwriting(output, inputs)
    report = assess_auditors(
        module, data, feedback, reading, key=key, audit_name=audit, epsilon=epsilon
    )
    options.finish(report, format, output, inputs)
