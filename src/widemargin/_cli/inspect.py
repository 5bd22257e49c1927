"""``widemargin inspect``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from widemargin._cli import console


def inspect(
    model_file: Annotated[
        Path, Argument(metavar="MODEL", help="A file written by fit, or by widemargin.save.")
    ],
    as_json: console.AsJson = False,
) -> None:
    """Show a model's settings, columns and certificate."""
    with console.plain_messages():
        from widemargin._cli.facts import describe_model
        from widemargin._cli.summary import summarise_model
        from widemargin._storage import load

        facts = describe_model(load(model_file))
        console.say(console.as_json(facts) if as_json else summarise_model(facts))
