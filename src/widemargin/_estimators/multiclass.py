"""What the classifiers share: labels, class weights, and one SVM for each pair of classes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from widemargin._data import batches
from widemargin._engines import devices
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.parameters import ClassifierParameters
from widemargin._estimators.predictions import Classifier, lazy_on_dask
from widemargin._estimators.read_only import fitted_attribute
from widemargin._estimators.targets import weighed_classes
from widemargin._kernels.base import BuiltIn
from widemargin._model import coupling, voting
from widemargin._model.state import State, require
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_few_classes, require_room


class OneVsOneSVM(Classifier, KernelSVM, ClassifierParameters):
    _fit_attributes = (*KernelSVM._fit_attributes, "classes_", "class_weight_")

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Return the decision values of each row of X.

        Returns
        -------
        ndarray
            For two classes, the shape is (n_samples,), and a positive value favours
            ``classes_[1]``. Otherwise it is (n_samples, n_classes). With
            ``decision_function_shape="ovo"`` there is instead a column for each pair of classes,
            which is positive for the first of the pair.
        """
        X = self._check_rows(X)
        parts, classes = self._values(X), len(self.classes_)
        if classes == 2:
            return np.concatenate([values[0] for values in parts])
        width = len(self._fit.expansion.intercepts)
        if self.decision_function_shape == "ovr":
            parts, width = (voting.one_vs_rest(values, classes) for values in parts), classes
        return _gathered("the decision values", (part.T for part in parts), X, width)

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of X, which is the class that wins the most pairs.

        With ``probability=True`` it is the most probable class, unless the class weights are
        unequal.
        """
        self._require_fit()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X, device = self._check_rows(X), devices.for_prediction(self.device)
        places = self._fit.class_places(X, self._threads_for(X), device, break_ties=self.break_ties)
        return self.classes_.take(places)

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and not isinstance(self.probability, str)

    def _offers_probabilities(self) -> bool:
        if self._wants_probabilities() or (self.__sklearn_is_fitted__() and self.probA_.size):
            return True
        raise AttributeError("predict_proba is not available when probability=False")

    @available_if(_offers_probabilities)
    @lazy_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class. It needs ``probability=True``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`. The probabilities follow the classes'
            frequencies in the training data, whatever `class_weight` is.
        """
        return self._calibrated(X, coupling.probabilities)

    @available_if(_offers_probabilities)
    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`, which stay finite where it underflows."""
        return self._calibrated(X, coupling.log_probabilities)

    def _calibrated(self, X: Any, convert: Callable[[Floats, Floats, int], Floats]) -> Floats:
        X, sigmoids, classes = self._check_rows(X), self._fit.sigmoids, len(self.classes_)
        if not sigmoids.size:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        parts = (convert(values, sigmoids, classes) for values in self._values(X))
        return _gathered("the probabilities", parts, X, classes)

    def _assign_folds(
        self, kernel: BuiltIn, X: Any, training: TrainingSet, weights: Floats
    ) -> FoldAssignment | None:
        if not self._wants_probabilities():
            return None
        random = check_random_state(self.random_state)
        return FoldAssignment.draw(kernel, X, training, weights, random)

    def _weighs_classes(self) -> bool:
        if not self.class_weight:
            return False
        # "balanced" can leave rounding between classes of equal weight.
        return bool(np.ptp(self.class_weight_) > 1e-12 * self.class_weight_.max())

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        labels, codes, multipliers, kept = weighed_classes(self.class_weight, y, weights)
        classes = labels[kept]
        require_few_classes(len(classes), "SVR")
        if self.class_weight:
            weights = weights * multipliers[codes]
        if len(classes) < len(labels):
            codes = (kept.cumsum() - 1)[codes]
        training = TrainingSet.by_class(codes, weights, classes.tolist())
        shape = (len(classes) - 1, len(training.rows))
        require_room("dual_coef_", shape, "use fewer rows or classes, or LinearSVC", copies=2)
        self.classes_, self.class_weight_ = classes, multipliers[kept]
        return training

    @fitted_attribute
    def n_iter_(self) -> Integers:
        return self._fit.steps

    @fitted_attribute
    def probA_(self) -> Floats:
        return self._fit.sigmoids[0]

    @fitted_attribute
    def probB_(self) -> Floats:
        return self._fit.sigmoids[1]

    def _export_fit(self) -> State:
        labelled = {"classes": self.classes_, "class_weight": self.class_weight_}
        return {**super()._export_fit(), **labelled}

    def _restore_fit(self, state: State) -> None:
        super()._restore_fit(state)
        for name in ("classes", "class_weight"):
            part = state[name]
            require(isinstance(part, np.ndarray) and part.shape == self.n_support_.shape, name)
        self.classes_, self.class_weight_ = state["classes"], state["class_weight"]


def _gathered(what: str, parts: Iterator[Floats], X: Any, width: int) -> Floats:
    """Return the parts of a result for X as one array, which is never held twice."""
    shape = (batches.count(X), width)
    require_room(what, shape, "pass fewer rows at a time")
    whole, done = np.empty(shape), 0
    for part in parts:
        whole[done : done + len(part)] = part
        done += len(part)
    return whole
