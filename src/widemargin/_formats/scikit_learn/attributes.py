"""Where scikit-learn's SVMs keep their parameters and their fit, much of which is private."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.svm import _classes  # other packages rebind the public names

from widemargin._data import batches
from widemargin._estimators.base import with_zeros_stored
from widemargin._estimators.kernel_input import kernel_of_sklearn
from widemargin._estimators.linear.estimators import LinearSVC, LinearSVR
from widemargin._estimators.read_only import as_configured
from widemargin._formats.libsvm.model import SVM_TYPES, sign_of
from widemargin._kernels.precomputed import Precomputed
from widemargin._model import coupling
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.linear import LinearModel
from widemargin._support.arrays import Floats

KERNEL_SVMS: dict[str, Any] = dict(
    zip(
        SVM_TYPES,
        (_classes.SVC, _classes.NuSVC, _classes.OneClassSVM, _classes.SVR, _classes.NuSVR),
        strict=True,
    )
)
# Theirs, and ours.
LINEAR_SVMS: dict[Any, Any] = {_classes.LinearSVC: LinearSVC, _classes.LinearSVR: LinearSVR}
# The rows that a callable kernel is evaluated against.
TRAINING_ROWS = "_BaseLibSVM__Xfit"


def shared_parameters(model: Any, theirs: Any, **others: Any) -> dict[str, Any]:
    """Return the parameters of a class of scikit-learn's: these `others`, or else the model's."""
    names = [name for name in theirs._get_param_names() if name not in others]
    return {name: deepcopy(getattr(model, name)) for name in names if hasattr(model, name)} | others


def our_linear_svm(svm: Any) -> Any:
    """Return an unfitted estimator with the parameters of scikit-learn's LinearSVC or LinearSVR."""
    theirs = next(kind for kind in LINEAR_SVMS if isinstance(svm, kind))
    return LINEAR_SVMS[theirs](**shared_parameters(svm, theirs))


def lacks_a_class(svm: Any) -> bool:
    """Return whether its solver left out a class without weight, which `classes_` still has."""
    return is_classifier(svm) and len(svm._n_support) != len(svm.classes_)


def expansion_of(svm: Any) -> KernelExpansion:
    """Return what a fitted kernel SVM of scikit-learn's predicts with. It may share its memory."""
    kernel, support = kernel_of_sklearn(svm), np.asarray(svm.support_, np.int32)
    if callable(svm.kernel):
        vectors = batches.take(kernel._check(getattr(svm, TRAINING_ROWS)), support)
    elif isinstance(kernel, Precomputed):
        vectors = support
    else:
        vectors = batches.canonical(svm.support_vectors_)
    sizes = np.asarray(svm._n_support if is_classifier(svm) else [len(support)], np.int32)
    sign, lines = sign_of(sizes), max(len(sizes) - 1, 1)
    coefficients = sign * batches.dense(svm._dual_coef_).reshape(lines, len(support))
    intercepts = sign * np.asarray(svm._intercept_)
    return KernelExpansion(kernel, support, vectors, sizes, coefficients, intercepts, False)


def store_solution(svm: Any, fit: FittedModel, status: int) -> None:
    """Set what LIBSVM returns to scikit-learn, in LIBSVM's signs. `_sparse` must be set."""
    expansion = fit.expansion
    sizes, sign = expansion.class_sizes, sign_of(expansion.class_sizes)
    svm.support_ = np.array(expansion.support, np.int32)
    svm._n_support = np.array(sizes.repeat(2) if len(sizes) == 1 else sizes, np.int32)
    svm.dual_coef_ = np.ascontiguousarray(sign * expansion.coefficients)
    svm.intercept_ = sign * expansion.intercepts
    svm._probA, svm._probB = map(np.array, fit.sigmoids)
    svm._num_iter = np.minimum(fit.steps, np.iinfo(np.int32).max).astype(np.int32)
    svm.fit_status_ = status
    if callable(svm.kernel) or svm.kernel == "precomputed":
        svm.support_vectors_ = np.empty((0, 0))
    elif svm._sparse:
        svm.support_vectors_ = narrow_csr(expansion.vectors)
        svm.dual_coef_ = as_configured(with_zeros_stored(svm.dual_coef_))
    else:
        svm.support_vectors_ = np.array(expansion.vectors, np.float64, order="C")


def store_linear(svm: Any, model: LinearModel) -> None:
    """Set the fitted attributes of scikit-learn's LinearSVC or LinearSVR."""
    attributes = {
        "coef_": model.coef,
        "intercept_": model.intercept,
        "classes_": model.classes,
        "n_iter_": model.steps,
        "n_features_in_": model.weights.shape[-1],
        "feature_names_in_": model.feature_names,
    }
    for name, value in attributes.items():
        vars(svm).pop(name, None)
        if value is not None:
            setattr(svm, name, deepcopy(value))


def probabilities(values: Floats, sigmoids: Floats, classes: int) -> Floats:
    """Return scikit-learn's probabilities, which it couples roughly even for two classes."""
    return coupling.couple_roughly(coupling.wins_of(values, sigmoids, classes), classes)


def narrow_csr(rows: Any) -> Any:
    """Return a copy with the 32-bit indices that scikit-learn's LIBSVM needs."""
    rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
    rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32, "scikit-learn")
    rows.sort_indices()
    return as_configured(rows)
