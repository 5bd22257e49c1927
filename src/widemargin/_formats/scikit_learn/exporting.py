"""`to_sklearn`."""

import math
import warnings
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.base import is_classifier, is_outlier_detector

from widemargin._data import batches
from widemargin._estimators.read_only import as_configured
from widemargin._estimators.relatives.ridge import KernelRidge
from widemargin._formats.libsvm.expressing import affine_parts, in_libsvm_terms, svm_type_of
from widemargin._formats.libsvm.loading import kernel_parameters
from widemargin._formats.libsvm.model import sign_of
from widemargin._formats.scikit_learn import attributes, conversion
from widemargin._kernels import description
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.distance import Laplacian
from widemargin._kernels.precomputed import Precomputed
from widemargin._kernels.products import Cosine
from widemargin._model.centres import CentreExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.imported import ImportedExpansion


def to_sklearn(model: Any) -> Any:
    """Convert a fitted widemargin model into a fitted scikit-learn estimator.

    Use it for tools that accept only scikit-learn's classes, such as m2cgen and eli5. Nothing is
    fitted again. The two models' answers are compared on up to 128 trial rows before the new one
    is returned, and the original is left as it was.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR` or
        `KernelRidge`, or a search or a ``Pipeline`` that ends in one. `NystroemSVC` becomes an
        ``SVC``, and `NystroemSVR` and `QuantileSVR` become an ``SVR``.

    Returns
    -------
    estimator
        scikit-learn's class of the same name, with the parameters that it has. For a search, the
        best estimator, converted. For a pipeline, a copy whose last step is converted.

    Raises
    ------
    TypeError
        If the model is of another kind.
    ValueError
        If it is not fitted, or scikit-learn cannot express it. The message says why.

    Warns
    -----
    UserWarning
        If scikit-learn's ``predict`` chooses a class by another rule. That is so with
        ``probability=True``, where widemargin gives the most probable class and scikit-learn votes.

    See Also
    --------
    from_sklearn : Convert the other way.

    Notes
    -----
    An SVM whose kernel scikit-learn has no name for gets that kernel as a callable, and keeps only
    the support vectors as its training rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC
    >>> from widemargin.io import to_sklearn
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SVC().fit(X, y)
    >>> converted = to_sklearn(model)
    >>> type(converted)
    <class 'sklearn.svm._classes.SVC'>
    >>> bool((converted.predict(X) == model.predict(X)).all())
    True
    """
    found = conversion.opened(model)
    ours, difference = found.estimator, ""
    if found.fit:
        theirs, difference = _kernel_svm(ours, found.fit), _difference(found.fit)
    elif found.linear:
        kind = next(key for key, own in attributes.LINEAR_SVMS.items() if isinstance(ours, own))
        theirs = kind(**attributes.shared_parameters(ours, kind))
        attributes.store_linear(theirs, found.linear)
    elif isinstance(ours, KernelRidge):
        theirs = _ridge(ours)
    else:
        raise TypeError(
            "to_sklearn takes widemargin's SVMs and KernelRidge, not "
            f"{type(ours).__module__}.{type(ours).__name__}"
        )
    for name in ("n_features_in_", "feature_names_in_", "classes_", "class_weight_"):
        if hasattr(ours, name):
            setattr(theirs, name, deepcopy(getattr(ours, name)))
    conversion.require_same_answers(ours, theirs, chooses_alike=not difference)
    if difference:
        warnings.warn(
            f"scikit-learn's predict {difference}, so some rows can get another class. The "
            "decision values and any probabilities agree",
            UserWarning,
            stacklevel=2,
        )
    return conversion.wrapped_as(found, theirs)


def _difference(fit: FittedModel) -> str:
    """Return how scikit-learn's choice of a class differs from this model's, if it does."""
    if fit.predicts_most_probable:
        return "follows the decision values, where this model gives the most probable class"
    listing = fit.expansion.listing if isinstance(fit.expansion, ImportedExpansion) else ()
    if len(listing) > 2 and (np.diff(listing) < 0).any():
        return "gives a tied vote to the smallest label, where this model follows its file's order"
    return ""


