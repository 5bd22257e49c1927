"""The smallest ball around some rows in the feature space, as one more problem for the solver."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from widemargin._data import batches
from widemargin._engines.problem import Problems, Samples
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import matrix_on, vectors_of
from widemargin._model.train import train
from widemargin._solver.certificate import summarise
from widemargin._solver.formulations import Formulation
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers, Rows

# As shares of R²: the solver's target, and the duality gap that deserves a warning.
_TOL, _POOR = 1e-7, 1e-4
_BLOCK_ROWS = 128


@dataclass(frozen=True)
class EnclosingBall(Formulation):
    """R² = max Σ λᵢ‖Φᵢ - Φ₀‖² - ‖Σ λᵢ(Φᵢ - Φ₀)‖² over convex weights λ, which is twice the dual.

    The targets are the squared distances from the first row. β is λ less 1 on that row, so it sums
    to zero, and an offset of the data costs no digits.
    """

    name = "enclosing_ball"

    def pose(self, samples: Samples) -> Problems:
        low = np.zeros(len(samples.rows))
        low[0] = -1
        return Problems(
            starts=samples.starts,
            rows=samples.rows,
            linear=-samples.targets / 2,
            low=low,
            high=low + 1,
            group=np.zeros(len(low), np.uint8),
            start=np.zeros_like(low),
        )

    def tolerance(self, samples: Samples, tol: float) -> Floats:
        # R is at least half of any distance.
        return tol * samples.most(samples.targets) / 4


def squared_radius(
    kernel: BuiltIn, X: Rows, rows: Integers, *, threads: int, cache_size: float
) -> float:
    """Return R² for these rows of the training set X."""
    distances = _squared_distances_from_first(kernel, X, rows)
    if not distances.max() > 0:
        return 0.0
    fit = train(
        X,
        TrainingSet(rows, np.array([len(rows)]), np.ones(len(rows)), distances),
        kernel,
        EnclosingBall(),
        Settings(_TOL, cache_size=cache_size, threads=threads),
    )
    certificate = summarise(fit.table)
    if not certificate.gap <= _POOR * certificate.dual:
        warnings.warn(
            f"rounding leaves the enclosing ball's R² anywhere from {2 * certificate.dual:.6g} to "
            f"{2 * certificate.primal:.6g}, and the larger is used: scale the features",
            ConvergenceWarning,
            stacklevel=3,
        )
        return 2 * certificate.primal
    return 2 * certificate.dual


def _squared_distances_from_first(kernel: BuiltIn, X: Rows, rows: Integers) -> Floats:
    first = vectors_of(kernel, X, rows[:1])
    own = matrix_on(kernel, X, rows[:1])[0, 0]
    parts = []
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        batch = batches.take(X, block)
        if isinstance(kernel, Explicit):
            features, origin = kernel._features(batch), kernel._features(first)
            if sparse.issparse(origin):
                origin = origin[np.zeros(len(block), np.intp)]
            parts.append(batches.squares(features - origin))
        else:
            diagonal = matrix_on(kernel, X, block).diagonal()
            parts.append(diagonal + own - 2 * kernel._evaluate(batch, first)[:, 0])
    return np.concatenate(parts)
