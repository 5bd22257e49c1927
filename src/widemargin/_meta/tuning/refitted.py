"""What searches and learned kernels share: they choose settings on folds, and refit an SVM."""

from copy import deepcopy
from typing import Any, ClassVar

from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.parameters import ClassifierParameters
from widemargin._estimators.read_only import delegated_attribute
from widemargin._estimators.stored import StoredEstimator
from widemargin._meta.tuning.splits import requests_of
from widemargin._support.arrays import Floats

# The refitted model's parameters that its predictions read.
READ_BY_PREDICTIONS = ("break_ties", "decision_function_shape", "device", "n_jobs")


class Refitted(StoredEstimator):
    _plain: ClassVar[type[KernelSVM]]

    certificate_ = delegated_attribute("best_estimator_")
    coef_ = delegated_attribute("best_estimator_")
    dual_coef_ = delegated_attribute("best_estimator_")
    feature_names_in_ = delegated_attribute("best_estimator_")
    intercept_ = delegated_attribute("best_estimator_")
    n_features_in_ = delegated_attribute("best_estimator_")
    n_support_ = delegated_attribute("best_estimator_")
    support_ = delegated_attribute("best_estimator_")
    support_vectors_ = delegated_attribute("best_estimator_")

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

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in READ_BY_PREDICTIONS and self.__sklearn_is_fitted__():
            setattr(self.best_estimator_, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)


class RefittedClassifierMixin(ClassifierMixin, ClassifierParameters):
    class_weight_ = delegated_attribute("best_estimator_")
    classes_ = delegated_attribute("best_estimator_")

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
