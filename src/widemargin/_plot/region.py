"""The region that a one-class model accepts."""

from typing import TYPE_CHECKING, Any

from widemargin._data.cluster.alignment import aligned
from widemargin._plot.canvas import SOLID, Canvas, mark_area
from widemargin._plot.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def region(model: Any, X: Any, *, features: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a one-class model's region, with its inliers, outliers and support vectors.

    Parameters
    ----------
    model : fitted OneClassSVM
        It may be inside a `TableModel` or a ``Pipeline``.
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        The rows to draw. Each is marked as the model predicts it, from all its features.
    features : pair of column names or positions, default=None
        The axes. None means the first two numeric features that vary. The others are held as in
        `boundary`.
    ax : matplotlib Axes, default=None
        None opens a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    (X,) = aligned(X)
    subject = Subject(model, "outlier_detector")
    view = subject.view(X, None, features, 2)
    is_outlier = model.predict(X) < 0
    grid = view.grid(250)
    scores = view.evaluate(model.decision_function, grid)
    is_support, notes = subject.support(X)

    canvas, area = Canvas(ax), mark_area(len(is_outlier))
    names = [f"inlier ({(~is_outlier).sum():,})", f"outlier ({is_outlier.sum():,})"]
    canvas.rows(view.points, is_outlier.astype(int), names, area)
    canvas.rings(view.points, is_support, area)
    canvas.shade(grid, scores, 0)
    canvas.notes = view.notes("outliers can seem to be inside, and inliers outside") + notes
    if canvas.contour(grid, scores, 0, "boundary", **SOLID):
        canvas.key("boundary", **SOLID)
    else:
        canvas.notes.append("The boundary does not cross this picture.")
    canvas.ax.set(xlim=view.limits[0], ylim=view.limits[1])
    canvas.name_axes(*view.names)
    return canvas.finish()
