"""What ``widemargin fit`` does: read, train, validate, and only then write."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from widemargin._cli import console
from widemargin._cli.facts import describe_model
from widemargin._cli.fit_options import Form, Order
from widemargin._cli.forward import with_order
from widemargin._cli.outputs import require_distinct, require_usable_output, save_with_report
from widemargin._cli.recipe import Recipe
from widemargin._cli.report import report_page
from widemargin._cli.sameness import warn_of_sameness
from widemargin._cli.scheduler import connected
from widemargin._cli.training import train
from widemargin._cli.tuning import tune
from widemargin._cli.validation import Validation, outer_splits, scoring_for, validate
from widemargin._formats.storage.model_file import save
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.read.options import TableOptions
from widemargin._tables.training_rows import read_training_data


@dataclass(frozen=True, kw_only=True)
class Job:
    data: Path
    table: TableOptions
    is_precomputed: bool  # said by the user
    for_features: list[str]  # the flags that contradict a precomputed kernel
    target: str | None
    task: str | None
    weights: str | None
    groups: str | None
    folds: int | None
    order: Order | None
    scoring: str | None
    budget: float
    output: Path
    report: Path | None
    scheduler: str | None


def run(job: Job, recipe: Recipe) -> dict[str, Any]:
    """Return the facts that ``--json`` prints."""
    require_usable_output(job.output, job.data)
    if job.report:
        require_usable_output(job.report, job.data)
        require_distinct(job.output, job.report)
    with (
        console.noted_warnings() as noted,
        connected(job.scheduler) as client,
        console.about_file(job.data),
    ):
        examples = _read(job, recipe, client)
        if examples.is_kernel:
            recipe = replace(recipe, kernels=[])
        started = time.perf_counter()
        model, validation = _train_and_validate(job, recipe, examples)
        seconds = time.perf_counter() - started
        warn_of_sameness(model, examples, recipe)
        examples.annotate(model)
    facts = {
        "data": _describe_data(job, examples, has_folds=bool(validation or recipe.learns)),
        **describe_model(model),
        "validation": validation and validation.facts,
        "seconds": seconds,
        "warnings": noted,
        "model_file": str(job.output),
        "report_file": job.report and str(job.report),
    }
    if job.report:
        page = report_page(facts, model, examples, validation)
        save_with_report(model, job.output, page, job.report)
    else:
        save(model, job.output)
    return facts


def _read(job: Job, recipe: Recipe, client: Any) -> Examples:
    # A search spreads its folds instead, and every worker gets all the rows.
    if client and not recipe.tunes:
        from widemargin._tables.sharded_examples import read_sharded

        task = "none" if recipe.form is Form.one_class else job.task
        roles = {"target": job.target, "weights": job.weights}
        return read_sharded(client, job.data, job.table, roles, task)
    data = read_training_data(
        job.data,
        job.table,
        job.target,
        job.task,
        has_target=recipe.form is not Form.one_class,
        as_strings=recipe.takes_strings,
        as_kernel=job.is_precomputed,
        weights=job.weights,
        groups=job.groups,
    )
    if data.is_kernel and job.for_features:
        raise ValueError(
            f"the file holds a precomputed kernel, and {job.for_features[0]} needs features. Leave "
            "it out or, to take the kernel's values as features, remove each line's item 0."
        )
    return with_order(data.checked(task_given=job.task is not None), job.order)


def _train_and_validate(
    job: Job, recipe: Recipe, examples: Examples
) -> tuple[TableModel, Validation | None]:
    if examples.y is None:
        return train(examples, recipe, "Training"), None
    scoring = scoring_for(examples, job.scoring, recipe.settings.get("class_weight"))
    if recipe.tunes:
        return tune(examples, recipe, scoring, job.folds, job.budget)

    def validated(splits: list[Any]) -> Validation:
        def in_fold(part: Examples, number: int) -> TableModel:
            return train(part, recipe, f"Validating: fold {number + 1:,} of {len(splits):,}")

        return validate(examples, splits, in_fold, scoring, is_tuned=False)

    # Before the fit, so that folds that cannot be made cost no time.
    splits = outer_splits(examples, job.folds, recipe.seed) if job.folds else None
    model = train(examples, recipe, "Training")
    if splits:
        return model, validated(splits)
    if job.report:
        try:
            return model, validated(outer_splits(examples, None, recipe.seed))
        except ValueError as error:
            console.warn(f"the report has no validation: {error}")
    return model, None


def _describe_data(job: Job, examples: Examples, *, has_folds: bool) -> dict[str, Any]:
    order = Order.shuffled if examples.times is None else Order.ordered
    return {
        "file": "standard input" if str(job.data) == "-" else job.data.name,
        "format": examples.format,
        "rows": len(examples),
        "notes": examples.notes,
        "target_inferred": job.target is None and examples.origin.target is not None,
        "task_inferred": job.task is None and examples.y is not None,
        "weights": job.weights,
        "groups": job.groups,
        "folds": order.value if has_folds else None,
        "time_column": examples.time_column if has_folds else None,
    }
