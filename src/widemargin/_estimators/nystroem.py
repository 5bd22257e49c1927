"""C classification and epsilon regression over a few centres, for very many rows."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from widemargin._data.batches import shape_of
from widemargin._engines import devices
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.docstrings import public
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._estimators.parameters import parameters
from widemargin._estimators.regression import KernelRegressor
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.description import NAMED
from widemargin._model.centre_training import train_over_centres
from widemargin._model.fit import FittedModel
from widemargin._solver.centres.basis import Centres
from widemargin._solver.formulations import CClassification, EpsilonRegression
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.blas import one_blas_thread
from widemargin._support.limits import require_room


@parameters
class NystroemSVM(KernelSVM):
    n_components: int = 1000
    C: float = 1.0

    _constraints: ClassVar = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "kernel": [StrOptions(set(NAMED)), callable],
        "device": [StrOptions({devices.CPU})],
    }

    def _solve(
        self,
        X: Any,
        training: TrainingSet,
        kernel: BuiltIn,
        settings: Settings,
        earlier: FittedModel | None,
        earlier_classes: list[Any],
        **options: Any,
    ) -> FittedModel:
        count = min(int(self.n_components), len(training.rows))
        shape = (training.problem_count, count)
        require_room("dual_coef_", shape, "use fewer classes or n_components", copies=4)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        formulation = self._formulation.of(self)
        is_alike = earlier and earlier.shape[1:] == shape_of(X)[1:]
        is_alike = is_alike and earlier_classes == list(training.names)
        options["earlier"] = earlier.expansion if earlier and is_alike else None
        with one_blas_thread():
            centres = Centres.choose(kernel, X, training, count, random, settings.threads)
            return train_over_centres(
                X, training, centres, formulation, settings, random=random, **options
            )


@public
@parameters
class NystroemSVC(NystroemSVM, OneVsOneSVM):
    """An approximate `SVC` for data that is too large for an exact fit.

    The model is built from a limited number of training rows, called centres (the Nyström method),
    and is trained on all rows. Training time grows in proportion to the number of rows. The
    certificate bounds what the approximation loses.

    Parameters
    ----------
    {centres}
    {C_for_classes}
        It must be finite.
    {centre_kernel}
    {classifier_without_seed}
    random_state : int, RandomState or None, default=None
        Seeds the choice of centres, and the folds of ``probability=True``. Pass a number for a
        repeatable model.
    {centre_solver}

    Attributes
    ----------
    {classifier_attributes}
    {centre_attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import NystroemSVC
    >>> X, y = make_moons(5000, noise=0.3, random_state=0)
    >>> model = NystroemSVC(n_components=20, random_state=0).fit(X, y)
    >>> len(model.support_), round(model.score(X, y), 2)
    (20, 0.91)
    >>> model.certificate_.status
    'approximate'
    """

    _formulation = CClassification


@public
@parameters
class NystroemSVR(NystroemSVM, KernelRegressor):
    """An approximate `SVR` for data that is too large for an exact fit.

    The model is built from a limited number of training rows, called centres (the Nyström method),
    and is trained on all rows. Training time grows in proportion to the number of rows. The
    certificate bounds what the approximation loses.

    Parameters
    ----------
    {centres}
    {C_for_regression}
        It must be finite.
    {epsilon}
    {centre_kernel}
    random_state : int, RandomState or None, default=None
        Seeds the choice of centres. Pass a number for a repeatable model.
    {centre_solver}

    Attributes
    ----------
    {centre_attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from widemargin import NystroemSVR
    >>> X, y = make_friedman1(3000, n_features=5, noise=1, random_state=0)
    >>> model = NystroemSVR(n_components=100, C=10, random_state=0).fit(X, y)
    >>> len(model.support_), round(model.score(X, y), 2)
    (100, 0.94)
    """

    epsilon: float = 0.1
    random_state: Any = None

    _formulation = EpsilonRegression
