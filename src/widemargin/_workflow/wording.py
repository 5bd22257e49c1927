"""Names and numbers as both the terminal and the page show them."""

import math
from typing import Any

import numpy as np

METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1_macro": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean absolute error",
}
_LEAST_PERCENT = 0.001
_SHARES = ("accuracy", "balanced_accuracy")
_IN_TARGET_UNITS = ("rmse", "mae")
# Spaces and joiners that ordinary French, Japanese or Persian text has.
_HARMLESS = "\xa0\u202f\u3000\u200c\u200d"


def figure(metric: str, value: float) -> str:
    if math.isnan(value):
        return "undefined"
    if metric in _SHARES:
        return f"{value:.2%}"
    return number(value) if metric in _IN_TARGET_UNITS or abs(value) > 100 else f"{value:.4f}"


def interval(metric: str, ends: list[float]) -> str:
    low, high = (figure(metric, end) for end in ends)
    return f"95% interval {low} to {high}" if ends[0] <= ends[1] else "no interval"


def subject(scores: dict[str, Any]) -> str:
    """Return the name of a validation's score, and the class that it is of, if any."""
    name = METRICS[scores["scoring"]]
    return f"{name} for {visible(scores['positive'], 40)!r}" if "positive" in scores else name


def guess(scores: dict[str, Any]) -> str:
    """Return the constant answer that a validation's baseline is the score of."""
    answer = "the commonest class" if "classes" in scores else "the mean"
    if scores["scoring"] == "log_loss":
        answer = "the classes' shares"
    return answer + " of the earlier rows" * (scores["folds"] == "ordered")


def output_name(facts: dict[str, Any]) -> str:
    """Return what a model's Shapley values are shares of."""
    if facts["task"] == "regression":
        return "prediction"
    return "decision values" if len(facts["classes"] or ()) > 2 else "decision value"


def closeness(certificate: dict[str, Any]) -> str:
    """Return the relative duality gap in plain words, rounded up."""
    if not certificate["convex"]:
        return "this kernel may allow a better fit, which training cannot rule out"
    if math.isnan(certificate["gap"]):
        return "how close it is to the best fit is not known"
    size = max(abs(certificate["primal"]), abs(certificate["dual"]))
    percent = 100 * certificate["gap"] / size if size else 0
    if not percent < 100:
        return "the fit may be far from the best that these settings allow"
    step = 10.0 ** math.floor(math.log10(max(percent, _LEAST_PERCENT)))
    shown = min(math.ceil(max(percent, _LEAST_PERCENT) / step - 1e-9) * step, 100)
    claim = "estimated to be" if certificate["gap_error"] else "proved"
    return f"{claim} within {shown:g}% of the best fit that these settings allow"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def effect(size: float) -> str:
    """Return a column's mean effect, which comes from a sample and so has few digits."""
    return "±" + number(float(f"{size:.3g}"))


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def visible(text: str, longest: int | None = None) -> str:
    """Spell out the characters that would drive a terminal or reorder a line."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c in _HARMLESS else ascii(c)[1:-1] for c in text)
    if longest is None or len(text) <= longest:
        return text
    # Long names often differ only at their ends.
    return f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"


def commonest_mistakes(scores: dict[str, Any], most: int) -> list[list[str]]:
    """Return a table's lines: the true class, the predicted class and the number of rows."""
    confusion, names = scores["confusion"], [each["name"] for each in scores["classes"]]
    true, called = np.nonzero(confusion)
    true, called = true[true != called], called[true != called]
    order = np.argsort(-confusion[true, called], kind="stable")[:most]
    return [[names[true[k]], names[called[k]], f"{confusion[true[k], called[k]]:,}"] for k in order]


def class_table(scores: dict[str, Any], most: int) -> list[list[str]]:
    """Return a line for each class in their order or, of too many, for those of the lowest F1."""
    classes, shares = scores["classes"], ("precision", "recall", "f1")
    if len(classes) > most:
        classes = sorted((one for one in classes if one["rows"]), key=lambda one: one["f1"])[:most]
    return [[one["name"], f"{one['rows']:,}", *(share(one[k]) for k in shares)] for one in classes]
