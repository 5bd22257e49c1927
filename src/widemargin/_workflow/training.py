"""One way of training, which can be run on all the rows or on a fold of them."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from widemargin._meta.learning.estimators import LearnedKernelSVC, LearnedKernelSVR
from widemargin._meta.tuning.estimators import SVCCV, SVRCV
from widemargin._meta.tuning.splits import USUAL_FOLDS
from widemargin._tables.auto import AutoKernel
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._workflow.folds import learning_folds, search_folds

_OUR_SEARCHES = SVCCV | SVRCV
_LEARNERS = LearnedKernelSVC | LearnedKernelSVR | AutoKernel
_SEARCHES = _OUR_SEARCHES | GridSearchCV | RandomizedSearchCV


@dataclass(frozen=True)
class Trainer:
    build: Callable[[Examples], Any]  # gives an unfitted model, from these rows alone
    seed: int
    is_search: bool
    # Surrounds each fit. It gets a title for a progress bar, the rows and the estimator.
    watch: Callable[[str, Examples, Any], AbstractContextManager[Any]] = lambda *_: nullcontext()

    def train(self, examples: Examples, title: str, **parameters: Any) -> Any:
        """Return the fitted model. `parameters` are set on its estimator."""
        model = self.build(examples)
        estimator, prefix = _last_step(model)
        estimator.set_params(**parameters)
        # Unless the user chose them, the inner folds respect time and groups as the outer ones do.
        folds = None
        if isinstance(estimator, _OUR_SEARCHES | _LEARNERS) and estimator.cv in (None, USUAL_FOLDS):
            choose = learning_folds if isinstance(estimator, _LEARNERS) else search_folds
            estimator.cv = folds = choose(examples, self.seed)
        groups = examples.groups if isinstance(estimator, _SEARCHES | _LEARNERS) else None
        given = {"sample_weight": examples.weights, "groups": groups}
        with self.watch(title, examples, estimator), warnings.catch_warnings():
            # Of a class with fewer rows than there are folds, which does no harm.
            warnings.filterwarnings("ignore", "The least populated class|y_pred contains classes")
            examples.fit(model, **{prefix + k: v for k, v in given.items() if v is not None})
        if isinstance(folds, list):
            # These rows' numbers would swell the model's file, and suit no other rows.
            if isinstance(model, TableModel) and estimator is model.estimator:
                estimator.cv = model.estimator_.cv = TimeSeriesSplit(USUAL_FOLDS)
            elif isinstance(model, AutoKernel):
                model.cv = TimeSeriesSplit(USUAL_FOLDS)
        return model


def _last_step(model: Any) -> tuple[Any, str]:
    """Return the estimator that predicts, and the prefix that takes a parameter to its `fit`."""
    if isinstance(model, TableModel) and model.estimator is not None:
        return _last_step(model.estimator)
    if not isinstance(model, Pipeline):
        return model, ""
    name, step = model.steps[-1]
    estimator, prefix = _last_step(step)
    return estimator, "" if get_config()["enable_metadata_routing"] else f"{name}__{prefix}"


def holds_search(model: Any) -> bool:
    return any(isinstance(part, _SEARCHES) for part in (model, *model.get_params().values()))
