"""The flags that several commands share, and writing a command's result."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from ncfair.cli.terminal import wants_color
from ncfair.data.output import atomic_output
from ncfair.progress import report_progress

if TYPE_CHECKING:
    from ncfair.report.report import Report

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}

RuleFile = Annotated[str, typer.Argument(metavar="FILE", help="The rule file.")]
_DATA = typer.Option(
    "--data",
    metavar="TABLE",
    help="The people: CSV, TSV, Parquet, JSON Lines or xlsx, or - for standard input.",
)
Data = Annotated[str, _DATA]
OptionalData = Annotated[str | None, _DATA]
Output = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="PATH", help="Write here, not to standard output."),
]
Format = Annotated[
    Literal["text", "json", "html", "sarif", "junit"] | None,
    typer.Option(help="By default text, or what the ending of --output stands for."),
]
Budget = Annotated[
    float, typer.Option(metavar="TIMES", help="Let the solver work this many times as hard.")
]
People = Annotated[
    bool, typer.Option(help="Whether the report lists single people, such as the flagged.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table's encoding, if it is not UTF-8.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="MARK", help="What separates cells, if that is in doubt.")
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help='The decimal mark, "." or ",", if in doubt.')
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of an xlsx file.")]
OnInvalid = Annotated[
    Literal["error", "skip"],
    typer.Option(help="Stop at a value outside its type, or drop and count its row."),
]

_ENDINGS = {"json": "json", "html": "html", "htm": "html", "sarif": "sarif", "xml": "junit"}


def write_text(text: str, output: str | None, inputs: Iterable[str]) -> None:
    """A reader that stops listening does not change the exit code."""
    report_progress("", 1)
    with suppress(BrokenPipeError), atomic_output(output, list(inputs)) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def finish(
    report: "Report",
    format: str | None,
    output: str | None,
    inputs: Iterable[str],
    *,
    people: bool = True,
) -> NoReturn:
    """Write the report, and exit with its verdict."""
    from ncfair.report.formats import render

    format = format or _ENDINGS.get((output or "").rpartition(".")[2].lower(), "text")
    color = output is None and wants_color(sys.stdout)
    write_text(render(report, format, color=color, people=people), output, inputs)
    raise typer.Exit(EXIT_CODES[report.status])
