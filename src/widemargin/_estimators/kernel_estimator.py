"""What every estimator with a `kernel` parameter shares."""

from typing import Any, ClassVar, Self

from sklearn.exceptions import ConvergenceWarning

from widemargin._estimators import column_scales, kernel_input
from widemargin._estimators.parameters import parameters
from widemargin._estimators.stored import StoredEstimator
from widemargin._kernels.description import NAMED
from widemargin._kernels.scales import Scaled
from widemargin._model.state import are_names, require
from widemargin._support.arrays import Floats
from widemargin._support.warning import warn_caller


@parameters
class KernelEstimator(StoredEstimator):
    kernel: Any = "rbf"
    degree: int = 3
    gamma: str | float = "scale"
    coef0: float = 0.0
    n_jobs: int | None = None
    _fit_attributes: tuple[str, ...] = ("feature_names_in_", "n_features_in_")
    _trains_on_shards: ClassVar[bool] = False  # if not, a Dask collection is computed first

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model. If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. For ``kernel="precomputed"``, their square kernel matrix. For a
            kernel on strings or other objects, a list of those. The SVMs train on a Dask array or
            DataFrame on the workers of the current client.
        y : array-like of shape (n_samples,)
            Class labels or regression targets. `KernelRidge` also takes (n_samples, n_targets).
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row, and zero or less removes the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        with (
            self._restored_on_failure(),
            kernel_input.entered(self, X, y, sample_weight) as (rows, y, weights),
        ):
            if about_scales := self._warning_about_scales(rows, weights):
                warn_caller(about_scales)
            warning = self._train(rows, y, weights)
        if warning:
            warn_caller(warning, ConvergenceWarning)
        return self

    def _warning_about_scales(self, X: Any, weights: Floats) -> str:
        kind = NAMED.get(self.kernel) if isinstance(self.kernel, str) else None
        if kind is None or not issubclass(kind, Scaled) or self.gamma != "scale":
            return ""
        names = getattr(self, "feature_names_in_", None)
        # The columns' means do not move a scale that comes from the distances between rows.
        return column_scales.warning(X, weights, names, is_searched=kind._samples_distances)

    def _train(self, X: Any, y: Any, weights: Floats) -> str | Warning:
        """Become fitted on checked data, and return what the user should be warned of, if any."""
        raise NotImplementedError

    def _restore_features(self, names: Any, shape: tuple[int, ...]) -> None:
        if len(shape) == 2:
            self.n_features_in_ = shape[1]
        if names is not None:
            require(are_names(names, shape[1:]), "feature_names")
            self.feature_names_in_ = names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags
