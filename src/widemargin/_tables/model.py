"""`TableModel`: column encoding, scaling and an estimator, kept together."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin, is_regressor
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_feature_names_in

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import by_partition, computed, is_dask
from widemargin._estimators.classification import SVC
from widemargin._estimators.parameters import parameters
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import checked_weights
from widemargin._meta.tuning.refitted import READ_BY_PREDICTIONS
from widemargin._model.state import State
from widemargin._tables.defaults import (
    as_quantities,
    changed_settings,
    estimator_for,
    target_cells,
    with_table_defaults,
)
from widemargin._tables.encode.encoding import Encoding, Findings
from widemargin._tables.encode.scaling import Scaling
from widemargin._tables.encode.strings import name_column, read_strings, takes_strings
from widemargin._tables.encode.survey import survey
from widemargin._tables.frames import as_pandas
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.missing_codes import with_code_columns
from widemargin._tables.read.options import COLUMN_LISTS, TableOptions
from widemargin._tables.read.typed import Typed

_OPTIONS = (*COLUMN_LISTS, "decimal", "date_order", "stray", "na", "missing", "fill", "rare")


@parameters
class TableModel(TransformerMixin, StoredEstimator):
    """An estimator that carries the encoding and scaling of its columns.

    This is what ``widemargin fit`` trains. It takes data frames of any library (pandas, polars,
    Arrow), arrays and sparse matrices. After a fit on a data frame, columns are matched by name:
    their order is free, and others are ignored.

    A data frame's columns are read as numbers, dates, categories or free text, from their types or
    their cells. Dates become days. A category becomes one indicator for each level, and rare levels
    share one. Free text becomes the tf-idf weights of its words. Missing cells get the median or
    the commonest level. Columns that are empty or IDs are left out, with a `TableWarning`. Arrays
    and sparse matrices must hold finite numbers.

    If the estimator's kernel takes strings, as `Spectrum` does, X is one column of text or a list
    of strings, and is passed on as it is.

    Parameters
    ----------
    estimator : estimator, default=None
        The model to fit on the encoded rows. It is cloned. None means ``SVC()`` if y holds classes
        and ``SVR()`` if it holds quantities, by the command line's rule.
    scale : bool, default=True
        Whether to scale the numeric columns. Those that are mostly non-zero get mean 0 and
        standard deviation 1. The others are divided by their largest magnitude, so that zeros
        stay zeros. In data that is under a quarter filled, such as tf-idf, nothing is centred and
        only columns that leave [-1, 1] are divided. Constant columns become zero.
    adapt_defaults : bool, default=True
        Whether the estimator's settings that are left at their defaults become those of the command
        line. With `scale`, a regression's ``C``, ``epsilon`` and ``tol`` are multiplied by the
        standard deviation of y. A linear model's intercept is not penalised. A setting that the
        estimator's repr shows is used as it is.
    categorical, numeric, text : list of str, default=()
        Columns to take as categories, as numbers or as free text, whatever their cells look like.
    drop, keep : list of str, default=()
        Columns to leave out, and columns to use even if they look like IDs.
    match_case : list of str, default=()
        Columns whose levels are to be told apart by case even if they are words, as ``Polish`` and
        ``polish`` are. Codes such as ``Aa`` and ``AA`` stay apart anyway.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are held as text. None infers it.
    date_order : {"dmy", "mdy"}, default=None
        Whether the text 01/02/2024 has the day or the month first. None infers it.
    stray : {"error", "missing"}, default="error"
        Whether text in a column of numbers or dates is an error, or missing, with a warning.
        Either names its row and column.
    na : list or dict, default=None
        Codes for a missing value, such as -9999, for all columns or by column. A value that looks
        like such a code is an error until it is listed here, or the list is empty.
    missing : {"impute", "error"}, default="impute"
        What a missing cell is met with, in `fit` and later, in the columns that `fill` lacks.
    fill : dict, default=None
        By column, the value to impute in place of the median or the commonest level.
    rare : int, default=None
        Levels on fewer rows are pooled, so 1 pools none. None pools those that are on under 5 rows
        and on at most 2% of them, and all but the 1,000 commonest.

    Attributes
    ----------
    estimator_ : estimator
        The fitted estimator. Its rows are those of `transform`.
    certificate_ : Certificate
        The estimator's certificate.
    classes_ : ndarray of shape (n_classes,)
        The estimator's classes, if it is a classifier.
    n_features_in_ : int
        The number of columns seen in `fit`, before encoding.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, after a fit on a DataFrame.
    columns_ : list of dict
        What was decided about each of them: its ``name``, ``kind`` and ``reason``, and unless its
        kind is "dropped", its ``fill``, ``levels``, ``pooled`` and more.
    feature_relevances_ : ndarray of shape (n_features_in_,)
        If the estimator has them, as `LearnedKernelSVC` does. A category gets its indicators' sum.

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import SVC, TableModel
    >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
    >>> model = TableModel(SVC(C=10)).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
    >>> model.predict(pd.DataFrame({"island": ["b"], "grams": [5300]})).tolist()
    ['Gentoo']
    """

    estimator: Any = field(default=None, kw_only=False)
    scale: bool = True
    adapt_defaults: bool = True
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    match_case: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    stray: str = "error"
    na: Any = None
    missing: str = "impute"
    fill: dict[str, Any] | None = None
    rare: int | None = None

    __module__ = "widemargin"
    _wrapper_kind = "table"  # for `unwrap`
    _fit_name = "estimator_"
    _fit_attributes = ("estimator_", "_encoding", "_scaling", "_origin", "_verbatim")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **parameters: Any) -> Self:
        """Learn the encoding and scaling of `X`, and fit the estimator on the result.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The features, without the target.
        y : array-like of shape (n_samples,), default=None
            The targets, if the estimator needs them.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for both the scaling and the estimator.
        **parameters
            Passed on to the estimator's `fit`, as ``groups`` is to that of `SVCCV`.

        Returns
        -------
        self : TableModel
        """
        if is_dask(X):
            raise TypeError(
                "TableModel is fitted on rows in memory, not on a Dask collection. Pass "
                "X.compute(), or write Parquet files for widemargin fit --scheduler"
            )
        for name in ("scale", "adapt_defaults"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, got {value!r}")
        X, vectors = as_pandas(X), {"y": y, "sample_weight": sample_weight, **parameters}
        _, y, sample_weight, *others = aligned(X, **{k: as_pandas(v) for k, v in vectors.items()})
        parameters = dict(zip(parameters, others, strict=True))
        cells = target_cells(y)
        estimator, y, origin = estimator_for(self.estimator, y, cells, self._options())
        if takes_strings(estimator):
            encoding, scaling, rows = _pass_through(X)
        elif get_tags(estimator).input_tags.pairwise:  # a kernel's values are never scaled
            rows = batches.numbers_of_any_width(X)
            encoding, scaling = None, Scaling.identity(rows)
        else:
            encoding, scaling, rows = self._encode(X, sample_weight, cells)
        if self.adapt_defaults:
            counted = checked_weights(sample_weight, batches.count(rows))
            given = changed_settings(estimator)
            with_table_defaults(estimator, y, counted, scale=self.scale, given=given)

        if sample_weight is not None:
            parameters["sample_weight"] = sample_weight
        return self._fit_encoded(estimator, rows, y, encoding, scaling, origin, **parameters)

    def _fit_encoded(
        self,
        estimator: Any,
        rows: Any,
        y: Any,
        encoding: Encoding | None,
        scaling: Scaling,
        origin: Origin,
        /,
        **parameters: Any,
    ) -> Self:
        """Fit on rows that this encoding and scaling gave, here or on a cluster."""
        self.estimator_ = estimator.fit(rows, y, **parameters)
        self._encoding, self._scaling, self._origin = encoding, scaling, origin
        self._verbatim = takes_strings(estimator)
        return self

    def transform(self, X: Any) -> Any:
        """Return the rows that the estimator sees: numeric columns first, then the others.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            Columns without names are taken in the training order.

        Returns
        -------
        rows : ndarray or sparse array of shape (n_samples, estimator_.n_features_in_)
            Sparse if `X` is, or if there are more than 256 levels and words in all. For a
            kernel on strings, a list of them.
        """
        return self._rows(X)

    def set_params(self, **parameters: Any) -> Self:
        """Those that predictions read, such as ``estimator__n_jobs``, reach the fit too."""
        # A C of 1.0 in a grid is given like its other values, so it must not pass for the default.
        for name in parameters.keys() & {"estimator__C", "estimator__epsilon", "estimator__tol"}:
            if type(parameters[name]) is float:
                parameters[name] = np.float64(parameters[name])
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__():
            read = (name for name in READ_BY_PREDICTIONS if f"estimator__{name}" in parameters)
            self.estimator_.set_params(**{name: parameters[f"estimator__{name}"] for name in read})
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each column of `transform`, such as ``island_dream``."""
        self._require_fit()
        given = _check_feature_names_in(self, input_features)
        if self._encoding is None:
            return np.asarray(given[self._scaling.kept], object)
        return np.array([name for _, name in self._encoding.features], object)

    def _rows(self, X: Any) -> Any:
        """As `transform`, whatever `set_output` has asked of that."""
        self._require_fit()
        if is_dask(X) and not self._verbatim:
            nothing = np.empty((0, self.estimator_.n_features_in_))
            return by_partition(copy.copy(self)._rows, X, nothing)
        findings = Findings()
        rows = self._transform(as_pandas(computed(X)), findings)
        findings.report()
        return rows

    def _transform(self, X: Any, findings: Findings) -> Any:
        encoding = self._encoding
        if self._verbatim:
            return read_strings(X, encoding)
        if encoding and not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
            cells = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
            self._require_width(cells.shape[1])
            X = pd.DataFrame(cells, columns=self.feature_names_in_)
        if encoding is None or not isinstance(X, pd.DataFrame):
            if encoding and (encoding.levels or encoding.given):
                raise TypeError("this model needs a DataFrame or a dense array, not a sparse one")
            numbers = batches.numbers_of_any_width(X)
            self._require_width(numbers.shape[1])
            return self._scaling.apply(numbers)
        return encoded_table(X, self._options(), encoding, self._scaling, findings)

    def _encode(
        self, X: Any, sample_weight: Any = None, target: pd.Series | None = None
    ) -> tuple[Encoding | None, Scaling, Any]:
        """Learn the encoding and the scaling of training rows, and return the rows they give."""
        options = self._options()
        if not isinstance(X, pd.DataFrame):
            if given := [name for name in (*COLUMN_LISTS, "fill", "na") if getattr(options, name)]:
                raise TypeError(f"{given[0]} is for named columns, so X must be a data frame")
            X = batches.numbers_of_any_width(X)
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, got shape {X.shape}")
        weights = checked_weights(sample_weight, X.shape[0])
        encoding, numbers = None, X
        if isinstance(X, pd.DataFrame):
            encoding, table = _learn_encoding(X, options, weights, target)
            numbers, blocks = encoding.read(table, Findings())
        scaling = Scaling.learn(numbers, weights) if self.scale else Scaling.identity(numbers)
        rows = scaling.apply(numbers)
        return encoding, scaling, encoding.joined(rows, blocks) if encoding else rows

    def _options(self) -> TableOptions:
        return TableOptions(**{name: getattr(self, name) for name in _OPTIONS})

    def predict(self, X: Any) -> np.ndarray:
        """Return the estimator's prediction for each row of `X`."""
        rows = self._rows(X)
        return self.estimator_.predict(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision values for each row of `X`."""
        rows = self._rows(X)
        return self.estimator_.decision_function(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's class probabilities for each row of `X`."""
        rows = self._rows(X)
        return self.estimator_.predict_proba(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the estimator's score: accuracy for classes, R² for regression."""
        y = as_pandas(y)
        # Lazy rows remember their index, and the estimator matches those itself.
        if not is_dask(X) or self._verbatim:
            X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
        rows = self._rows(X)
        if is_regressor(self.estimator_):
            y = as_quantities(y, self._origin, self._options())
        return self.estimator_.score(rows, y, sample_weight=sample_weight)

    @property
    def certificate_(self) -> Any:
        self._require_fit()
        return self.estimator_.certificate_

    @property
    def classes_(self) -> np.ndarray:
        self._require_fit()
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        self._require_fit()
        return len(self.feature_names_in_) if self._encoding else self._scaling.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        self._require_fit()
        if self._encoding is None:
            raise AttributeError("feature_names_in_ exists only after a fit on a DataFrame")
        return np.array(self._encoding.given or self._encoding.names, dtype=object)

    @property
    def columns_(self) -> list[State]:
        self._require_fit()
        if self._encoding is None:
            raise AttributeError("columns_ exists only after a fit on a DataFrame")
        dropped = self._encoding.dropped.items()
        return [
            *map(asdict, self._encoding.columns),
            *({"name": name, "kind": "dropped", "reason": reason} for name, reason in dropped),
        ]

    @property
    def feature_relevances_(self) -> np.ndarray:
        self._require_fit()
        return np.bincount(
            self._sources(), self.estimator_.feature_relevances_, self.n_features_in_
        )

    def _sources(self) -> np.ndarray:
        """Return, for each of the estimator's features, the column of X that it comes from."""
        if self._encoding is None:
            return self._scaling.kept
        place = {name: number for number, name in enumerate(self.feature_names_in_)}
        return np.array([place[source] for source, _ in self._encoding.features], np.intp)

    def _inner_estimator(self) -> Any:
        if self.__sklearn_is_fitted__():
            return self.estimator_
        return SVC() if self.estimator is None else self.estimator

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but TableModel is expecting {self.n_features_in_} "
                "features as input"
            )

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._inner_estimator())
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags = inner.input_tags
        return tags

    def _export_fit(self) -> State:
        return {
            "estimator": self.estimator_,
            "encoding": self._encoding.export() if self._encoding else None,
            "scaling": self._scaling.export(),
            "origin": self._origin.export(),
        }

    def _restore_fit(self, state: State) -> None:
        self._options()  # predictions read them, so a stored model must have valid ones
        estimator, scaling = state["estimator"], Scaling.restore(state["scaling"])
        encoding = None if state["encoding"] is None else Encoding.restore(state["encoding"])
        verbatim = takes_strings(estimator)
        if verbatim:
            fits = (len(encoding.columns) if encoding else scaling.width) == 1
        else:
            width = len(scaling.kept) + (encoding.n_levels if encoding else 0)
            fits = width == getattr(estimator, "n_features_in_", None)
        if not fits or (encoding and len(encoding.numeric_names) != scaling.width):
            raise ValueError("the columns, their scaling and the estimator do not fit together")
        self._origin = Origin.restore(state["origin"], len(getattr(estimator, "classes_", ())))
        self.estimator_, self._encoding, self._scaling = estimator, encoding, scaling
        self._verbatim = verbatim


def encoded_table(
    X: pd.DataFrame, options: TableOptions, encoding: Encoding, scaling: Scaling, findings: Findings
) -> Any:
    reader = CellReader(options)
    numbers, blocks = encoding.read(reader.read_as(X, encoding.schema), findings)
    reader.report()
    return encoding.joined(scaling.apply(numbers), blocks)


def _learn_encoding(
    X: pd.DataFrame, options: TableOptions, weights: np.ndarray, target: pd.Series | None
) -> tuple[Encoding, Typed]:
    names = [str(label) for label in X.columns.tolist()]
    options = with_code_columns(options, names if target is None else [*names, str(target.name)])
    reader = CellReader(options)
    is_aligned = target is not None and len(target) == len(X)
    found = survey(X, options, reader, target if is_aligned else None)
    reader.report()
    found.warn_of_dropped(options)
    return Encoding.learn(found, names, weights, options), found.typed


def _pass_through(X: Any) -> tuple[Encoding | None, Scaling, list[str]]:
    encoding = name_column(X) if isinstance(X, pd.DataFrame) else None
    # The scaling is never applied, but it counts the columns that have no name.
    scaling = Scaling.identity(np.empty((0, 0 if encoding else 1)))
    return encoding, scaling, read_strings(X, encoding)
