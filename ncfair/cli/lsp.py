"""`ncfair lsp`."""

import click

from ncfair.errors import import_extra


@click.command()
@click.option("--stdio", is_flag=True, expose_value=False, help="Changes nothing; editors add it.")
def command() -> None:
    """Run the language server on standard input and output.

    \b
    Example, in Neovim:
      vim.lsp.start({ name = "ncfair", cmd = { "ncfair", "lsp" } })
    """
    import_extra("pygls", "lsp", "The language server")
    from ncfair.lsp.server import server

    server.start_io()
