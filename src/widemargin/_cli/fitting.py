"""What ``widemargin fit`` does: read, train, validate, and only then write."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from widemargin._cli import console
from widemargin._cli.fit_options import Form, Order, flag_for
from widemargin._cli.hardware import connected
from widemargin._cli.outputs import require_distinct, require_usable_output, save_with_report
from widemargin._cli.recipe import Recipe
from widemargin._formats.storage.model_file import save
from widemargin._support.errors import NotSeparableError
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import quoted
from widemargin._tables.read.options import TableOptions
from widemargin._tables.training_rows import read_training_data
from widemargin._workflow.facts import describe_data, describe_model
from widemargin._workflow.folds import outer_splits, with_order
from widemargin._workflow.report.page import render
from widemargin._workflow.sameness import find_sameness
from widemargin._workflow.training import Trainer
from widemargin._workflow.validation import (
    Validation,
    estimate_for_report,
    scoring_for,
    tune_and_validate,
)

_MOST_LISTED_LINES = 5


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


def run(job: Job, recipe: Recipe, warned: list[str]) -> dict[str, Any]:
    """Return the facts that ``--json`` prints. `warned` gets the warnings as they are shown."""
    require_usable_output(job.output, job.data)
    if job.report:
        require_usable_output(job.report, job.data)
        require_distinct(job.output, job.report)
    with connected(job.scheduler) as client, console.about_file(job.data):
        examples = _read(job, recipe, client)
        if examples.is_kernel:
            recipe = replace(recipe, kernels=[])
        started = time.perf_counter()
        model, validation = _train_and_validate(job, recipe, examples)
        seconds = time.perf_counter() - started
        if finding := find_sameness(model, examples, recipe.seed):
            warnings.warn(f"{finding}. Try {_remedies(model, examples, recipe)}.", stacklevel=1)
        examples.annotate(model)
    data = describe_data(
        examples,
        has_folds=bool(validation or recipe.learns),
        file="standard input" if str(job.data) == "-" else job.data.name,
        target_inferred=job.target is None and examples.origin.target is not None,
        task_inferred=job.task is None and examples.y is not None,
        weights=job.weights,
        groups=job.groups,
    )
    facts = {
        "data": data,
        **describe_model(model),
        "validation": validation and validation.facts,
        "seconds": seconds,
        "warnings": warned,
        "model_file": str(job.output),
        "report_file": job.report and str(job.report),
    }
    if job.report:
        page = render(facts, model, examples, validation)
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
) -> tuple[Any, Validation | None]:
    watch = partial(_watched, is_search=recipe.tunes or recipe.learns)
    trainer = Trainer(recipe.model, recipe.seed, recipe.tunes, watch)
    if examples.y is None:
        return trainer.train(examples, "Training"), None
    scoring = scoring_for(examples, job.scoring, recipe.settings.get("class_weight"))
    if recipe.tunes:
        return tune_and_validate(examples, trainer, scoring, job.folds, job.budget)
    # Before the fit, so that folds that cannot be made cost no time.
    splits = outer_splits(examples, job.folds, recipe.seed) if job.folds else None
    model, is_wanted = trainer.train(examples, "Training"), splits or job.report
    return model, estimate_for_report(examples, trainer, splits, scoring) if is_wanted else None


@contextmanager
def _watched(title: str, examples: Examples, estimator: Any, *, is_search: bool) -> Iterator[None]:
    """Follow a fit with a bar. Its warnings wait for the bar to go, and are worded for flags."""
    try:
        with (
            console.progress_bar(title, is_search=is_search),
            warnings.catch_warnings(record=True) as caught,
        ):
            yield
    except NotSeparableError as error:
        raise ValueError(_why_not_separable(error, examples, estimator)) from error
    for warning in caught:
        warnings.warn(_with_flags(warning.message), warning.category, stacklevel=1)


def _with_flags(warning: Any) -> str:
    """The estimators' remedies for a limit are written for Python."""
    if not hasattr(warning, "limit"):
        return str(warning)
    flag = flag_for(warning.limit)
    return {
        "search": f"the search used its part of the time budget after {warning.tried} settings, "
        "and the model has the best of those. Raise --time-budget to search further.",
        "learning": f"learning stopped at {flag}, and the model has the best kernel so far. "
        "Raise it to learn further.",
        "solver": f"the solver stopped at {flag}, before the optimum. The certificate says how "
        "far it got.",
    }[warning.stage]


def _why_not_separable(error: NotSeparableError, examples: Examples, estimator: Any) -> str:
    """Restate the proof with the file's lines and class names, and the command's flags."""
    sides = [examples.lines[weights > 0] for weights in error.weights]
    first, second = (_average_of(side.tolist(), side.name or "line") for side in sides)
    if examples.class_names is None:
        low, high = error.weights @ examples.targets
        return (
            f"--C inf allows no error over --epsilon {estimator.epsilon:g}, but {first} and "
            f"{second} are the same point under this kernel, with targets {high - low:g} apart. "
            f"Use a finite --C, another --kernel, or an --epsilon of at least {(high - low) / 2:g}."
        )
    codes = examples.codes[error.weights.argmax(axis=1)]
    one, other = (quoted(examples.class_names[code]) for code in codes)
    # Two single rows that coincide are most likely copies, which no kernel tells apart.
    is_pair = all(len(side) == 1 for side in sides)
    remedy = "check these lines" if is_pair else "try another --kernel"
    return (
        f"--C inf allows no errors, but the classes are not separable: {first} (class {one}) and "
        f"{second} (class {other}) are the same point under this kernel. "
        f"Use a finite --C, or {remedy}."
    )


def _average_of(lines: list[int], unit: str) -> str:
    if len(lines) == 1:
        return f"{unit} {lines[0]}"
    shown = ", ".join(map(str, lines[:_MOST_LISTED_LINES]))
    more = len(lines) - _MOST_LISTED_LINES
    return f"an average of {unit}s {shown}" + f" and {more:,} more" * (more > 0)


def _remedies(model: Any, examples: Examples, recipe: Recipe) -> str:
    """Return what to try on a model that gives its rows one answer."""
    if model.certificate_.status in ("max_iter", "max_time"):
        return "letting the solver finish"
    remedies = []
    if examples.class_names is not None and recipe.settings.get("class_weight") != "balanced":
        sizes = np.bincount(examples.codes, examples.weights)
        remedies += ["--class-weight balanced"] * int(sizes.min() < sizes.max())
    if "epsilon" in recipe.settings:
        remedies.append("a smaller --epsilon")
    if not (recipe.tunes or recipe.learns):
        takes_cost = recipe.form is not Form.nu or examples.class_names is None
        remedies.append("a larger --C" if takes_cost else "another --nu")
        remedies += ["--tune"] * (recipe.form is Form.c)
    return ", or ".join(remedies or ["another --kernel, or columns that say more of the target"])
