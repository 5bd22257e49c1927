"""What the five kernel estimators share."""

from contextlib import AbstractContextManager
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from widemargin._arrays import Flags, Floats
from widemargin._estimators import kernel_input, sharded
from widemargin._estimators.fit import Fit
from widemargin._estimators.imported import ImportedMachine
from widemargin._estimators.kernel_estimator import KernelEstimator
from widemargin._estimators.machine import Machine
from widemargin._estimators.remedies import explain
from widemargin._estimators.stored_parts import require
from widemargin._estimators.train import train
from widemargin._estimators.training import Training
from widemargin._estimators.warm_start import WarmStart
from widemargin._kernels.batches import as_configured, count
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import Precomputed
from widemargin._native import thread_count
from widemargin._progress import current_watcher
from widemargin._solver.certificate import summarise
from widemargin._solver.deadline import Deadline
from widemargin._solver.engines import devices
from widemargin._solver.formulations import Formulation
from widemargin._state import State

_ROWS_OF_A_PANEL = 4
# A kernel matrix of so few products would not repay finding the cores and starting a thread.
_SLIGHT_PRODUCTS = 2**20

C_RANGE = [Interval(Real, 0, None, closed="right")]
NU_RANGE = [Interval(Real, 0, 1, closed="right")]


class KernelSVM(KernelEstimator):
    _formulation: ClassVar[type[Formulation]]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelEstimator._parameter_constraints,
        "tol": [Interval(Real, 0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": [None, Interval(Real, 0, None, closed="right")],
        "warm_start": ["boolean"],
        "device": [StrOptions({devices.CPU, devices.CUDA})],
    }
    _fit_attributes: tuple[str, ...] = (
        "_fit",
        "certificate_",
        "dual_coef_",
        "feature_names_in_",
        "fit_status_",
        "intercept_",
        "n_features_in_",
        "n_iter_",
        "n_support_",
        "shape_fit_",
        "support_",
        "support_vectors_",
    )

    def _training_data(self, X: Any, y: Any) -> AbstractContextManager[tuple[Any, Any]]:
        return sharded.training_data(self, X, y)

    def _train(self, X: Any, y: Any, weights: Floats) -> str:
        deadline = Deadline(self.max_time)
        earlier = self._fit if self.warm_start and self.__sklearn_is_fitted__() else None
        earlier = None if earlier and earlier.is_imported else earlier
        earlier_classes = self.classes_.tolist() if earlier and hasattr(self, "classes_") else []
        training = self._arrange(y, weights)
        counted = weights
        if len(training.rows) < len(weights):
            counted = np.zeros_like(weights)
            counted[training.rows] = weights[training.rows]
        lots = self._draw_lots(training, len(weights))
        is_slight = lots is None and _has_few_products(X, len(weights))
        fit = train(
            X,
            training,
            kernel_input.resolve_kernel(self, X, counted),
            self._formulation.of(self),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            shrinking=bool(self.shrinking),
            cache_size=float(self.cache_size),
            threads=1 if is_slight else thread_count(self.n_jobs),
            watcher=current_watcher(bool(self.verbose)),
            deadline=deadline,
            warm=WarmStart(earlier, earlier_classes, training) if earlier else None,
            lots=lots,
            device=self.device,
        )
        self._adopt(fit)
        if not self.fit_status_:
            return ""
        return explain(fit, self.max_iter, self.max_time, float(training.weights.max()))

    def _arrange(self, y: Any, weights: Floats) -> Training:
        """Return the rows to learn from."""
        raise NotImplementedError

    def _draw_lots(self, training: Training, count: int) -> Floats | None:
        """Return what deals each of `count` rows into a fold, if probabilities are wanted."""
        return None

    def _adopt(self, fit: Fit) -> None:
        machine = fit.machine
        self._fit = fit
        self.certificate_ = summarise(fit.table)
        self.fit_status_ = int(self.certificate_.status not in ("optimal", "unchecked"))
        self.n_iter_: Any = int(fit.steps[0])
        self.shape_fit_ = fit.shape
        self.support_ = machine.support
        self.n_support_ = machine.class_sizes
        # Copies, as in scikit-learn: `certify` reads them, but predictions do not.
        self.intercept_ = machine.intercepts.copy()
        self.support_vectors_, self.dual_coef_ = machine.vectors, machine.coefficients.copy()
        if isinstance(machine.kernel, Precomputed):
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(machine.vectors):
            self.support_vectors_ = as_configured(machine.vectors)
            self.dual_coef_ = as_configured(_with_zeros_stored(self.dual_coef_))

    @property
    def coef_(self) -> Any:
        """For a linear kernel or a feature map, each intercept's weights on the features."""
        if not self.__sklearn_is_fitted__() or not isinstance(self._fit.machine.kernel, Explicit):
            raise AttributeError("coef_ is only available after fitting with a linear kernel")
        normals = self._fit.machine.normals.copy()
        # Read-only, because changing it would not change the model.
        (normals.data if sparse.issparse(normals) else normals).flags.writeable = False
        return as_configured(normals) if sparse.issparse(normals) else normals

    @property
    def _gamma(self) -> Any:
        """Where users of scikit-learn look for the value that "scale" came to."""
        return getattr(self._fit.machine.kernel, "gamma", 0.0)

    def _require_fit(self) -> None:
        # scikit-learn's check builds the tags, which takes longer than predicting a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_rows(self, X: Any) -> Any:
        self._require_fit()
        if isinstance(self._fit.machine, ImportedMachine):
            return self._fit.machine.checked(X)
        return kernel_input.new_rows(self, self._fit.machine.kernel, X)

    def _predictor(self) -> Machine:
        return self._fit.machine.on(devices.for_prediction(self.device))

    def _threads_for(self, X: Any) -> int:
        """One panel of rows is never shared out, and finding the cores would take longer."""
        return 1 if count(X) <= _ROWS_OF_A_PANEL else thread_count(self.n_jobs)

    def _single_output(self, X: Any) -> Floats:
        X = self._check_rows(X)
        machine, threads = self._predictor(), self._threads_for(X)
        return np.concatenate([machine.values(part, threads)[0] for part in machine.chunks(X)])

    def _is_negative(self, X: Any) -> Flags:
        """Return ``_single_output(X) < 0``, using float64 only where float32 leaves doubt."""
        X = self._check_rows(X)
        machine, threads = self._predictor(), self._threads_for(X)
        return machine.decide(
            X,
            threads,
            exactly=lambda values: values[0] < 0,
            roughly=lambda values, errors: (values[0] < 0, ~(np.abs(values[0]) > errors[0])),
        )

    def _export_fit(self) -> State:
        return {**self._fit.to_state(), **self._export_features()}

    def _restore_fit(self, state: State) -> None:
        fit = Fit.from_state(state)
        require(isinstance(fit.formulation, self._formulation), "formulation")
        self._adopt(fit)
        self._restore_features(state, fit.shape)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)


def _has_few_products(X: Any, rows: int) -> bool:
    # A callable's rows may be in any container, whose `size` need not be a count.
    size = getattr(X, "size", None)
    return isinstance(size, int) and rows * size <= _SLIGHT_PRODUCTS


def _with_zeros_stored(dense: Floats) -> sparse.csr_array:
    """As in scikit-learn, where programs read ``dual_coef_.data`` as the whole matrix."""
    lines, width = dense.shape
    parts = (dense.ravel(), np.tile(np.arange(width), lines), np.arange(lines + 1) * width)
    return sparse.csr_array(parts, shape=dense.shape)
