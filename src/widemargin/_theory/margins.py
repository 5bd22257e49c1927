"""A classifier's margin, and where each row stands in relation to it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._solver.certificate import PROMISE
from widemargin._support.arrays import Floats, Integers
from widemargin._theory.hyperplane import Hyperplane, classifier_in, rows_for

# What a fit with C = inf promises of each constraint.
_HARD_TOLERANCE = 1e-6
# However loose or tight the fit, "on" stays clear of the hyperplane and wider than rounding.
_TOLERANCE_RANGE = (1e-12, 0.1)


@dataclass(frozen=True, eq=False)
class Margins:
    """The result of `margins`: a classifier's margin, and where each row lies in relation to it.

    Below, f is the decision function, w is its weight vector, and each label y is -1 or +1. Lengths
    are measured in the kernel's feature space. The arrays are read-only.

    Attributes
    ----------
    margin : float
        1/‖w‖, the distance from the hyperplane to either edge of the margin. It is infinite if w is
        zero.
    width : float
        2/‖w‖, the distance from one edge to the other.
    rows : ndarray of int
        The positions in X of the rows that the other arrays describe: all of them, or those of the
        chosen pair of classes.
    alpha : ndarray of float
        The Lagrange multipliers α ≥ 0. They are all NaN unless X and y are the training set, in its
        original order.
    slack : ndarray of float
        The slack variables ξ = max(0, 1 - y f(x)), which are exactly zero for rows on the margin.
    distance : ndarray of float
        abs(f(x)) / ‖w‖, the distance to the hyperplane from either side.
    position : ndarray of str
        "outside" the margin, "on" it, "inside" it but classified correctly, or "misclassified".

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.theory import margins
    >>> X, y = [[-3], [-2], [2], [5]], [0, 0, 1, 1]
    >>> model = SVC(C=float("inf"), kernel="linear").fit(X, y)
    >>> margins(model, X, y).to_frame().round(3)
         alpha  slack  distance position
    row
    0    0.000    0.0       3.0  outside
    1    0.125    0.0       2.0       on
    2    0.125    0.0       2.0       on
    3    0.000    0.0       5.0  outside
    """

    __module__ = "widemargin.theory"

    margin: float
    width: float
    rows: Integers = field(repr=False)
    alpha: Floats = field(repr=False)
    slack: Floats = field(repr=False)
    distance: Floats = field(repr=False)
    position: NDArray[np.str_] = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """Return alpha, slack, distance and position as a table that is indexed by `rows`."""
        columns = {name: getattr(self, name) for name in ("alpha", "slack", "distance", "position")}
        return pd.DataFrame(columns, index=pd.Index(self.rows, name="row"))


def margins(model: Any, X: Any, y: Any, *, pair: tuple[Any, Any] | None = None) -> Margins:
    """Measure a classifier's margin, and find where each row lies in relation to it.

    A row with the label y = ±1 and the decision value f(x) is on the margin if y f(x) equals 1 to
    within the fit's accuracy. That is ``1.5 * tol``, and at most 1e-6 for ``C=float("inf")``.

    Parameters
    ----------
    model : SVC or NuSVC
        A fitted model with any kernel, or a `~widemargin.TableModel` around one.
    X : array-like of shape (n_samples, n_features)
        The training rows or any others, in any form that the model's ``predict`` takes.
    y : array-like of shape (n_samples,)
        Their labels.
    pair : tuple of two labels, default=None
        The two classes whose hyperplane to measure, in either order. It is needed if there are more
        than two classes, and the other classes' rows are left out.

    Returns
    -------
    Margins
        The margin, and each row's multiplier, slack, distance and position.

    Notes
    -----
    The margin, width and distances are NaN where the length ‖w‖ of the weight vector is unknown: if
    an indefinite kernel makes ‖w‖² negative, and for new rows of a NuSVC with a precomputed kernel.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.theory import margins
    >>> X, y = [[-3], [-2], [2], [5]], [0, 0, 1, 1]
    >>> found = margins(SVC(C=float("inf"), kernel="linear").fit(X, y), X, y)
    >>> round(found.width, 3), found.position.tolist()
    (4.0, ['outside', 'on', 'on', 'outside'])
    """
    X, y = aligned(X, y=y)
    svm = classifier_in(model)
    plane = Hyperplane.between(svm, pair)
    X = rows_for(model, X)
    places = plane.class_places(y, batches.count(X))
    rows = np.flatnonzero(np.isin(places, plane.places))
    if not len(rows):
        raise ValueError(f"y has no row of either class of the pair {pair!r}")

    is_training = plane.is_training_set(X, places)
    alpha = np.full(len(places), 0.0 if is_training else np.nan)
    if is_training:
        alpha[plane.expansion.support] = np.abs(plane.expansion.coefficients[0])
    square = plane.squared_norm(X if is_training else None)
    margin = 1 / math.sqrt(square) if square else math.inf

    f = plane.values(X if len(rows) == len(places) else batches.take(X, rows))
    is_later = places[rows] == plane.places[1]
    shortfall = 1 - np.where(is_later, f, -f)
    tolerance = float(np.clip(PROMISE * svm._fit.tol, *_TOLERANCE_RANGE))
    if svm._fit.formulation.is_hard:
        tolerance = min(tolerance, _HARD_TOLERANCE)
    # As in `predict`, a row on the hyperplane goes to the later class.
    position = np.select(
        [(f >= 0) != is_later, shortfall > tolerance, shortfall >= -tolerance],
        ["misclassified", "inside", "on"],
        "outside",
    )
    slack = np.where(shortfall > tolerance, shortfall, 0.0)
    distance = np.multiply(np.abs(f), margin, out=np.zeros_like(f), where=f != 0)
    alpha = alpha[rows]
    for array in (rows, alpha, slack, distance, position):
        array.flags.writeable = False
    return Margins(margin, 2 * margin, rows, alpha, slack, distance, position)
