"""One way of training, which can be run on all the rows or on a fold of them."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TimeSeriesSplit

from widemargin._meta.learning.estimators import LearnedKernelSVC, LearnedKernelSVR
from widemargin._meta.tuning.estimators import SVCCV, SVRCV
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._workflow.folds import USUAL_FOLDS, learning_folds, search_folds

_OUR_SEARCHES = SVCCV | SVRCV
_LEARNERS = LearnedKernelSVC | LearnedKernelSVR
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
        estimator = model.estimator if isinstance(model, TableModel) else model
        estimator.set_params(**parameters)
        # Unless the user chose them, the inner folds respect time and groups as the outer ones do.
        folds = None
        if isinstance(estimator, _OUR_SEARCHES | _LEARNERS) and estimator.cv in (None, USUAL_FOLDS):
            choose = learning_folds if isinstance(estimator, _LEARNERS) else search_folds
            estimator.cv = folds = choose(examples, self.seed)
        takes_groups = examples.groups is not None and isinstance(estimator, _SEARCHES | _LEARNERS)
        with self.watch(title, examples, estimator), warnings.catch_warnings():
            # Of a class with fewer rows than there are folds, which does no harm.
            warnings.filterwarnings("ignore", "The least populated class|y_pred contains classes")
            examples.fit(model, **({"groups": examples.groups} if takes_groups else {}))
        if isinstance(folds, list) and isinstance(model, TableModel):
            # These rows' numbers would swell the model's file, and suit no other rows.
            estimator.cv = model.estimator_.cv = TimeSeriesSplit(USUAL_FOLDS)
        return model


def holds_search(model: Any) -> bool:
    return any(isinstance(part, _SEARCHES) for part in (model, *model.get_params().values()))
