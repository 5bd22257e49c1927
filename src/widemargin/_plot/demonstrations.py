"""Pictures that fit their own SVMs: boundaries over C and gamma, and XOR's lift."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.classification import SVC
from widemargin._plot.boundary import WRONG_SIDE, Boundary
from widemargin._plot.canvas import INK, PLAIN, Axes, Canvas, colour, mark_area, marker
from widemargin._plot.subject import Subject
from widemargin._plot.view import View
from widemargin._support.arrays import Floats
from widemargin._support.errors import require_matplotlib

_MOST_VALUES = 8
_CORNERS = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
# An oblique view, chosen so that no point hides another.
_PROJECTION = np.array([[1.0, 0.0], [0.42, 0.27], [0.0, 1.0]])


def c_gamma_panel(
    X: Any,
    y: Any,
    *,
    Cs: Sequence[float] = (0.1, 1, 100),
    gammas: Sequence[float] | None = None,
    features: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Show how C and gamma shape the boundary, with a grid of fitted RBF classifiers.

    It fits an `~widemargin.SVC` for each pair of values.

    Parameters
    ----------
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        Numeric rows. The models are fitted on all the features as they are, so scale them first.
    y : array-like of shape (n_samples,)
        Their labels.
    Cs : sequence of float, default=(0.1, 1, 100)
        The C of each row of the grid. There may be up to 8.
    gammas : sequence of float, default=None
        The gamma of each column of the grid. There may be up to 8. None means 0.1, 1 and 10 times
        the value of ``gamma="scale"``, rounded.
    features : pair of column names or positions, default=None
        The two features to put on the axes, as in `boundary`.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that hold the grid. The cells are its ``child_axes``, row by row.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import plot
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = plot.c_gamma_panel(X, y, Cs=[1, 100], gammas=[0.5, 10])
    >>> plt.show()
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


def xor_lift(*, ax: "Axes | None" = None) -> "Axes":
    """Show how one extra feature lets a plane separate XOR.

    It draws the four XOR points, their images (x₁, x₂, x₁x₂), and the separating plane.

    Parameters
    ----------
    ax : matplotlib Axes, default=None
        The axes to draw on. Ordinary axes get a fixed oblique view, and 3D axes get one that can be
        rotated. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from widemargin import plot
    >>> ax = plot.xor_lift()
    >>> plt.show()
    """
    y = _CORNERS.prod(axis=1)
    lifted = np.column_stack([_CORNERS, y])
    model = SVC(kernel="linear", C=np.inf).fit(lifted, y)
    w, b = model.coef_[0], model.intercept_[0]
    plane = np.column_stack([1.45 * _CORNERS, -(1.45 * _CORNERS @ w[:2] + b) / w[2]])

    canvas = Canvas(ax)
    is_3d = canvas.ax.name == "3d"

    def seen(points: Floats) -> Floats:
        return (points if is_3d else points @ _PROJECTION).T

    sheet: dict[str, Any] = {"color": "#999999", "alpha": 0.25, "gid": "plane"}
    if is_3d:
        canvas.ax.plot_trisurf(*seen(plane), **sheet)
    else:
        canvas.ax.fill(*seen(plane), **sheet)
    flat = lifted * [1, 1, 0]
    for ends in zip(flat, lifted, strict=True):
        canvas.ax.plot(*seen(np.array(ends)), color=INK, linewidth=1, linestyle=":")
    for code, (label, name) in enumerate([(-1, "y = −1"), (1, "y = +1")]):
        style: dict[str, Any] = {"color": colour(code), "marker": marker(code), "linestyle": ""}
        canvas.ax.plot(*seen(flat[y == label]), mfc="white", ms=8, gid=f"rows-{code}", **style)
        canvas.ax.plot(*seen(lifted[y == label]), ms=11, gid=f"lifted-{code}", **style)
        canvas.key(name, **style)
    canvas.key("before the lift", color=INK, marker="o", mfc="white", linestyle="")
    canvas.key("separating plane", color="#999999", alpha=0.4, linewidth=8)

    # Adding zero turns -0 into 0.
    normal = ", ".join(f"{weight:g}" for weight in w.round(6) + 0.0)
    canvas.notes = [
        f"w = ({normal}) and every α is {np.abs(model.dual_coef_).mean():.3g}: "
        "a plane separates XOR after the lift to (x₁, x₂, x₁x₂)."
    ]
    if is_3d:
        canvas.ax.set(xlabel="x₁", ylabel="x₂", zlabel="x₁x₂")
        canvas.ax.set(xticks=[-1, 1], yticks=[-1, 1], zticks=[-1, 0, 1])
        canvas.ax.text2D(0, 1, canvas.caption_text(), transform=canvas.ax.transAxes, size=8.5)
        canvas.legend(loc="upper right", bbox_to_anchor=(0.02, 0.95), frameon=False)
        return canvas.ax
    for name, tip in zip(["x₁", "x₂", "x₁x₂"], np.diag([2.0, 2.5, 1.3]), strict=True):
        arrow = {"arrowstyle": "<-", "color": INK, "linewidth": 0.8, "shrinkB": 0}
        canvas.ax.annotate(
            name, (0, 0), tuple(seen(tip)), arrowprops=arrow, ha="center", va="center", **PLAIN
        )
    canvas.ax.set(xlim=(-2.2, 2.2), ylim=(-1.5, 1.5))
    canvas.ax.set_axis_off()
    return canvas.finish()
