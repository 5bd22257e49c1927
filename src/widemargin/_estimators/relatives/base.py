"""What the relatives share: their kernel expansion, its outputs and its storage."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from widemargin._data import batches
from widemargin._estimators import kernel_input
from widemargin._estimators.kernel_estimator import KernelEstimator
from widemargin._estimators.predictions import Classifier
from widemargin._estimators.read_only import fitted_attribute
from widemargin._kernels.base import BuiltIn
from widemargin._model.relatives import FullExpansion, score_count
from widemargin._model.state import State, require
from widemargin._native import thread_count
from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats, Integers
from widemargin._support.blas import one_blas_thread
from widemargin._support.limits import require_few_classes, require_room


class Relative(KernelEstimator):
    _expansion_type: ClassVar[type[FullExpansion]] = FullExpansion
    # Whether moving the origin of the feature space leaves the model as it is.
    _has_intercept: ClassVar[bool] = True
    _fit_name = "_expansion"
    _fit_attributes = (*KernelEstimator._fit_attributes, "_expansion", "_shape")

    def _train(self, X: Any, y: Any, weights: Floats) -> str:
        self._shape = batches.shape_of(X)
        kernel = kernel_input.resolve_kernel(self, X, weights)
        # Overflow is reported once, with its remedy, instead of by each operation.
        with np.errstate(over="ignore", invalid="ignore"), one_blas_thread():
            self._expansion, warning = self._learn(kernel, X, y, weights)
        parts = (self._expansion.coefficients, self._expansion.intercepts)
        if not all(np.isfinite(part).all() for part in parts):
            raise ValueError("the model overflowed float64: scale the features and targets")
        return warning

    def _learn(self, kernel: BuiltIn, X: Any, y: Any, weights: Floats) -> tuple[FullExpansion, str]:
        """Return the model, and what the user should be warned of, if anything."""
        raise NotImplementedError

    def _gram(self, kernel: BuiltIn, X: Any, rows: Integers, cache_size: float = 0) -> Gram:
        threads, room = thread_count(self.n_jobs), min(float(cache_size), 2**30) * 2**20
        return Gram(kernel, X, rows.astype(np.int32), threads, room, shifted=self._has_intercept)

    def _outputs(self, X: Any) -> Floats:
        """Return the expansion's values, (rows, outputs)."""
        X = self._check_rows(X)
        shape = (batches.count(X), len(self._expansion.intercepts))
        require_room("the scores", shape, "pass fewer rows at a time", copies=2)
        return np.concatenate(list(self._outputs_by_part(X)))

    def _outputs_by_part(self, X: Any) -> Iterator[Floats]:
        return (values.T for values in self._expansion.values_by_part(X, thread_count(self.n_jobs)))

    def _check_rows(self, X: Any) -> Any:
        self._require_fit()
        return kernel_input.new_rows(self, self._expansion.kernel, X)

    def _normals(self) -> Floats:
        normals = self._expansion.normals
        require_room("coef_", normals.shape, "drop the columns that are empty")
        return batches.dense(normals)

    def _export_fit(self) -> State:
        names = getattr(self, "feature_names_in_", None)
        return {**self._expansion.to_state(), "shape": list(self._shape), "feature_names": names}

    def _restore_fit(self, state: State) -> None:
        self._shape = tuple(int(side) for side in state["shape"])
        kind = FullExpansion if "compression" in state else self._expansion_type
        self._expansion = kind.from_state(state, self._shape, self._has_intercept)
        self._restore_features(state["feature_names"], self._shape)


class RelativeClassifier(Classifier, Relative):
    _fit_attributes = (*Relative._fit_attributes, "classes_")

    def decision_function(self, X: Any) -> Floats:
        """Return the scores of each row of X.

        Returns
        -------
        ndarray
            For two classes, the shape is (n_samples,), and a positive value favours
            ``classes_[1]``. Otherwise it is (n_samples, n_classes). Only the differences between a
            row's scores matter, so they are shifted to have a mean of zero.
        """
        scores = self._outputs(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores - scores.mean(axis=1)[:, None]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row: the one with the highest score."""
        winners = [
            scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0) * 1
            for scores in self._outputs_by_part(self._check_rows(X))
        ]
        return self.classes_[np.concatenate(winners)]

    @fitted_attribute
    def intercept_(self) -> Floats:
        """The constant term of each score."""
        intercepts = self._expansion.intercepts
        return intercepts if len(intercepts) == 1 else intercepts - intercepts.mean()

    def _classify(self, y: Any, weights: Floats) -> tuple[Integers, Integers]:
        """Set `classes_`, and return the rows that have weight, with the class number of each."""
        check_classification_targets(y)
        rows = np.flatnonzero(weights)
        self.classes_, codes = np.unique(y[rows], return_inverse=True)
        if len(self.classes_) < 2:
            why = "" if len(rows) == len(y) else " with positive weight"
            raise ValueError(f"The number of classes has to be greater than one; got 1 class{why}")
        require_few_classes(len(self.classes_), "KernelRidge")
        return rows, codes

    def _export_fit(self) -> State:
        return {**super()._export_fit(), "classes": self.classes_}

    def _restore_fit(self, state: State) -> None:
        super()._restore_fit(state)
        classes = state["classes"]
        require(isinstance(classes, np.ndarray) and classes.ndim == 1 < len(classes), "classes")
        require(score_count(len(classes)) == len(self._expansion.intercepts), "classes")
        self.classes_ = classes
