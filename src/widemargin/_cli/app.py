"""The ``widemargin`` command.

Command modules import NumPy and everything built on it inside their functions, so that ``--help``
answers at once.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from widemargin import __version__
from widemargin._cli.compress import compress
from widemargin._cli.export import export
from widemargin._cli.fit import fit
from widemargin._cli.predict import evaluate, inspect, predict

COMMANDS = {
    command.__name__: command for command in (fit, predict, evaluate, inspect, compress, export)
}


class Command(TyperCommand):
    """Typer keeps an option's last value, so `--target a --target b` would make `a` a feature."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)  # parsing uses them up
        rest = super().parse_args(ctx, args)
        _, _, given = self.make_parser(ctx).parse_args(list(words))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                self._require_one_value(option, ctx, words)
        return rest

    def _require_one_value(self, option: Any, ctx: Any, words: list[str]) -> None:
        # The parser tells only the last value, so it is asked after each word in turn.
        parser = self.make_parser(self.context_class(self, resilient_parsing=True))
        states = (parser.parse_args(words[: end + 1])[0] for end in range(len(words)))
        first, *later = dict.fromkeys(one[option.name] for one in states if option.name in one)
        for other in later:
            if option.process_value(ctx, other) != option.process_value(ctx, first):
                both = " and ".join(option.opts + option.secondary_opts)
                both = both if option.is_flag else f"{first!r} and {other!r}"
                raise typer.BadParameter(f"it takes one value, and got both {both}", ctx, option)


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
