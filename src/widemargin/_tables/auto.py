"""`AutoKernelClassifier` and `AutoKernelRegressor`: a table in, and nothing to set."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch, Tags, assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, column_or_1d

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.docstrings import public_with
from widemargin._estimators.parameters import parameters
from widemargin._estimators.remedies import limit_warning
from widemargin._estimators.targets import (
    checked_weights,
    quantities,
    require_no_missing,
    weighed_classes,
)
from widemargin._meta.auto.encoded import EnsembleClassifier, EnsembleEstimator, EnsembleRegressor
from widemargin._meta.auto.kernels import Features, Role
from widemargin._meta.auto.members import MemberSolver
from widemargin._meta.auto.training import Training
from widemargin._meta.learning.subsample import Folds, make_folds
from widemargin._meta.tuning import splits
from widemargin._model.ensemble import Ensemble
from widemargin._model.relatives import score_count
from widemargin._model.state import State, require
from widemargin._native import thread_count
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats
from widemargin._support.blas import one_blas_thread
from widemargin._support.deadline import Deadline
from widemargin._support.limits import require_few_classes, require_room, require_targets_in_range
from widemargin._support.progress import current_watcher
from widemargin._support.warning import warn_caller
from widemargin._tables.base import TableEstimator
from widemargin._tables.defaults import estimator_for, target_cells
from widemargin._tables.docstrings import TABLE_PARTS
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.encode.scaling import Scaling
from widemargin._tables.encode.warping import Warping
from widemargin._tables.frames import as_pandas

# A sparse matrix with no more columns is a table like any other.
_MOST_EXPANDED_COLUMNS = 256
_WORST_RESIDUAL = 0.05

_PARTS = {
    "parameters": """
    max_time : float, default=None
        A time limit in seconds. To meet it, `fit` cuts learning short and leaves rows out as
        needed, with a warning. The model then depends on the machine's speed.
    {n_jobs}
    random_state : int, RandomState or None, default=0
        Seeds the samples of rows on which the columns' weights are learned.
    cv : int, splitter or iterable of splits, default=None
        The folds that weigh the members and give the out-of-fold score, as in `SVCCV`. None means
        5. Folds are used, starting from the last, until 250 rows have been held out. For rows in
        time order, pass a ``TimeSeriesSplit``.
    {cache_size}
    {verbose}
    {table}""",
    "auto_attributes": """
    out_of_fold_ : Bunch
        An estimate of how well the model does on new data. It has the ``score`` (accuracy or R²),
        the ``loss`` (log loss or RMSE), and the number of held-out ``rows`` that they were measured
        on. Those rows had no part in the models that predicted them.
    feature_relevances_ : ndarray of shape (n_columns,)
        The importance of each column, as fractions that sum to 1. It measures how much the model's
        output changes when the column takes another row's value.
    members_ : list of Bunch
        The kernel models that make up the ensemble. Each has its ``kernel`` on the encoded columns,
        its ``loss`` ("logistic" or "squared"), its ``C``, its ``weight`` in the sum, the number of
        distinct ``rows`` that it keeps, and the ``residual`` of its optimality conditions, as a
        fraction of the targets' standard deviation.
    estimator_ : estimator
        The ensemble alone, which takes rows that are already encoded and scaled.
    columns_ : list of dict
        What was decided about each column of a data frame, as in `TableModel`.
    n_features_in_ : int
        The number of columns seen in `fit`, before encoding.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, after a fit on a data frame.""",
}


@parameters
class AutoKernel(TableEstimator):
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    cv: Any = None
    cache_size: float = 200
    verbose: bool = False

    _constraints: ClassVar = {"cv": splits.CV_CONSTRAINT}
    _keeps_gaps = True
    _fit_name = "_ensemble"
    _fit_attributes = (*TableEstimator._fit_attributes, "_ensemble", "_classes")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the model and train it. If the fit fails, the estimator stays as it was.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The table, without the target. It may have missing values, categories, dates and text.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row, and zero or less removes the row.
        groups : array-like of shape (n_samples,), default=None
            A group label for each row, such as a patient's ID. Each group stays in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        deadline = Deadline(self.max_time)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        vectors = {"y": y, "sample_weight": sample_weight, "groups": groups}
        X, y, sample_weight, groups = aligned(
            as_pandas(X), **{k: as_pandas(v) for k, v in vectors.items()}
        )
        cells = target_cells(y)
        with self._restored_on_failure(), one_blas_thread():
            _, y, self._origin = estimator_for(self, y, cells, self._options())
            self._encoding, self._scaling, rows = self._encode(_as_table(X), sample_weight, cells)
            if not rows.shape[1]:
                raise ValueError(
                    f"no column varies in these {rows.shape[0]} sample(s): nothing can be learned"
                )
            folds = self._folds(rows, y, sample_weight, groups)
            del rows
            training = self._training(folds, deadline)
            self._ensemble, self._validated_errors = training.run(), None
        self._warn(training.is_complete)
        return self

    def _folds(self, rows: Any, y: Any, sample_weight: Any, groups: Any) -> Folds:
        require_no_missing(y)
        y, weights = column_or_1d(y, warn=True), checked_weights(sample_weight, rows.shape[0])
        check_consistent_length(weights, y)
        assert_all_finite(y, input_name="y")
        training = self._arrange(y, weights)
        if splits.is_fold_count(self.cv):
            cv, numbers = int(self.cv or splits.USUAL_FOLDS), splits.group_numbers(groups, len(y))
            return make_folds(rows, training, cv, None, numbers)
        given = splits.given_splits(self.cv, rows, y, groups, sample_weight)
        return make_folds(rows, training, given, None)

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        """Check the targets, and set `_classes`."""
        raise NotImplementedError

    def _training(self, folds: Folds, deadline: Deadline) -> Training:
        roles = np.full(folds.X.shape[1], Role.OTHER)
        if isinstance(self._scaling, Warping):
            roles[: len(self._scaling.kept)] = self._scaling.roles
        solver = MemberSolver(thread_count(self.n_jobs), min(self.cache_size, 2**30) * 2**20)
        seed = check_random_state(self.random_state).randint(2**31)
        features, watcher = Features(self._sources(), roles), current_watcher(bool(self.verbose))
        return Training(folds, features, solver, seed, deadline, watcher)

    def _warn(self, is_complete: bool) -> None:
        if not is_complete:
            rows, count = min(each.rows for each in self.members_), len(self._ensemble.row_weights)
            message = (
                f"The fit was cut short at max_time={self.max_time:g}, and solved on {rows:,} of "
                f"{count:,} distinct rows. Raise max_time for a better model."
            )
            warn_caller(limit_warning(message, "auto", "max_time"))
        if (worst := max(each.residual for each in self.members_)) > _WORST_RESIDUAL:
            message = f"A member did not converge: its residual is {worst:.2g}. Raise cache_size."
            warn_caller(message, ConvergenceWarning)

    def _numbers(self, X: Any) -> Any:
        if sparse.issparse(X):
            return batches.numbers_of_any_width(X)
        return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")

    def _learn_scaling(self, numbers: Any, weights: Floats, encoding: Encoding | None) -> Any:
        if sparse.issparse(numbers) and numbers.shape[1] > _MOST_EXPANDED_COLUMNS:
            return Scaling.learn(numbers, weights)
        return Warping.learn(numbers, weights, encoding.schema.fill if encoding else None)

    @property
    def estimator_(self) -> EnsembleEstimator:
        """The model of the encoded rows."""
        self._require_fit()
        kind = EnsembleClassifier if is_classifier(self) else EnsembleRegressor
        return kind(self._ensemble, self._classes, self.n_jobs)

    @property
    def members_(self) -> list[Bunch]:
        self._require_fit()
        names = ("loss", "C", "weight", "rows", "residual")
        return [
            Bunch(kernel=member.expansion.kernel, **{name: getattr(member, name) for name in names})
            for member in self._ensemble.members
        ]

    @property
    def out_of_fold_(self) -> Bunch:
        self._require_fit()
        held = self._ensemble.out_of_fold
        return Bunch(score=held.score, loss=held.loss, rows=len(held.errors))

    @property
    def feature_relevances_(self) -> Floats:
        return self.estimator_._relevances().of_all(self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _export_fit(self) -> State:
        own = {"ensemble": self._ensemble.to_state(), "classes": self._classes}
        return super()._export_fit() | own

    def _restore_fit(self, state: State) -> None:
        ensemble, classes = Ensemble.from_state(state["ensemble"]), state["classes"]
        if is_classifier(self):
            require(isinstance(classes, np.ndarray) and classes.ndim == 1 < len(classes), "classes")
        count = len(classes) if is_classifier(self) else 0
        require(ensemble.outputs == max(score_count(count), 1), "classes")
        scaling = (Warping if "knots" in state["scaling"] else Scaling).restore(state["scaling"])
        self._restore_table(state, scaling, len(ensemble.columns), count)
        self._ensemble, self._classes = ensemble, classes
        require(np.array_equal(ensemble.columns, self._sources()), "columns")


@public_with(_PARTS | TABLE_PARTS)
@parameters
class AutoKernelClassifier(ClassifierMixin, AutoKernel):
    """A classifier that takes a raw table and chooses all of its own settings.

    The table may have missing values, categories, dates and text. The estimator encodes the
    columns, learns a weight for each, and combines one or two kernel models. Its probabilities are
    calibrated.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {classes}
    {auto_attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import AutoKernelClassifier
    >>> flats = pd.DataFrame({"area": range(30, 130, 2), "town": ["Ely", "York"] * 25})
    >>> rent = 10 * flats["area"] + 200 * (flats["town"] == "York")
    >>> model = AutoKernelClassifier().fit(flats, (rent > 900).map({True: "high", False: "low"}))
    >>> model.predict(pd.DataFrame({"area": [40, 110], "town": ["York", "Ely"]})).tolist()
    ['low', 'high']
    >>> model.out_of_fold_.score > 0.85  # the accuracy on held-out rows
    True
    """

    @property
    def classes_(self) -> np.ndarray:
        self._require_fit()
        return self._classes

    def decision_function(self, X: Any) -> Floats:
        """Return each row's log odds of the second class, or for more classes a logit for each."""
        return self._call("decision_function", X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        return self._call("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`, which stay finite where it underflows."""
        return self._call("predict_log_proba", X)

    score = TableEstimator._score

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        labels, codes, _, is_kept = weighed_classes(None, y, weights)
        self._classes = labels[is_kept]
        require_few_classes(len(self._classes), "AutoKernelRegressor")
        require_room("the scores", (len(self._classes), len(y)), "use fewer classes", copies=12)
        return TrainingSet.by_class((is_kept.cumsum() - 1)[codes], weights, ())


@public_with(_PARTS | TABLE_PARTS)
@parameters
class AutoKernelRegressor(RegressorMixin, AutoKernel):
    """A regressor that takes a raw table and chooses all of its own settings.

    The table may have missing values, categories, dates and text. The estimator encodes the
    columns, learns a weight for each, and averages one or two kernel models. It also gives
    prediction intervals.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {auto_attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import AutoKernelRegressor
    >>> flats = pd.DataFrame({"area": range(30, 130, 2), "town": ["Ely", "York"] * 25})
    >>> rent = 10 * flats["area"] + 200 * (flats["town"] == "York")
    >>> model = AutoKernelRegressor().fit(flats, rent)
    >>> model.predict(pd.DataFrame({"area": [80], "town": ["York"]})).round(-1).tolist()
    [1000.0]
    """

    score = TableEstimator._score

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        self._classes, y = None, quantities(y)
        require_targets_in_range(y)
        return TrainingSet.whole(y, weights)


def _as_table(X: Any) -> Any:
    """An array that holds text becomes a data frame."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    cells = np.asarray(X)
    if cells.ndim != 2 or cells.dtype.kind not in "OU":
        return X
    cells = np.asarray(X, dtype=object)
    if not any(isinstance(cell, str) for cell in cells.flat):
        return X
    return pd.DataFrame(cells).add_prefix("x").infer_objects()
