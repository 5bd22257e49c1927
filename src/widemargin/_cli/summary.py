"""The few lines that ``fit`` ends with: what it read, what it decided and how well it solved."""

from pathlib import Path
from typing import Any

from widemargin._cli.inputs import TrainingData
from widemargin._cli.kernel_choice import spell
from widemargin._tables.cells import listed, quoted
from widemargin._tables.decisions import decisions
from widemargin._tables.model import TableModel

_MOST_LISTED_COLUMNS = 12


def summarise(
    model: TableModel,
    data: TrainingData,
    seconds: float,
    output: Path,
    *,
    target_given: bool,
    task_given: bool,
) -> str:
    n_rows = len(data.lines)
    decided = decisions(model._encoding) if model._encoding else {}
    lines = {
        "Data": "; ".join([f"{n_rows:,} rows, {data.format} format", *data.notes]),
        "Target": _target(data, target_given),
        "Task": _task(model) + ("" if task_given else " (inferred; --task overrides)"),
        "Features": _features(model),
        **{title: "\n".join(phrases) for title, phrases in decided.items()},
        "Model": _estimator(model.estimator_),
        "Kernel": spell(model.estimator_._fit.machine.kernel),
        "Fit": f"{len(model.estimator_.support_):,} support vectors, {seconds:.2f} s",
        "Certificate": _certificate(model.certificate_),
        "Saved": str(output),
    }
    indent = "\n" + " " * 13
    return "\n".join(f"{title:<13}" + text.replace("\n", indent) for title, text in lines.items())


def _target(data: TrainingData, given: bool) -> str:
    if data.is_libsvm:
        return "the label of each line"
    return quoted(str(data.origin.target)) + ("" if given else " (last column; --target overrides)")


def _task(model: TableModel) -> str:
    names = model._origin.class_names
    return "regression" if names is None else f"{len(names):,} classes: {listed(names, 6)}"


def _features(model: TableModel) -> str:
    if model._verbatim:
        return f"{listed(model.feature_names_in_)}, text as written"
    n_numeric = model._scaling.width
    parts = [f"{n_numeric:,} numeric, {'scaled' if model.scale else 'not scaled'}"] * (
        n_numeric > 0
    )
    if model._encoding and (levels := model._encoding.levels):
        # Those with the most values first: a column of IDs or dates should be noticed.
        names = sorted(levels, key=lambda name: -len(levels[name]))
        shown = [f"{quoted(name)} ({len(levels[name]):,} values)" for name in names]
        if len(shown) > _MOST_LISTED_COLUMNS:
            shown[_MOST_LISTED_COLUMNS:] = ["..."]
        parts.append(f"{len(levels):,} text, one-hot: {', '.join(shown)}")
    return "; ".join(parts)


def _certificate(certificate: Any) -> str:
    lines = [
        f"{certificate.status}, KKT violation {certificate.kkt_violation:.2g}",
        f"primal {certificate.primal:.7g}, dual {certificate.dual:.7g}, gap {certificate.gap:.2g}",
    ]
    if not certificate.convex:
        lines.append("not convex with this kernel: the optimum may be local, whatever the gap")
    return "\n".join(lines)


def _estimator(estimator: Any) -> str:
    parameters = estimator.get_params()
    settings = (
        f"{name}={parameters[name]:g}" for name in ("C", "epsilon", "tol") if name in parameters
    )
    return f"{type(estimator).__name__}, {', '.join(settings)}"
