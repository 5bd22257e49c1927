"""Metrics and the confusion matrix, for a terminal."""

from typing import Any

from widemargin._cli.layout import columns, titled
from widemargin._tables.read.cells import counted
from widemargin._workflow.report.wording import (
    METRICS,
    capitalised,
    commonest_mistakes,
    figure,
    interval,
    share,
    visible,
    weakest_classes,
)

_MOST_CLASSES, _MOST_MISTAKES, _WIDEST_MATRIX, _LONGEST_NAME = 30, 15, 140, 30


def summarise_scores(scores: dict[str, Any]) -> str:
    lines = {"Data": counted(scores["rows"], "row") + ", weighted" * scores.get("weighted", False)}
    if "outliers" in scores:
        part = share(scores["outliers"] / scores["rows"])
        lines["Outliers"] = f"{scores['outliers']:,} of {scores['rows']:,} ({part})"
    if "metrics" in scores:
        lines |= _metric_lines(scores, scores["intervals"])
    return "\n\n".join([titled(lines), *(_class_tables(scores) if "classes" in scores else ())])


def _metric_lines(scores: dict[str, Any], intervals: dict[str, list[float]]) -> dict[str, str]:
    lines = {}
    for metric, value in scores["metrics"].items():
        text = figure(metric, value)
        if metric in intervals:
            text += f" ({interval(metric, intervals[metric])})"
        lines[capitalised(METRICS[metric])] = text
    return lines


def _class_tables(scores: dict[str, Any]) -> list[str]:
    shown = weakest_classes(scores, _MOST_CLASSES)
    is_all = len(shown) == len(scores["classes"])
    rows = [["Class" if is_all else "Weakest classes", "Rows", "Precision", "Recall", "F1"]]
    for each in shown:
        shares = (share(each[name]) for name in ("precision", "recall", "f1"))
        rows.append([_short(each["name"]), f"{each['rows']:,}", *shares])
    return [columns(rows, 1), (is_all and _matrix(scores)) or _mistakes(scores)]


def _matrix(scores: dict[str, Any]) -> str:
    """Long names give way to numbers across the top. If that is still too wide, return ""."""
    names = [_short(each["name"]) for each in scores["classes"]]
    numbers = [f"({place})" for place in range(1, len(names) + 1)]
    numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
    for heads, sides, widest in ((names, names, 100), (numbers, numbered, _WIDEST_MATRIX)):
        body = [
            [side, *map(str, line)] for side, line in zip(sides, scores["confusion"], strict=True)
        ]
        text = columns([["", *heads], *body], 1)
        if text.index("\n") <= (_WIDEST_MATRIX if max(map(len, heads)) <= 3 else widest):
            return f"Confusion matrix: true classes down, predicted classes across\n{text}"
    return ""


def _mistakes(scores: dict[str, Any]) -> str:
    rows = [
        [_short(true), _short(called), f"{count:,}"]
        for true, called, count in commonest_mistakes(scores, _MOST_MISTAKES)
    ]
    if not rows:
        return "No class was taken for another."
    heading = "The commonest mistakes (--json has the whole confusion matrix)"
    return f"{heading}\n{columns([['True', 'Predicted', 'Rows'], *rows], 2)}"


def _short(name: str) -> str:
    return visible(name, _LONGEST_NAME)
