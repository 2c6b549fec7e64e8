"""`ncfair lsp`."""

from typing import Annotated

import typer

from ncfair.errors import import_extra


def command(
    stdio: Annotated[
        bool, typer.Option("--stdio", help="Accepted, as many editors add it. It changes nothing.")
    ] = False,
) -> None:
    """Serve an editor over standard input and output, by the Language Server Protocol.

    \b
    Example, in Neovim:
      vim.lsp.start({ name = "ncfair", cmd = { "ncfair", "lsp" } })
    """
    import_extra("pygls", "lsp", "The language server")
    from ncfair.lsp.server import server

    server.start_io()
