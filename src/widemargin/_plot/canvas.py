"""The look that the pictures share: axes, colours, marks, legend and caption."""

import math
import textwrap
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.errors import require_matplotlib

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"  # in quotes, since Matplotlib is optional

# Okabe and Ito's colours, less the yellow. Shapes repeat the distinction for those who print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#777777")
_MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*")
# The two lengths share no factor, so this many classes get a pair of their own.
MOST_CLASSES = len(COLOURS) * len(_MARKERS)

INK = "#222222"
SOLID: dict[str, Any] = {"color": INK, "linewidth": 1.5, "linestyle": "-"}
DASHED: dict[str, Any] = {"color": INK, "linewidth": 1.0, "linestyle": "--"}
# Names come from the user's data, where "$" and "_" are not markup.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_CAPTION_POINTS = 8.5
_LEGEND_LINES = 16


def colour(code: int) -> str:
    return COLOURS[code % len(COLOURS)]


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


class Canvas:
    """Axes, and the legend and caption that they will get. `ax=None` opens a figure."""

    def __init__(self, ax: "Axes | None", size: tuple[float, float] = (7.0, 4.6)) -> None:
        require_matplotlib()
        from matplotlib import axes

        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(figsize=size, layout="constrained")
        elif not isinstance(ax, axes.Axes):
            raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
        self.ax: Any = ax
        self.keys: list[tuple[Any, str]] = []
        self.notes: list[str] = []

    def key(self, text: str, **style: Any) -> None:
        """Add a line or a mark to the legend."""
        from matplotlib.lines import Line2D

        self.keys.append((Line2D([], [], **style), text))

    def name_axes(self, across: str, up: str) -> None:
        self.ax.set_xlabel(across, **PLAIN)
        self.ax.set_ylabel(up, **PLAIN)

    def rows(self, points: Floats, codes: Integers, names: list[str], area: float) -> None:
        """Draw each group of rows in its own colour and shape."""
        for code, name in enumerate(names):
            self.ax.scatter(
                *points[codes == code].T,
                s=area * (1.5 if marker(code) in "^v*" else 1),  # these fill less of their box
                color=colour(code),
                marker=marker(code),
                edgecolors="white",
                linewidths=area / 80,
                zorder=3,
                gid=f"rows-{code}",
                rasterized=len(points) > 5000,
            )
            self.key(name, color=colour(code), marker=marker(code), linestyle="")

    def rings(self, points: Floats, is_support: Flags, area: float) -> None:
        if not is_support.any():
            return
        self.ax.scatter(
            *points[is_support].T,
            s=3.2 * area,
            facecolors="none",
            edgecolors=INK,
            linewidths=math.sqrt(area) / 7,
            # Thousands of rings would merge into a blot.
            alpha=float(np.clip(300 / is_support.sum(), 0.2, 1)),
            zorder=4,
            gid="support-vectors",
            rasterized=len(points) > 5000,
        )
        self.key("support vector", color=INK, marker="o", fillstyle="none", ms=9, linestyle="")

    def contour(
        self, grid: list[Floats], values: Floats, level: float, gid: str, **style: Any
    ) -> bool:
        """Draw the line where `values` equal `level`, and say whether there is one."""
        if not values.min() < level < values.max():
            return False
        plural = {f"{name}s": [setting] for name, setting in style.items()}
        self.ax.contour(*grid, values, [level], zorder=5, **plural).set_gid(gid)
        return True

    def shade(self, grid: list[Floats], values: Floats, code: int) -> None:
        """Tint the area where `values` are positive."""
        if values.max() > 0:
            levels, tint = [0, 2 * values.max()], [colour(code)]
            self.ax.contourf(*grid, values, levels, colors=tint, alpha=0.16).set_gid(f"area-{code}")

    def finish(self) -> "Axes":
        """Add the legend and the caption, and return the axes."""
        # Only a layout engine makes room beside the axes. Without one, text there is cut off.
        outside = self.ax.figure.get_layout_engine() is not None
        if self.keys:
            beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
            share = self.caption_height()
            within = {"loc": "best", "bbox_to_anchor": (0, share, 1, 1 - share)}
            self.legend(**(beside if outside else within))
        if self.notes:
            self._caption(outside)
        return self.ax

    def legend(self, **placing: Any) -> None:
        handles, texts = zip(*self.keys, strict=True)
        placing.setdefault("ncols", math.ceil(len(texts) / _LEGEND_LINES))
        # The texts go in afterwards, since Matplotlib drops a label that starts with "_".
        legend = self.ax.legend(handles, ["-"] * len(texts), fontsize=9, **placing)
        for label, text in zip(legend.get_texts(), texts, strict=True):
            label.set(text=text, **PLAIN)

    def size(self) -> Floats:
        """Return the axes' width and height in points."""
        return np.array(self.ax.bbox.size) * 72 / self.ax.figure.dpi

    def caption_text(self) -> str:
        letters = max(int(self.size()[0] / (0.6 * _CAPTION_POINTS)), 24)
        return textwrap.fill(" ".join(self.notes), letters, break_on_hyphens=False)

    def caption_height(self) -> float:
        """Return the share of the axes' height that the caption needs."""
        lines = len(self.caption_text().splitlines())
        return min(float((1.25 * _CAPTION_POINTS * lines + 6 * bool(lines)) / self.size()[1]), 0.5)

    def write_caption(self, anchor: Any, rise: float) -> None:
        self.ax.annotate(
            self.caption_text(),
            (0, 0),
            xycoords=("axes fraction", anchor),
            xytext=(3, rise),
            textcoords="offset points",
            va="bottom" if rise > 0 else "top",
            fontsize=_CAPTION_POINTS,
            annotation_clip=False,
            gid="caption",
            **PLAIN,
        )

    def _caption(self, outside: bool) -> None:
        # Not the title, which callers replace.
        if outside and self.ax.axison:
            self.write_caption(self.ax.xaxis.label, -5)
            return
        (low, high), share = self.ax.get_ylim(), self.caption_height()
        self.ax.set_ylim(low - (high - low) * share / (1 - share), high)
        self.write_caption("axes fraction", 3)


def mark_area(rows: int) -> float:
    """Return the area of a row's mark, in square points: smaller in a crowd."""
    return float(np.clip(400 / math.sqrt(rows), 4, 36))
