"""The page's ROC, precision-recall and calibration curves."""

from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from widemargin._meta.tuning.ranking import positive_class
from widemargin._plot.canvas import colour
from widemargin._support.arrays import Floats
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import counted
from widemargin._workflow.curves import calibration_curve, ranking_curves
from widemargin._workflow.report.charts import HALF, Frame
from widemargin._workflow.report.markup import captioned, node
from widemargin._workflow.scores import Outcomes
from widemargin._workflow.wording import visible

_SIZE, _UNIT = (HALF, 360), ((0, 1), (0, 1))


def curve_sections(
    outcomes: Outcomes, names: list[str], examples: Examples
) -> dict[str, list[Element]]:
    """`names` are the classes as the page may show them."""
    outcomes = replace(outcomes, classes=names)
    positive = positive_class(examples.targets, examples.weights)
    curves, calibration = ranking_curves(outcomes, positive), calibration_curve(outcomes, positive)
    return {
        "ROC and precision-recall": _ranking(curves, len(names) == 2) if curves else [],
        "Calibration": [_calibration(calibration)] if calibration else [],
    }


def _ranking(curves: list[dict[str, Any]], is_binary: bool) -> list[Element]:
    roc = Frame(_SIZE, _UNIT, ("false positive rate", "recall"))
    roc.line((0, 0), (1, 1), "chance")
    precision = Frame(_SIZE, _UNIT, ("recall", "precision"))
    legend = node("p.legend")
    for number, curve in enumerate(curves):
        recall, precise, ink = np.append([0], curve["recall"]), curve["precision"], colour(number)
        _polyline(roc, np.append([0], curve["false_positive_rate"]), recall, ink)
        # In steps, since precision does not vary linearly between thresholds.
        _polyline(precision, recall.repeat(2)[1:-1], precise.repeat(2), ink)
        if is_binary:
            precision.line((0, precise[-1]), (1, precise[-1]), "chance")
        swatch = node("span.swatch", style=f"background:{ink}")
        legend.append(node("span", swatch, visible(curve["class"], 40)))
    subject = repr(visible(curves[0]["class"], 40)) if is_binary else "a class"
    caption = (
        f"The ROC curve and the precision-recall curve, as the threshold for {subject} moves. "
        "Recall is the share of its rows that are found. The false positive rate is the share of "
        "the other rows that are taken for it. Precision is the share of those taken for it that "
        "are right. Higher is better, and a dashed line is guessing."
    )
    return [legend] * (not is_binary) + [
        captioned(node("div.pair", roc.svg, precision.svg), caption)
    ]


def _calibration(curve: dict[str, Any]) -> Element:
    frame = Frame(_SIZE, _UNIT, ("predicted probability", "share that came true"))
    frame.line((0, 0), (1, 1), "chance")
    _polyline(frame, curve["probability"], curve["share"], colour(0))
    for stated, share, rows in zip(
        curve["probability"], curve["share"], curve["rows"], strict=True
    ):
        hint = node(
            "title", f"{counted(int(rows), 'row')}: {stated:.1%} predicted, {share:.1%} true"
        )
        radius = 2.5 + 5.5 * float(rows / curve["rows"].max()) ** 0.5
        frame.add("circle.dots", hint, cx=frame.x(stated), cy=frame.y(share), r=radius)
    name = curve["class"]
    subject = "their most probable class" if name is None else repr(visible(name, 40))
    caption = (
        f"The validation's rows, grouped by the probability of {subject}. Probabilities that can "
        "be taken at their word lie on the dashed line. A larger dot has more rows."
    )
    return captioned(frame.svg, caption)


def _polyline(frame: Frame, across: Floats, up: Floats, ink: str) -> None:
    points = (f"{frame.x(x):.1f},{frame.y(y):.1f}" for x, y in zip(across, up, strict=True))
    frame.add("polyline.curve", points=" ".join(points), stroke=ink)
