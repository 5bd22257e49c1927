"""What `patch_sklearn` puts in the place of scikit-learn's calls of LIBSVM and LIBLINEAR.

Each function takes the method that it replaces, and then that method's arguments.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector

from widemargin._data import batches
from widemargin._formats.libsvm.loading import ESTIMATORS
from widemargin._formats.libsvm.model import sign_of
from widemargin._formats.scikit_learn import attributes, certificates
from widemargin._model.expansion import KernelExpansion
from widemargin._native import thread_count
from widemargin._support.arrays import Floats

Method = Callable[..., Any]

# A prediction prepares the support vectors anew, so that it cannot miss a change to the model.
# Smaller batches do not repay that, and stay with scikit-learn.
LEAST_ROWS = 32
_LEAST_KERNEL_VALUES = 20_000


def fit_kernel_svm(
    _: Method,
    svm: Any,
    X: Any,
    y: Any,
    sample_weight: Floats,
    solver_type: int,
    kernel: str,
    random_seed: int,
) -> None:
    """scikit-learn has checked the data, numbered the classes, and found gamma and the weights."""
    if callable(svm.kernel):
        setattr(svm, attributes.TRAINING_ROWS, X)
        X = svm._compute_kernel(X)
    # Where "scale" has overflowed in scikit-learn, our own finds a value or says why it cannot.
    gamma = svm._gamma if 0 < svm._gamma < np.inf else svm.gamma
    theirs = attributes.KERNEL_SVMS[svm._impl]
    parameters = attributes.shared_parameters(svm, theirs, kernel=kernel, gamma=gamma)
    ours = ESTIMATORS[svm._impl](**parameters)
    if is_classifier(ours):
        y, ours.random_state = svm.classes_[y.astype(np.intp)], random_seed
        # scikit-learn's NuSVC ignores its class weights.
        is_weighted = svm._impl == "c_svc" and svm.class_weight is not None
        weights = dict(zip(svm.classes_, svm.class_weight_, strict=True))
        ours.class_weight = weights if is_weighted else None
    ours.fit(X, y, sample_weight if sample_weight.size else None)
    attributes.store_solution(svm, ours._fit, ours.fit_status_)
    # scikit-learn goes on to keep the first two, in these signs, under private names.
    solution = svm.dual_coef_, svm.intercept_, svm.support_vectors_[:1]
    certificates.keep(svm, ours._fit.table, *solution)
    if isinstance(gamma, str):
        svm._gamma = ours._gamma
    if is_classifier(ours) and len(ours.classes_) < len(svm.classes_):
        kept = np.isin(svm.classes_, ours.classes_)
        svm.classes_, svm.class_weight_ = svm.classes_[kept], svm.class_weight_[kept]


def fit_linear_svm(_: Method, svm: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    svm._validate_params()
    ours = attributes.our_linear_svm(svm)
    attributes.store_linear(svm, ours.fit(X, y, sample_weight)._linear)
    certificates.keep(svm, ours.certificate_._table, svm.coef_, svm.intercept_)
    return svm


def decision_function(original: Method, svm: Any, X: Any) -> Floats:
    if not _is_worthwhile(svm, X):
        return original(svm, X)
    expansion = attributes.expansion_of(svm)
    return np.vstack([sign_of(expansion.class_sizes) * part.T for part in _values(expansion, X)])


def predict(original: Method, svm: Any, X: Any) -> Floats:
    if not _is_worthwhile(svm, X):
        return original(svm, X)
    expansion = attributes.expansion_of(svm)
    if is_classifier(svm):
        return expansion.winners(batches.canonical(X), thread_count(None)).astype(np.float64)
    values = np.concatenate([part[0] for part in _values(expansion, X)])
    return np.where(values > 0, 1.0, -1.0) if is_outlier_detector(svm) else values


def predict_proba(original: Method, svm: Any, X: Any) -> Floats:
    if not _is_worthwhile(svm, X):
        return original(svm, X)
    sigmoids, classes = np.array([svm._probA, svm._probB]), len(svm.classes_)
    parts = _values(attributes.expansion_of(svm), X)
    return np.vstack([attributes.probabilities(part, sigmoids, classes) for part in parts])


def _values(expansion: KernelExpansion, X: Any) -> Any:
    return expansion.values_by_part(batches.canonical(X), thread_count(None))


def _is_worthwhile(svm: Any, X: Any) -> bool:
    if callable(svm.kernel) or svm.kernel == "precomputed":
        return False
    rows = X.shape[0]
    is_large = rows >= LEAST_ROWS and rows * len(svm.support_) >= _LEAST_KERNEL_VALUES
    return is_large and not attributes.lacks_a_class(svm)
