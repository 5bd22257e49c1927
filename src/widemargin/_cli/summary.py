"""What the commands print for people. It never passes through Rich's markup, so names stay."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from widemargin._tables.read.cells import counted
from widemargin._workflow.summary import (
    Facts,
    abridged,
    auto_lines,
    column_table,
    data_lines,
    distance_name,
    gap_words,
    learning_lines,
    model_lines,
    task_lines,
    tuning_lines,
)
from widemargin._workflow.wording import (
    METRICS,
    capitalised,
    class_table,
    commonest_mistakes,
    effect,
    figure,
    guess,
    interval,
    output_name,
    share,
    subject,
    visible,
)

_TITLE_WIDTH = 13
_RECALLS = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)
_MOST_CLASSES, _MOST_MISTAKES, _WIDEST_MATRIX, _LONGEST_NAME = 30, 15, 140, 30


def summarise_fit(facts: Facts) -> str:
    decisions = {title: "\n".join(abridged(said)) for title, said in facts["decisions"].items()}
    lines = data_lines(facts) | task_lines(facts) | decisions | _about_model(facts)
    lines |= _estimate_lines(facts)
    files = " and ".join(filter(None, (facts["model_file"], facts["report_file"])))
    return _titled(lines | {"Time": f"{facts['seconds']:.2f} s", "Saved": files})


def summarise_model(facts: Facts) -> str:
    lines, table = task_lines(facts) | _about_model(facts), column_table(facts)
    lines |= _importance_lines(facts)
    return _titled(lines) + (f"\n\n{_columns(table, len(table[0]))}" if table else "")


def summarise_scores(scores: dict[str, Any]) -> str:
    lines = {"Data": counted(scores["rows"], "row") + ", weighted" * scores.get("weighted", False)}
    if "outliers" in scores:
        part = share(scores["outliers"] / scores["rows"])
        lines["Outliers"] = f"{scores['outliers']:,} of {scores['rows']:,} ({part})"
    if "metrics" in scores:
        lines |= _metric_lines(scores)
    tables = [*_class_tables(scores), *_curve_tables(scores)] if "classes" in scores else []
    return "\n\n".join([_titled(lines), *tables])


def _about_model(facts: Facts) -> dict[str, str]:
    lines = model_lines(facts) | _certificate_lines(facts)
    lines |= tuning_lines(facts) | learning_lines(facts) | auto_lines(facts)
    learned = facts["learning"] or facts["auto"]
    if ranked := learned and learned["relevances"]:
        shares = [f"{one['share']:6.1%}  {visible(one['name'], 60)}" for one in ranked]
        lines["Relevance"] = "\n".join(abridged(shares, "--json"))
    return lines


def _importance_lines(facts: Facts) -> dict[str, str]:
    if not ((found := facts["importances"]) and found["columns"]):
        return {}
    lines = [
        f"{one['share']:6.1%}  {effect(one['effect']):>10}  {visible(one['name'], 60)}"
        for one in found["columns"]
    ]
    heading = f"each column's mean effect on the {output_name(facts)}, over {found['basis']}"
    return {"Importance": "\n".join([heading, *abridged(lines, "--json")])}


def _certificate_lines(facts: Facts) -> dict[str, str]:
    if not (found := facts["certificate"]):
        return {}
    if facts["compression"]:
        return {"Certificate": "unchecked: a compressed model solves no training problem"}
    if found["status"] == "unchecked":
        return {"Certificate": "unchecked: the model comes from LIBSVM's file or scikit-learn"}
    lines = [
        f"{found['status']}, {distance_name(facts)} {found['kkt_violation']:.2g}",
        f"primal {found['primal']:.7g}, dual {found['dual']:.7g}, gap {gap_words(found)}",
    ]
    if not found["convex"]:
        lines.append("not convex with this kernel: the optimum may be local, whatever the gap")
    return {"Certificate": "\n".join(lines)}


def _estimate_lines(facts: Facts) -> dict[str, str]:
    if not (found := facts["validation"]):
        return {}
    scoring, folds = found["scoring"], len(found["fold_scores"])
    method = {
        "nested": f"nested cross-validation in {folds:,} outer folds",
        "cross-validation": f"cross-validation in {folds:,} folds",
        "held-out": f"{counted(found['rows'], 'row')} held out from all of the training",
    }[found["method"]]
    rows = "later" if found["folds"] == "ordered" else "new"
    if not math.isnan(found["fold_std"]):
        method += f", with a standard deviation of {figure(scoring, found['fold_std'])}"
    lines = [
        f"{subject(found)} {figure(scoring, found['score'])} on {rows} rows "
        f"({interval(scoring, found['interval'])})",
        f"by {method}",
        f"always answering with {guess(found)} would give {figure(scoring, found['baseline'])}",
    ]
    return {"Estimate": "\n".join(lines)}


def _metric_lines(scores: dict[str, Any]) -> dict[str, str]:
    lines, intervals = {}, scores["intervals"]
    for metric, value in scores["metrics"].items():
        text = figure(metric, value)
        if metric in intervals:
            text += f" ({interval(metric, intervals[metric])})"
        lines[capitalised(METRICS[metric])] = text
    return lines


def _class_tables(scores: dict[str, Any]) -> list[str]:
    shown = [[_short(name), *figures] for name, *figures in class_table(scores, _MOST_CLASSES)]
    is_all = len(shown) == len(scores["classes"])
    heads = ["Class" if is_all else "Weakest classes", "Rows", "Precision", "Recall", "F1"]
    return [_columns([heads, *shown], 1), (is_all and _matrix(scores)) or _mistakes(scores)]


def _curve_tables(scores: dict[str, Any]) -> list[str]:
    tables, curves = [], scores["curves"]
    if curves and len(scores["classes"]) == 2:
        tables.append(_thresholds(curves[0], curves[0]["class"] == scores["classes"][1]["name"]))
    elif curves:
        areas = ("roc_auc", "average_precision")
        lines = [[_short(one["class"]), *(figure(a, one[a]) for a in areas)] for one in curves]
        heads = ["Against the rest", *(capitalised(METRICS[area]) for area in areas)]
        tables.append(_columns([heads, *lines], 1))
    if found := scores["calibration"]:
        name = found["class"]
        of = "the most probable class" if name is None else repr(_short(name))
        groups = zip(found["probability"], found["share"], found["rows"], strict=True)
        lines = [[share(stated), share(true), f"{rows:,}"] for stated, true, rows in groups]
        table = _columns([["Predicted", "Came true", "Rows"], *lines], 0)
        tables.append(f"Calibration: rows grouped by the probability of {of}\n{table}")
    return tables


def _thresholds(curve: dict[str, Any], is_second: bool) -> str:
    """Return the points of the curves at which the recall first reaches some round shares."""
    points = dict.fromkeys(bisect_left(curve["recall"], least - 1e-9) for least in _RECALLS)
    shares = ("recall", "precision", "false_positive_rate")
    lines = [
        [repr(float(curve["thresholds"][at])), *(share(curve[name][at]) for name in shares)]
        for at in points
    ]
    side = "from the threshold up" if is_second else "below the threshold"
    area = figure("average_precision", curve["average_precision"])
    heading = (
        f"ROC and precision-recall curves for {_short(curve['class'])!r} (average precision {area})"
        f"\npredict --threshold gives that class to decision values {side}"
    )
    heads = ["Threshold", "Recall", "Precision", "False positive rate"]
    return f"{heading}\n{_columns([heads, *lines], 0)}"


def _matrix(scores: dict[str, Any]) -> str:
    """Long names give way to numbers across the top. If that is still too wide, return ""."""
    names = [_short(each["name"]) for each in scores["classes"]]
    numbers = [f"({place})" for place in range(1, len(names) + 1)]
    numbered = [f"{mark} {name}" for mark, name in zip(numbers, names, strict=True)]
    for heads, sides, widest in ((names, names, 100), (numbers, numbered, _WIDEST_MATRIX)):
        body = [
            [side, *map(str, line)] for side, line in zip(sides, scores["confusion"], strict=True)
        ]
        text = _columns([["", *heads], *body], 1)
        if text.index("\n") <= (_WIDEST_MATRIX if max(map(len, heads)) <= 3 else widest):
            return f"Confusion matrix: true classes down, predicted classes across\n{text}"
    return ""


def _mistakes(scores: dict[str, Any]) -> str:
    mistakes = commonest_mistakes(scores, _MOST_MISTAKES)
    rows = [[_short(true), _short(called), count] for true, called, count in mistakes]
    if not rows:
        return "No class was taken for another."
    heading = "The commonest mistakes (--json has the whole confusion matrix)"
    return f"{heading}\n{_columns([['True', 'Predicted', 'Rows'], *rows], 2)}"


def _short(name: str) -> str:
    return visible(name, _LONGEST_NAME)


def _titled(lines: Mapping[str, str]) -> str:
    width = max(_TITLE_WIDTH, *(len(title) + 2 for title in lines))
    return "\n".join(
        f"{'' if place else title:<{width}}{visible(line)}"
        for title, text in lines.items()
        for place, line in enumerate(text.split("\n"))
    )


def _columns(rows: Sequence[Sequence[str]], numbers_from: int) -> str:
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        room = " " * (widths[place] - cell_len(cell))
        return cell + room if place < numbers_from else room + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)