def _kernel_svm(ours: Any, fit: FittedModel) -> Any:
    kind, expansion = attributes.KERNEL_SVMS[svm_type_of(fit)], fit.expansion
    # The fit's own settings, since `set_params` may have changed the estimator's.
    solved = asdict(fit.formulation).items()
    settings: dict[str, Any] = {name: value for name, value in solved if not math.isnan(value)}
    if parts := affine_parts(expansion.kernel):
        expansion = in_libsvm_terms(expansion)
        settings |= kernel_parameters(expansion.kernel)
        if "C" in settings:
            settings["C"] *= parts[1]  # the same problem, without the kernel's factor
        if ours.kernel == settings["kernel"] and isinstance(ours.gamma, str):
            settings["gamma"] = ours.gamma
    else:
        expansion = expansion.by_class() if isinstance(expansion, CentreExpansion) else expansion
        settings["kernel"] = description.rebuild(description.describe(expansion.kernel))
        # scikit-learn evaluates a callable against all training rows, and we have only these.
        expansion = replace(expansion, support=np.arange(len(expansion.support)))
    parameters = attributes.shared_parameters(ours, kind, **settings)
    parameters.pop("quantile", None)
    parameters.pop("probability", None)  # it is deprecated there, so even False would warn
    svm = kind(**parameters, **({"probability": True} if fit.sigmoids.size else {}))

    svm._sparse, svm.shape_fit_ = bool(parts) and sparse.issparse(expansion.vectors), fit.shape
    svm._gamma = float(getattr(expansion.kernel, "gamma", 0)) if parts else 0.0
    svm._effective_probability = bool(fit.sigmoids.size)
    if not parts:
        setattr(svm, attributes.TRAINING_ROWS, deepcopy(expansion.vectors))
        svm.shape_fit_ = batches.shape_of(expansion.vectors)
    attributes.store_solution(svm, replace(fit, expansion=expansion), ours.fit_status_)
    # What scikit-learn's `fit` adds to LIBSVM's results.
    sign = sign_of(expansion.class_sizes)
    svm._dual_coef_, svm._intercept_ = svm.dual_coef_, svm.intercept_
    svm.dual_coef_, svm.intercept_ = sign * svm.dual_coef_, sign * svm.intercept_
    svm.n_iter_ = svm._num_iter if is_classifier(svm) else svm._num_iter.item()
    if is_outlier_detector(svm):
        svm.offset_ = -svm.intercept_
    return svm


def _ridge(ours: KernelRidge) -> Any:
    expansion = ours._expansion
    ridge = kernel_ridge.KernelRidge(deepcopy(ours._alpha), **_ridge_kernel(expansion.kernel))
    if isinstance(expansion.kernel, Precomputed):
        # scikit-learn reads only the shape of this.
        ridge.X_fit_ = as_configured(sparse.csr_array(ours._shape))
        ridge.dual_coef_ = np.array(ours.dual_coef_)
    else:
        ridge.X_fit_ = deepcopy(expansion.vectors)
        ridge.dual_coef_ = np.array(ours._by_target(expansion.coefficients).T)
    return ridge


def _ridge_kernel(kernel: BuiltIn) -> dict[str, Any]:
    if (parts := affine_parts(kernel)) and parts[1:] == (1, 0):
        return kernel_parameters(parts[0])
    if isinstance(kernel, Cosine):
        return {"kernel": "cosine"}
    if isinstance(kernel, Laplacian) and kernel.norm == 1 and np.ndim(kernel.gamma) == 0:
        return {"kernel": "laplacian", "gamma": kernel.gamma}
    raise conversion.refusal(
        f"its kernel is {getattr(kernel, 'function', kernel)!r}, which scikit-learn's KernelRidge "
        "has no name for. A model with kernel='precomputed' can stand in for any other"
    )
