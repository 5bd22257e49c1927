"""Our estimators as LIBSVM models, with a table's scaling in the model or in svm-scale's ranges."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data.libsvm_records import LEAST_INT, MOST_INT
from widemargin._formats.libsvm.model import LibsvmModel, renumbered
from widemargin._formats.libsvm.ranges import Ranges
from widemargin._kernels.base import BuiltIn, Constant, Product, Sum, understood
from widemargin._kernels.distance import RBF
from widemargin._kernels.features import Linear
from widemargin._kernels.precomputed import Precomputed
from widemargin._kernels.products import Polynomial, Sigmoid
from widemargin._model.centres import CentreExpansion
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.imported import ImportedExpansion
from widemargin._model.unwrap import Unwrapped
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.encode.scaling import Scaling


def refusal(reason: str) -> ValueError:
    return ValueError(f"cannot write this model in LIBSVM's format: {reason}")


def express(found: Unwrapped) -> LibsvmModel:
    """Return the model, with each column's number as its index."""
    estimator, labels = found.estimator, _labels(found.estimator)
    if found.fit is not None:
        if len(labels) > 2 and estimator.break_ties and not found.fit.predicts_most_probable:
            raise refusal("it has break_ties=True, and LIBSVM gives a tie to the first class")
        return _one_vs_one(found.fit, labels)
    if linear := found.linear:
        normals = sparse.csr_array(linear.weights.reshape(-1, linear.weights.shape[-1]))
        intercepts = np.zeros(normals.shape[0]) + linear.intercept
        return _scores(Linear(), normals, np.eye(len(intercepts)), intercepts, labels)
    if (expansion := found.expansion) is None:
        raise TypeError(
            f"save_libsvm_model takes widemargin's estimators, not a {type(estimator).__module__}."
            f"{type(estimator).__name__}"
        )
    kernel, factor, intercepts = _plain(expansion)
    if len(intercepts) > 1 and not labels.size:
        raise refusal(f"it has {len(intercepts)} targets, and the format has room for one")
    if type(expansion.kernel) is Linear:
        model = _scores(kernel, expansion.normals, np.eye(len(intercepts)), intercepts, labels)
    else:
        model = _scores(kernel, expansion.vectors, factor * expansion.weights, intercepts, labels)
    if hasattr(estimator, "predict_proba"):
        # Coupling the logistic function of each pair's difference gives the softmax.
        model = replace(model, sigmoids=np.array([[-1.0], [0.0]]).repeat(len(model.rho), axis=1))
    return model


def _labels(estimator: Any) -> Integers:
    labels = np.array(getattr(estimator, "classes_", np.empty(0)).tolist())
    if labels.dtype.kind not in "biuf" or not (
        (labels == labels.astype(np.float64).round()).all()
        and ((labels >= LEAST_INT) & (labels <= MOST_INT)).all()
    ):
        some = ", ".join(map(repr, labels[:3].tolist())) + ", ..." * (len(labels) > 3)
        raise refusal(
            f"its class labels are {some}, and the format's are 32-bit integers. Fit it on "
            "numbered classes, or export it to ONNX"
        )
    return labels.astype(np.int64)


def svm_type_of(fit: FittedModel) -> str:
    """LIBSVM has no quantiles, and all its regressions predict alike."""
    return fit.formulation.name.replace("quantile_svr", "epsilon_svr")


def in_libsvm_terms(given: KernelExpansion) -> KernelExpansion:
    """Return a kernel SVM's expansion in LIBSVM's layout, and with one of its kernels."""
    given = given.by_class() if isinstance(given, CentreExpansion) else given
    kernel, factor, intercepts = _plain(given)
    coefficients = factor * given.coefficients
    return replace(given, kernel=kernel, coefficients=coefficients, intercepts=intercepts)


def _one_vs_one(fit: FittedModel, labels: Integers) -> LibsvmModel:
    expansion = in_libsvm_terms(fit.expansion)
    model = LibsvmModel.of(svm_type_of(fit), expansion, 0, labels=labels, sigmoids=fit.sigmoids)
    if isinstance(expansion, ImportedExpansion):
        return replace(model, spread=expansion.spread).relisted(expansion.listing)
    return model


def _scores(
    kernel: BuiltIn, vectors: Any, weights: Any, intercepts: Floats, labels: Integers
) -> LibsvmModel:
    """Express the scores ``kernel @ weights + intercepts``: a target, or the greatest's class.

    The class with the greatest score wins each of its pairs, if a pair's value is their difference.
    """
    vectors, weights = renumbered(kernel, vectors, 0), sparse.csc_array(weights)
    weights.eliminate_zeros()
    vectors, sizes = vectors[weights.indices], np.diff(weights.indptr)
    if not labels.size:
        return LibsvmModel("epsilon_svr", kernel, vectors, weights.data[None], -intercepts, sizes)
    classes = len(labels)
    if len(intercepts) == 1:
        sizes, intercepts = np.append([0], sizes), np.append([0], intercepts)
    own = np.arange(classes).repeat(sizes)
    coefficients = np.where(np.arange(classes - 1)[:, None] < own, -weights.data, weights.data)
    first, second = np.triu_indices(classes, 1)
    rho = intercepts[second] - intercepts[first]
    model = LibsvmModel("c_svc", kernel, vectors, coefficients, rho, sizes, labels)
    # A tie goes to our earlier class, and to LIBSVM's later one.
    return model.relisted(np.arange(classes)[::-1])


