"""``fit --report``: the facts of a fit as a page that is safe to share."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin._cli import summary
from widemargin._tables.encode.decisions import describe
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.read.cells import as_written
from widemargin._tables.read.column import Column
from widemargin._workflow.report.page import Contents, render
from widemargin._workflow.report.privacy import Redactor, rounded, without_lone_classes
from widemargin._workflow.validation import Validation


def report_page(
    facts: dict[str, Any], model: TableModel, examples: Examples, validation: Validation | None
) -> bytes:
    columns = model._encoding.columns if model._encoding else []
    facts = _with_rounded_ranges(_with_shared_classes(facts, examples), columns)
    redact = Redactor([*(facts["classes"] or ()), *_harmless(examples, columns)])
    facts["warnings"] = list(map(redact, facts["warnings"]))
    sections = {
        "data": summary.data_lines(facts) | summary.task_lines(facts),
        "tuning": summary.tuning_lines(facts),
        "learning": summary.learning_lines(facts),
        "model": summary.model_lines(facts),
    }
    lines = {
        section: {title: redact(text) for title, text in titled.items()}
        for section, titled in sections.items()
    }
    table = [[name, kind, redact(details)] for name, kind, details in summary.column_table(facts)]
    held_out = (validation.outcomes.truth, validation.outcomes.predicted) if validation else None
    contents = Contents(facts, lines, table, model, examples.features, examples.y, held_out)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of the training rows, as if they were new
        return render(contents)


def _with_shared_classes(facts: dict[str, Any], examples: Examples) -> dict[str, Any]:
    if examples.class_names is None:
        return facts
    names = without_lone_classes(examples.class_names, np.bincount(examples.codes))
    if scores := facts["validation"]:
        renamed = zip(scores["classes"], names, strict=True)
        scores = scores | {"classes": [each | {"name": name} for each, name in renamed]}
    return facts | {"classes": names, "validation": scores}


def _with_rounded_ranges(facts: dict[str, Any], columns: list[Column]) -> dict[str, Any]:
    details = {column.name: describe(rounded(column)) for column in columns}
    described = facts["columns"] and [
        one | {"details": details.get(one["name"], one["details"])} for one in facts["columns"]
    ]
    return facts | {"columns": described}


def _harmless(examples: Examples, columns: list[Column]) -> Iterator[str]:
    """Yield the columns' names and units, and the imputed levels that several rows have."""
    yield from examples.origin.names or ()
    for column in columns:
        yield from (column.name, column.unit)
        if column.kind == "category" and column.n_missing and isinstance(column.fill, str):
            level = column.spelling_of(column.fill)
            if (as_written(examples.features[column.name]) == level).sum() > 1:
                yield level
