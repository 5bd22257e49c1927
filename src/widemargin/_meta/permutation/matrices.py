"""The kernel matrix of each split, with as much of the work shared as leaks nothing."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import decomposition, impute, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction import text
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from widemargin._data import batches
from widemargin._data.cluster.collections import is_dask
from widemargin._engines.devices import CPU
from widemargin._engines.sums import whole_matrix
from widemargin._estimators import kernel_input
from widemargin._estimators.classification import SVC, NuSVC
from widemargin._estimators.regression import SVR, NuSVR
from widemargin._estimators.targets import checked_weights, require_no_missing
from widemargin._kernels import description
from widemargin._kernels.base import MAYBE_INDEFINITE, BuiltIn, operands
from widemargin._kernels.distance import RBF, squared_distances
from widemargin._kernels.features import Explicit, Linear
from widemargin._kernels.precomputed import Precomputed, require_symmetric
from widemargin._kernels.products import Polynomial
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, Integers, Rows, all_finite
from widemargin._support.blas import one_blas_thread
from widemargin._support.forks import cached_property

# No tag says that a step ignores y, so only these are trusted to.
_LABEL_FREE = (
    decomposition.PCA,
    decomposition.TruncatedSVD,
    impute.SimpleImputer,
    preprocessing.FunctionTransformer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.OneHotEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    text.CountVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
    VarianceThreshold,
)
# With more rows and fewer columns, a whole matrix for each split costs more than a plain fit.
_FEW_ROWS, _MANY_COLUMNS = 500, 100


@dataclass(frozen=True)
class SplitMatrix:
    matrix: Floats
    rows: Integers  # the row of the data on each of its lines
    weights: Floats  # of each line, and zero unless it is trained on
    test: Integers  # lines


class Matrices:
    def __init__(
        self, steps: Pipeline | None, model: Any, X: Any, y: Any, weights: Any, threads: int
    ) -> None:
        self._steps, self.model, self.threads = steps, model, threads
        self._weights = checked_weights(weights, len(y))
        require_no_missing(y)
        if steps is None:
            X, y = kernel_input.training_data(clone(model), X, y)
        self._X, self.y = X, np.asarray(y)

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, params: dict[str, Any], n_jobs: int | None
    ) -> Self | None:
        """Return None unless matrices give what plain fits would, and are likely to be faster."""
        steps, model, weights_name = [], estimator, "sample_weight"
        if type(estimator) is Pipeline and estimator.steps:
            *steps, (name, model) = estimator.steps
            weights_name = f"{name}__sample_weight"
        steps = [(name, step) for name, step in steps if step not in (None, "passthrough")]
        if is_dask(X) or params.keys() - {weights_name} or not _has_one_optimum(model):
            return None
        if not all(_is_label_free(step) for _, step in steps):
            return None
        if model.kernel == "precomputed" and estimator is not model:
            return None
        if steps and _unresolved(model)._takes() != "numbers":
            return None
        pairs = math.comb(len(set(np.asarray(y).tolist())), 2) if is_classifier(model) else 1
        if 8 * len(y) * (3 * len(y) + pairs) > model.cache_size * 2**20:
            return None
        shape: Any = getattr(X, "shape", ())
        is_narrow = len(y) > _FEW_ROWS and len(shape) == 2 and shape[1] < _MANY_COLUMNS
        if is_narrow and (steps or _learns_scale(model)):
            return None
        threads = thread_count(model.n_jobs if n_jobs is None else n_jobs)
        before = Pipeline(steps) if steps else None
        return cls(before, clone(model), X, y, params.get(weights_name), threads)

    def for_split(self, train: Integers, test: Integers) -> SplitMatrix:
        if not len(test):
            raise ValueError("a split of cv has no test rows")
        if self._steps is not None:
            return self._after_steps(train, test)
        weights = self._weights * np.bincount(train, minlength=len(self.y))
        if not weights.any():
            raise ValueError("a split of cv has no training rows with positive weight")
        matrix = self._rescaled(weights) if self._is_rescaled else self._common
        return SplitMatrix(matrix, np.arange(len(self.y)), weights, test)

    def _after_steps(self, train: Integers, test: Integers) -> SplitMatrix:
        steps, model = clone(self._steps), clone(self.model)
        seen = steps.fit_transform(_safe_indexing(self._X, train))
        seen, _ = kernel_input.training_data(model, seen, self.y[train])
        weights = checked_weights(self._weights[train], len(train))
        kernel = kernel_input.resolve_kernel(model, seen, weights)
        held = kernel_input.new_rows(model, kernel, steps.transform(_safe_indexing(self._X, test)))
        X = sparse.vstack([seen, held], "csr") if sparse.issparse(seen) else np.vstack([seen, held])
        return SplitMatrix(
            _matrix(kernel, X, self.threads),
            np.append(train, test),
            np.append(weights, np.zeros(len(test))),
            len(train) + np.arange(len(test)),
        )

    @cached_property
    def _is_rescaled(self) -> bool:
        return _learns_scale(self.model)

    @cached_property
    def _common(self) -> Floats:
        return self._computed(self._weights)

    def _computed(self, weights: Floats) -> Floats:
        kernel = kernel_input.resolve_kernel(self.model, self._X, weights)
        return _matrix(kernel, self._X, self.threads)

    def _rescaled(self, weights: Floats) -> Floats:
        """gamma="scale" is the training rows' own, but distances and products are the same."""
        kernel = self._kernel
        if not isinstance(kernel, RBF | Polynomial):
            return self._computed(weights)
        (means, variances), shares = self._moments, weights / weights.sum()
        mean = (shares * means).sum()
        variance = (shares * (variances + (means - mean) ** 2)).sum()
        if not 1e-12 * mean**2 + 1e-300 < variance < np.inf:
            return self._computed(weights)
        arguments = self._arguments / (self._X.shape[1] * variance)
        if isinstance(kernel, RBF):
            return np.exp(-arguments)
        return _checked((arguments + kernel.coef0) ** kernel.degree)

    @cached_property
    def _kernel(self) -> BuiltIn:
        return kernel_input.resolve_kernel(self.model, self._X, self._weights)

    @cached_property
    def _arguments(self) -> Floats:
        X, kernel = self._X, self._kernel
        with one_blas_thread():
            if isinstance(kernel, RBF):
                return squared_distances(X, X, float(np.max(kernel.gamma)))
            return batches.products(X, X)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of each row's cells."""
        X: Rows = self._X
        means = np.asarray(X.mean(axis=1)).ravel()
        if sparse.issparse(X):
            return means, batches.squares(X) / X.shape[1] - means**2
        return means, X.var(axis=1)


