"""The parts of the page that show scores."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from widemargin._plot.score_map import Lattice
from widemargin._tables.read.cells import counted
from widemargin._workflow import SCORERS
from widemargin._workflow.report import charts
from widemargin._workflow.report.markup import captioned, node, table
from widemargin._workflow.wording import (
    METRICS,
    capitalised,
    class_table,
    commonest_mistakes,
    effect,
    figure,
    guess,
    output_name,
    share,
)

_MOST_CLASSES, _MOST_LISTED, _MOST_FOLDS = 30, 10, 10
_MOST_BARS = 20
_METHODS = {
    "nested": "Nested cross-validation. Encoding, scaling and the whole search were run again "
    "inside each of {folds} outer folds, so each prediction came from a model that its row had no "
    "part in fitting or choosing.",
    "cross-validation": "Cross-validation. Encoding, scaling and the model were fitted again "
    "inside each of {folds} folds, so each prediction came from a model that had not seen its row.",
    "held-out": "{rows:,} rows were held out, and all of the training was run again without them. "
    "The saved model has seen every row.",
}
_FORWARD = " The folds go forward in time: each model was trained only on earlier rows."


def validation(scores: dict[str, Any]) -> list[Element]:
    scoring, folds = scores["scoring"], scores["fold_scores"]
    method = _METHODS[scores["method"]].format(folds=len(folds), rows=scores["rows"])
    method += _FORWARD * (scores["folds"] == "ordered")
    metrics = scores["metrics"]
    parts = [
        node("p.note", method + " The scores are weighted." * scores["weighted"]),
        table(
            [capitalised(METRICS[name]) for name in metrics],
            [[figure(name, value) for name, value in metrics.items()]],
            len(metrics),
        ),
    ]
    if 1 < len(folds) <= _MOST_FOLDS and not math.isnan(scores["fold_std"]):
        heads = [*(f"Fold {place + 1}" for place in range(len(folds))), "Std. dev."]
        values = [figure(scoring, value) for value in (*folds, scores["fold_std"])]
        parts.append(node("h3", f"{capitalised(METRICS[scoring])} by fold"))
        parts.append(table(heads, [values], len(heads)))
    baseline = figure(scoring, scores["baseline"])
    parts.append(node("p.note", f"Always answering with {guess(scores)} would score {baseline}."))
    return parts


def confusion(scores: dict[str, Any]) -> list[Element]:
    names = [each["name"] for each in scores["classes"]]
    shown = class_table(scores, _MOST_CLASSES)
    parts = [node("p.note", f"The validation's {counted(scores['rows'], 'prediction')}.")]
    if len(names) <= _MOST_CLASSES:
        parts.append(charts.confusion_matrix(names, scores["confusion"]))
    else:
        parts[0].text = f"{parts[0].text} {len(names):,} classes are too many for a matrix."
    if len(names) > 12 and (mistakes := commonest_mistakes(scores, _MOST_LISTED)):
        parts.append(node("h3", "The commonest mistakes"))
        parts.append(table(["True", "Predicted", "Rows"], mistakes, 2))
    title = "By class" if len(shown) == len(names) else f"The {len(shown)} weakest classes"
    heads = ["Class", "Rows", "Precision", "Recall", "F1"]
    return [*parts, node("h3", title), table(heads, shown, 1)]


def residuals(truth: np.ndarray, predicted: np.ndarray) -> list[Element]:
    caption = f"The validation's {counted(len(truth), 'prediction')}"
    if len(truth) > charts.MOST_POINTS:
        caption += f", of which a sample of {charts.MOST_POINTS:,} is drawn"
    caption += ". A perfect model would put every point on the line."
    return [captioned(node("div.pair", *charts.fit_and_residuals(truth, predicted)), caption)]


def columns(found: dict[str, Any] | None, facts: dict[str, Any]) -> list[Element]:
    if not (found and (ranked := found["columns"])):
        return []
    shown, more = ranked[:_MOST_BARS], len(ranked) - _MOST_BARS
    caption = (
        f"How far each column moves the {output_name(facts)}, up or down: the mean size of its "
        f"Shapley value over {found['basis']}, and its share of the total. It tells what the model "
        "relies on, which need not be what causes the target."
    )
    caption += f" Left out: {counted(more, 'column')} with less." * (more > 0)
    texts = [f"{effect(each['effect'])} ({each['share']:.1%})" for each in shown]
    return [captioned(charts.bars(shown, texts, "the importance of each column"), caption)]


def relevances(ranked: list[dict[str, Any]] | None) -> list[Element]:
    if not ranked:
        return []
    shown, more = ranked[:_MOST_BARS], len(ranked) - _MOST_BARS
    caption = (
        "Each column's share of the squared change in the model's output when its value is "
        "replaced by another row's. It tells what the model relies on, which need not be what "
        "causes the target. A column with no effect at all has no line."
    )
    caption += f" Left out: {counted(more, 'column')} with less." * (more > 0)
    texts = [f"{each['share']:.1%}" for each in shown]
    return [captioned(charts.bars(shown, texts, "the relevance of each column"), caption)]


def tuning(model: Any, facts: dict[str, Any]) -> list[Element]:
    lattice, scoring = Lattice.of(model), facts["scoring"]

    def spell(score: float) -> str:
        if scoring in SCORERS:
            return figure(scoring, -score)
        return share(score) if "accuracy" in scoring else f"{score:.3f}"

    caption = (
        f"The search's {METRICS.get(scoring, scoring)}. Darker is better. The choice is outlined."
    )
    return [captioned(charts.score_map(lattice, spell), " ".join([caption, *lattice.notes]))]
