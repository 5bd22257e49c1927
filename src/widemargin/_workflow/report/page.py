"""The page as a whole: its headline figures, and the order of its sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from widemargin import __version__
from widemargin._tables.read.cells import counted
from widemargin._workflow.report import sections
from widemargin._workflow.report.margins import margins_figure
from widemargin._workflow.report.markup import document, node, table, terms
from widemargin._workflow.report.wording import METRICS, figure, interval

_MOST_COLUMNS = 200
_TASKS = {"classes": "Classifier", "regression": "Regressor", "outliers": "Outlier detector"}
_CERTIFICATE = (
    "The solver's evidence that it finished: the best possible objective lies between the primal "
    "and the dual. It says nothing about new rows, which is what validation is for."
)
_PRIVACY = (
    "So that no row is singled out, ranges and medians are rounded, and a cell's text is shown as "
    "'…'. The terminal's summary and widemargin inspect have them in full."
)


@dataclass(frozen=True)
class Contents:
    facts: dict[str, Any]  # as ``fit --json`` prints them
    lines: Mapping[str, Mapping[str, str]]  # the terminal's summary, by section
    columns: Sequence[Sequence[str]]  # a heading, then a line for each column
    model: Any
    X: Any
    y: Any
    held_out: tuple[np.ndarray, np.ndarray] | None  # the validation's truth and predictions


def render(contents: Contents) -> bytes:
    facts, lines = contents.facts, contents.lines
    name, target = facts["data"]["file"], facts["target"]
    title = _TASKS[facts["task"]] + (f" for {target}" if target else "")
    header = node(
        "header",
        node("p.kicker", "widemargin report"),
        node("h1", title),
        node(
            "p",
            f"{facts['estimator']}, trained on {counted(facts['data']['rows'], 'row')} of {name}",
        ),
    )
    parts: dict[str, list[Element]] = {
        "Warnings": [node("p.caution", text) for text in facts["warnings"]],
        "Data": [terms(lines["data"]), *_columns(contents.columns)],
    }
    if (scores := facts["validation"]) and contents.held_out:
        parts["Validation"] = sections.validation(scores)
        if facts["task"] == "classes":
            parts["Confusion matrix"] = sections.confusion(scores)
        else:
            parts["Residuals"] = sections.residuals(*contents.held_out)
    parts["Margins"] = [margins_figure(contents.model, contents.X, contents.y)]
    if facts["tuning"]:
        parts["Tuning"] = [
            terms(lines["tuning"]),
            *sections.tuning(contents.model, facts["tuning"]),
        ]
    if facts["learning"]:
        ranked = facts["learning"]["relevances"]
        parts["Learned kernel"] = [terms(lines["learning"]), *sections.relevances(ranked)]
    parts["Model"] = [terms(lines["model"])]
    parts["Certificate"] = [node("p.note", _CERTIFICATE), _certificate(facts)]
    body = (
        node("section", node("h2", heading), *inside, id=heading.lower().replace(" ", "-"))
        for heading, inside in parts.items()
        if inside
    )
    style = resources.files(__package__).joinpath("style.css").read_text("utf-8")
    footer = node("footer", f"Written by widemargin {__version__}.")
    return document(f"{title}: {name}", style, header, _cards(facts), *body, footer)


def _cards(facts: dict[str, Any]) -> Element:
    def gpu(kind: str, above: str, value: str, below: str) -> Element:
        return node(f"div.card{kind}", above, node("b", value), below)

    cards, certificate = node("div.cards"), facts["certificate"]
    if scores := facts["validation"]:
        scoring = scores["scoring"]
        rows = "later" if scores["folds"] == "ordered" else "new"
        above = f"Estimated {METRICS[scoring]} on {rows} rows"
        cards.append(
            gpu(
                ".lead",
                above,
                figure(scoring, scores["score"]),
                interval(scoring, scores["interval"]),
            )
        )
    if (count := facts["support_vectors"]) is not None:
        part = f"{count / facts['data']['rows']:.1%} of the rows"
        cards.append(gpu("", "Support vectors", f"{count:,}", part))
    else:
        cards.append(gpu("", "Non-zero weights", f"{facts['nonzero_weights']:,}", "a linear model"))
    is_proved = certificate["status"] == "optimal" and certificate["convex"]
    gap = (
        f"duality gap {certificate['gap']:.2g}" if certificate["convex"] else "perhaps only locally"
    )
    cards.append(gpu(".good" if is_proved else ".bad", "Certificate", certificate["status"], gap))
    return cards


def _columns(rows: Sequence[Sequence[str]]) -> list[Element]:
    if len(rows) < 2:
        return []
    heads, *lines = rows
    more = len(lines) - _MOST_COLUMNS
    note = [node("p.note", f"And {more:,} more, which widemargin inspect lists.")] * (more > 0)
    return [table(heads, lines[:_MOST_COLUMNS], len(heads)), *note, node("p.note", _PRIVACY)]


def _certificate(facts: dict[str, Any]) -> Element:
    certificate = facts["certificate"]
    measure = "Relative gap" if facts["kernel"] is None else "KKT violation"
    convex = "yes" if certificate["convex"] else "no: the optimum may be local, whatever the gap"
    return terms(
        {
            "Status": certificate["status"],
            measure: f"{certificate['kkt_violation']:.2g}",
            "Primal": f"{certificate['primal']:.7g}",
            "Dual": f"{certificate['dual']:.7g}",
            "Gap": f"{certificate['gap']:.2g}",
            "Convex": convex,
        }
    )
