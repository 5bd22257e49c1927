"""`explain`, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from widemargin._data import batches
from widemargin._data.cluster.collections import computed
from widemargin._data.tensors import on_host
from widemargin._explain.explainer import Explainer, opened
from widemargin._support.arrays import Floats, Rows
from widemargin._support.limits import require_room
from widemargin._tables.read.column import match_names
from widemargin._tables.records import as_table


@dataclass(frozen=True, eq=False)
class Explanation:
    """The Shapley values that `explain` returns: how much each column moved each output.

    ``base_values + values.sum(axis=1)`` is the model's output for each row. A model with several
    outputs adds a last axis to both arrays. `widemargin.plot.importances` and
    `widemargin.plot.reasons` draw an explanation.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_columns) or (n_samples, n_columns, n_outputs)
        The Shapley values, in the output's units.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean output over the background rows, which is the same for every row.
    feature_names : list of str
        The name of each column.
    output_names : list of str
        The name of each output. In "a vs b", a positive value favours class a.
    data : ndarray of shape (n_samples, n_columns)
        The rows that were explained, as they were given.

    Examples
    --------
    >>> from widemargin import SVR, explain
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit(X, [0, 3, 1, 4])
    >>> found = explain(model, [[1, 0]], background=X)
    >>> found.base_values.round(2).tolist(), found.values.round(2).tolist()
    ([2.0], [[1.5, -0.5]])
    >>> (found.base_values + found.values.sum(axis=1)).round(2).tolist()  # the prediction
    [3.0]
    """

    __module__ = "widemargin"

    values: Floats
    base_values: Floats
    feature_names: list[str]
    output_names: list[str]
    data: np.ndarray = field(repr=False)

    def to_shap(self) -> Any:
        """Return a ``shap.Explanation``, which shap's plots take. It needs that package."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the shap package: pip install shap") from error
        is_text = self.data.dtype == object
        return shap.Explanation(
            self.values,
            self.base_values,
            data=np.column_stack(list(map(_as_numbers, self.data.T))) if is_text else self.data,
            display_data=self.data if is_text else None,
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim == 3 else None,
        )


def explain(model: Any, X: Any, background: Any = None) -> Explanation:
    """Explain predictions by exact Shapley values, which say how much each column contributed.

    A column's Shapley value is how much the output changes when the column has this row's value
    instead of a background row's. The change is averaged over the background, and over every order
    in which the columns could be switched. These are the interventional values that
    ``shap.KernelExplainer`` estimates by sampling.

    The output that is explained is a regressor's prediction, or a classifier's decision value. With
    three or more classes, `SVC` and `NuSVC` have an output for each pair of classes, as with
    ``decision_function_shape="ovo"``. The other classifiers have one for each class.

    Parameters
    ----------
    model : estimator
        One of widemargin's fitted models, which may be inside a `TableModel`, a search or a
        ``Pipeline``. A `TableModel` is explained by the columns of its table, so a category or a
        text counts as one. A ``Pipeline`` is explained by the features that its last step gets.
    X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The rows to explain, in any form that the model's ``predict`` takes.
    background : DataFrame, array-like or sparse matrix, default=None
        The rows to compare them with. The time grows with their number, and 50 to 100 are usually
        enough. None means up to 64 of the model's support vectors or, for `LinearSVC` and
        `LinearSVR`, the mean of the training rows. Support vectors are the rows that are hardest to
        fit, so a sample of your own data is more typical.

    Returns
    -------
    Explanation
        The Shapley values, with the names of the columns and of the outputs.

    Raises
    ------
    ValueError
        If there is no exact formula for the kernel. There is one for "rbf", "laplacian", "matern",
        "bspline", "linear" and "poly", and for their sums.

    Examples
    --------
    Here the target is 3 × the first column + the second, and both columns have a mean of 0.5:

    >>> from widemargin import SVR, explain
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit(X, [0, 3, 1, 4])
    >>> explain(model, [[1, 1]], background=X).values.round(2).tolist()
    [[1.5, 0.5]]
    """
    inside = opened(model)
    if X is None:
        raise ValueError("explain needs X, the rows to explain")
    given = [as_table(model, computed(on_host(one))) for one in (X, background) if one is not None]
    encoded = [inside.encode(each) for each in given]
    widest = max((np.shape(each) or (0,))[-1] for each in encoded)
    explainer = Explainer(model, width=widest)
    rows, *others = map(explainer.checked, encoded)
    background = others[0] if others else explainer.usual_background

    shape = (rows.shape[0], explainer.column_count, explainer.output_count)
    require_room("the Shapley values", shape, "explain fewer rows at a time", copies=2)
    values, done = np.zeros(shape), 0
    for part in explainer.values(rows, background):
        values[done : done + len(part), explainer.columns] = part
        done += len(part)
    if not np.isfinite(values).all():
        raise ValueError("the model overflows on these rows: their values are far too large")
    base_values = np.tile(explainer.outputs(background).mean(axis=0), (len(values), 1))
    if explainer.output_count == 1:
        values, base_values = values[..., 0], base_values[..., 0]
    names = explainer.column_names(range(explainer.column_count))
    cells = _cells(explainer, given[0], rows, names)
    return Explanation(values, base_values, names, explainer.output_names(), cells)


def _cells(explainer: Explainer, X: Any, rows: Rows, names: list[str]) -> np.ndarray:
    """Return the columns as they were given if those are the players, or else as encoded."""
    is_direct = explainer.table is not None and len(explainer.inside.encoders) == 1
    if isinstance(X, pd.DataFrame):
        X = X.rename(columns=str)
        X = X.loc[:, ~X.columns.duplicated()]
        found = match_names(names, list(X.columns))
        if len(found) == len(names) or (found and is_direct):
            X = X.reindex(columns=[found.get(name) for name in names])
            if all(map(is_numeric_dtype, X.dtypes)):
                return X.to_numpy(np.float64, copy=True, na_value=np.nan)
            return X.to_numpy(object, copy=True)
    if is_direct and np.shape(X)[1] == len(names):
        cells = X.toarray() if sparse.issparse(X) else np.array(X)
        return cells if cells.dtype.kind in "iuf" else cells.astype(object)
    if explainer.table is None:
        return np.array(batches.dense(rows))
    return np.full((rows.shape[0], len(names)), np.nan)


def _as_numbers(cells: np.ndarray) -> Floats:
    """shap places and colours points by these, so a category's levels are numbered."""
    column = pd.Series(cells).infer_objects()
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    codes = pd.factorize(column.astype(str), sort=True)[0]
    return np.where(column.isna(), np.nan, codes)
