"""The `ncfair` command: choosing a subcommand, and turning every ending into an exit code."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from ncfair.cli.terminal import progress_bar, show_error
from ncfair.errors import Error
from ncfair.version import __version__

COMMANDS = ("check", "eval", "explain", "diff", "auditors", "init", "fmt", "lsp", "datasets")

WRONG, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ncfair {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Prove a rule about people sound, and hold a system against it.

    \b
    Example:
      ncfair init --data people.csv > people.rule
      ncfair check people.rule --data people.csv

    \b
    Exit codes:
      0  everything asked for was checked and holds
      1  a check failed
      2  the rule file, table or call is wrong
      3  nothing failed, but something is inconclusive or skipped
    """


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_overview)
    for name in names:
        app.command(name)(import_module(f"ncfair.cli.{name}").command)
    return app


def run(arguments: Sequence[str]) -> int:
    # Building only the command that was asked for keeps the start quick.
    names = [name for name in arguments[:1] if name in COMMANDS] or COMMANDS
    try:
        with progress_bar():
            typer.main.get_command(application(names)).main(list(arguments), prog_name="ncfair")
        return 0
    except SystemExit as ending:
        # Typer ends with 1 when the pipe closes, which would read as a failed check.
        if isinstance(ending.__context__, BrokenPipeError):
            return PIPE_CLOSED
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Error as error:
        show_error(str(error))
    except MemoryError:
        show_error("there is not enough memory for this")
    except Exception as error:
        # Python's own exit code for a crash is 1, which would read as a failed check.
        if os.environ.get("NCFAIR_TRACEBACK"):
            raise
        show_error(
            f"ncfair has a fault, and gives no verdict: {type(error).__name__}: {error}\n"
            "help: set NCFAIR_TRACEBACK=1 to see where, and please report it"
        )
    return WRONG


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))