def _has_one_optimum(model: Any) -> bool:
    """Whether a fit is nothing but the solution of a convex problem on the training rows."""
    if type(model) not in (SVC, NuSVC, SVR, NuSVR):
        return False
    model._validate_params()
    is_limited = model.max_iter >= 0 or model.max_time is not None
    if is_limited or model.device != CPU or hasattr(model, "predict_proba"):
        return False
    # A class without weight would take its rows out of gamma="scale".
    class_weight = getattr(model, "class_weight", None)
    if isinstance(class_weight, dict) and min(class_weight.values(), default=1) <= 0:
        return False
    definiteness = kernel_input.resolve_kernel(model, None, np.empty(0))._definiteness()
    return definiteness != MAYBE_INDEFINITE and not model._formulation.of(model).is_hard


def _is_label_free(step: Any) -> bool:
    # A generator would move on from one fold to the next.
    is_stateful = isinstance(getattr(step, "random_state", None), np.random.RandomState)
    return type(step) in _LABEL_FREE and not is_stateful


def _unresolved(model: Any) -> BuiltIn:
    if isinstance(model.kernel, str) and model.kernel in description.NAMED:
        return kernel_input.named_kernel(model, model.gamma)
    return kernel_input.input_kernel(model.kernel)


def _learns_scale(model: Any) -> bool:
    return any(leaf._scale_word() == "scale" for leaf in operands(_unresolved(model)))


def _matrix(kernel: BuiltIn, X: Any, threads: int) -> Floats:
    if isinstance(kernel, Precomputed):
        return X
    if isinstance(kernel, Explicit):
        # The model is the same from any origin, and the products of far rows lose their digits.
        kernel, X = Linear(), batches.centred(kernel._features(X))[0]
    matrix = _checked(whole_matrix(kernel, X, threads))
    if kernel._plan(X) is None:
        require_symmetric(matrix, np.arange(len(matrix)))
    return matrix


def _checked(matrix: Floats) -> Floats:
    if not all_finite(matrix):
        raise ValueError("the kernel overflows on X: scale X")
    return matrix
