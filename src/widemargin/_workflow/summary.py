"""The facts about a model or its fit, as the titled lines that the terminal and the page share."""

import math
import re
from collections import Counter
from typing import Any

import widemargin
from widemargin._tables.read.cells import counted, listed, quoted
from widemargin._tables.read.options import TableOptions
from widemargin._workflow.wording import METRICS, figure, visible

Facts = dict[str, Any]

_MOST_LISTED = 12
# Always stated. Other settings are stated if they are not the default.
_MAIN_SETTINGS = ("C", "nu", "quantile", "alpha", "epsilon", "penalty", "loss", "tol")
_IN_THE_KERNEL = ("kernel", "gamma", "degree", "coef0")


def data_lines(facts: Facts) -> dict[str, str]:
    data = facts["data"]
    is_file = data["file"] is not None
    spell = TableOptions(as_flags=is_file).spell
    text = counted(data["rows"], "row") + f", {data['format']} format" * is_file
    lines = {"Data": "\n".join([text, *data["notes"]])}
    if data["weights"]:
        lines["Weights"] = f"{quoted(data['weights'])}; rows that weigh nothing are left out"
    if data["groups"]:
        lines["Groups"] = f"{quoted(data['groups'])}; no fold splits a group"
    if data["folds"] == "ordered":
        own = "the order of the " + ("file" if is_file else "rows")
        by = quoted(data["time_column"]) if data["time_column"] else own
        flag = spell("folds", "shuffled")
        lines["Folds"] = f"ordered: forward in time, by {by} ({flag} overrides)"
    elif data["folds"]:
        lines["Folds"] = f"shuffled ({spell('folds', 'ordered')} overrides)"
    return lines


def task_lines(facts: Facts) -> dict[str, str]:
    data, names, lines = facts.get("data", {}), facts["classes"], {}
    if facts["task"] == "outliers":
        task = "finding outliers: 1 is inside the region, and -1 outside"
    else:
        task = f"{len(names):,} classes: {listed(names, 6)}" if names else "regression"
    if facts["target"] is not None:
        note = " (last column; --target overrides)" * data.get("target_inferred", False)
        note += " (unused)" * (facts["task"] == "outliers")
        lines["Target"] = quoted(facts["target"]) + note
    elif data.get("file") and facts["task"] != "outliers":
        lines["Target"] = "the label of each line"
    lines["Task"] = task + " (inferred; --task overrides)" * data.get("task_inferred", False)
    return lines | {"Features": _features(facts)}


def model_lines(facts: Facts) -> dict[str, str]:
    settings, usual = facts["settings"], getattr(widemargin, facts["estimator"])().get_params()
    others = settings.keys() - {*_MAIN_SETTINGS, *_IN_THE_KERNEL}
    names = [name for name in _MAIN_SETTINGS if name in settings]
    names += sorted(name for name in others if repr(settings[name]) != repr(usual[name]))
    if isinstance(weights := settings.get("class_weight"), dict):
        settings = settings | {"class_weight": {k: w for k, w in weights.items() if w != 1}}
    if settings.get("multi_class") == "crammer_singer":
        names = [name for name in names if name not in ("penalty", "loss")]
    lines = {"Model": ", ".join([facts["estimator"], *_assignments(settings, names)])}
    if facts["kernel"] is not None:
        lines["Kernel"] = _without_long_lists(facts["kernel"])
    if facts["compression"]:
        lines["Fit"] = compression_words(facts["compression"])
    elif facts["support_vectors"] is not None:
        noun = "centre" if facts["over_centres"] else "support vector"
        lines["Fit"] = counted(facts["support_vectors"], noun)
    elif facts["nonzero_weights"] is not None:
        lines["Fit"] = counted(facts["nonzero_weights"], "non-zero weight")
    return lines


def compression_words(found: Facts) -> str:
    lines = [
        f"{counted(found['n_vectors'], 'vector')}, compressed from {found['n_vectors_before']:,}"
    ]
    if math.isfinite(found["bound"]):
        lines.append(
            f"no value at any row x changes by more than {found['bound']:.3g} sqrt(k(x, x))"
        )
    if found["largest_change"] is not None and found["rms_change"] is not None:
        lines.append(
            f"on {counted(found['rows'], 'row')}, the largest change is "
            f"{found['largest_change']:.3g}, and the root mean square {found['rms_change']:.3g}"
        )
    if found["agreement"] is not None:
        lines.append(f"{found['agreement']:.2%} of them keep their class")
    return "\n".join(lines)


def distance_name(facts: Facts) -> str:
    """Return what the certificate's `kkt_violation` is."""
    return "relative gap" if facts["kernel"] is None or facts["over_centres"] else "KKT violation"


