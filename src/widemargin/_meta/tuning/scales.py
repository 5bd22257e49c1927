"""Where a search starts and how far it may go, from the distances between the rows."""

from dataclasses import dataclass

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.distance import RBF, Laplacian
from widemargin._kernels.features import Linear
from widemargin._kernels.precomputed import matrix_on
from widemargin._meta.tuning.settings import Family
from widemargin._support.arrays import Floats, Integers

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Sample:
    """A few rows that stand for all. A weight of k gives what k copies would."""

    rows: Integers
    weights: Floats

    @classmethod
    def of(cls, weights: Floats) -> "Sample":
        rows = np.flatnonzero(weights)
        if len(rows) <= _SAMPLE_ROWS:
            return cls(rows, weights[rows])
        # The golden ratio's multiples spread evenly, and fall in step with no order of the rows.
        marks = np.arange(1, _SAMPLE_ROWS + 1) * (5**0.5 - 1) / 2 % 1 * weights.sum()
        places = np.searchsorted(weights[rows].cumsum(), marks).clip(max=len(rows) - 1)
        rows, counts = np.unique(rows[places], return_counts=True)
        return cls(rows, counts.astype(np.float64))

    def typical_square(self, matrix: Floats, share: float = 0.5) -> float:
        """Return a quantile of the squared distances that a kernel matrix implies, zeros aside."""
        first, second = np.triu_indices(len(matrix), 1)
        own = matrix.diagonal()[first] + matrix.diagonal()[second]
        squares = np.abs(own - 2 * matrix[first, second])
        apart = np.flatnonzero(squares > 1e-13 * np.abs(own))
        if apart.size == 0:
            return 1.0
        apart = apart[np.argsort(squares[apart])]
        mass = (self.weights[first] * self.weights[second])[apart].cumsum()
        return float(squares[apart[np.searchsorted(mass, share * mass[-1] * (1 - 1e-12))]])


def power_of_two(value: float) -> float:
    return float(2 ** np.round(np.log2(value)))


def gamma_range(family: Family, sample: Sample) -> tuple[float, float, float]:
    """Return the least gamma worth trying, the first to try, and the greatest."""
    rows, kernel = batches.take(family.X, sample.rows), family.at(1.0)
    if not isinstance(kernel, RBF | Laplacian):
        size = float(np.average(batches.squares(rows), weights=sample.weights))
        first = power_of_two(1 / size) if 0 < size < np.inf else 1.0
        return first / 256, first, first * 64
    if isinstance(rows, np.ndarray):
        rows = rows - batches.centre(rows)
    products = Linear()._evaluate(rows, rows)
    if not np.isfinite(products).all():
        raise ValueError("the distances between the rows of X overflow: scale X")
    usual, close = (sample.typical_square(products, share) for share in (0.5, 0.002))
    if isinstance(kernel, Laplacian):
        usual, close = usual**0.5, close**0.5
    # Far below the range the kernel is all but linear, and far above it no row sees another.
    first = power_of_two(2 / usual)
    return first / 4096, first, max(power_of_two(64 / close), 64 * first)


def natural_C(kernel: BuiltIn, family: Family, sample: Sample) -> float:
    """Return the C at which a typical pair of rows, of opposite classes, just reaches the bound."""
    with np.errstate(all="ignore"):
        square = sample.typical_square(np.nan_to_num(matrix_on(kernel, family.X, sample.rows)))
    # Weights below 1 scale C down, as they do in a fit.
    lightness = min(float(family.weights.sum() / np.count_nonzero(family.weights)), 1)
    return 2 / (float(np.clip(square, 1e-100, 1e100)) * lightness)
