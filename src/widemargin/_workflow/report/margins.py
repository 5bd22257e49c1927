"""Where the training rows stand in relation to the model's margin, tube or boundary."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import _safe_indexing

from widemargin._data import batches
from widemargin._model.unwrap import unwrap
from widemargin._plot.histogram import margin_edges
from widemargin._plot.subject import Subject
from widemargin._support.arrays import Floats
from widemargin._tables.read.cells import counted
from widemargin._workflow.report.charts import histogram
from widemargin._workflow.report.markup import captioned
from widemargin._workflow.wording import number

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 20_000, 20, 2 * 10**7
# Rows that the solver put on a margin are within about its tolerance of it.
_ON_MARGIN = 0.01


def margins_figure(model: Any, X: Any, y: Any) -> Element:
    total, classes = batches.count(X), len(getattr(model, "classes_", [0]))
    most = int(np.clip(2 * _MOST_VALUES // classes**2, _FEWEST_ROWS, _MOST_ROWS))
    rows = np.sort(np.random.default_rng(0).permutation(total)[:most])
    X = _safe_indexing(X, rows)
    if is_classifier(model):
        chart, caption = _of_classes(model, X, y[rows])
    elif is_regressor(model):
        chart, caption = _of_tube(model, y[rows] - model.predict(X))
    else:
        chart, caption = _of_region(model.decision_function(X))
    counted_rows = counted(len(rows), "training row")
    which = f"A sample of {counted_rows}" if len(rows) < total else f"The {counted_rows}"
    return captioned(chart, f"{which}, under the saved model. {caption}")


def _of_classes(model: Any, X: Any, y: Any) -> tuple[Element, str]:
    subject = Subject(model, "classifier")
    # A class with no weight is not in the model.
    known = np.isin(y, model.classes_)
    values = subject.leads(X)[np.flatnonzero(known), subject.codes(y[known])]
    is_binary = len(model.classes_) == 2
    has_margin = is_binary or subject.has_pairs
    edges, note = _edges(values, has_margin)
    margin = 1 - _ON_MARGIN if has_margin else 0
    chart = histogram(
        values,
        edges,
        "y · f(x)" if is_binary else "lead over the closest rival class",
        lambda value: "wrong" if value < 0 else "near" if value < margin else "clear",
        [(0, "boundary", "solid", "end"), (1, "margin", "dashed", "start")][: 1 + has_margin],
    )
    wrong, inside = (values < 0).sum(), ((values >= 0) & (values < margin)).sum()
    caption = f"On the wrong side of a boundary: {wrong:,}."
    if has_margin:
        caption += f" On the right side but inside the margin: {inside:,}."
    return chart, caption + note


def _of_tube(model: Any, errors: Floats) -> tuple[Element, str]:
    epsilon = getattr(unwrap(model).estimator, "epsilon", 0)
    reach = max(np.percentile(np.abs(errors), 99), 1.2 * epsilon) or 1
    marks = [(-epsilon, "−epsilon", "dashed", "end"), (epsilon, "+epsilon", "dashed", "start")]
    chart = histogram(
        errors,
        np.linspace(-reach, reach, 42),
        "residual: true − predicted",
        lambda value: "near" if epsilon and abs(value) > epsilon else "clear",
        marks if epsilon else [(0, "exact", "solid", "middle")],
    )
    outside = (np.abs(errors) > (1 + _ON_MARGIN) * epsilon).sum()
    caption = f"Errors within ±{number(epsilon)} cost nothing. Outside that tube: {outside:,}."
    return chart, caption * bool(epsilon) + _tails((np.abs(errors) > reach).sum())


def _of_region(values: Floats) -> tuple[Element, str]:
    edges, note = _edges(values, False)
    chart = histogram(
        values,
        edges,
        "decision value",
        lambda value: "wrong" if value < 0 else "clear",
        [(0, "boundary", "solid", "middle")],
    )
    return chart, f"Outliers, which are below 0: {(values < 0).sum():,}.{note}"


def _edges(values: Floats, has_margin: bool) -> tuple[Floats, str]:
    """A few far rows would squeeze all the others into one bar."""
    low, high = np.percentile(values, [1, 99])
    room = (high - low) / 2
    edges = margin_edges(np.clip(values, low - room - 1, high + room + 1), has_margin)
    return edges, _tails(((values < edges[0]) | (values > edges[-1])).sum())


def _tails(count: int) -> str:
    return f" The end bars include {counted(int(count), 'row')} beyond the axis." if count else ""
