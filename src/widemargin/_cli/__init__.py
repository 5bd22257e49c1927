"""The ``widemargin`` command.

Command modules import NumPy and everything built on it inside their functions, so that ``--help``
answers at once.
"""

from collections.abc import Sequence
from typing import Annotated

import typer

from widemargin import __version__
from widemargin._cli.evaluate import evaluate
from widemargin._cli.export import export
from widemargin._cli.fit import fit
from widemargin._cli.inspect import inspect
from widemargin._cli.predict import predict

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
app.command()(fit)
app.command()(predict)
app.command()(evaluate)
app.command()(inspect)
app.command()(export)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"widemargin {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train and apply support vector machines on tables and LIBSVM files."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    app(args=arguments, prog_name="widemargin")
