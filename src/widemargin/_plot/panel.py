"""A grid of boundaries over C and gamma."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.classification import SVC
from widemargin._plot.boundary import WRONG_SIDE, Boundary
from widemargin._plot.canvas import PLAIN, Canvas, mark_area
from widemargin._plot.subject import Subject
from widemargin._plot.view import View
from widemargin._support.extras import require_matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_VALUES = 8


def c_gamma_panel(
    X: Any,
    y: Any,
    *,
    Cs: Sequence[float] = (0.1, 1, 100),
    gammas: Sequence[float] | None = None,
    features: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Fit a Gaussian `SVC` for each C and gamma, and draw the boundaries as a grid inside `ax`.

    Parameters
    ----------
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        Numeric rows. The models are fitted on all the features, unscaled.
    y : array-like of shape (n_samples,)
        Their labels.
    Cs : sequence of at most 8 floats, default=(0.1, 1, 100)
        One for each line of the grid.
    gammas : sequence of at most 8 floats, default=None
        One for each column. None means 0.1, 1 and 10 times ``gamma="scale"``, rounded.
    features : pair of column names or positions, default=None
        The axes, as in `boundary`.
    ax : matplotlib Axes, default=None
        None opens a new figure.

    Returns
    -------
    ax : matplotlib Axes
        The cells are its ``child_axes``, line by line.
    """
    X, y = aligned(X, y=y)
    require_matplotlib()  # before the fits, which may be long
    view = View(X, y, features, 2)
    if not view.is_all_numeric:
        raise ValueError(
            "c_gamma_panel fits SVC on X as it is, so every column must be numeric. Drop or encode "
            "the others, or draw a TableModel with boundary"
        )
    Cs = _values("Cs", Cs)
    if gammas is None:
        scale = float(f"{SVC().fit(X, y)._gamma:.0e}")
        gammas = [scale / 10, scale, scale * 10]
    gammas = _values("gammas", gammas)
    models = [SVC(C=C, gamma=gamma).fit(X, y) for C in Cs for gamma in gammas]
    pictures = [Boundary.of(Subject(m, "classifier"), view, X, y, steps=120) for m in models]

    canvas = Canvas(ax, size=(max(2.2 * len(gammas) + 0.5, 6), 1.9 * len(Cs) + 1))
    canvas.ax.set_axis_off()
    ranges = [
        f"{name} from {low:.4g} to {high:.4g}"
        for name, (low, high) in zip(view.names, view.limits, strict=True)
    ]
    canvas.notes = ["Across: {}. Up: {}.".format(*ranges), *view.notes(WRONG_SIDE)]
    texts = [*pictures[0].names, "support vector", "boundary", "margin"]
    legend_columns = _legend_columns(texts, canvas.size()[0])
    boxes = _boxes(canvas, len(Cs), len(gammas), math.ceil(len(texts) / legend_columns))
    keys = {}
    for place, (model, picture, box) in enumerate(zip(models, pictures, boxes, strict=True)):
        cell = Canvas(canvas.ax.inset_axes(box, xticks=[], yticks=[]))
        picture.draw(cell, mark_area(len(view.points)) / 3)
        counts = f"{len(model.support_):,} SVs, {np.sum(model.predict(X) != np.ravel(y)):,} wrong"
        cell.ax.set_xlabel(counts, fontsize=8, labelpad=2, **PLAIN)
        if place < len(gammas):
            cell.ax.set_title(f"gamma = {model.gamma:g}", fontsize=10, pad=4, **PLAIN)
        if place % len(gammas) == 0:
            cell.ax.set_ylabel(f"C = {model.C:g}", fontsize=10, **PLAIN)
        keys.update({text: handle for handle, text in cell.keys})
    canvas.keys = [(handle, text) for text, handle in keys.items()]
    canvas.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, canvas.caption_height()),
        ncols=legend_columns,
        frameon=False,
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.4,
    )
    canvas.write_caption("axes fraction", 3)
    return canvas.ax


def _values(name: str, given: Any) -> list[float]:
    values = np.atleast_1d(given)
    is_list = values.ndim == 1 and values.dtype.kind in "iuf" and 0 < len(values) <= _MOST_VALUES
    if not (is_list and (values > 0).all()):
        raise ValueError(f"{name} must be 1 to {_MOST_VALUES} positive numbers, not {given!r}")
    return values.astype(float).tolist()


def _legend_columns(texts: list[str], room: float) -> int:
    """Return how many columns fit in `room` points, if the longest texts each head one."""
    widths = sorted((30 + 5.2 * len(text) for text in texts), reverse=True)
    return max(int((np.cumsum(widths) <= room).sum()), 1)


def _boxes(canvas: Canvas, lines: int, columns: int, legend_lines: int) -> list[list[float]]:
    """Return each cell's left, bottom, width and height, leaving room for all the text."""
    across, up = 1 / canvas.size()  # a point, as a share of the axes
    left, top = 16 * across, 1 - 14 * up
    bottom = canvas.caption_height() + (4 + 14 * legend_lines) * up
    width, height = (1 - left) / columns, max(top - bottom, 0.3) / lines
    gap, label = min(5 * across, width / 4), min(15 * up, height / 4)
    return [
        [left + column * width, top - (line + 1) * height + label, width - gap, height - label]
        for line in range(lines)
        for column in range(columns)
    ]
