"""``widemargin predict``, ``evaluate`` and ``inspect``, which use a model that has been saved."""

import sys
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Option

from widemargin._cli import console
from widemargin._cli.console import AsJson, ModelFile, about_file, as_json, plain_messages, say
from widemargin._cli.hardware import Device, Scheduler, Where, connected, place
from widemargin._cli.table_options import DataFile, with_table_flags
from widemargin._tables.read.options import TableOptions


@with_table_flags
def predict(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT.csv", help="Default: standard output."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        Option("--id", metavar="COLUMN", help="Copy this column to the output. Repeatable."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    json: AsJson = False,
    device: Where = Device.cpu,
    scheduler: Scheduler = None,
    table: TableOptions,
) -> None:
    """Predict each row of DATA, and write a CSV file. DATA needs no target."""
    if scheduler is not None and device is Device.cuda:
        console.refuse("scheduler", "a cluster predicts on its workers' CPUs")
    with plain_messages():
        from widemargin._cli.outputs import require_usable_output, require_usable_stdout
        from widemargin._support.atomic import atomic_output
        from widemargin._tables.new_rows import read_chunks
        from widemargin._tables.write import write_csv, write_json
        from widemargin._workflow.model_files import load_model
        from widemargin._workflow.predictions import Predictor

        output = None if str(output) == "-" else output
        if output is None:
            require_usable_stdout(model_file, data)
        else:
            require_usable_output(output, model_file, data)
        model = place(load_model(model_file), device)
        predictor = Predictor(model, proba=proba)
        with connected(scheduler) as client, about_file(data):
            results = predictor.results(read_chunks(model, data, table, carry=ids or ()), client)
            # Before the output is opened, which would give its own name to an OSError.
            results = chain([next(results)], results)
            with (
                nullcontext(sys.stdout.buffer) if output is None else atomic_output(output) as file
            ):
                (write_json if json else write_csv)(results, file)
                file.flush()
        if score := predictor.score():
            say(score, err=True)


@with_table_flags
def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of true answers. Default: as in training."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of weights for the metrics.")
    ] = None,
    json: AsJson = False,
    device: Where = Device.cpu,
    table: TableOptions,
) -> None:
    """Score a model on DATA, with metrics and a confusion matrix."""
    with plain_messages():
        from widemargin._cli.summary import summarise_scores
        from widemargin._workflow.evaluation import evaluate_file
        from widemargin._workflow.model_files import load_model

        model = place(load_model(model_file), device)
        with about_file(data):
            facts = evaluate_file(model, data, table, target, weights)
        say(as_json(facts) if json else summarise_scores(facts))


def inspect(model_file: ModelFile, json: AsJson = False) -> None:
    """Show a model's settings, columns and certificate."""
    with plain_messages():
        from widemargin._cli.summary import summarise_model
        from widemargin._workflow.facts import describe_model
        from widemargin._workflow.model_files import load_model

        facts = describe_model(load_model(model_file))
        say(as_json(facts) if json else summarise_model(facts))
