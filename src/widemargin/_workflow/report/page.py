"""The page as a whole: its headline figures, and the order of its sections."""

import warnings
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any
from xml.etree.ElementTree import Element

from widemargin import __version__
from widemargin._explain.importances import importances
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import counted
from widemargin._workflow import summary
from widemargin._workflow.report import sections
from widemargin._workflow.report.curves import curve_sections
from widemargin._workflow.report.margins import margins_figure
from widemargin._workflow.report.markup import document, node, table, terms
from widemargin._workflow.report.privacy import shareable
from widemargin._workflow.validation import Validation
from widemargin._workflow.wording import closeness, figure, interval, subject, visible

_MOST_COLUMNS = 200
_TASKS = {"classes": "Classifier", "regression": "Regressor", "outliers": "Outlier detector"}
_STATUSES = {"max_iter": "stopped early", "max_time": "stopped early"}
_CERTIFICATE = (
    "The solver's evidence that it finished: the best possible objective lies between the primal "
    "and the dual. It says nothing about new rows, which is what validation is for."
)
_MEMBERS = (
    "The model is a weighted sum of these kernel machines, whose gammas weigh the columns. A "
    "residual says how far a member is from its exact solution, as a share of the target's "
    "standard deviation."
)
_PRIVACY = (
    "So that no row is singled out, ranges and medians are rounded, and a cell's text is shown as "
    "'…'. The terminal's summary and widemargin inspect have them in full."
)


def render(
    facts: dict[str, Any], model: Any, examples: Examples, validation: Validation | None
) -> bytes:
    """`facts` are as ``fit --json`` prints them."""
    encoding = getattr(model, "_encoding", None)
    facts, redact = shareable(facts, examples, encoding.columns if encoding else [])

    def listing(lines: dict[str, str]) -> Element:
        return terms({title: redact(text) for title, text in lines.items()})

    columns = [[name, kind, redact(details)] for name, kind, details in summary.column_table(facts)]
    name, target = facts["data"]["file"], facts["target"]
    title = _TASKS[facts["task"]] + (f" for {target}" if target else "")
    rows = counted(facts["data"]["rows"], "row") + (f" of {name}" if name else "")
    header = node(
        "header",
        node("p.kicker", "widemargin report"),
        node("h1", title),
        node("p", f"{facts['estimator']}, trained on {rows}"),
    )
    parts: dict[str, list[Element]] = {
        "Warnings": [node("p.caution", text) for text in facts["warnings"]],
        "Data": [
            listing(summary.data_lines(facts) | summary.task_lines(facts)),
            *_columns(columns),
        ],
    }
    if validation:
        scores, outcomes = facts["validation"], validation.outcomes
        parts["Validation"] = sections.validation(scores)
        if facts["task"] == "classes":
            parts["Confusion matrix"] = sections.confusion(scores)
            parts |= curve_sections(outcomes, facts["classes"], examples)
        else:
            parts["Residuals"] = sections.residuals(outcomes.truth, outcomes.predicted)
    if facts["auto"]:  # it ranks its own columns, and has no margin
        parts["Columns that matter"] = sections.relevances(facts["auto"]["relevances"])
    else:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # as of new rows
            parts["Columns that matter"] = sections.columns(
                importances(model, examples.features), facts
            )
            parts["Margins"] = [margins_figure(model, examples.features, examples.y)]
    if facts["tuning"]:
        chart = sections.tuning(model, facts["tuning"])
        parts["Tuning"] = [listing(summary.tuning_lines(facts)), *chart]
    if facts["learning"]:
        chart = sections.relevances(facts["learning"]["relevances"])
        parts["Learned kernel"] = [listing(summary.learning_lines(facts)), *chart]
    parts["Model"] = [listing(summary.model_lines(facts) | summary.auto_lines(facts))]
    parts["Model"] += [node("p.note", _MEMBERS)] * bool(facts["auto"])
    if facts["certificate"]:
        parts["Certificate"] = [node("p.note", _CERTIFICATE), _certificate(facts)]
    body = (
        node("section", node("h2", heading), *inside, id=heading.lower().replace(" ", "-"))
        for heading, inside in parts.items()
        if inside
    )
    style = resources.files(__package__).joinpath("style.css").read_text("utf-8")
    footer = node("footer", f"Written by widemargin {__version__}.")
    cards = node("div.cards", *_cards(facts))
    return document(f"{title}: {name}" if name else title, style, header, cards, *body, footer)


def _cards(facts: dict[str, Any]) -> Iterator[Element]:
    def card(kind: str, above: str, value: str, below: str) -> Element:
        return node(f"div.card{kind}", above, node("b", value), below)

    if scores := facts["validation"]:
        scoring = scores["scoring"]
        rows = "later" if scores["folds"] == "ordered" else "new"
        above = f"Estimated {subject(scores)} on {rows} rows"
        below = interval(scoring, scores["interval"])
        yield card(".lead", above, figure(scoring, scores["score"]), below)
    if (count := facts["support_vectors"]) is not None:
        part = f"{count / facts['data']['rows']:.1%} of the rows"
        yield card(
            "", "Centres" if facts["over_centres"] else "Support vectors", f"{count:,}", part
        )
    elif facts["nonzero_weights"] is not None:
        yield card("", "Non-zero weights", f"{facts['nonzero_weights']:,}", "a linear model")
    if ranked := facts["auto"] and facts["auto"]["relevances"]:
        top = ranked[0]
        yield card("", "Greatest relevance", f"{top['share']:.0%}", visible(top["name"], 40))
    if found := facts["certificate"]:
        is_proved = found["status"] == "optimal" and found["convex"]
        kind = ".good" if is_proved else "" if found["status"] == "approximate" else ".bad"
        yield card(
            kind, "Certificate", _STATUSES.get(found["status"], found["status"]), closeness(found)
        )


def _columns(rows: Sequence[Sequence[str]]) -> list[Element]:
    if len(rows) < 2:
        return []
    heads, *lines = rows
    more = len(lines) - _MOST_COLUMNS
    note = [node("p.note", f"And {more:,} more, which widemargin inspect lists.")] * (more > 0)
    return [table(heads, lines[:_MOST_COLUMNS], len(heads)), *note, node("p.note", _PRIVACY)]


def _certificate(facts: dict[str, Any]) -> Element:
    certificate = facts["certificate"]
    name = summary.distance_name(facts)
    measure = name[0].upper() + name[1:]
    convex = "yes" if certificate["convex"] else "no: the optimum may be local, whatever the gap"
    return terms(
        {
            "Status": certificate["status"],
            measure: f"{certificate['kkt_violation']:.2g}",
            "Primal": f"{certificate['primal']:.7g}",
            "Dual": f"{certificate['dual']:.7g}",
            "Gap": summary.gap_words(certificate),
            "Convex": convex,
        }
    )
