"""What "scale" and "auto" come to, for the rows that an estimator is given.

For rbf, gamma="scale" makes the kernel about e⁻² between two typical rows. The Laplacian's gamma
and the B-spline's width are chosen to do the same. A weight of k counts as k copies of the row.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.description import BUILT_INS
from widemargin._kernels.names import ALIASES, KERNELS
from widemargin._support.arrays import Floats, Rows

_MOST_PAIRS, _FEWEST_PAIRS, _MOST_CELLS = 2048, 32, 2**22


def kernel_of(name: str, parameters: Mapping[str, Any]) -> BuiltIn:
    """Return the checked kernel of this name. No parameter may be a word."""
    kernel: BuiltIn = BUILT_INS[KERNELS[ALIASES.get(name, name)][0]](**parameters)
    kernel._validate()
    return kernel


def kernel_from_data(name: str, parameters: Mapping[str, Any], X: Any, weights: Floats) -> BuiltIn:
    """Like `kernel_of`, with a number from the rows in place of each word."""
    gamma, found = parameters.get("gamma"), {}
    if name == "laplacian" and gamma == "scale":
        found["gamma"] = _rounded(2 / _mean_distance(X, weights, parameters["norm"]))
    elif isinstance(gamma, str):
        found["gamma"] = _usual_gamma(gamma, X, weights)
    elif parameters.get("width") == "scale":
        found["width"] = _rounded(_spline_width(X, weights, parameters["degree"]))
    return kernel_of(name, {**parameters, **found})


def _spline_width(X: Any, weights: Floats, degree: int) -> float:
    # A spline is close to a Gaussian of variance width² (degree + 1) / 12.
    width = _mean_distance(X, weights, 2) * math.sqrt(3 / (degree + 1))
    # A product of many triangles is closer to a Laplacian on the Manhattan distance.
    return max(width, _mean_distance(X, weights, 1) / 2) if degree == 1 else width


def _mean_distance(X: Any, weights: Floats, norm: int) -> float:
    """Estimate it from pairs of rows that differ. RandomState's stream never changes."""
    ends = weights.cumsum()
    pairs = ends.searchsorted(np.random.RandomState(0).random((_MOST_PAIRS, 2)) * ends[-1], "right")
    cells = max(X[pairs[:_FEWEST_PAIRS, 0]].size // _FEWEST_PAIRS, 1)
    first, second = pairs[: max(_MOST_CELLS // cells, _FEWEST_PAIRS)].T
    with np.errstate(over="ignore"):
        distances = (abs(X[first] - X[second]) ** norm).sum(axis=1) ** (1 / norm)
        mean = float(distances.sum() / max(np.count_nonzero(distances), 1))
    if not math.isfinite(mean):
        raise ValueError("the distances between the rows of X overflow: scale X")
    return mean if mean > 1e-150 else 1.0


def _rounded(value: float) -> float:
    """An estimate has few true digits, and a summary can show these exactly."""
    return float(f"{value:.3g}")


def _usual_gamma(gamma: str, X: Rows, weights: Floats) -> float:
    if gamma == "auto":
        return 1 / X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        variance = batches.variance(X, weights / weights.sum())
    if not np.isfinite(variance):
        raise ValueError("the variance of X overflows, so gamma='scale' is undefined: scale X")
    if variance > 1e-300:
        return 1 / (X.shape[1] * variance)
    if not batches.is_constant(X, weights):
        raise ValueError("the variance of X underflows, so gamma='scale' is undefined: scale X")
    return 1.0
