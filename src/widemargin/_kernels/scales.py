"""A kernel's natural scale, and the measures of the rows that it comes from.

At its natural scale, a kernel of distances is about e⁻² between two typical rows, and the argument
of a kernel of products is about 1. A weight of k counts as k copies of the row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn, is_number
from widemargin._support.arrays import Floats, Integers, Rows

# What may stand in place of a number, for each parameter that is a scale.
SCALE_WORDS = {"gamma": ("scale", "auto"), "width": ("scale",)}

_SAMPLE_ROWS = 200
_MOST_PAIRS, _FEWEST_PAIRS, _MOST_CELLS = 2048, 32, 2**22


class Scaled(BuiltIn):
    """A kernel with a parameter whose good values depend on the units of the rows.

    Fits, searches and learning all ask the class. These answers are for gamma ⟨x, z⟩.
    """

    _scale: ClassVar[str] = "gamma"
    # Whether "scale" is estimated from pairs of rows, and not computed from the cells' variance.
    _samples_distances: ClassVar[bool] = False

    def _default_scale(self, X: Any, weights: Floats) -> float:
        """Return what "scale" comes to. This is scikit-learn's rule."""
        with np.errstate(over="ignore", invalid="ignore"):
            variance = batches.variance(X, weights / weights.sum())
        if not np.isfinite(variance):
            raise ValueError("the variance of X overflows, so gamma='scale' is undefined: scale X")
        if variance > 1e-300:
            return float(1 / (X.shape[1] * variance))
        if not batches.is_constant(X, weights):
            raise ValueError("the variance of X underflows, so gamma='scale' is undefined: scale X")
        return 1.0

    def _natural_scale(self, rows: Rows, sample: "Sample", fineness: float = 1) -> Any:
        """Return where learning starts, given the sample's rows. It may ask for a finer kernel."""
        size = np.average(batches.squares(rows), weights=sample.weights)
        return 1 / (size or 1)

    def _search_range(self, rows: Rows, sample: "Sample") -> tuple[float, float, float]:
        """Return the least gamma worth trying, the first to try, and the greatest."""
        first = power_of_two(self._natural_scale(rows, sample) or 1)
        return first / 256, first, first * 64

    def _scale_word(self) -> str | None:
        value = getattr(self, self._scale)
        return value if isinstance(value, str) and value in SCALE_WORDS[self._scale] else None

    def _resolve(self, X: Any, weights: Any) -> None:
        if word := self._scale_word():
            setattr(self, self._scale, 1.0)
        self._validate()
        if word and X is not None:
            found = 1 / X.shape[1] if word == "auto" else self._default_scale(X, weights)
            setattr(self, self._scale, found)

    def _require(self, name: str, holds: object, allowed: str) -> None:
        if not holds and name == self._scale and (word := self._scale_word()):
            raise ValueError(
                f"{type(self).__name__}'s {name} is {word!r}, which an estimator works out from "
                "its training rows: give a number to use the kernel by itself"
            )
        super()._require(name, holds, allowed)

    def _require_gamma(self, gamma: Any) -> None:
        self._require("gamma", is_number(gamma) and gamma >= 0, "a finite number, zero or more")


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

    def usual_square(self, evaluate: Callable[[Any, Any], Floats], rows: Any) -> float:
        """Return the median squared distance between its rows in a kernel's space, or infinity."""
        with np.errstate(all="ignore"):
            matrix = evaluate(rows, rows)
        return self.typical_square(matrix) if np.abs(matrix).max() < 1e300 else np.inf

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


def mean_distance(X: Any, weights: Floats, norm: int) -> float:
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


def rounded(value: float) -> float:
    """An estimate has few true digits, and a summary can show these exactly."""
    return float(f"{value:.3g}")