def gap_words(certificate: Facts) -> str:
    error = f" (an estimate, with a standard error of {certificate['gap_error']:.2g})"
    return f"{certificate['gap']:.2g}" + error * bool(certificate["gap_error"])


def tuning_lines(facts: Facts) -> dict[str, str]:
    if not (tuning := facts["tuning"]):
        return {}
    scoring, chosen = tuning["scoring"], tuning["chosen"]
    on = counted(tuning["folds"], "fold") if tuning["folds"] > 1 else "one split"
    score = f"{METRICS.get(scoring, scoring)} {figure(scoring, tuning['selection_score'])}"
    choice = ", ".join(_assignments(chosen, [name for name in chosen if name != "kernel"]))
    tried = f"{counted(len(tuning['tried']), 'setting')} tried on {on}; chose {choice}"
    bias = "it picked the winner, so it is optimistic: not an estimate"
    return {"Search": f"{tried}\nbest {score} ({bias})"}


def learning_lines(facts: Facts) -> dict[str, str]:
    if not (learning := facts["learning"]):
        return {}
    first, last = learning["criterion"][0], learning["criterion"][-1]
    tried = counted(learning["tried"], "setting")
    lines = [f"{tried} tried; the criterion went from {first:.4f} to {last:.4f}"]
    if off := learning["switched_off"]:
        lines.append(f"switched off: {_without_long_lists(', '.join(off))}")
    return {"Learning": "\n".join(lines)}


def auto_lines(facts: Facts) -> dict[str, str]:
    if not (auto := facts["auto"]):
        return {}
    lines = {}
    for number, member in enumerate(auto["members"], start=1):
        lines[f"Member {number}"] = (
            f"weight {member['weight']:.2f}, {member['loss']} loss, C={member['C']:.3g}, "
            f"{counted(member['rows'], 'row')}, residual {member['residual']:.1g}\n"
        ) + re.sub(r"\[[^]]*]", "[...]", member["kernel"])
    held = auto["out_of_fold"]
    metrics = ("accuracy", "log_loss") if facts["classes"] else ("r2", "rmse")
    scores = zip(metrics, (held["score"], held["loss"]), strict=True)
    said = ", ".join(f"{METRICS[name]} {figure(name, value)}" for name, value in scores)
    rows = counted(held["rows"], "distinct row")
    lines["Out of fold"] = f"{said}, on {rows} that the fit held out itself"
    return lines


def _without_long_lists(kernel: str) -> str:
    def shortened(found: re.Match[str]) -> str:
        count = found[0].count(",") + 1
        return found[0] if count <= _MOST_LISTED else f"[{count:,} values, which --json lists]"

    return re.sub(r"\[[^]]*]", shortened, kernel)


def column_table(facts: Facts) -> list[list[str]]:
    """Return a heading and a line for each column, or nothing if they have no names."""
    lines = [
        [visible(one["name"], 60), one["kind"], one["details"]] for one in facts["columns"] or ()
    ]
    return [["Column", "Kind", "Details"], *lines] if lines else []


def _features(facts: Facts) -> str:
    if facts["kernel"] == "precomputed":
        return "none: each row has its kernel values against the training rows"
    scaled = "scaled" if facts["scaled"] else "not scaled"
    if facts["columns"] is None:
        return "text" if facts["features"] is None else f"{facts['features']:,} numeric, {scaled}"
    kinds = Counter(column["kind"] for column in facts["columns"])
    if kinds["text"]:
        return f"{quoted(facts['columns'][0]['name'])}, text as written"
    numeric = kinds["number"] + kinds["date"]
    parts = [f"{numeric:,} numeric, {scaled}"] * bool(numeric)
    parts += [f"{kinds['words']:,} free text, tf-idf"] * bool(kinds["words"])
    if categories := [one for one in facts["columns"] if one["kind"] == "category"]:
        # Those with the most values first: a column of IDs should be noticed.
        categories.sort(key=lambda column: -len(column["levels"]))
        shown = [
            f"{quoted(one['name'])} ({counted(len(one['levels']), 'level')})" for one in categories
        ]
        parts.append(f"{len(categories):,} categorical, one-hot: {', '.join(abridged(shown))}")
    return "; ".join(parts)


def abridged(phrases: list[str], lister: str = "inspect") -> list[str]:
    more = len(phrases) - _MOST_LISTED
    return phrases[:_MOST_LISTED] + [f"and {more:,} more, which {lister} lists"] * (more > 0)


def _assignments(values: dict[str, Any], names: list[str]) -> list[str]:
    return [
        f"{name}={values[name]:g}" if isinstance(values[name], float) else f"{name}={values[name]}"
        for name in names
    ]
