"""A regressor's curve, and an SVM's tube around it."""

from typing import Any

import numpy as np

from widemargin._data.cluster.alignment import aligned
from widemargin._plot.canvas import DASHED, SOLID, Axes, Canvas, colour, mark_area
from widemargin._plot.subject import Subject
from widemargin._plot.view import one_per_row
from widemargin._support.arrays import Floats


def tube(model: Any, X: Any, y: Any, *, features: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a regressor's prediction along one feature, and an SVM's tube and support vectors.

    Parameters
    ----------
    model : estimator
        A fitted regressor. It may be inside a `~widemargin.TableModel`, a ``Pipeline`` or a search
        such as ``GridSearchCV``.
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        The rows to draw. For `~widemargin.NuSVR` they must be the training rows, from which the
        tube's width is found.
    y : array-like of shape (n_samples,)
        Their targets.
    features : column name or position, default=None
        The feature to put on the horizontal axis. None means the numeric feature that is most
        correlated with y. Any others are held fixed, as in `boundary`.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import numpy as np
    >>> from widemargin import SVR, plot
    >>> X = np.linspace(0, 6, 60).reshape(-1, 1)
    >>> y = np.sin(X[:, 0]) + np.random.RandomState(0).normal(scale=0.15, size=60)
    >>> ax = plot.tube(SVR(epsilon=0.2).fit(X, y), X, y)
    >>> plt.show()
    """
    X, y = aligned(X, y=y)
    subject = Subject(model, "regressor")
    view = subject.view(X, y, features, 1)
    targets = one_per_row(y, len(view.points)).astype(np.float64)
    (along,) = grid = view.grid(500)
    curve = view.evaluate(model.predict, grid).ravel()
    epsilon = _half_width(subject, X, targets)
    is_support, notes = subject.support(X)

    canvas, area = Canvas(ax), mark_area(len(targets))
    points = np.column_stack([view.points, targets])
    canvas.rows(points, np.zeros(len(points), int), ["row"], area)
    canvas.rings(points, is_support, area)
    canvas.ax.plot(along, curve, gid="prediction", **SOLID)
    canvas.key("prediction", **SOLID)
    if epsilon is not None:
        low, high = curve - epsilon, curve + epsilon
        canvas.ax.fill_between(along, low, high, color=colour(1), alpha=0.25, lw=0, gid="tube")
        canvas.ax.plot(along, low, gid="tube-low", **DASHED)
        canvas.ax.plot(along, high, gid="tube-high", **DASHED)
        canvas.key(f"tube, ε = {epsilon:.3g}", **DASHED)
    canvas.ax.set_xlim(view.limits[0])
    name = getattr(y, "name", None)
    canvas.name_axes(view.names[0], "target" if name is None else str(name))
    canvas.notes = view.notes("their distance from the curve is not their error") + notes
    return canvas.finish()


def _half_width(subject: Subject, X: Any, targets: Floats) -> float | None:
    if not subject.is_svm:
        return None
    if not hasattr(subject.core, "nu"):
        epsilon = getattr(subject.core, "epsilon", None)
        return None if epsilon is None else float(epsilon)
    if hasattr(subject.core, "compression_"):  # its vectors no longer mark the tube's edge
        return None
    if not len(subject.core.support_):
        return 0.0
    support = subject.training_support(X)
    if support is None:
        raise ValueError(
            "the width of a NuSVR's tube follows from its training rows: pass those as X and y, "
            "in their order"
        )
    # Support vectors are on the tube's edge or beyond it, so the nearest marks the edge.
    return float(np.abs(targets - subject.model.predict(X))[support].min())
