"""Conformal prediction intervals, from the errors that folds made on the rows they held out."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from widemargin._model.state import require
from widemargin._support.arrays import Floats

_MOST_KEPT = 9_999


@dataclass(frozen=True)
class HeldOutErrors:
    """Their sizes alone, in rising order, which say nothing of any row's columns or target."""

    sizes: Floats

    @classmethod
    def of(
        cls,
        errors: Floats,
        weights: Floats | None = None,
        rows: int | None = None,
        *,
        are_copies: bool = False,
    ) -> Self:
        """`rows` is the number of distinct rows, if some were held out more than once.

        If the weights `are_copies`, a row that has many makes the others worth no less.
        """
        sizes = np.abs(errors)
        weights = np.ones(len(sizes)) if weights is None else weights / weights.max()
        # Unequal weights are worth fewer rows. Their quantiles stand for so many equal ones.
        worth = len(sizes) if are_copies else round(weights.sum() ** 2 / (weights**2).sum())
        count, order = min(worth, rows or worth, _MOST_KEPT), np.argsort(sizes)
        running = weights[order].cumsum()
        wanted = running[-1] * (np.arange(1, count + 1) - 1e-6) / count
        return cls(sizes[order][np.searchsorted(running, wanted)])

    @classmethod
    def restore(cls, sizes: Any) -> Self | None:
        if sizes is None:
            return None
        require(isinstance(sizes, np.ndarray) and sizes.dtype == np.float64, "errors")
        require(sizes.ndim == 1 and sizes.size and sizes[0] >= 0, "errors")
        require((sizes[1:] >= sizes[:-1]).all(), "errors")
        return cls(sizes)

    def half_width(self, confidence_level: Any) -> float:
        """Return the error of rank ⌈(n + 1) level⌉, which a new one exceeds rarely enough."""
        if not (isinstance(confidence_level, Real) and 0 < float(confidence_level) < 1):
            raise ValueError(
                "the confidence level must lie between 0 and 1, as 0.9 does, but it is "
                f"{confidence_level!r}"
            )
        level, count = float(confidence_level), len(self.sizes)
        rank = max(math.ceil((count + 1) * level - 1e-9), 1)
        if rank > count:
            most = math.floor(1e4 * count / (count + 1) + 1e-9) / 1e4
            raise ValueError(
                f"the model has {count:,} held-out errors, which allow a confidence level of at "
                f"most {most:g}, not {level:g}"
            )
        return float(self.sizes[rank - 1])


def errors_of(model: Any) -> HeldOutErrors:
    """Return those of a fitted model, or say how to get a model that has them."""
    if (errors := getattr(model, "_errors", None)) is None:
        raise ValueError(
            "intervals come from errors on held-out rows, and this model has none. Fit it with "
            "--cv, --tune or --auto, or in Python fit an SVRCV or an AutoKernelRegressor"
        )
    if hasattr(model, "compression_"):
        raise ValueError("a compressed model has no intervals: its errors were never measured")
    return errors


def predict_interval(self: Any, X: Any, confidence_level: float = 0.9) -> Floats:
    """Return a prediction interval for each row, from the model's errors on held-out rows.

    If new rows are like the training rows, about the fraction `confidence_level` of them have their
    target inside the interval. This holds on average over the rows, and all the intervals have the
    same width. Only regressors have this method.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows, in any form that `predict` takes.
    confidence_level : float, default=0.9
        The fraction of the targets to cover, between 0 and 1.

    Returns
    -------
    ndarray of shape (n_samples, 2)
        The lower and the upper end of each interval.
    """
    self._require_fit()
    reach = errors_of(self).half_width(confidence_level)
    return self.predict(X)[:, None] + np.array([-reach, reach])
