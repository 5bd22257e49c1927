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
    decision: Annotated[
        bool, Option("--decision", help="Add the decision value, to rank the rows by.")
    ] = False,
    threshold: Annotated[
        str | None,
        Option(
            metavar="T",
            help="Predict the second of two classes, or an inlier, from this decision value up. "
            "With a percent sign, as in 30%, it is that class's probability.",
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        Option(
            metavar="LEVEL",
            help="Add an interval that holds this share of the targets, such as 0.9. For a "
            "regression that was validated or tuned.",
        ),
    ] = None,
    explain: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Add the N columns that moved each prediction most."),
    ] = None,
    background: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Typical rows for --explain to compare with. Default: rows that the model holds.",
        ),
    ] = None,
    json: AsJson = False,
    device: Where = Device.cpu,
    scheduler: Scheduler = None,
    table: TableOptions,
) -> None:
    """Predict each row of DATA, and write a CSV file. DATA needs no target."""
    if scheduler is not None and device is Device.cuda:
        console.refuse("scheduler", "a cluster predicts on its workers' CPUs")
    if background is not None and explain is None:
        console.refuse("background", "it needs --explain")
    with plain_messages():
        from widemargin._cli.outputs import require_usable_output, require_usable_stdout
        from widemargin._support.atomic import atomic_output
        from widemargin._tables.new_rows import read_chunks
        from widemargin._tables.write import write_csv, write_json
        from widemargin._workflow.answers import Threshold, Wanted, read_background
        from widemargin._workflow.model_files import load_model
        from widemargin._workflow.predictions import Predictor

        cut = None if threshold is None else Threshold.parse(threshold)
        output = None if str(output) == "-" else output
        inputs = model_file, data, *filter(None, [background])
        if output is None:
            require_usable_stdout(*inputs)
        else:
            require_usable_output(output, *inputs)
        model, typical = place(load_model(model_file), device), None
        if background is not None:
            with about_file(background):
                typical = read_background(model, background, table)
        predictor = Predictor(model, Wanted(proba, decision, cut, confidence, explain, typical))
        with connected(scheduler) as client, about_file(data):
            results = predictor.results(read_chunks(model, data, table, carry=ids or ()), client)
            # Before the output is opened, which would give its own name to an OSError.
            results = chain([next(results)], results)
            with (
                nullcontext(sys.stdout.buffer) if output is None else atomic_output(output) as file
            ):
                (write_json if json else write_csv)(results, file)
                file.flush()
        for line in filter(None, (predictor.rule, predictor.score())):
            say(line, err=True)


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
    """Score a model on DATA, with metrics, a confusion matrix and curves."""
    with plain_messages():
        from widemargin._cli.summary import summarise_scores
        from widemargin._workflow.evaluation import evaluate_file
        from widemargin._workflow.model_files import load_model

        model = place(load_model(model_file), device)
        with about_file(data):
            facts = evaluate_file(model, data, table, target, weights)
        say(as_json(facts) if json else summarise_scores(facts))


def inspect(model_file: ModelFile, json: AsJson = False) -> None:
    """Show a model's settings and certificate, and the columns that matter to it."""
    with plain_messages():
        from widemargin._cli.summary import summarise_model
        from widemargin._explain.importances import importances
        from widemargin._workflow.facts import describe_model
        from widemargin._workflow.model_files import load_model

        model = load_model(model_file)
        facts = describe_model(model) | {"importances": importances(model)}
        say(as_json(facts) if json else summarise_model(facts))
