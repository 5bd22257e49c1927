"""A search's cross-validated scores over C and gamma: as a table, and as a picture."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin._model.unwrap import unwrap
from widemargin._plot.canvas import COLOURS, INK, PLAIN, Axes, Canvas
from widemargin._support.arrays import Floats

_POINTS = 7.5
_RING = {"edgecolor": COLOURS[5], "linewidth": 2.5, "fill": False}


@dataclass(frozen=True)
class Lattice:
    Cs: list[float]
    gammas: list[Any]  # numbers, then words such as "scale"; [None] if the kernel has no gamma
    scores: Floats  # (gammas, Cs), NaN where the search has none
    chosen: tuple[int, int]
    notes: list[str]

    @classmethod
    def of(cls, model: Any) -> Self:
        """Read the search in `model`: ours, or one of scikit-learn's."""
        search = unwrap(model, pipelines=True).having("cv_results_")
        if search is None:
            check_is_fitted(model)
            raise TypeError(
                "this picture is of a search such as SVCCV, SVRCV or GridSearchCV, not "
                f"{type(model).__name__}"
            )
        if not hasattr(search, "best_params_"):
            raise ValueError("the search has several scores and chose by none: fit it with refit=")
        results, best = search.cv_results_, _by_short_name(search.best_params_)
        if "C" not in best:
            raise ValueError(f"the search is over {', '.join(best)}, and not over C")
        column = "mean_test_score" if "mean_test_score" in results else f"mean_test_{search.refit}"
        tried = list(zip(map(_by_short_name, results["params"]), results[column], strict=True))
        cells = [cell for cell in tried if _family(cell[0]) == _family(best)]

        Cs = sorted({float(setting["C"]) for setting, _ in cells})
        gammas = sorted({_gamma(setting) for setting, _ in cells}, key=_numbers_first)
        scores = np.full((len(gammas), len(Cs)), np.nan)
        for setting, score in cells:
            place = gammas.index(_gamma(setting)), Cs.index(setting["C"])
            if np.isfinite(score):
                scores[place] = np.fmax(scores[place], score)
        if np.isnan(scores).all():
            raise ValueError("the search has no finite score")

        notes = []
        if len(cells) < len(tried):
            notes.append(f"Only the chosen kernel, {best['kernel']}, is shown.")
        if others := _other_axes([setting for setting, _ in cells]):
            notes.append(f"Each cell has its best {' and '.join(others)}.")
        if np.isnan(scores).any():
            notes.append("Empty cells were not scored.")
        return cls(Cs, gammas, scores, (gammas.index(_gamma(best)), Cs.index(best["C"])), notes)

    @property
    def has_gamma(self) -> bool:
        return self.gammas != [None]

    def colour_range(self) -> tuple[float, float]:
        """Hopeless corners would use up the colours that must tell the good cells apart."""
        lowest, middle, highest = np.nanpercentile(self.scores, [0, 50, 100]).tolist()
        low = max(lowest, highest - max(2.5 * (highest - middle), 0.04 * abs(highest)))
        return (low if low < highest else highest - (abs(highest) or 1) / 100), highest


def tick(value: Any) -> str:
    """Return a value of C or gamma, short enough for an axis."""
    if not isinstance(value, float):
        return "none" if value is None else str(value)
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def _by_short_name(setting: dict[str, Any]) -> dict[str, Any]:
    return {name.rpartition("__")[2]: value for name, value in setting.items()}


def _gamma(setting: dict[str, Any]) -> Any:
    gamma = setting.get("gamma")
    return float(gamma) if isinstance(gamma, Real) else None if gamma is None else str(gamma)


def _numbers_first(gamma: Any) -> tuple[bool, Any]:
    return (False, gamma) if isinstance(gamma, float) else (True, str(gamma))


def _family(setting: dict[str, Any]) -> Any:
    """Return what tells kernels apart. One that is an object carries the cell's gamma too."""
    kernel: Any = setting.get("kernel")
    if "gamma" in setting and hasattr(kernel, "gamma") and hasattr(kernel, "get_params"):
        return type(kernel), repr(kernel.get_params() | {"gamma": None})
    return repr(kernel)


def _other_axes(settings: list[dict[str, Any]]) -> list[str]:
    names = sorted({name for setting in settings for name in setting} - {"C", "gamma", "kernel"})
    return [name for name in names if len({repr(setting.get(name)) for setting in settings}) > 1]


def score_map(search: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a search's cross-validated score for each C and gamma, and mark the best.

    The best score is optimistic, because the model was chosen for it.

    Parameters
    ----------
    search : SVCCV, SVRCV or a scikit-learn search such as GridSearchCV
        A fitted search. It may be inside a `~widemargin.TableModel`, as ``widemargin fit --tune``
        saves it, or be the last step of a ``Pipeline``. If it tried several kernels, the chosen one
        is drawn. If it searched other parameters, such as epsilon, each cell shows its best score
        over those.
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
    >>> from widemargin import SVCCV, plot
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> search = SVCCV(Cs=[0.1, 1, 10, 100], gammas=[0.1, 1, 10]).fit(X, y)
    >>> ax = plot.score_map(search)
    >>> plt.show()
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
        f"Outlined: the choice, C = {tick(lattice.Cs[column])}{gamma}. Its score, "
        f"{lattice.scores[line, column]:.4g}, is optimistic, because it was used to choose.",
        *lattice.notes,
    ]
    return canvas.finish()


def _name_cells(axis: Any, values: list[Any], step: int) -> None:
    axis.set_ticks(range(0, len(values), step), map(tick, values[::step]), size=9, **PLAIN)


def _short(score: float) -> str:
    if math.isnan(score):
        return ""
    return f"{score:.3f}".replace("0.", ".") if abs(score) < 1 else f"{score:.3g}"
