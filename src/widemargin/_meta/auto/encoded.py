"""A fitted ensemble as an estimator of encoded rows, which is what `unwrap` finds inside."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator

from widemargin._data import batches
from widemargin._estimators.predictions import Classifier, Regressor
from widemargin._meta.auto.blend import logits
from widemargin._meta.learning.relevances import Relevances, relevances
from widemargin._model.ensemble import Ensemble
from widemargin._model.intervals import HeldOutErrors
from widemargin._native import thread_count
from widemargin._support.arrays import Floats


class EnsembleEstimator(BaseEstimator):
    def __init__(self, ensemble: Ensemble, classes: Any, n_jobs: int | None) -> None:
        self.ensemble, self.classes, self.n_jobs = ensemble, classes, n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def n_features_in_(self) -> int:
        return len(self.ensemble.columns)

    def _values(self, X: Any) -> Floats:
        return self.ensemble.values(batches.numbers(X), thread_count(self.n_jobs))

    def _relevances(self) -> Relevances:
        """Return those of the table's columns."""
        ensemble = self.ensemble
        return relevances(self._values, ensemble.vectors, ensemble.row_weights, ensemble.columns)


class EnsembleRegressor(Regressor, EnsembleEstimator):
    def predict(self, X: Any) -> Floats:
        return self._values(X)[0]

    @property
    def _errors(self) -> HeldOutErrors:
        held = self.ensemble.out_of_fold
        return HeldOutErrors.of(held.errors, held.weights, are_copies=not (held.weights % 1).any())


class EnsembleClassifier(Classifier, EnsembleEstimator):
    @property
    def classes_(self) -> NDArray[Any]:
        return self.classes

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes[logits(self._values(X)).argmax(axis=0)]

    def decision_function(self, X: Any) -> Floats:
        values = self._values(X)
        return values[0] if len(values) == 1 else values.T

    def predict_log_proba(self, X: Any) -> Floats:
        return special.log_softmax(logits(self._values(X)), axis=0).T

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))
