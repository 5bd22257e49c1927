"""Support vector machines that choose their own settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from widemargin._estimators.classification import SVC
from widemargin._estimators.docstrings import public_with
from widemargin._estimators.parameters import parameters
from widemargin._estimators.regression import SVR
from widemargin._meta.tuning.base import AXIS, SearchCV
from widemargin._meta.tuning.refitted import RefittedClassifierMixin
from widemargin._meta.tuning.scorers import LOG_LOSSES
from widemargin._meta.tuning.settings import Axes, checked_axis, has_single_gamma
from widemargin._model import intervals
from widemargin._support.arrays import Floats

_PARTS = {
    "search": """
    Cs, gammas : sequence of float, default=None
        The values to try. If both are given, exactly that grid is searched. An axis that is None
        is searched adaptively, from a start that the distances between the rows suggest.
    kernel : str, kernel, callable or a list of those, default="rbf"
        As in `SVC`. gamma is searched for any name, or value from `widemargin.kernels`, that has
        a single gamma. The others are tried as they are.
    cv : int, splitter or iterable of splits, default=5
        A number of folds gives shuffled, stratified folds that are the same on every run, and that
        keep `groups`, or else the copies of a row, together. A splitter is used as it is.
    scoring : str or callable, default=None
        Any scikit-learn scorer. None is accuracy for classes and R² for regression.
        "log_loss" is short for "neg_log_loss", and either turns `probability` on.
    max_time : float, default=None
        Seconds after which the search stops and warns. The best setting so far is then refitted
        in full.""",
    "attributes": """
    C_, gamma_ : float
        The best setting. A tie goes to the earlier kernel, then the smaller C, then the smaller
        gamma. `gamma_` is None for a kernel that has none.
    best_params_ : dict
        The same, as parameters for the plain estimator.
    best_score_ : float
        Its mean score over the folds. Having been chosen for that, it flatters the model.
    cv_results_, best_index_, n_splits_
        As in ``GridSearchCV``, for the settings that were tried, and without times.
    best_estimator_ : SVC or SVR
        The best setting, refitted on all rows. Its ``certificate_``, ``support_``, ``dual_coef_``
        and the like are attributes of the search too.""",
}


@public_with(_PARTS)
@parameters
class SVCCV(RefittedClassifierMixin, SearchCV):
    """An `SVC` whose C, gamma and kernel are chosen by cross-validation.

    Parameters
    ----------
    {search}
    degree, coef0, shrinking, probability, tol, cache_size, class_weight, verbose, max_iter
        As in `SVC`.
    decision_function_shape, break_ties, random_state, n_jobs, device
        As in `SVC`.

    Attributes
    ----------
    {attributes}
    """

    _plain = SVC
    score = SearchCV.score

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) or self.scoring in LOG_LOSSES


@public_with(_PARTS)
@parameters
class SVRCV(RegressorMixin, SearchCV):
    """An `SVR` whose C, gamma, epsilon and kernel are chosen by cross-validation.

    Parameters
    ----------
    {search}
    epsilons : sequence of float, default=None
        The tubes to try. None means SVR's 0.1 if `Cs` and `gammas` fix the grid, and otherwise an
        adaptive search in the targets' own scale.
    degree, coef0, shrinking, tol, cache_size, verbose, max_iter, n_jobs, device
        As in `SVR`.

    Attributes
    ----------
    epsilon_ : float
        The best tube.
    {attributes}
    """

    epsilons: Sequence[float] | None = None

    _plain = SVR
    _constraints: ClassVar = {"epsilons": AXIS}
    score = SearchCV.score
    predict_interval = intervals.predict_interval

    def _axes(self) -> Axes:
        axes, epsilons = super()._axes(), checked_axis("epsilons", self.epsilons, zero=True)
        has_gamma = any(has_single_gamma(kernel) for kernel in self._kernels())
        if epsilons is None and axes.Cs and (axes.gammas or not has_gamma):
            epsilons = [SVR().epsilon]
        return replace(axes, epsilons=epsilons)

    def _spread(self, y: Any, weights: Floats) -> float:
        y = y.astype(np.float64)
        spread = np.sqrt(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        return float(spread) if 1e-14 * np.abs(y).max() < spread < np.inf else 1.0
