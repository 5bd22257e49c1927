"""What the kernel SVMs share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from widemargin._data.batches import count, has_few_products
from widemargin._engines import devices
from widemargin._estimators import kernel_input
from widemargin._estimators.kernel_estimator import KernelEstimator
from widemargin._estimators.parameters import SolverParameters, parameters
from widemargin._estimators.read_only import fitted_attribute
from widemargin._estimators.remedies import explain, require_hard_constraints
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._model.forecast import Forecast
from widemargin._model.imported import ImportedExpansion
from widemargin._model.state import State, require
from widemargin._model.train import WarmStart, train
from widemargin._native import thread_count
from widemargin._solver.certificate import FINISHED, Certificate, summarise
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline
from widemargin._support.progress import current_watcher

_ROWS_OF_A_PANEL = 4
_FITS_WITH_FOLDS = 3  # what a fit with probabilities costs, at most


@parameters
class KernelSVM(KernelEstimator, SolverParameters):
    warm_start: bool = False
    _formulation: ClassVar[type[Formulation]]
    _trains_on_shards = True
    _fit_name = "_fit"
    _fit_attributes = (*KernelEstimator._fit_attributes, "_certificate", "_fit")

    @classmethod
    def _from_fit(
        cls,
        fit: FittedModel,
        parameters: dict[str, Any],
        *,
        classes: Any = None,
        class_weight: Floats | None = None,
        feature_names: Any = None,
    ) -> Self:
        """Return a fitted estimator for a model that was solved or read elsewhere.

        A classifier needs its `classes`, whose weights are 1 unless `class_weight` has them.
        """
        model = cls(**parameters)
        model._adopt(fit)
        model._restore_features(feature_names, fit.shape)
        if classes is not None:
            model.classes_ = classes
            model.class_weight_ = np.ones(len(classes)) if class_weight is None else class_weight
        return model

    def _train(self, X: Any, y: Any, weights: Floats) -> str | Warning:
        deadline = Deadline(self.max_time)
        is_warm = self.warm_start and self.__sklearn_is_fitted__() and not self._fit.is_imported
        earlier = self._fit if is_warm else None
        earlier_classes = self.classes_.tolist() if earlier and hasattr(self, "classes_") else []
        training = self._arrange(y, weights)
        counted = weights
        if len(training.rows) < len(weights):
            counted = np.zeros_like(weights)
            counted[training.rows] = weights[training.rows]
        kernel = kernel_input.resolve_kernel(self, X, counted)
        folds = self._assign_folds(kernel, X, training, weights)
        is_slight = has_few_products(X, len(weights) * (1 if folds is None else _FITS_WITH_FOLDS))
        settings = Settings.of(self, threads=1 if is_slight else thread_count(self.n_jobs))
        fit = self._solve(
            X,
            training,
            kernel,
            settings,
            earlier,
            earlier_classes,
            watcher=current_watcher(bool(self.verbose)),
            deadline=deadline,
            folds=folds,
        )
        require_hard_constraints(fit, self.max_iter, self.max_time)
        self._adopt(replace(fit, is_class_weighted=self._weighs_classes()))
        if not self.fit_status_:
            return ""
        return explain(fit, self.max_iter, self.max_time, float(training.weights.max()))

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
        """`earlier` is the fit to start from, and `options` are those of `train`."""
        warm = None
        if earlier and not earlier.is_over_centres:
            warm = WarmStart(earlier, earlier_classes, training)
        task = X, training, kernel, self._formulation.of(self), settings
        if watcher := options["watcher"]:
            options["watcher"] = Forecast(watcher, *task)
        return train(*task, warm=warm, **options)

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        """Return the rows to learn from."""
        raise NotImplementedError

    def _assign_folds(
        self, kernel: BuiltIn, X: Any, training: TrainingSet, weights: Floats
    ) -> FoldAssignment | None:
        """Return what deals the rows into folds, if probabilities are wanted."""
        return None

    def _weighs_classes(self) -> bool:
        return False

    def _adopt(self, fit: FittedModel) -> None:
        self._fit, self._certificate = fit, summarise(fit.table)

    @fitted_attribute
    def certificate_(self) -> Certificate:
        return self._certificate

    @fitted_attribute
    def fit_status_(self) -> int:
        return int(self._certificate.status not in (*FINISHED, "unchecked"))

    @fitted_attribute
    def n_iter_(self) -> Any:
        return int(self._fit.steps[0])

    @fitted_attribute
    def shape_fit_(self) -> tuple[int, ...]:
        return self._fit.shape

    @fitted_attribute
    def support_(self) -> Integers:
        return self._fit.expansion.support

    @fitted_attribute
    def n_support_(self) -> Integers:
        return self._fit.expansion.class_sizes

    @fitted_attribute
    def intercept_(self) -> Floats:
        return self._fit.expansion.intercepts

    @fitted_attribute
    def support_vectors_(self) -> Any:
        expansion = self._fit.expansion
        return np.empty((0, 0)) if isinstance(expansion.kernel, Precomputed) else expansion.vectors

    @fitted_attribute
    def dual_coef_(self) -> Any:
        expansion = self._fit.expansion
        is_sparse = sparse.issparse(expansion.vectors)
        return with_zeros_stored(expansion.coefficients) if is_sparse else expansion.coefficients

    @fitted_attribute
    def coef_(self) -> Any:
        """For a linear kernel or a feature map, each intercept's weights on the features."""
        return self._fit.expansion.normals

    @property
    def _gamma(self) -> Any:
        """Where users of scikit-learn look for the value that "scale" came to."""
        return getattr(self._fit.expansion.kernel, "gamma", 0.0)

    def _check_rows(self, X: Any) -> Any:
        self._require_fit()
        if isinstance(self._fit.expansion, ImportedExpansion):
            return self._fit.expansion.checked(X)
        return kernel_input.new_rows(self, self._fit.expansion.kernel, X)

    def _predictor(self) -> KernelExpansion:
        return self._fit.expansion.on(devices.for_prediction(self.device))

    def _threads_for(self, X: Any) -> int:
        """One panel of rows is never shared out, and finding the cores would take longer."""
        return 1 if count(X) <= _ROWS_OF_A_PANEL else thread_count(self.n_jobs)

    def _values(self, X: Any) -> Iterator[Floats]:
        """Return the decision values of checked rows, in parts of (outputs, rows)."""
        return self._predictor().values_by_part(X, self._threads_for(X))

    def _single_output(self, X: Any) -> Floats:
        return np.concatenate([values[0] for values in self._values(self._check_rows(X))])

    def _export_fit(self) -> State:
        return {**self._fit.to_state(), "feature_names": getattr(self, "feature_names_in_", None)}

    def _restore_fit(self, state: State) -> None:
        fit = FittedModel.from_state(state)
        require(isinstance(fit.formulation, self._formulation), "formulation")
        self._adopt(fit)
        self._restore_features(state["feature_names"], fit.shape)


def with_zeros_stored(dense: Floats) -> sparse.csr_array:
    """As in scikit-learn, where programs read ``dual_coef_.data`` as the whole matrix."""
    lines, width = dense.shape
    parts = (dense.ravel(), np.tile(np.arange(width), lines), np.arange(lines + 1) * width)
    return sparse.csr_array(parts, shape=dense.shape)
