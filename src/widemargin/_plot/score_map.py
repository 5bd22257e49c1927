"""A search's cross-validated scores over C and gamma."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin._plot.canvas import COLOURS, INK, PLAIN, Canvas
from widemargin._plot.lattice import Lattice, tick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 7.5
_RING = {"edgecolor": COLOURS[5], "linewidth": 2.5, "fill": False}


def score_map(search: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a search's mean cross-validated score for each C and gamma, and ring its choice.

    These scores chose the model, so the best of them flatters it.

    Parameters
    ----------
    search : fitted SVCCV, SVRCV or scikit-learn search such as ``GridSearchCV``
        It may be inside a `TableModel`, as ``widemargin fit --tune`` saves it, or end a
        ``Pipeline``. If it tried several kernels, the chosen one is drawn. If it had other axes,
        such as epsilon, each cell shows its best score over those.
    ax : matplotlib Axes, default=None
        None opens a new figure.

    Returns
    -------
    ax : matplotlib Axes
    """
    lattice = Lattice.of(search)
    lines, columns = lattice.scores.shape
    canvas = Canvas(ax, size=(7.5, min(2 + 0.5 * lines, 5.2)))
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Rectangle

    ax, (low, high) = canvas.ax, lattice.colour_range()
    scores = np.ma.masked_invalid(lattice.scores)
    mesh = ax.pcolormesh(
        np.arange(columns + 1) - 0.5,
        np.arange(lines + 1) - 0.5,
        scores,
        # Without its palest colours, which would pass for an empty cell.
        cmap=ListedColormap(colormaps["GnBu"](np.linspace(0.15, 1, 256))),
        vmin=low,
        vmax=high,
        edgecolors="white",
        linewidth=0.5,
        gid="scores",
    )
    bar = ax.figure.colorbar(mesh, ax=ax, extend="min" if scores.min() < low else "neither")
    bar.set_label("mean score", **PLAIN)
    line, column = lattice.chosen
    ring = Rectangle((column - 0.5, line - 0.5), 1, 1, gid="chosen", clip_on=False, zorder=3)
    ax.add_patch(ring).set(**_RING)

    width, height = canvas.size() / (columns, lines)
    _name_cells(canvas.ax.xaxis, lattice.Cs, math.ceil(31 / width))
    _name_cells(canvas.ax.yaxis, lattice.gammas * lattice.has_gamma, math.ceil(12 / height))
    canvas.name_axes("C", "gamma" * lattice.has_gamma)
    texts = {place: _short(score) for place, score in np.ndenumerate(lattice.scores)}
    if width > 0.64 * _POINTS * max(map(len, texts.values())) and height > 1.4 * _POINTS:
        for (up, across), text in texts.items():
            ink = "white" if lattice.scores[up, across] > low + 0.62 * (high - low) else INK
            if text:
                ax.text(across, up, text, color=ink, size=_POINTS, ha="center", va="center")

    gamma = f", gamma = {tick(lattice.gammas[line])}" * lattice.has_gamma
    canvas.notes = [
        f"Ringed: the choice, C = {tick(lattice.Cs[column])}{gamma}. Its score, "
        f"{lattice.scores[line, column]:.4g}, chose it and so flatters it.",
        *lattice.notes,
    ]
    return canvas.finish()


def _name_cells(axis: Any, values: list[Any], step: int) -> None:
    axis.set_ticks(range(0, len(values), step), map(tick, values[::step]), size=9, **PLAIN)


def _short(score: float) -> str:
    if math.isnan(score):
        return ""
    return f"{score:.3f}".replace("0.", ".") if abs(score) < 1 else f"{score:.3g}"
