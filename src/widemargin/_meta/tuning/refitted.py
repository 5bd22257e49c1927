"""What searches and learned kernels share: they choose settings on folds, and refit an SVM."""

from copy import deepcopy
from typing import Any, ClassVar

from sklearn.base import ClassifierMixin

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.parameters import ClassifierParameters
from widemargin._estimators.read_only import delegated_attribute
from widemargin._meta.tuning.splits import requests_of
from widemargin._meta.wrapper import ClassifierWrapper, Wrapper

# The refitted model's parameters that its predictions read.
READ_BY_PREDICTIONS = ("break_ties", "decision_function_shape", "device", "n_jobs")


class Refitted(Wrapper):
    _plain: ClassVar[type[KernelSVM]]
    _fit_name = "best_estimator_"
    _read_by_predictions = READ_BY_PREDICTIONS

    dual_coef_ = delegated_attribute()
    feature_names_in_ = delegated_attribute()
    n_features_in_ = delegated_attribute()
    support_vectors_ = delegated_attribute()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `best_estimator_`, or for regression its R²."""
        return self._svm().score(X, y, sample_weight)

    def get_metadata_routing(self) -> Any:
        """Return the metadata that the methods ask for. `fit` also asks for what `cv` does."""
        routing = deepcopy(super().get_metadata_routing())
        for name, alias in requests_of(self.cv).items():
            if name in routing.fit.requests and routing.fit.requests[name] is None:
                routing.fit.add_request(param=name, alias=alias)
        return routing


class RefittedClassifierMixin(ClassifierMixin, ClassifierParameters, ClassifierWrapper):
    class_weight_ = delegated_attribute()
