"""How far on the right side the rows are."""

import math
from typing import Any

import numpy as np

from widemargin._data.cluster.alignment import aligned
from widemargin._plot.canvas import COLOURS, DASHED, SOLID, Axes, Canvas, colour
from widemargin._plot.subject import Subject
from widemargin._plot.view import one_per_row
from widemargin._support.arrays import Floats

_BINS = 30


def margin_histogram(model: Any, X: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a histogram of how confidently each row is classified, stacked by class.

    A row's value is y·f(x), its label (±1) times its decision value. Below 0 it is misclassified,
    and at 1 it is on an SVM's margin. With several classes, the value is the lead of the row's
    class over its closest rival. No feature is on an axis, so this works for any kernel and any
    kind of row.

    Parameters
    ----------
    model : estimator
        A fitted classifier that has a ``decision_function``. It may be inside a
        `~widemargin.TableModel`, a ``Pipeline`` or a search such as ``GridSearchCV``.
    X : array-like of shape (n_samples, n_features)
        The rows, in any form that the model takes.
    y : array-like of shape (n_samples,)
        Their labels.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVC, plot
    >>> X, y = make_moons(300, noise=0.3, random_state=0)
    >>> ax = plot.margin_histogram(SVC().fit(X, y), X, y)
    >>> plt.show()
    """
    X, y = aligned(X, y=y)
    subject = Subject(model, "classifier")
    if not hasattr(model, "decision_function"):
        raise TypeError(f"{type(subject.core).__name__} has no decision_function, so no margins")
    leads, names = subject.leads(X), subject.class_names()
    codes = subject.codes(one_per_row(y, len(leads)))
    values = leads[np.arange(len(leads)), codes]
    is_binary = len(names) == 2
    has_margin = subject.is_svm and (is_binary or subject.has_pairs)
    if len(names) > len(COLOURS):
        names, codes = ["all classes"], np.zeros_like(codes)

    canvas, edges = Canvas(ax), margin_edges(values, has_margin)
    below = np.zeros(len(edges) - 1)
    for code, name in enumerate(names):
        counts = np.histogram(values[codes == code], edges)[0]
        style = {"color": colour(code), "edgecolor": "white", "linewidth": 0.5}
        bars = canvas.ax.bar(edges[:-1], counts, np.diff(edges), below, align="edge", **style)
        canvas.keys.append((bars[0], name))
        below = below + counts
    canvas.ax.axvline(0, gid="boundary", **SOLID)
    canvas.key("boundary", **SOLID)
    if has_margin:
        canvas.ax.axvline(1, gid="margin", **DASHED)
        canvas.key("margin", **DASHED)
    canvas.ax.set_ylim(0, 1.05 * below.max())
    canvas.ax.locator_params(axis="y", integer=True)
    canvas.name_axes("y · f(x)" if is_binary else "lead over the closest rival class", "rows")
    canvas.notes = [f"Below 0: {(values < 0).sum():,} of {len(values):,} rows."]
    return canvas.finish()


def margin_edges(values: Floats, has_margin: bool) -> Floats:
    """Return edges with one at 0, so that no bin mixes right with wrong."""
    low, high = min(values.min(), 0), max(values.max(), has_margin)
    width = (high - low) / _BINS or 1
    if has_margin and width < 2:
        # Many rows are at 1, give or take the tolerance: an edge there would split them at random.
        width = 1 / (math.floor(1 / width) + 0.5)
    return np.arange(math.floor(low / width - 1e-9 * (low < 0)), high / width + 1 + 1e-9) * width
