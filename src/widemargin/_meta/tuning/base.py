"""What SVCCV and SVRCV share."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_consistent_length, column_or_1d

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.client import joblib_client
from widemargin._data.cluster.collections import is_dask
from widemargin._engines.devices import CPU
from widemargin._estimators import column_scales, kernel_input
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.parameters import CONSTRAINTS, SolverParameters, parameters
from widemargin._estimators.read_only import delegated_attribute
from widemargin._estimators.remedies import limit_warning
from widemargin._estimators.targets import checked_weights, require_no_missing
from widemargin._kernels.features import Spectrum
from widemargin._kernels.precomputed import Precomputed
from widemargin._meta.tuning import scorers, splits
from widemargin._meta.tuning.adaptive import Climb, usual_trials
from widemargin._meta.tuning.ranking import RANKINGS, positive_class
from widemargin._meta.tuning.refitted import Refitted
from widemargin._meta.tuning.results import Result, Scoreboard, as_cv_results, best_of, tabulate
from widemargin._meta.tuning.scoring import Scoring
from widemargin._meta.tuning.settings import Axes, Family, Setting, checked_axis
from widemargin._meta.tuning.splits import make_folds
from widemargin._meta.tuning.spread import SpreadTrials, spread_over
from widemargin._meta.tuning.trials import OutOfTime, Trials
from widemargin._model.intervals import HeldOutErrors
from widemargin._model.state import State, require
from widemargin._native import thread_count
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, current_watcher, watched_by
from widemargin._support.warning import warn_caller
from widemargin._support.workers import Checkpoint, side_by_side

AXIS = [None, list, tuple, range, np.ndarray]
_NOT_PASSED_ON = ("kernel", "max_time", "verbose")
# Those that take more kinds of labels here than in scikit-learn.
_OWN_SCORINGS = (*RANKINGS, *scorers.LOG_LOSSES)


@parameters
class SearchCV(Refitted, SolverParameters):
    Cs: Sequence[float] | None = None
    gammas: Sequence[float | str] | None = None
    kernel: Any = "rbf"
    cv: Any = 5
    scoring: Any = None
    degree: int = 3
    coef0: float = 0.0
    n_jobs: int | None = None
    _constraints: ClassVar[dict[str, Any]] = {
        "Cs": AXIS,
        "gammas": AXIS,
        "kernel": [*CONSTRAINTS["kernel"], list, tuple],
        "cv": splits.CV_CONSTRAINT,
        "scoring": [None, StrOptions(scorers.NAMES), callable],
    }
    n_iter_ = delegated_attribute()
    _fit_attributes = (
        "_errors",
        "_record",
        "best_estimator_",
        "best_index_",
        "best_params_",
        "best_score_",
        "C_",
        "cv_results_",
        "epsilon_",
        "gamma_",
        "n_splits_",
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for the best setting, and refit it on all rows.

        If the fit fails or is interrupted, the estimator stays as it was. Inside
        ``joblib.parallel_config(backend="dask")``, the search runs on the cluster.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, in any form that the kernel takes.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, which count in both the fits and the scores.
        groups : array-like of shape (n_samples,), default=None
            A group label for each row, such as a patient's ID. Each group stays in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        if is_dask(X):
            raise TypeError(
                f"{type(self).__name__} needs the rows in memory, not a Dask collection. Pass "
                "X.compute() or a sample, inside joblib.parallel_config(backend='dask') to spread "
                f"the search. {self._plain.__name__} can then train the best setting on all of X"
            )
        X, y, sample_weight, groups = aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        deadline, axes, model = Deadline(self.max_time), self._axes(), self._template()
        checker = clone(model)
        rows, targets = kernel_input.training_data(checker, X, y)
        weights = checked_weights(sample_weight, batches.count(rows))
        # Faults of the whole data set should not be blamed on a split.
        training = checker._arrange(targets, weights)
        if splits.is_fold_count(self.cv):
            parts = self._shuffled_splits(rows, training, groups)
        else:
            parts = splits.given_splits(self.cv, rows, targets, groups, sample_weight)
        scoring = Scoring(
            checker, self.scoring, rows, targets, None if sample_weight is None else weights, X
        )
        folds = scoring.usable(make_folds(model, targets, weights, parts))
        watcher = current_watcher(bool(self.verbose))
        board = Scoreboard(len(folds), watcher)
        trials = Trials(model, rows, targets, folds, scoring, deadline, board)
        families = [
            Family(number, kernel, model, rows, weights)
            for number, kernel in enumerate(self._kernels())
        ]
        client = joblib_client() if self.n_jobs != 1 and self.device == CPU else None
        with spread_over(client, trials, families) if client else nullcontext(trials) as trials:
            is_whole = self._search(trials, families, axes, self._spread(targets, weights))
        results = sorted(board.results.values(), key=lambda result: _place(result, axes))
        best = best_of(results)
        if best.score == -np.inf:
            raise ValueError(
                "every setting scored NaN or -inf: a split's test rows may be too few for scoring"
            )

        model.set_params(**best.setting.parameters)
        with watched_by(lambda _: None):
            model.fit(X, y, sample_weight)
        place = [each.setting for each in results].index(best.setting)
        record = tabulate(results, _is_list(self.kernel)) | {"positive": scoring.positive}
        self._adopt(model, record, place)
        self._errors = _held_out_errors(board.errors[best.setting], folds, weights)
        if watcher:
            steps, violation = int(np.sum(model.n_iter_)), model.certificate_.kkt_violation
            watcher(Progress(1, len(results), len(results), steps, violation, best.score))
        if sample_weight is not None and not scoring.weighs:
            warn_caller("scoring takes no sample_weight, so only the fits use it")
        if (
            self.gammas is None
            and best.setting.gamma is not None
            and _input_form(model.kernel) == "numbers"
        ):
            names = getattr(checker, "feature_names_in_", None)
            if warning := column_scales.warning(rows, weights, names, is_searched=True):
                warn_caller(warning)
        if shortfall := self._warning(best, len(results), is_whole):
            warn_caller(shortfall, ConvergenceWarning)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the refitted model's score on X and y, by the search's own `scoring`."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        self._require_fit()
        X, y, weights = aligned(X, y=y, sample_weight=sample_weight)
        require_no_missing(y)
        model = self.best_estimator_
        if self.scoring in _OWN_SCORINGS:
            y = column_or_1d(y)
            check_consistent_length(X, y)
            weights = checked_weights(weights, len(y))
            positive = self._record.get("positive", positive_class(model.classes_))
            return scorers.scorer_for(model, self.scoring, positive)(model, X, y, weights)
        scorer = check_scoring(model, self.scoring)
        weighs = weights is not None and scorers.takes_weights(scorer)
        return float(scorer(model, X, y, **({"sample_weight": weights} if weighs else {})))

    def _shuffled_splits(
        self, X: Any, training: TrainingSet, groups: Any
    ) -> Iterable[splits.Split]:
        strata = training.labels if is_classifier(self) else training.targets
        numbers = splits.group_numbers(groups, batches.count(X))
        count = int(self.cv or splits.USUAL_FOLDS)
        kernel = kernel_input.input_kernel(self._kernels()[0])
        # R² needs two rows in a fold.
        least = 2 if not is_classifier(self) and self.scoring in (None, "r2") else 1
        count = min(count, max(len(training.rows) // least, 2))
        found = list(
            splits.shuffled_splits(X, training.rows, strata, numbers, count, kernel=kernel)
        )
        return [split for split in found if len(split[1]) >= least] or found

    def _search(
        self, trials: Trials, families: list[Family], axes: Axes, spread: float | None
    ) -> bool:
        """Return whether there was time for all of it."""
        threads = thread_count(self.n_jobs)
        plans = [(family, axes.for_family(family)) for family in families]
        if all(None not in (own.Cs, own.gammas, own.epsilons) for _, own in plans):
            # The user's code need not be thread-safe, and a GPU is filled by batches instead.
            shares = self.device == CPU and all(family.is_native for family in families)
            return _search_grid(trials, plans, threads if shares else 1)
        trials.board.expected = sum(usual_trials(own) for _, own in plans)
        try:
            for family, own in plans:
                Climb(trials, family, own, spread, threads).run()
        except OutOfTime:
            return False
        return True

    def _warning(self, best: Result, tried: int, is_whole: bool) -> str | Warning:
        if not is_whole:
            return limit_warning(
                f"The search stopped at max_time={self.max_time} after {tried} settings, and the "
                "best of those was refitted. Raise max_time to search further.",
                "search",
                "max_time",
                tried,
            )
        if best.is_optimal:
            return ""
        return (
            "Some folds of the best setting were not solved to the optimum, so best_score_ may be "
            "off. Raise max_iter if it is set, or scale the features."
        )

    def _axes(self) -> Axes:
        gammas = checked_axis("gammas", self.gammas, words=("scale", "auto"), zero=True)
        return Axes(checked_axis("Cs", self.Cs), gammas, [None])

    def _spread(self, y: Any, weights: Floats) -> float | None:
        """Return the size of the targets, if they are quantities."""
        return None

    def _kernels(self) -> list[Any]:
        return list(self.kernel) if _is_list(self.kernel) else [self.kernel]

    def _template(self) -> Any:
        """Return a plain estimator with the parameters that are not searched."""
        shared = self._plain._default_parameters().keys() - _NOT_PASSED_ON
        own = {name: value for name, value in self.get_params(deep=False).items() if name in shared}
        if self.scoring in _OWN_SCORINGS and not is_classifier(self):
            raise ValueError(f"scoring={self.scoring!r} is for classes, not for regression")
        if self.scoring in scorers.LOG_LOSSES:
            own["probability"] = True
        kernels = self._kernels()
        for kernel in kernels:
            self._plain(kernel=kernel, **own)._validate_params()
        forms = {_input_form(kernel) for kernel in kernels}
        if (
            not kernels
            or ("precomputed" in forms and len(forms) > 1)
            or {"strings", "numbers"} <= forms
        ):
            raise ValueError(
                f"kernel must list kernels that all take the same X, but it is {self.kernel!r}"
            )
        # Rows that suit a kernel of numbers suit any callable too.
        strictest = min(kernels, key=lambda kernel: _input_form(kernel) == "objects")
        return self._plain(kernel=strictest, **own)

    def _adopt(self, model: KernelSVM, kept: State, best: int) -> None:
        results = as_cv_results(kept)
        self._record, self.cv_results_ = kept, results
        self.best_estimator_, self.best_index_ = model, best
        self.best_params_ = dict(results["params"][best])
        self.best_score_ = float(results["mean_test_score"][best])
        self.n_splits_ = kept["scores"].shape[1]
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")
        if "epsilon" in self.best_params_:
            self.epsilon_ = self.best_params_["epsilon"]

    def _export_fit(self) -> State:
        chosen = {"model": self.best_estimator_, "record": self._record, "best": self.best_index_}
        return chosen | {"errors": self._errors and self._errors.sizes}

    def _restore_fit(self, state: State) -> None:
        model, best = state["model"], state["best"]
        require(isinstance(model, self._plain) and model.__sklearn_is_fitted__(), "model")
        require(isinstance(best, int) and 0 <= best < len(state["record"]["params"]), "best")
        require(state["record"].get("positive", 1) in (0, 1), "positive")
        self._adopt(model, state["record"], best)
        self._errors = HeldOutErrors.restore(state["errors"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_given = any(kernel == "precomputed" for kernel in self._kernels())
        tags.input_tags.pairwise, tags.input_tags.sparse = is_given, not is_given
        return tags


def _held_out_errors(
    by_fold: dict[int, Floats], folds: list[splits.Fold], weights: Floats
) -> HeldOutErrors | None:
    rows = np.concatenate([fold.test for fold in folds])
    if not (by_fold and weights[rows].any()):
        return None
    errors = np.concatenate([by_fold[number] for number in range(len(folds))])
    return HeldOutErrors.of(errors, weights[rows], len(np.unique(rows)))


def _is_list(kernel: Any) -> bool:
    return isinstance(kernel, list | tuple)


def _input_form(kernel: Any) -> str:
    kernel = kernel_input.input_kernel(kernel)
    if isinstance(kernel, Precomputed):
        return "precomputed"
    return "strings" if isinstance(kernel, Spectrum) else kernel._takes()


def _place(result: Result, axes: Axes) -> tuple[float, ...]:
    """The order of GridSearchCV, within each kernel."""
    setting = result.setting
    pairs: Any = (
        (setting.C, axes.Cs),
        (setting.epsilon, axes.epsilons),
        (setting.gamma, axes.gammas),
    )
    places = (
        given.index(value) if value in (given or ()) else value or 0 for value, given in pairs
    )
    return (setting.family.number, *places)


def _search_grid(trials: Trials, grids: list[tuple[Family, Axes]], threads: int) -> bool:
    """Walk along C for each kernel and epsilon, and return whether there was time for all."""
    paths = [
        [Setting(family, C, gamma, epsilon) for C in sorted(axes.Cs or ())]
        for family, axes in grids
        for gamma, epsilon in product(axes.gammas or (), axes.epsilons or ())
    ]
    # Narrow kernels are the slowest, so they go first and the threads finish together.
    paths.sort(key=lambda path: path[0].complexity[2], reverse=True)
    trials.board.expected = sum(map(len, paths))
    if isinstance(trials, SpreadTrials):
        return trials.run_all(paths)
    # The slowest path can cost more than all the others, so the folds of the first are shared out.
    parts, shared = trials.split(threads), threads - 1
    tasks = [*product(paths[:shared], parts), *product(paths[shared:], [trials])]

    def walk(number: int, threads: int, checkpoint: Checkpoint) -> bool:
        path, part = tasks[number]
        try:
            for _ in part.run(path, None, threads=threads, checkpoint=checkpoint):
                checkpoint()
        except OutOfTime:
            return False
        return True

    return all(side_by_side(walk, len(tasks), threads))
