"""`TableModel`: column encoding, scaling and an estimator, kept together."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin._estimators.weights import checked_weights
from widemargin._kernels import batches
from widemargin._state import State, StoredEstimator
from widemargin._tables.encoding import Encoding
from widemargin._tables.origin import Origin
from widemargin._tables.scaling import Scaling
from widemargin._tables.strings import name_column, read_strings, takes_strings


class TableModel(TransformerMixin, StoredEstimator):
    """An estimator that carries the encoding and scaling of its columns.

    This is what ``widemargin fit`` trains. It takes DataFrames, arrays and sparse matrices. After
    a fit on a DataFrame, columns are matched by name: their order is free, and others are ignored.

    Text, boolean and categorical columns become one indicator for each value, whatever its case
    and padding. A missing cell, or text in a column of numbers, raises a ValueError that names its
    row and column.

    If the estimator's kernel takes strings, as `Spectrum` does, X is one column of text or a list
    of strings, and is passed on as it is.

    Parameters
    ----------
    estimator : estimator, default=None
        The model to fit on the encoded rows. It is cloned. None means ``SVC()``.
    scale : bool, default=True
        Whether to scale the numeric columns. Those that are mostly non-zero get mean 0 and
        standard deviation 1. The others are divided by their largest magnitude, so that zeros
        stay zeros. In data that is under a quarter filled, such as tf-idf, nothing is centred and
        only columns that leave [-1, 1] are divided. Constant columns become zero.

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

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import SVC, TableModel
    >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
    >>> model = TableModel(SVC(C=10)).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
    >>> model.predict(pd.DataFrame({"island": ["b"], "grams": [5300]})).tolist()
    ['Gentoo']
    """

    __module__ = "widemargin"
    _fit_attributes = ("estimator_", "_encoding", "_scaling", "_origin", "_verbatim")

    def __init__(self, estimator: Any = None, *, scale: bool = True) -> None:
        self.estimator = estimator
        self.scale = scale

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the encoding and scaling of `X`, and fit the estimator on the result.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            The features, without the target.
        y : array-like of shape (n_samples,), default=None
            The targets, if the estimator needs them.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for both the scaling and the estimator.

        Returns
        -------
        self : TableModel
        """
        estimator = clone(self._template())
        if not isinstance(self.scale, bool | np.bool_):
            raise ValueError(f"scale must be True or False, got {self.scale!r}")
        if self.scale and get_tags(estimator).input_tags.pairwise:
            raise ValueError("a precomputed kernel must not be scaled: pass scale=False")

        verbatim = takes_strings(estimator)
        if verbatim:
            encoding, scaling, rows = _pass_through(X)
        else:
            encoding, scaling, rows = encode(X, self.scale, sample_weight)

        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.estimator_ = estimator.fit(rows, y, **weights)
        self._encoding, self._scaling, self._verbatim = encoding, scaling, verbatim
        target = y.name if isinstance(y, pd.Series) else None
        self._origin = Origin(target=None if target is None else str(target))
        return self

    def transform(self, X: Any) -> Any:
        """Return the rows that the estimator sees: numeric columns first, then indicators.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
            Columns without names are taken in the training order.

        Returns
        -------
        rows : ndarray or sparse array of shape (n_samples, estimator_.n_features_in_)
            Sparse if `X` is, or if the text columns have more than 256 values in all. For a
            kernel on strings, a list of them.
        """
        check_is_fitted(self)
        encoding = self._encoding
        if self._verbatim:
            return read_strings(X, encoding)
        if encoding is None or not (encoding.levels or isinstance(X, pd.DataFrame)):
            numbers = batches.numbers_of_any_width(X)
            self._require_width(numbers.shape[1])
            return self._scaling.apply(numbers)
        if not isinstance(X, pd.DataFrame):
            cells = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
            self._require_width(cells.shape[1])
            X = pd.DataFrame(cells, columns=encoding.names)
        return encoding.append_indicators(self._scaling.apply(encoding.numbers(X)), X)

    def predict(self, X: Any) -> np.ndarray:
        """Return the estimator's prediction for each row of `X`."""
        rows = self.transform(X)
        return self.estimator_.predict(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision values for each row of `X`."""
        rows = self.transform(X)
        return self.estimator_.decision_function(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's class probabilities for each row of `X`."""
        rows = self.transform(X)
        return self.estimator_.predict_proba(rows)

    @available_if(lambda self: hasattr(self._inner_estimator(), "score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the estimator's score: accuracy for classes, R² for regression."""
        rows = self.transform(X)
        return self.estimator_.score(rows, y, sample_weight=sample_weight)

    @property
    def certificate_(self) -> Any:
        check_is_fitted(self)
        return self.estimator_.certificate_

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._encoding.columns) if self._encoding else self._scaling.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_is_fitted(self)
        if self._encoding is None:
            raise AttributeError("feature_names_in_ exists only after a fit on a DataFrame")
        return np.array(self._encoding.names, dtype=object)

    def _template(self) -> Any:
        return widemargin.SVC() if self.estimator is None else self.estimator

    def _inner_estimator(self) -> Any:
        return self.estimator_ if self.__sklearn_is_fitted__() else self._template()

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but TableModel is expecting {self.n_features_in_} "
                "features as input"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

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


def encode(X: Any, scale: bool, sample_weight: Any = None) -> tuple[Encoding | None, Scaling, Any]:
    """Learn the encoding and the scaling of training rows, and return the rows that they give."""
    encoding = Encoding.learn(X) if isinstance(X, pd.DataFrame) else None
    numbers = encoding.numbers(X) if encoding else batches.numbers_of_any_width(X)
    if 0 in np.shape(X if encoding else numbers):
        raise ValueError(f"X needs at least one row and one column, got shape {X.shape}")
    if scale:
        scaling = Scaling.learn(numbers, checked_weights(sample_weight, numbers.shape[0]))
    else:
        scaling = Scaling.identity(numbers)
    rows = scaling.apply(numbers)
    return encoding, scaling, encoding.append_indicators(rows, X) if encoding else rows


def _pass_through(X: Any) -> tuple[Encoding | None, Scaling, list[str]]:
    encoding = name_column(X) if isinstance(X, pd.DataFrame) else None
    # The scaling is never applied, but it counts the columns that have no name.
    scaling = Scaling.identity(np.empty((0, 0 if encoding else 1)))
    return encoding, scaling, read_strings(X, encoding)
