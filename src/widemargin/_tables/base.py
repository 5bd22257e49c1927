"""What the estimators that take a table share: reading its columns, and encoding them."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import by_partition, computed, is_dask
from widemargin._estimators.parameters import parameters
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import checked_weights
from widemargin._model import intervals
from widemargin._model.intervals import HeldOutErrors
from widemargin._model.state import State
from widemargin._support.arrays import Floats
from widemargin._tables.defaults import (
    as_quantities,
)
from widemargin._tables.encode.encoding import Encoding, Findings
from widemargin._tables.encode.strings import read_strings
from widemargin._tables.encode.survey import survey
from widemargin._tables.frames import as_pandas
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.missing_codes import with_code_columns
from widemargin._tables.read.options import COLUMN_LISTS, TableOptions
from widemargin._tables.read.typed import Typed
from widemargin._tables.records import are_records, as_table

_OPTIONS = (*COLUMN_LISTS, "decimal", "date_order", "stray", "na", "missing", "fill", "rare")


@parameters
class TableEstimator(StoredEstimator):
    """A fitted one has an `_encoding`, a `_scaling`, an `_origin`, and an `estimator_` of rows."""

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

    _wrapper_kind = "table"  # for `unwrap`
    _verbatim = False  # whether the rows are strings
    _keeps_gaps = False  # whether they reach the scaling, as NaN
    _validated_errors: HeldOutErrors | None = None  # which the command line sets after a fit
    _fit_attributes: tuple[str, ...] = ("_encoding", "_scaling", "_origin", "_validated_errors")

    def _learn_scaling(self, numbers: Any, weights: Floats, encoding: Encoding | None) -> Any:
        raise NotImplementedError

    def _numbers(self, X: Any) -> Any:
        """Check an X that has no named columns."""
        return batches.numbers_of_any_width(X)

    def _rows(self, X: Any) -> Any:
        """Return the rows that `estimator_` takes."""
        self._require_fit()
        if is_dask(X) and not self._verbatim:
            nothing = np.empty((0, self.estimator_.n_features_in_))
            return by_partition(copy.copy(self)._rows, X, nothing)
        findings = Findings()
        rows = self._transform(as_table(self, computed(X)), findings)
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
            numbers = self._numbers(X)
            self._require_width(numbers.shape[1])
            return self._scaling.apply(numbers)
        return encoded_table(
            X, self._options(), encoding, self._scaling, findings, self._keeps_gaps
        )

    def _encode(
        self, X: Any, sample_weight: Any = None, target: pd.Series | None = None
    ) -> tuple[Encoding | None, Any, Any]:
        """Learn the encoding and the scaling of training rows, and return the rows they give."""
        options = self._options()
        if not isinstance(X, pd.DataFrame):
            if given := [name for name in (*COLUMN_LISTS, "fill", "na") if getattr(options, name)]:
                raise TypeError(f"{given[0]} is for named columns, so X must be a data frame")
            batches.refuse_dicts(X)
            X = self._numbers(X)
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, got shape {X.shape}")
        weights = checked_weights(sample_weight, X.shape[0])
        encoding, numbers = None, X
        if isinstance(X, pd.DataFrame):
            encoding, table = _learn_encoding(X, options, weights, target)
            numbers, blocks = encoding.read(table, Findings(), keeps_gaps=self._keeps_gaps)
        scaling = self._learn_scaling(numbers, weights, encoding)
        rows = scaling.apply(numbers)
        return encoding, scaling, encoding.joined(rows, blocks) if encoding else rows

    def _options(self) -> TableOptions:
        return TableOptions(**{name: getattr(self, name) for name in _OPTIONS})

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows. Named columns may come in any order, and unknown ones are ignored. Columns
            without names are taken in the training order.

            A model that was fitted on a data frame also takes what ``json.loads`` gives: one
            record (a dict of values), a list of records, or a dict of equally long lists. None is
            a missing value, and so is a key that only some of the records have. An empty list
            gives an empty result.

        Returns
        -------
        predictions : ndarray of shape (n_samples,)
            A class or a number for each row. One record is one row.

        Raises
        ------
        ValueError
            If a column that the model uses is absent or misspelt, or a cell cannot be read.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> model.predict(table).tolist()
        ['Adelie', 'Adelie', 'Gentoo', 'Gentoo']
        >>> model.predict({"island": "b", "grams": 5300}).tolist()
        ['Gentoo']
        >>> model.predict([{"grams": "3300", "island": "a", "tag": 17}]).tolist()
        ['Adelie']
        """
        return self._call("predict", X)

    def _call(self, method: str, X: Any) -> Any:
        """Apply a method of `estimator_` to the rows of X."""
        self._require_fit()
        is_from_json, answer = are_records(X), getattr(self.estimator_, method)
        if is_from_json and not len(X := as_table(self, X)):
            # Estimators refuse no rows, as scikit-learn's do. One row gives the shape and the type.
            row = [""] if self._verbatim else np.zeros((1, self.estimator_.n_features_in_))
            return answer(row)[:0]
        return answer(self._rows(X))

    predict_interval = available_if(is_regressor)(intervals.predict_interval)

    @property
    def _errors(self) -> HeldOutErrors | None:
        """A validation's come first: its rows had no part in choosing the settings either."""
        return self._validated_errors or getattr(self.estimator_, "_errors", None)

    def _score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score: accuracy for classes, R² for regression."""
        X, y = as_table(self, X) if are_records(X) else X, as_pandas(y)
        # Lazy rows remember their index, and the estimator matches those itself.
        if not is_dask(X) or self._verbatim:
            X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
        rows = self._rows(X)
        if is_regressor(self.estimator_):
            y = as_quantities(y, self._origin, self._options())
        return self.estimator_.score(rows, y, sample_weight=sample_weight)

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

    def _sources(self) -> np.ndarray:
        """Return, for each of the estimator's features, the column of X that it comes from."""
        encoding, kept = self._encoding, self._scaling.kept
        if encoding is None:
            return kept
        place = {name: number for number, name in enumerate(encoding.given or encoding.names)}
        sources = np.array([place[source] for source, _ in encoding.features], np.int64)
        return np.append(sources[kept], sources[self._scaling.width :])

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _export_fit(self) -> State:
        return {
            "encoding": self._encoding.export() if self._encoding else None,
            "scaling": self._scaling.export(),
            "origin": self._origin.export(),
            "errors": self._validated_errors and self._validated_errors.sizes,
        }

    def _restore_table(self, state: State, scaling: Any, width: int | None, classes: int) -> None:
        """Undo `_export_fit`, for an estimator with so many features and classes."""
        self._options()  # predictions read them, so a stored model must have valid ones
        encoding = None if state["encoding"] is None else Encoding.restore(state["encoding"])
        if self._verbatim:
            fits = (len(encoding.columns) if encoding else scaling.width) == 1
        else:
            fits = width == len(scaling.kept) + (encoding.n_levels if encoding else 0)
        if not fits or (encoding and len(encoding.numeric_names) != scaling.width):
            raise ValueError("the columns, their scaling and the estimator do not fit together")
        self._origin = Origin.restore(state["origin"], classes)
        self._encoding, self._scaling = encoding, scaling
        self._validated_errors = HeldOutErrors.restore(state["errors"])


def encoded_table(
    X: pd.DataFrame,
    options: TableOptions,
    encoding: Encoding,
    scaling: Any,
    findings: Findings,
    keeps_gaps: bool = False,
) -> Any:
    reader = CellReader(options)
    numbers, blocks = encoding.read(
        reader.read_as(X, encoding.schema), findings, keeps_gaps=keeps_gaps
    )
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
