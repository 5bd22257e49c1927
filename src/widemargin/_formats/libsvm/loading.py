"""`load_libsvm_model`."""

from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data.libsvm_blocks import Source, opened
from widemargin._data.libsvm_records import MOST_INT
from widemargin._estimators.classification import SVC, NuSVC
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._estimators.one_class import OneClassSVM
from widemargin._estimators.regression import SVR, NuSVR
from widemargin._formats.libsvm.data_file import first_index_of
from widemargin._formats.libsvm.model import SVM_TYPES, LibsvmModel
from widemargin._formats.libsvm.model_text import kernel_fields, parse_model
from widemargin._kernels.base import SEMIDEFINITE, BuiltIn
from widemargin._model.fit import FittedModel
from widemargin._solver.certificate import unchecked_table
from widemargin._solver.formulations import FORMULATIONS

_USUAL_TOL = 1e-3  # a file does not say
ESTIMATORS: dict[str, Any] = dict(
    zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True)
)


def load_libsvm_model(
    source: Source,
    n_features: int | None = None,
    *,
    zero_based: bool = False,
    probability: bool = True,
) -> Any:
    """Read a model file that LIBSVM's ``svm-train`` wrote, as a fitted estimator.

    The estimator predicts what LIBSVM does, ties included, on rows of any width. The file does not
    record C, nu, epsilon or the training rows. So those parameters keep their defaults,
    ``support_`` merely numbers the vectors, and the certificate's status is "unchecked".

    Parameters
    ----------
    source : str, path-like or open file
        The model file.
    n_features : int, default=None
        The model's ``n_features_in_``. None means as many features as its support vectors use. For
        a precomputed kernel, it is the number of training rows.
    zero_based : bool, default=False
        Whether index 0, instead of index 1, is column 0. See `read_libsvm`.
    probability : bool, default=True
        Whether to keep a classifier's probability estimates, if it has any. With them, ``predict``
        gives the most probable class, as ``svm-predict -b 1`` does. Without them, the pairs of
        classes vote.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        The fitted estimator. Its ``classes_`` are sorted, and its attributes have the signs and
        layouts that scikit-learn uses for sparse data.

    Raises
    ------
    ValueError
        If the file is malformed. The message gives the line.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.io import load_libsvm_model, save_libsvm_model
    >>> save_libsvm_model(SVC().fit([[0], [1], [4], [5]], [1, 1, 2, 2]), "tiny.model")
    >>> model = load_libsvm_model("tiny.model")
    >>> model.predict([[0.5], [4.5]]).tolist()
    [1, 2]
    """
    first_index = first_index_of(zero_based)
    with opened(source) as blocks:
        return as_estimator(parse_model(blocks), n_features, first_index, probability=probability)


def as_estimator(
    model: LibsvmModel, n_features: int | None, first_index: int, *, probability: bool = True
) -> Any:
    if len(model.labels) == 1:
        raise ValueError(
            f"the model was trained on the class {model.labels[0]} alone, and a classifier needs "
            "two. wm-svm-predict takes it"
        )
    order = np.argsort(model.labels) if model.labels.size else np.zeros(1, np.int64)
    model = model.relisted(order)
    vectors, shape = _columns(model, n_features, first_index)
    sigmoids = model.sigmoids if probability else np.empty((2, 0))
    formulation, outputs = FORMULATIONS[model.svm_type], len(model.rho)
    fit = FittedModel(
        model.expansion(vectors, np.argsort(order)),
        formulation(**{each.name: np.nan for each in fields(formulation)}),
        _USUAL_TOL,
        shape,
        np.zeros(outputs, np.int64),
        unchecked_table(outputs, model.kernel._definiteness() >= SEMIDEFINITE),
        sigmoids,
    )
    parameters, classes = kernel_parameters(model.kernel), None
    if model.labels.size:
        parameters["probability"], classes = bool(sigmoids.size), model.labels
    return ESTIMATORS[model.svm_type]._from_fit(fit, parameters, classes=classes)


def kernel_parameters(kernel: BuiltIn) -> dict[str, Any]:
    """Return an estimator's parameters for one of LIBSVM's kernels."""
    name, settings = kernel_fields(kernel)
    return {"kernel": "poly" if name == "polynomial" else name, **settings}


def predict_like(written: Any, estimator: Any) -> None:
    """Make the model that was read from an estimator's file choose classes as the estimator does.

    The file leaves that to ``svm-predict -b``, and class weights move only the votes of ``-b 0``.
    """
    if isinstance(estimator, OneVsOneSVM):
        written._adopt(replace(written._fit, is_class_weighted=estimator._fit.is_class_weighted))


def _columns(model: LibsvmModel, width: int | None, first: int) -> tuple[Any, tuple[int, int]]:
    """Return the vectors as an expansion holds them, and a shape for the unknown training data."""
    rows = model.vectors
    if model.is_precomputed:
        width = _checked_width(width, int(rows.max(initial=1)))
        return (rows - 1).astype(np.int32), (width, width)
    if rows.indices.min(initial=first) < first:
        raise ValueError("the model uses index 0: pass zero_based=True, here and for its data")
    width = _checked_width(width, int(rows.indices.max(initial=first)) + 1 - first)
    shape = (rows.shape[0], width)
    return sparse.csr_array((rows.data, rows.indices - first, rows.indptr), shape=shape), shape


def _checked_width(wanted: int | None, needed: int) -> int:
    width = needed if wanted is None else wanted
    if not (isinstance(width, Integral) and needed <= int(width) < MOST_INT):
        raise ValueError(
            f"the model uses {needed:,} columns. n_features must be no less, and under "
            f"{MOST_INT:,}, but it is {width!r}"
        )
    return int(width)
