"""Novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.docstrings import public
from widemargin._estimators.parameters import parameters
from widemargin._estimators.predictions import lazy_on_dask
from widemargin._estimators.read_only import fitted_attribute
from widemargin._solver.formulations import OneClass
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers


@public
@parameters
class OneClassSVM(OutlierMixin, KernelSVM):
    """Finds a region that holds most of the training rows, and flags rows outside it.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of training rows are outliers, and at least this share are
        support vectors.
    {kernel}
    {solver}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        ``decision_function = score_samples - offset_``.
    {attributes}
    """

    nu: float = 0.5

    _formulation = OneClass

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the region from X. `y` is ignored, and a weight of k counts as k copies."""
        return super().fit(X, None, sample_weight)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Return each row's signed score: negative for an outlier."""
        return self._single_output(X)

    @lazy_on_dask
    def score_samples(self, X: Any) -> Floats:
        """Return each row's score before the offset is taken off."""
        return self.decision_function(X) + self.offset_

    @lazy_on_dask
    def predict(self, X: Any) -> Integers:
        """Return +1 for an inlier, rows on the boundary included, and -1 for an outlier."""
        if self.__sklearn_is_fitted__() and self._fit.is_imported:
            return np.where(self.decision_function(X) > 0, 1, -1)  # LIBSVM's boundary is outside
        X = self._check_rows(X)
        return np.where(self._predictor().is_negative(X, self._threads_for(X)), -1, 1)

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        return TrainingSet.whole(np.ones_like(weights), weights)

    @fitted_attribute
    def offset_(self) -> Floats:
        return -self.intercept_
