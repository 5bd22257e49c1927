"""``widemargin evaluate`` and ``inspect``, which print what there is to say of a model."""

from typing import Annotated

from typer import Option

from widemargin._cli import console
from widemargin._cli.hardware import Device, Where, place
from widemargin._cli.table_options import DataFile, TableOptions, with_reading_flags


@with_reading_flags
def evaluate(
    model_file: console.ModelFile,
    data: DataFile,
    *,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of true answers. Default: as in training."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of weights for the metrics.")
    ] = None,
    as_json: console.AsJson = False,
    device: Where = Device.cpu,
    table: TableOptions,
) -> None:
    """Score a model on DATA, with metrics and a confusion matrix."""
    with console.plain_messages():
        from widemargin._cli.summary import summarise_scores
        from widemargin._workflow.evaluation import evaluate_file
        from widemargin._workflow.model_files import load_model

        model = place(load_model(model_file), device)
        with console.about_file(data):
            facts = evaluate_file(model, data, table, target, weights)
        console.say(console.as_json(facts) if as_json else summarise_scores(facts))


def inspect(model_file: console.ModelFile, as_json: console.AsJson = False) -> None:
    """Show a model's settings, columns and certificate."""
    with console.plain_messages():
        from widemargin._cli.summary import summarise_model
        from widemargin._workflow.facts import describe_model
        from widemargin._workflow.model_files import load_model

        facts = describe_model(load_model(model_file))
        console.say(console.as_json(facts) if as_json else summarise_model(facts))
