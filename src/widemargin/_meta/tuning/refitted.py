"""What searches and learned kernels share: they choose settings on folds, and refit an SVM."""

from copy import deepcopy
from typing import Any, ClassVar

from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.stored import StoredEstimator
from widemargin._meta.tuning.splits import requests_of
from widemargin._support.arrays import Floats

# The refitted model's parameters that its predictions read.
READ_BY_PREDICTIONS = ("break_ties", "decision_function_shape", "device", "n_jobs")
# Its attributes that are offered as this estimator's own.
_BORROWED = (
    *("certificate_", "class_weight_", "classes_", "coef_", "dual_coef_", "feature_names_in_"),
    *("intercept_", "n_features_in_", "n_iter_", "n_support_", "support_", "support_vectors_"),
)


class Refitted(StoredEstimator):
    _plain: ClassVar[type[KernelSVM]]

    def predict(self, X: Any) -> Any:
        """Return the predictions of `best_estimator_`."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `best_estimator_`, or for regression its R²."""
        check_is_fitted(self)
        return self.best_estimator_.score(X, y, sample_weight)

    def get_metadata_routing(self) -> Any:
        """Return the metadata that the methods ask for. `fit` also asks for what `cv` does."""
        routing = deepcopy(super().get_metadata_routing())
        for name, alias in requests_of(self.cv).items():
            if name in routing.fit.requests and routing.fit.requests[name] is None:
                routing.fit.add_request(param=name, alias=alias)
        return routing

    def __getattr__(self, name: str) -> Any:
        if name in _BORROWED and self.__sklearn_is_fitted__():
            return getattr(self.best_estimator_, name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _BORROWED and name not in self._fit_attributes and self.__sklearn_is_fitted__():
            setattr(self.best_estimator_, name, value)  # which refuses what would not take effect
            return
        super().__setattr__(name, value)
        if name in READ_BY_PREDICTIONS and self.__sklearn_is_fitted__():
            setattr(self.best_estimator_, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)


class RefittedClassifierMixin(ClassifierMixin):
    def decision_function(self, X: Any) -> Floats:
        """Return the scores of each row, as `SVC` does."""
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    def _offers_probabilities(self) -> bool:
        is_fitted = self.__sklearn_is_fitted__()
        return hasattr(self.best_estimator_, "predict_proba") if is_fitted else self.probability

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class. It needs ``probability=True``."""
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        check_is_fitted(self)
        return self.best_estimator_.predict_log_proba(X)
