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
    "grid": """
    Cs : sequence of float, default=None
        The values of C to try. None searches C adaptively.
    gammas : sequence of float, default=None
        The values of gamma to try, which may include "scale" and "auto". None searches gamma
        adaptively, starting from the typical distance between rows. If both `Cs` and `gammas` are
        given, exactly that grid is searched.""",
    "search": """
    kernel : str, kernel object, callable or a list of those, default="rbf"
        Any kernel that `SVC` takes, or a list of kernels to compare. gamma is searched for each
        kernel that has a single gamma, and the others are tried as they are.
    cv : int, splitter or iterable of splits, default=5
        How to split the rows. A number gives that many shuffled, stratified folds, which are the
        same on every run. They keep each group together, or without `groups` the duplicates of a
        row. A scikit-learn splitter is used as it is.
    max_time : float, default=None
        A time limit in seconds for the search. When it is reached, the search warns, and the best
        setting so far is refitted without a limit.""",
    "search_attributes": """
    C_ : float
        The best C.
    gamma_ : float, str or None
        The best gamma, or None if the best kernel has none. It is "scale" or "auto" only if you
        listed that in `gammas`.
    best_params_ : dict
        The best setting, as parameters for the plain estimator. A tie goes to the earlier kernel,
        then the smaller C, then the smaller gamma.
    best_score_ : float
        The mean score of that setting over the folds. It is optimistic, because the setting was
        chosen for it. `validate` scores the whole search on rows that it has not seen.
    cv_results_ : dict
        The scores of every setting that was tried, as in ``GridSearchCV`` but without times.
        `widemargin.plot.score_map` draws them.
    best_index_ : int
        The position of the best setting in `cv_results_`.
    n_splits_ : int
        The number of folds.
    best_estimator_ : SVC or SVR
        The model with the best setting, refitted on all rows. Its ``certificate_``, ``support_``,
        ``support_vectors_``, ``n_support_``, ``dual_coef_``, ``coef_``, ``intercept_`` and
        ``n_iter_`` are attributes of the search too.
    {features}""",
}


@public_with(_PARTS)
@parameters
class SVCCV(RefittedClassifierMixin, SearchCV):
    """An `SVC` that chooses its C, gamma and kernel by cross-validation.

    Use it in place of ``GridSearchCV(SVC(), ...)``. It needs no grid, shares work among the fits,
    and refits the best setting on all rows. Scale the features first.

    Parameters
    ----------
    {grid}
    scoring : str or callable, default=None
        The score to maximise: the name of any scikit-learn scorer, such as "roc_auc", or a function
        of ``(model, X, y)``. None means accuracy. "log_loss" is short for "neg_log_loss", and
        either one turns `probability` on.
    {search}
    {degree_and_coef0}
    {classifier}
    {solver_without_restart}

    Attributes
    ----------
    {weighed_classes}
    {search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVCCV
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> model = SVCCV().fit(X, y)
    >>> model.predict([[0, 1], [1, -0.5]]).tolist()
    [0, 1]

    To search a grid of your own, give both axes:

    >>> model = SVCCV(Cs=[0.1, 10], gammas=[0.01, 1]).fit(X, y)
    >>> model.C_, model.gamma_, round(model.best_score_, 2)
    (10.0, 1.0, 0.95)
    """

    _plain = SVC
    score = SearchCV.score

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) or self.scoring in LOG_LOSSES


@public_with(_PARTS)
@parameters
class SVRCV(RegressorMixin, SearchCV):
    """An `SVR` that chooses its C, gamma, epsilon and kernel by cross-validation.

    Use it in place of ``GridSearchCV(SVR(), ...)``. It needs no grid, shares work among the fits,
    and refits the best setting on all rows. It also gives prediction intervals. Scale the features
    first.

    Parameters
    ----------
    {grid}
    epsilons : sequence of float, default=None
        The values of epsilon to try. None means 0.1 if `Cs` and `gammas` fix the grid, and
        otherwise an adaptive search on the scale of the targets.
    scoring : str or callable, default=None
        The score to maximise: the name of any scikit-learn scorer for regression, or a function of
        ``(model, X, y)``. None means R².
    {search}
    {degree_and_coef0}
    {solver_without_restart}

    Attributes
    ----------
    epsilon_ : float
        The best epsilon.
    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVRCV
    >>> X = np.linspace(0, 6, 200).reshape(-1, 1)
    >>> y = np.sin(X[:, 0]) + np.random.RandomState(0).normal(scale=0.1, size=200)
    >>> model = SVRCV().fit(X, y)
    >>> model.predict([[1.5]]).round(1).tolist()
    [1.0]
    >>> model.predict_interval([[1.5]], confidence_level=0.9).round(1).tolist()
    [[0.8, 1.1]]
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
