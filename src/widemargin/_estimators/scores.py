"""scikit-learn's mixins, with a `score` that matches Dask's rows to their targets by index."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.targets import require_no_missing


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions for X."""
        predicted, y, weights = _predicted(self, X, y, sample_weight)
        require_no_missing(y)
        return float(accuracy_score(y, predicted, sample_weight=weights))


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions for X."""
        predicted, y, weights = _predicted(self, X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


def _predicted(model: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    # Only the kernel SVMs predict by partition.
    if isinstance(model, KernelSVM):
        return aligned(X, model.predict, y=y, sample_weight=weights)
    X, y, weights = aligned(X, y=y, sample_weight=weights)
    return model.predict(X), y, weights
