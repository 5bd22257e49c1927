"""`from_sklearn`."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import kernel_ridge
from sklearn.base import is_classifier
from sklearn.metrics import pairwise_kernels

from widemargin._data import batches
from widemargin._estimators import kernel_input
from widemargin._estimators.relatives.ridge import KernelRidge
from widemargin._formats.libsvm.loading import ESTIMATORS
from widemargin._formats.scikit_learn import attributes, conversion
from widemargin._kernels.base import SEMIDEFINITE
from widemargin._kernels.description import NAMED
from widemargin._model.fit import FittedModel
from widemargin._model.linear import LinearModel, Recipe
from widemargin._model.relatives import FullExpansion
from widemargin._solver.certificate import unchecked_table

_LACKS_A_CLASS = (
    "one of its classes had no weight in the fit, and scikit-learn then predicts the wrong labels. "
    "Fit it again without that class's rows"
)


def from_sklearn(model: Any) -> Any:
    """Convert a fitted scikit-learn model into the widemargin estimator of the same name.

    Nothing is fitted again. The two models' answers are compared on up to 128 trial rows before
    the new one is returned, and the original is left as it was.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR` or
        `KernelRidge` of scikit-learn's, or a search or a ``Pipeline`` that ends in one.

    Returns
    -------
    estimator
        For a search, its best estimator, converted. For a pipeline, a copy whose last step is
        converted. An SVM's ``certificate_.status`` is "unchecked", because the conversion does not
        see the training data. `certify` checks the model against that data.

    Raises
    ------
    TypeError
        If the model is of another kind.
    ValueError
        If it is not fitted, or the converted model would give other answers.

    See Also
    --------
    to_sklearn : Convert the other way.

    Notes
    -----
    With ``probability=True``, ``predict`` goes on choosing by the vote of the pairs of classes, as
    in scikit-learn. The probabilities can differ in the third decimal, where scikit-learn stops
    refining them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from widemargin.io import from_sklearn
    >>> X, y = load_iris(return_X_y=True)
    >>> original = SVC().fit(X, y)
    >>> model = from_sklearn(original)
    >>> bool((model.predict(X) == original.predict(X)).all())
    True
    >>> model.certificate_.status
    'unchecked'
    """
    found = conversion.opened(model)
    theirs = found.estimator
    if isinstance(theirs, tuple(attributes.KERNEL_SVMS.values())):
        ours = _kernel_svm(theirs)
    elif isinstance(theirs, tuple(attributes.LINEAR_SVMS)):
        ours = _linear_svm(theirs)
    elif isinstance(theirs, kernel_ridge.KernelRidge):
        ours = _ridge(theirs)
    else:
        raise TypeError(
            "from_sklearn takes the estimators of sklearn.svm and scikit-learn's KernelRidge, not "
            f"{type(theirs).__module__}.{type(theirs).__name__}"
        )
    conversion.require_same_answers(ours, theirs)
    return conversion.wrapped_as(found, ours)


def _feature_names(theirs: Any) -> Any:
    return deepcopy(getattr(theirs, "feature_names_in_", None))


def _kernel_svm(svm: Any) -> Any:
    if attributes.lacks_a_class(svm):
        raise conversion.refusal(_LACKS_A_CLASS)
    kind, expansion = ESTIMATORS[svm._impl], deepcopy(attributes.expansion_of(svm))
    formulation, outputs = kind._formulation.of(svm), len(expansion.intercepts)
    fit = FittedModel(
        replace(expansion, sums_to_zero=formulation.sums_to_zero),
        formulation,
        float(svm.tol),
        tuple(svm.shape_fit_),
        np.atleast_1d(svm.n_iter_).astype(np.int64),
        unchecked_table(outputs, expansion.kernel._definiteness() >= SEMIDEFINITE),
    )
    parameters = attributes.shared_parameters(svm, attributes.KERNEL_SVMS[svm._impl])
    learned = {"feature_names": _feature_names(svm)}
    if is_classifier(svm):
        parameters["probability"] = has_sigmoids = bool(svm._probA.size)
        sigmoids = np.array([svm._probA, svm._probB])
        fit = replace(fit, sigmoids=sigmoids, is_class_weighted=has_sigmoids)
        learned |= {"classes": svm.classes_.copy(), "class_weight": svm.class_weight_.copy()}
    return kind._from_fit(fit, parameters, **learned)


def _linear_svm(svm: Any) -> Any:
    ours = attributes.our_linear_svm(svm)
    recipe, classes = Recipe.of(svm), getattr(svm, "classes_", None)
    lines, width = (1, *svm.coef_.shape)[-2:]
    if classes is not None and len(classes) != max(lines, 2):
        raise conversion.refusal(_LACKS_A_CLASS)
    table = unchecked_table(1 if recipe.loss == "crammer_singer" else lines, True)
    steps, names = getattr(svm, "n_iter_", None), _feature_names(svm)
    model = LinearModel(svm.coef_, svm.intercept_, classes, steps, width, names, recipe, table)
    ours._adopt(deepcopy(model))
    return ours


def _ridge(ridge: Any) -> KernelRidge:
    count, width = ridge.dual_coef_.shape[0], ridge.n_features_in_
    ours = KernelRidge(deepcopy(ridge.alpha), **_ridge_kernel(ridge))
    kernel, rows = (
        kernel_input.resolve_kernel(ours, None, np.empty(0)),
        np.arange(count, dtype=np.int32),
    )
    vectors = rows if ridge.kernel == "precomputed" else batches.numbers(ridge.X_fit_).copy()
    coefficients = np.array(ridge.dual_coef_.reshape(count, -1).T, np.float64, order="C")
    sizes, zeros = np.array([count], np.int32), np.zeros(len(coefficients))
    expansion = FullExpansion(kernel, rows, vectors, sizes, coefficients, zeros, False)
    alphas = zeros + np.asarray(ridge.alpha, np.float64)
    alpha = alphas if ridge.dual_coef_.ndim == 2 else float(alphas[0])
    others = {"shape": [count, width], "feature_names": _feature_names(ridge), "alpha": alpha}
    ours._restore_fit(expansion.to_state() | others)
    return ours


def _ridge_kernel(ridge: Any) -> dict[str, Any]:
    """Return our parameters for its kernel. One that we have no name for stays scikit-learn's."""
    if callable(ridge.kernel):
        return {
            "kernel": partial(pairwise_kernels, metric=ridge.kernel, **ridge.kernel_params or {})
        }
    gamma = 1 / ridge.n_features_in_ if ridge.gamma is None else ridge.gamma
    settings = {"gamma": gamma, "degree": ridge.degree, "coef0": ridge.coef0}
    if ridge.kernel in (*NAMED, "precomputed") and ridge.degree == int(ridge.degree):
        return settings | {"kernel": ridge.kernel, "degree": int(ridge.degree)}
    return {
        "kernel": partial(pairwise_kernels, metric=ridge.kernel, filter_params=True, **settings)
    }
