"""Estimators that answer through a fitted SVM inside them, which `_fit_name` names."""

from typing import Any, ClassVar

from sklearn.utils.metaestimators import available_if

from widemargin._estimators.read_only import delegated_attribute
from widemargin._estimators.stored import StoredEstimator
from widemargin._support.arrays import Floats


class Wrapper(StoredEstimator):
    _read_by_predictions: ClassVar[tuple[str, ...]]  # parameters, whose changes reach the SVM

    certificate_ = delegated_attribute()
    coef_ = delegated_attribute()
    intercept_ = delegated_attribute()
    n_support_ = delegated_attribute()
    support_ = delegated_attribute()

    def predict(self, X: Any) -> Any:
        """Return the fitted SVM's prediction for each row."""
        return self._svm().predict(self._rows(X))

    def _svm(self) -> Any:
        self._require_fit()
        return getattr(self, self._fit_name)

    def _rows(self, X: Any) -> Any:
        """Return X as the SVM takes it."""
        return X

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._read_by_predictions and self.__sklearn_is_fitted__():
            setattr(self._svm(), name, value)


class ClassifierWrapper(Wrapper):
    classes_ = delegated_attribute()

    def decision_function(self, X: Any) -> Floats:
        """Return the decision values of each row, as `widemargin.SVC.decision_function` does."""
        return self._svm().decision_function(self._rows(X))

    def _wants_probabilities(self) -> bool:
        return bool(self.probability)

    def _offers_probabilities(self) -> bool:
        is_fitted = self.__sklearn_is_fitted__()
        return hasattr(self._svm(), "predict_proba") if is_fitted else self._wants_probabilities()

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class. It needs ``probability=True``."""
        return self._svm().predict_proba(self._rows(X))

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        return self._svm().predict_log_proba(self._rows(X))
