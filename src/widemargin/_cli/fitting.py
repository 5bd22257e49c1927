"""What ``widemargin fit`` does: read, train, validate, and only then write."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin._cli import console
from widemargin._cli.fit_options import DEFAULT_BUDGET, FitOptions, Form
from widemargin._cli.hardware import connected
from widemargin._cli.outputs import require_distinct, require_usable_output, save_with_report
from widemargin._cli.recipe import Recipe
from widemargin._formats.storage.model_file import save
from widemargin._support.errors import NotSeparableError
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import quoted
from widemargin._tables.read.source import is_parquet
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


def run(recipe: Recipe, warned: list[str]) -> dict[str, Any]:
    """Return the facts that ``--json`` prints. `warned` gets the warnings as they are shown."""
    options = recipe.options
    require_usable_output(options.output, options.data)
    if options.report:
        require_usable_output(options.report, options.data)
        require_distinct(options.output, options.report)
    with connected(options.scheduler) as client, console.about_file(options.data):
        examples = _read(recipe, client)
        if examples.is_kernel:
            recipe = replace(recipe, kernels=[])
        started = time.perf_counter()
        model, validation = _train_and_validate(recipe, examples)
        seconds = time.perf_counter() - started
        if finding := find_sameness(model, examples, options.seed):
            warnings.warn(f"{finding}. Try {_remedies(model, examples, options)}.", stacklevel=1)
        examples.annotate(model)
        model._validated_errors = validation and validation.outcomes.errors()
    data = describe_data(
        examples,
        has_folds=bool(validation or options.learn_kernel or options.auto),
        file="standard input" if str(options.data) == "-" else options.data.name,
        target_inferred=options.target is None and examples.origin.target is not None,
        task_inferred=options.task is None and examples.y is not None,
        weights=options.weights,
        groups=options.groups,
    )
    facts = {
        "data": data,
        **describe_model(model),
        "validation": validation and validation.facts,
        "seconds": seconds,
        "warnings": warned,
        "model_file": str(options.output),
        "report_file": options.report and str(options.report),
    }
    if options.report:
        page = render(facts, model, examples, validation)
        save_with_report(model, options.output, page, options.report)
    else:
        save(model, options.output)
    return facts


def _streams(recipe: Recipe) -> bool:
    """Whether the rows can stay out of memory. Folds would need them there."""
    options = recipe.options
    if not options.centres or options.cv or options.report or recipe.takes_strings:
        return False
    return options.data.is_dir() or (options.data.is_file() and is_parquet(options.data))


def _read(recipe: Recipe, client: Any) -> Examples:
    options = recipe.options
    task = options.task and options.task.value
    # A search spreads its folds instead, and every worker gets all the rows.
    if (client and not options.tune) or _streams(recipe):
        from widemargin._tables.sharded_examples import read_sharded

        task = "none" if options.form is Form.one_class else task
        roles = {"target": options.target, "weights": options.weights}
        # The system's folder for temporary files may itself lie in memory.
        is_plain = options.output.is_file() or not options.output.exists()
        spool = options.output.absolute().parent if is_plain else None
        return read_sharded(client, options.data, options.table, roles, task, spool)
    data = read_training_data(
        options.data,
        options.table,
        options.target,
        task,
        has_target=options.form is not Form.one_class,
        as_strings=recipe.takes_strings,
        as_kernel=options.is_precomputed,
        weights=options.weights,
        groups=options.groups,
    )
    if data.is_kernel and (flags := options.for_features()):
        raise ValueError(
            f"the file holds a precomputed kernel, and {flags[0]} needs features. Leave "
            "it out or, to take the kernel's values as features, remove each line's item 0."
        )
    return with_order(data.checked(task_given=options.task is not None), options.folds)


def _train_and_validate(recipe: Recipe, examples: Examples) -> tuple[Any, Validation | None]:
    options = recipe.options
    watch = partial(_watched, is_search=options.tune or options.learn_kernel or options.auto)
    trainer = Trainer(recipe.model, options.seed, options.tune, watch)
    if examples.y is None:
        return trainer.train(examples, "Training"), None
    scoring = scoring_for(examples, options.scoring, recipe.settings.get("class_weight"))
    if options.tune:
        budget = options.time_budget or DEFAULT_BUDGET
        return tune_and_validate(examples, trainer, scoring, options.cv, budget)
    # Before the fit, so that folds that cannot be made cost no time.
    splits = outer_splits(examples, options.cv, options.seed) if options.cv else None
    model, owner = trainer.train(examples, "Training"), "report" if options.report else "fit"
    if not (splits or options.report or options.auto):
        return model, None
    return model, estimate_for_report(examples, trainer, splits, scoring, owner)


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
    flag = console.flag_for(warning.limit)
    return {
        "search": f"the search used its part of the time budget after {warning.tried} settings, "
        "and the model has the best of those. Raise --time-budget to search further.",
        "learning": f"learning stopped at {flag}, and the model has the best kernel so far. "
        "Raise it to learn further.",
        "auto": f"the fit was cut short at {flag}. Raise it for a better model.",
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


def _remedies(model: Any, examples: Examples, options: FitOptions) -> str:
    """Return what to try on a model that gives its rows one answer."""
    if options.auto:
        return "more rows, or columns that say more of the target"
    if model.certificate_.status in ("max_iter", "max_time"):
        return "letting the solver finish"
    remedies = []
    if examples.class_names is not None and options.class_weight != ["balanced"]:
        sizes = np.bincount(examples.codes, examples.weights)
        remedies += ["--class-weight balanced"] * int(sizes.min() < sizes.max())
    if options.epsilon is not None:
        remedies.append("a smaller --epsilon")
    if not (options.tune or options.learn_kernel):
        takes_cost = options.form is not Form.nu or examples.class_names is None
        remedies.append("a larger --C" if takes_cost else "another --nu")
        remedies += ["--tune"] * (options.form is Form.c)
    return ", or ".join(remedies or ["another --kernel, or columns that say more of the target"])
