"""The lines that svm-train prints about each problem that it has solved."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin._cli.programs.estimates import single_output
from widemargin._cli.programs.settings import Settings
from widemargin._formats.libsvm.model import LibsvmModel
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._solver.certificate import DUAL
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats

# A coefficient within this share of its bound is at it, but for rounding.
_AT_BOUND = 1 - 1e-9


def progress_lines(
    fit: FittedModel, model: LibsvmModel, training: TrainingSet, X: Any, settings: Settings
) -> Iterator[str]:
    kind = model.svm_type
    terms = fit.expansion.weights.tocoo()
    sizes, outputs = np.abs(terms.data), len(model.rho)
    totals, objectives = np.bincount(terms.col, sizes, outputs), -fit.table[:, DUAL]
    rows: Any = len(training.rows)
    if model.labels.size:
        first, second = np.triu_indices(len(model.labels), 1)
        rows = training.class_sizes[first] + training.class_sizes[second]

    bounds: Any = getattr(fit.formulation, "C", 1)
    notes = [""] * outputs
    if kind == "c_svc":
        costs = settings.C * training.weights[training.class_starts]
        bounds = costs.repeat(model.class_sizes)[terms.row]
        notes = _notes(
            "nu", np.where(costs[first] == costs[second], totals, np.nan) / (costs[first] * rows)
        )
    elif kind == "nu_svc":
        costs = totals / (settings.nu * rows)
        bounds, objectives, notes = costs[terms.col], objectives * costs**2, _notes("C", costs)
    elif kind == "epsilon_svr":
        notes = _notes("nu", totals / (settings.C * rows))
    elif kind == "nu_svr":
        notes = [f"epsilon = {_tube(fit.expansion, settings.C, X, training.targets):f}\n"]
    counts = np.bincount(terms.col, minlength=outputs)
    bounded = np.bincount(terms.col[sizes >= _AT_BOUND * bounds], minlength=outputs)

    for pair in range(outputs):
        yield (
            f"*\noptimization finished, #iter = {fit.steps[pair]}\n{notes[pair]}"
            f"obj = {objectives[pair] + 0:f}, rho = {model.rho[pair] + 0:f}\n"
            f"nSV = {counts[pair]}, nBSV = {bounded[pair]}"
        )
    if model.labels.size:
        yield f"Total nSV = {len(fit.expansion.support)}"


def _notes(name: str, values: Floats) -> list[str]:
    return ["" if np.isnan(value) else f"{name} = {value:f}\n" for value in values]


def _tube(expansion: KernelExpansion, C: float, X: Any, y: Floats) -> float:
    """Return the half-width of nu-SVR's tube: free vectors lie on its edge, and others astride."""
    sizes = np.zeros(len(y))
    sizes[expansion.support] = np.abs(expansion.coefficients[0])
    is_bounded = sizes >= _AT_BOUND * C
    if (free := np.flatnonzero((sizes > 0) & ~is_bounded)).size:
        return float(np.abs(single_output(expansion, X[free]) - y[free]).mean())
    misses = np.abs(single_output(expansion, X) - y)
    inside = misses[~is_bounded].max(initial=0)
    return float(inside + misses[is_bounded].min() if is_bounded.any() else 0) / 2
