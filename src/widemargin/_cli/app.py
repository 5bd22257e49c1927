"""The ``widemargin`` command.

Command modules import NumPy and everything built on it inside their functions, so that ``--help``
answers at once.
"""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from widemargin import __version__
from widemargin._cli.command import Command
from widemargin._cli.evaluate import evaluate
from widemargin._cli.export import export
from widemargin._cli.fit import fit
from widemargin._cli.inspect import inspect
from widemargin._cli.predict import predict

COMMANDS = {command.__name__: command for command in (fit, predict, evaluate, inspect, export)}


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"widemargin {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train and apply support vector machines on tables and LIBSVM files."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    if words and words[0] in COMMANDS:
        # On its own: to parse the options before a command, Typer loads its validation library,
        # which doubles the time that --help takes.
        app.command(cls=Command)(COMMANDS[words[0]])
        app(args=words[1:], prog_name=f"widemargin {words[0]}")
    else:
        app.callback()(_options)
        for command in COMMANDS.values():
            app.command(cls=Command)(command)
        app(args=words, prog_name="widemargin")
