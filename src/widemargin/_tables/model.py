"""`TableModel`: column encoding, scaling and an estimator, kept together."""

from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_feature_names_in

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import is_dask
from widemargin._estimators.classification import SVC
from widemargin._estimators.docstrings import public_with
from widemargin._estimators.parameters import parameters
from widemargin._estimators.targets import checked_weights
from widemargin._meta.tuning.refitted import READ_BY_PREDICTIONS
from widemargin._model.state import State
from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Floats
from widemargin._tables.base import TableEstimator
from widemargin._tables.defaults import (
    changed_settings,
    estimator_for,
    target_cells,
    with_table_defaults,
)
from widemargin._tables.docstrings import TABLE_PARTS
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.encode.scaling import Scaling
from widemargin._tables.encode.strings import name_column, read_strings, takes_strings
from widemargin._tables.frames import as_pandas
from widemargin._tables.origin import Origin


@public_with(TABLE_PARTS)
@parameters
class TableModel(TransformerMixin, TableEstimator):
    """An estimator that carries the encoding and scaling of its columns.

    This is what ``widemargin fit`` trains. It takes data frames of any library (pandas, polars,
    Arrow), arrays and sparse matrices. After a fit on a data frame, columns are matched by name:
    their order is free, and others are ignored. Such a model also predicts for a dict or a list of
    records, as a web service gets them from JSON.

    A data frame's columns are read as numbers, dates, categories or free text, from their types or
    their cells. Dates become days. Categories are one-hot encoded, and the rare ones share one
    feature. Free text becomes the tf-idf weights of its words. Missing values are imputed with the
    median or the commonest category. Columns that are empty or hold IDs are left out, with a
    `TableWarning`. Arrays and sparse matrices must hold finite numbers.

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
    {table}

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

    See Also
    --------
    AutoKernelClassifier, AutoKernelRegressor : Take a table too, and choose the whole model.

    Examples
    --------
    >>> import pandas as pd
    >>> from widemargin import SVC, TableModel
    >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
    >>> model = TableModel(SVC(C=10)).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
    >>> model.predict(pd.DataFrame({"island": ["b"], "grams": [5300]})).tolist()
    ['Gentoo']
    >>> model.predict({"island": "a", "grams": 3300}).tolist()
    ['Adelie']
    """

    estimator: Any = field(default=None, kw_only=False)
    scale: bool = True
    adapt_defaults: bool = True

    _fit_name = "estimator_"
    _fit_attributes = (
        *TableEstimator._fit_attributes,
        "estimator_",
        "_verbatim",
        "_linear_effects",
    )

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
            The fitted model.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> [(column["name"], column["kind"]) for column in model.columns_]
        [('grams', 'number'), ('island', 'category')]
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
        self._linear_effects = _linear_effects(estimator, rows, encoding)
        self._validated_errors = None
        return self

    def transform(self, X: Any) -> Any:
        """Return the rows that the estimator sees: numeric columns first, then the others.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.

        Returns
        -------
        rows : ndarray or sparse array of shape (n_samples, estimator_.n_features_in_)
            Sparse if `X` is, or if there are more than 256 levels and words in all. For a
            kernel on strings, a list of them.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> model.transform({"grams": 4300, "island": "b"}).round(2).tolist()
        [[0.0, 0.0, 1.0]]
        """
        return self._rows(X)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters of this model, or of its estimator as ``estimator__NAME``.

        Those that predictions read, such as ``estimator__n_jobs``, also change a fitted model. The
        others take effect at the next `fit`.

        Parameters
        ----------
        **parameters
            The new values, by name.

        Returns
        -------
        self : TableModel
            The same model.

        Examples
        --------
        >>> from widemargin import SVC, TableModel
        >>> TableModel(SVC()).set_params(scale=False, estimator__kernel="linear")
        TableModel(estimator=SVC(kernel='linear'), scale=False)
        """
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
        """Return a name for each column of `transform`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns of X, if the model was fitted without any.

        Returns
        -------
        names : ndarray of shape (estimator_.n_features_in_,)
            A category has one name for each of its levels.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> model.get_feature_names_out().tolist()
        ['grams', 'island_a', 'island_b']
        """
        self._require_fit()
        given = _check_feature_names_in(self, input_features)
        if self._encoding is None:
            return np.asarray(given[self._scaling.kept], object)
        return np.array([name for _, name in self._encoding.features], object)

    def _learn_scaling(self, numbers: Any, weights: Floats, encoding: Encoding | None) -> Scaling:
        return Scaling.learn(numbers, weights) if self.scale else Scaling.identity(numbers)

    @available_if(lambda self: hasattr(self._inner_estimator(), "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's decision values for each row of `X`.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, there is one value a row, which is positive for ``classes_[1]``.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> model.decision_function({"grams": 5300, "island": "b"}).round().tolist()
        [1.0]
        """
        return self._call("decision_function", X)

    @available_if(lambda self: hasattr(self._inner_estimator(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class, if the estimator has probabilities.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [*range(3000, 4000, 50), *range(5000, 6000, 50)]})
        >>> model = TableModel(SVC(probability=True, random_state=0))
        >>> model = model.fit(table, ["Adelie"] * 20 + ["Gentoo"] * 20)
        >>> model.predict_proba({"grams": 5500}).round().tolist()
        [[0.0, 1.0]]
        """
        return self._call("predict_proba", X)

    @available_if(lambda self: hasattr(self._inner_estimator(), "predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [*range(3000, 4000, 50), *range(5000, 6000, 50)]})
        >>> model = TableModel(SVC(probability=True, random_state=0))
        >>> model = model.fit(table, ["Adelie"] * 20 + ["Gentoo"] * 20)
        >>> model.predict_log_proba({"grams": 5500}).argmax(axis=1).tolist()
        [1]
        """
        return self._call("predict_log_proba", X)

    @available_if(lambda self: hasattr(self._inner_estimator(), "score_samples"))
    def score_samples(self, X: Any) -> np.ndarray:
        """Return how typical each row is, if the estimator is a `OneClassSVM`.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Lower scores mean less typical rows.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import OneClassSVM, TableModel
        >>> model = TableModel(OneClassSVM()).fit(pd.DataFrame({"grams": [3200, 3400, 3900]}))
        >>> typical, heavy = model.score_samples({"grams": [3400, 4500]})
        >>> bool(typical > heavy)
        True
        """
        return self._call("score_samples", X)

    @available_if(lambda self: hasattr(self._inner_estimator(), "score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the estimator's score: accuracy for classes, R² for regression.

        Parameters
        ----------
        X : DataFrame, dict, list of dict, array-like or sparse matrix
            The rows, as `predict` takes them.
        y : array-like of shape (n_samples,)
            The true classes or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row in the score.

        Returns
        -------
        score : float
            The best possible score is 1.

        Examples
        --------
        >>> import pandas as pd
        >>> from widemargin import SVC, TableModel
        >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "island": list("aabb")})
        >>> model = TableModel(SVC()).fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
        >>> model.score(table, ["Adelie", "Adelie", "Gentoo", "Adelie"])
        0.75
        """
        return self._score(X, y, sample_weight)

    @property
    def certificate_(self) -> Any:
        self._require_fit()
        return self.estimator_.certificate_

    @property
    def classes_(self) -> np.ndarray:
        self._require_fit()
        return self.estimator_.classes_

    @property
    def feature_relevances_(self) -> np.ndarray:
        self._require_fit()
        return np.bincount(
            self._sources(), self.estimator_.feature_relevances_, self.n_features_in_
        )

    def _inner_estimator(self) -> Any:
        if self.__sklearn_is_fitted__():
            return self.estimator_
        return SVC() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._inner_estimator())
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags = inner.input_tags
        return tags

    def _export_fit(self) -> State:
        own = {"estimator": self.estimator_, "linear_effects": self._linear_effects}
        return own | super()._export_fit()

    def _restore_fit(self, state: State) -> None:
        estimator, scaling = state["estimator"], Scaling.restore(state["scaling"])
        self._verbatim = takes_strings(estimator)
        width = getattr(estimator, "n_features_in_", None)
        self._restore_table(state, scaling, width, len(getattr(estimator, "classes_", ())))
        self.estimator_, effects = estimator, dict(state["linear_effects"]).items()
        self._linear_effects = {str(name): float(effect) for name, effect in effects}


def _linear_effects(estimator: Any, rows: Any, encoding: Encoding | None) -> dict[str, float]:
    """A linear model keeps no rows, on which to rank the columns that have many features."""
    if encoding is None or (linear := unwrap(estimator).linear) is None:
        return {}
    effects, start = {}, len(encoding.numeric_names)
    for column in encoding.schema.others:
        effects[column.name] = linear.mean_effect(rows, slice(start, start := start + column.width))
    return effects


def _pass_through(X: Any) -> tuple[Encoding | None, Scaling, list[str]]:
    encoding = name_column(X) if isinstance(X, pd.DataFrame) else None
    # The scaling is never applied, but it counts the columns that have no name.
    scaling = Scaling.identity(np.empty((0, 0 if encoding else 1)))
    return encoding, scaling, read_strings(X, encoding)