def _plain(expansion: KernelExpansion) -> tuple[BuiltIn, float, Floats]:
    """Return one of LIBSVM's kernels, and the coefficients' factor and intercepts to go with it."""
    if (parts := affine_parts(expansion.kernel)) is None:
        raise refusal(
            f"its kernel is {getattr(expansion.kernel, 'function', expansion.kernel)!r}, and the "
            "format has only the linear, polynomial, sigmoid and RBF kernels, with one gamma. "
            "A model with kernel='precomputed' can stand in for any other"
        )
    kernel, factor, offset = parts
    return kernel, factor, expansion.intercepts + offset * expansion.weights.sum(axis=0)


def affine_parts(kernel: BuiltIn) -> tuple[BuiltIn, float, float] | None:
    """Return k, a and b, where the kernel is a k + b."""
    if isinstance(kernel, Linear | Polynomial | Sigmoid | Precomputed):
        return kernel, 1, 0
    if isinstance(kernel, RBF):
        gammas = np.unique(np.asarray(kernel.gamma, np.float64))
        return (RBF(float(gammas[0])), 1, 0) if len(gammas) == 1 else None
    if not isinstance(kernel, Sum | Product):
        return None
    first, second = understood(kernel.k1), understood(kernel.k2)
    constant, other = (first, second) if isinstance(first, Constant) else (second, first)
    if not isinstance(constant, Constant) or (parts := affine_parts(other)) is None:
        return None
    (inner, factor, offset), value = parts, float(constant.constant_value)
    if isinstance(kernel, Sum):
        return inner, factor, offset + value
    return inner, factor * value, offset * value


def scaling_of(table: Any) -> Scaling:
    """Return all that a `TableModel` does to its columns, if that is only to scale them."""
    if encoding := table._encoding:
        numeric = {column.name for column in encoding.columns if column.kind == "number"}
        if others := [name for name in table.feature_names_in_ if name not in numeric]:
            raise refusal(
                f"it encodes or leaves out the column {others[0]!r}, and the format takes each "
                "column as a number. Export it to ONNX, or train it on numeric columns only"
            )
    return table._scaling


def folded(model: LibsvmModel, scaling: Scaling) -> LibsvmModel:
    """Return a model that takes unscaled rows, if an exact one exists."""
    centre, divisor = scaling.centre, scaling.divisor
    if not centre.any() and (divisor == 1).all():
        return model
    vectors = model.vectors.copy()
    if isinstance(model.kernel, RBF):
        if not centre.any() and np.isfinite(divisor[0]) and (divisor == divisor[0]).all():
            kernel = RBF(float(model.kernel.gamma / divisor[0] ** 2))
            return replace(model, kernel=kernel, vectors=vectors * divisor[0])
    elif isinstance(model.kernel, Linear) or not centre.any():
        # ⟨(x - c) / d, z⟩ = ⟨x, z / d⟩ - ⟨c, z / d⟩
        vectors.data /= divisor[vectors.indices]
        sign = -1 if len(model.class_sizes) == 2 else 1
        shift = sign * model.expansion(vectors).weights.T @ (vectors @ centre)
        return replace(model, vectors=vectors, rho=model.rho + shift)
    raise refusal(
        "it scales its columns, which the file cannot say, so LIBSVM would silently predict "
        "wrongly. Ask for a range file too (range_file=, or --range-file) and pass all data "
        "through 'svm-scale -r' with it; or train without scaling (scale=False, or --no-scale); or "
        "export it to ONNX"
    )


def as_ranges(scaling: Scaling, first_index: int) -> Ranges:
    if first_index == 0 and scaling.centre[scaling.kept == 0].any():
        raise refusal(
            "it centres the feature of index 0, which svm-scale skips wherever it is absent. "
            "Train it on a file whose indices start at 1, or without scaling"
        )
    used = np.isfinite(scaling.divisor)
    centre, divisor = scaling.centre[used], scaling.divisor[used]
    return Ranges((-1, 1), scaling.kept[used] + first_index, centre - divisor, centre + divisor)


def spread_out(rows: Any, scaling: Scaling) -> Any:
    """Put the estimator's columns back in their places among the table's."""
    parts = (rows.data, scaling.kept[rows.indices], rows.indptr)
    return sparse.csr_array(parts, shape=(rows.shape[0], scaling.width))


def unscaled(rows: Any, scaling: Scaling) -> Any:
    """Return rows of the table that scale to these."""
    rows = rows.copy()
    rows.data *= np.nan_to_num(scaling.divisor, posinf=1)[rows.indices]
    centres = sparse.csr_array(scaling.centre[None])[np.zeros(rows.shape[0], np.intp)]
    return spread_out(rows + centres, scaling)
