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
    """Detect outliers and novelties, by learning the region that holds most of the data.

    It needs no labels, and is a drop-in replacement for ``sklearn.svm.OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows are outliers, and at least
        this fraction are support vectors. Set it near the fraction of outliers that you expect.
    {kernel}
    {solver}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The threshold on the scores: ``decision_function = score_samples - offset_``.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from widemargin import OneClassSVM
    >>> X, _ = make_blobs(200, centers=[[0, 0]], random_state=0)
    >>> model = OneClassSVM(nu=0.05, gamma=0.1).fit(X)
    >>> model.predict([[0, 0], [6, 6]]).tolist()  # 1 is an inlier, and -1 an outlier
    [1, -1]
    """

    nu: float = 0.5

    _formulation = OneClass

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the region that holds most of the rows of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, in any form that `SVC.fit` takes.
        y : ignored, default=None
            Accepted so that the estimator works in pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row, and zero or less removes the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, None, sample_weight)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Return each row's signed score: negative for an outlier."""
        return self._single_output(X)

    @lazy_on_dask
    def score_samples(self, X: Any) -> Floats:
        """Return each row's score, `decision_function` plus `offset_`. Lower is more unusual."""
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
