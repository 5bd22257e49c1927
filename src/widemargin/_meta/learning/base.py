"""What LearnedKernelSVC and LearnedKernelSVR share."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils._param_validation import Interval, StrOptions

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._estimators import kernel_input
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.parameters import NOT_NEGATIVE, POSITIVE, parameters
from widemargin._estimators.remedies import limit_warning
from widemargin._estimators.targets import checked_weights
from widemargin._kernels import description
from widemargin._kernels.base import Called, operands, understood
from widemargin._kernels.distance import RBF
from widemargin._meta.learning import expression
from widemargin._meta.learning.criterion import Criterion
from widemargin._meta.learning.relevances import Relevances
from widemargin._meta.learning.search import Search
from widemargin._meta.learning.starts import Starts
from widemargin._meta.learning.subsample import Folds, make_folds
from widemargin._meta.tuning import splits
from widemargin._meta.tuning.refitted import Refitted
from widemargin._model.state import State, array_in, require
from widemargin._native import thread_count
from widemargin._solver.settings import Settings
from widemargin._support.arrays import Floats
from widemargin._support.blas import one_blas_thread
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, Watcher, current_watcher, watched_by
from widemargin._support.warning import warn_caller

# With more features than this, the default kernel has one gamma for all.
_MOST_GAMMAS = 1_000
# Folds only steer, so they are solved to this many times `tol`, up to a limit.
_SLACK, _ROUGHEST = 10, 0.01
_OWN_CONSTRAINTS = {
    "kernel": [None, StrOptions(set(description.NAMED)), callable],
    "C": [None, POSITIVE],
    "epsilon": [None, NOT_NEGATIVE],
    "cv": splits.CV_CONSTRAINT,
    "max_rows": [None, Interval(Integral, 10, None, closed="left")],
    "max_iter": [Interval(Integral, 1, None, closed="left")],
}
_NOT_PASSED_ON = {*_OWN_CONSTRAINTS, "max_time", "verbose"}


@dataclass(frozen=True)
class Record:
    values: Floats  # a line for each step: the kernel's parameters, C and epsilon
    losses: Floats
    criteria: Floats
    trials: int
    relevances: Relevances | None

    def to_state(self) -> State:
        return vars(self) | {"relevances": self.relevances and self.relevances._asdict()}

    @classmethod
    def from_state(cls, state: State, model: Any) -> "Record":
        """`model` is the fit that it ended in."""
        steps, width = len(state["losses"]), len(expression.values_of(model.kernel)) + 2
        require(steps > 0 and isinstance(state["trials"], int), "record")
        relevances = state["relevances"]
        if relevances is not None:
            shape = (len(relevances["features"]),)
            features = array_in(relevances, "features", np.int64, shape)
            require(((features >= 0) & (features < model.n_features_in_)).all(), "features")
            relevances = Relevances(features, array_in(relevances, "shares", np.float64, shape))
        return cls(
            array_in(state, "values", np.float64, (steps, width)),
            array_in(state, "losses", np.float64, (steps,)),
            array_in(state, "criteria", np.float64, (steps,)),
            state["trials"],
            relevances,
        )


def usual_gammas(features: int) -> Floats | float:
    return np.ones(features) if features <= _MOST_GAMMAS else 1.0


@parameters
class KernelLearner(Refitted):
    kernel: Any = field(default=None, kw_only=False)
    C: float | None = field(default=None, kw_only=False)
    cv: Any = None
    max_rows: int | None = 10_000
    max_iter: int = 300
    max_time: float | None = None
    tol: float = 1e-3
    cache_size: float = 200
    verbose: bool = False
    n_jobs: int | None = None
    _constraints = _OWN_CONSTRAINTS
    _fit_attributes = (
        *("_record", "best_estimator_", "C_", "epsilon_"),
        *("history_", "kernel_", "n_iter_"),
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the kernel, and fit an exact SVM with it on all rows.

        If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, in any form that the kernel takes.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, which count in both the fits and the cross-validated loss.
        groups : array-like of shape (n_samples,), default=None
            A group label for each row, such as a patient's ID. Each group stays in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        X, y, sample_weight, groups = aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        deadline, model = Deadline(self.max_time), self._template()
        checker = clone(model)
        rows, targets = kernel_input.training_data(checker, X, y)
        weights = checked_weights(sample_weight, batches.count(rows))
        training = checker._arrange(targets, weights)
        if splits.is_fold_count(self.cv):
            cv, numbers = self.cv and int(self.cv), splits.group_numbers(groups, len(targets))
        else:
            cv, numbers = splits.given_splits(self.cv, rows, targets, groups, sample_weight), None
        folds = make_folds(rows, training, cv, self.max_rows, numbers)
        kernel = self._form(rows, weights)
        # The kernel's own error about the rows is the clearest.
        understood(kernel)._plan(folds.X)
        _warn_of_foreign_parameters(kernel)
        watcher = current_watcher(bool(self.verbose))
        with one_blas_thread():
            record, status = self._learn(kernel, folds, deadline, watcher)

        model.set_params(**_setting(kernel, record.values[-1], is_classifier(self)))
        with watched_by(lambda _: None):
            model.fit(X, y, sample_weight)
        self._adopt(model, record)
        if watcher:
            watcher(Progress(1, record.trials, record.trials, 0, 0, -record.criteria[-1]))
        if status != "converged":
            message = (
                f"Learning the kernel stopped at {status}={getattr(self, status)}, and the best "
                f"kernel so far was fitted. Raise {status} to learn further."
            )
            warn_caller(limit_warning(message, "learning", status))
        return self

    @property
    def feature_relevances_(self) -> Floats:
        self._require_fit()
        if self._record.relevances is None:
            raise AttributeError("feature_relevances_ needs a kernel on rows of numbers")
        return self._record.relevances.of_all(self.n_features_in_)

    def _template(self) -> Any:
        """Return a plain estimator with the parameters that are not learned."""
        given = self.get_params(deep=False)
        kernel = "rbf" if self.kernel is None else self.kernel
        if not isinstance(kernel, str):
            description.resolved(kernel)
        return self._plain(kernel=kernel, **{n: given[n] for n in given.keys() - _NOT_PASSED_ON})

    def _form(self, X: Any, weights: Floats) -> Any:
        """Return a copy of the kernel to learn, with a weight on each term."""
        if self.kernel is None:
            return RBF(usual_gammas(X.shape[1]))
        if isinstance(self.kernel, str):
            kernel = description.named(self.kernel)
            kernel.set_params(**kernel._learning_defaults)
        else:
            kernel = description.rebuild(description.describe(self.kernel))
        understood(kernel)._resolve(X, weights)
        return expression.with_weights(kernel)

    def _learn(
        self, kernel: Any, folds: Folds, deadline: Deadline, watcher: Watcher | None
    ) -> tuple[Record, str]:
        """Return what was learned, in the targets' own units, and why learning ended."""
        epsilon, trials = getattr(self, "epsilon", 0.0), 0
        tol = min(_SLACK * self.tol, _ROUGHEST)
        for scores_wild in (True, False):
            scaled, unit = folds.standardised(scores_wild)
            starts = Starts(kernel, scaled, self.C and self.C / unit, epsilon and epsilon / unit)
            settings = Settings(tol, cache_size=self.cache_size, threads=thread_count(self.n_jobs))
            criterion = Criterion(kernel, scaled, settings, deadline)
            search = Search(criterion, starts, self.max_iter, watcher, trials=trials)
            search.run()
            trials = search.trials
            if not criterion.is_drowned(search.best.trial):
                break
        values, losses, criteria = map(np.array, zip(*search.history, strict=True))
        for place, given in ((-2, self.C), (-1, epsilon)):
            values[:, place] = values[:, place] * unit if given is None else given
        has_features = understood(kernel)._takes() == "numbers"
        relevances = criterion.relevances(search.best.trial) if has_features else None
        return Record(values, losses, criteria, trials, relevances), search.status

    def _adopt(self, model: KernelSVM, record: Record) -> None:
        settings = [_setting(model.kernel, row, is_classifier(self)) for row in record.values]
        self.best_estimator_, self._record, self.n_iter_ = model, record, record.trials
        self.history_ = {
            "criterion": record.criteria.tolist(),
            "loss": record.losses.tolist(),
            **{name: [each[name] for each in settings] for name in settings[0]},
        }
        for name, value in settings[-1].items():
            setattr(self, f"{name}_", value)

    def _export_fit(self) -> State:
        return {"model": self.best_estimator_, "record": self._record.to_state()}

    def _restore_fit(self, state: State) -> None:
        model = state["model"]
        require(isinstance(model, self._plain) and model.__sklearn_is_fitted__(), "model")
        require(callable(model.kernel), "kernel")
        understood(model.kernel)._validate()
        self._adopt(model, Record.from_state(state["record"], model))


def _warn_of_foreign_parameters(kernel: Any) -> None:
    """The kernels of scikit-learn's Gaussian processes have the same names as ours."""
    for leaf in operands(kernel):
        if isinstance(leaf, Called) and getattr(leaf.function, "n_dims", False):
            warn_caller(
                f"The parameters of {leaf.function!r:.80} are held fixed: only those of the "
                "kernels in widemargin.kernels are learned."
            )


def _setting(kernel: Any, values: Floats, has_classes: bool) -> dict[str, Any]:
    """Return the parameters of an SVC or SVR."""
    setting = {"kernel": expression.at(kernel, values), "C": float(values[-2])}
    return setting if has_classes else {**setting, "epsilon": float(values[-1])}
