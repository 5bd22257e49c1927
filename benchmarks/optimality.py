"""Measure how far a fitted SVM is from optimal, in float64 and without the library's help.

Only `support_`, `dual_coef_` and `intercept_` are read, in scikit-learn's layout. Each
formulation has coefficients β in a box, and a `pull` on each: the rate at which the dual objective
improves as that coefficient grows, with the intercept as the multiplier of Σβ. At the optimum no
coefficient with room to grow is pulled up, and none with room to shrink is pulled down. The
violation is the strongest pull up plus the strongest pull down. That is the quantity which LIBSVM
compares with `tol`, except that a misplaced intercept counts too.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import gram
from benchmarks.datasets import Matrix, dense
from benchmarks.workloads import Workload

TILE_ROWS = 512
# Both are relative, and leave room for libraries that store coefficients in float32.
ON_BOUND = 1e-6
FEASIBLE = 1e-4

Expand = Callable[[dict[str, Any], Matrix, Matrix, np.ndarray], np.ndarray]  # see `_expand`


def kkt_violation(
    model: Any, workload: Workload, X: Matrix, y: np.ndarray, expand: Expand | None = None
) -> float:
    """Return the worst violation over all rows and class pairs; infinity if β is infeasible."""
    support, coef, intercept = _solution(model)
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        return np.inf
    params, expand = workload.params, expand or _expand
    if workload.estimator in ("SVC", "NuSVC"):
        pairs = _class_pairs(params, X, y, support, coef, intercept, expand)
        return max(_pair(params, *pair) for pair in pairs)

    beta = np.zeros(len(y))
    beta[support] = coef[0]
    output = expand(params, X, X[support], coef[0]) + intercept[0]
    if workload.estimator == "OneClassSVM":
        return _violation(beta, 0, 1, -output) if _sums_to(beta, params["nu"] * len(y)) else np.inf
    if not _sums_to(beta, 0):
        return np.inf
    # A regression coefficient is two variables, one for each side of the tube.
    halves = np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)])
    side = np.repeat([1.0, -1.0], len(y))
    pull = np.tile(y - output, 2) - side * params["epsilon"]
    return _violation(halves, *_box(side, params["C"]), pull)


def dual_objective(model: Any, workload: Workload, X: Matrix, y: np.ndarray) -> float:
    """Return an SVC's Σ|β| - ½ βᵀKβ, summed over the class pairs."""
    pairs = _class_pairs(workload.params, X, y, *_solution(model), _expand)
    # Kβ is side - pull, less an intercept that Σβ = 0 cancels.
    return float(sum(beta @ (side + pull) / 2 for side, beta, pull in pairs))


def _solution(model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.asarray(model.support_).astype(np.intp),
        np.asarray(dense(model.dual_coef_), dtype=np.float64),
        np.asarray(model.intercept_, dtype=np.float64).ravel(),
    )


def _class_pairs(
    params: dict[str, Any],
    X: Matrix,
    y: np.ndarray,
    support: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray,
    expand: Expand,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the side, β and pull of the rows of each pair of classes."""
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) == 2:  # only here does scikit-learn make the second class the positive one
        coef, intercept = -coef, -intercept
    # Column m of a row's coefficients belongs to the m-th class other than its own.
    weights = np.zeros((len(y), len(classes) - 1))
    weights[support] = coef.T
    # Summing by class first evaluates each kernel entry once, however many pairs share it.
    vectors = [support[codes[support] == code] for code in range(len(classes))]
    sums = [expand(params, X, X[own], weights[own]) for own in vectors]

    pairs = itertools.combinations(range(len(classes)), 2)
    for (a, b), offset in zip(pairs, intercept, strict=True):
        rows = np.flatnonzero(np.isin(codes, (a, b)))
        side = np.where(codes[rows] == a, 1.0, -1.0)
        beta = np.where(side > 0, weights[rows, b - 1], weights[rows, a])
        pull = side - (sums[a][rows, b - 1] + sums[b][rows, a] + offset)
        yield side, beta, pull


def _pair(params: dict[str, Any], side: np.ndarray, beta: np.ndarray, pull: np.ndarray) -> float:
    if not _sums_to(beta, 0):
        return np.inf
    if "nu" not in params:
        return _violation(beta, *_box(side, params["C"]), pull)
    if not beta.any():
        return np.inf
    # The model is stored divided by its margin, but `tol` applies before that, where the box
    # is [0, 1]. Each class has an equality constraint of its own, so each is judged alone.
    margin = params["nu"] * len(beta) / np.abs(beta).sum()
    return max(
        _violation(margin * beta[rows], *_box(side[rows], 1), margin * pull[rows])
        for rows in (side > 0, side < 0)
    )


def _box(side: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    return np.where(side > 0, 0, -size), np.where(side > 0, size, 0)


def _sums_to(beta: np.ndarray, total: float) -> bool:
    return bool(abs(beta.sum() - total) <= FEASIBLE * np.abs(beta).sum())


def _violation(
    beta: np.ndarray, low: np.ndarray | float, high: np.ndarray | float, pull: np.ndarray
) -> float:
    position = (beta - low) / (high - low)
    if position.min() < -FEASIBLE or position.max() > 1 + FEASIBLE:
        return np.inf
    up = np.max(pull, where=position < 1 - ON_BOUND, initial=0)
    down = np.max(-pull, where=position > ON_BOUND, initial=0)
    return float(up + down)


def _expand(params: dict[str, Any], X: Matrix, vectors: Matrix, weights: np.ndarray) -> np.ndarray:
    """Return K(X, vectors) @ weights, holding only a few rows of K at a time."""
    if params.get("kernel") in ("laplacian", "bspline"):
        parts = np.array_split(X, len(X) // 32 + 1)
        return np.concatenate([gram.tile(params, part, vectors) @ weights for part in parts])
    columns = vectors.T.tocsr() if sparse.issparse(vectors) else vectors.T
    norms, vector_norms = _squared_norms(X), _squared_norms(vectors)
    kernel, gamma = params.get("kernel", "rbf"), params["gamma"]
    result = np.empty((X.shape[0], *weights.shape[1:]))
    for start in range(0, X.shape[0], TILE_ROWS):
        rows = slice(start, start + TILE_ROWS)
        dots = dense(X[rows] @ columns)
        if kernel == "rbf":
            tile = np.exp(gamma * (2 * dots - norms[rows, None] - vector_norms))
        elif kernel == "poly":
            tile = (gamma * dots + params["coef0"]) ** params["degree"]
        else:
            raise ValueError(f"no check for the {kernel} kernel")
        result[rows] = tile @ weights
    return result


def _squared_norms(X: Matrix) -> np.ndarray:
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)
