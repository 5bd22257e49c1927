"""Which columns matter, and why one row got its output."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from widemargin._explain.explanation import Explanation
from widemargin._plot.canvas import DASHED, PLAIN, SOLID, Axes, Canvas, colour
from widemargin._plot.ranking import require_top, shortened
from widemargin._tables.read.cells import counted, listed

_RAISES, _LOWERS = colour(5), colour(0)


def importances(
    explanation: Explanation, *, output: Any = None, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """Draw how much each column matters overall: the mean size of its Shapley values.

    Parameters
    ----------
    explanation : Explanation
        The result of `widemargin.explain`.
    output : str or int, default=None
        The output to draw: one of the explanation's ``output_names``, or the position of one. None
        takes the mean over all outputs.
    top : int, default=20
        The most columns to show, starting with the most important.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import load_diabetes
    >>> from widemargin import SVR, explain, plot
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = SVR(C=100).fit(X, y)
    >>> ax = plot.importances(explain(model, X[:20], background=X[-50:]))
    >>> plt.show()
    """
    _require(explanation, top)
    values, _, names = _of_output(explanation, output)
    sizes = np.abs(values).mean(axis=(0, 2))
    shown = np.argsort(-sizes, kind="stable")[:top]

    canvas = Canvas(ax, (7.0, 1.5 + 0.26 * len(shown)))
    bars = canvas.ax.barh(range(len(shown)), sizes[shown], color=colour(0))
    canvas.ax.bar_label(bars, [_figure(size) for size in sizes[shown]], padding=3, fontsize=9)
    labels = [shortened(explanation.feature_names[place]) for place in shown]
    canvas.ax.set_yticks(range(len(shown)), labels, **PLAIN)
    canvas.ax.set(xlim=(0, 1.14 * (sizes.max() or 1)), ylim=(len(shown) - 0.4, -0.6))
    subject = shortened(names[0]) if len(names) == 1 else f"the {len(names):,} outputs"
    canvas.name_axes(f"mean size of the effect on {subject}", "")
    canvas.notes = [f"Over {counted(len(values), 'row')}."]
    if rest := len(sizes) - len(shown):
        held = max(sizes.sum() - sizes[shown].sum(), 0)
        canvas.notes.append(f"Not shown: {counted(rest, 'column')}, with {_figure(held)} in all.")
    return canvas.finish()


def reasons(
    explanation: Explanation,
    row: int = 0,
    *,
    output: Any = None,
    top: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw why one row got its prediction, as a waterfall chart of its Shapley values.

    The steps lead from the background's mean output to the row's output, one column at a time.

    Parameters
    ----------
    explanation : Explanation
        The result of `widemargin.explain`.
    row : int, default=0
        The position of the row in the explanation.
    output : str or int, default=None
        The output to draw: one of the explanation's ``output_names``, or the position of one. It is
        needed if there are several.
    top : int, default=10
        The most columns to show. The others share a last step.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import load_diabetes
    >>> from widemargin import SVR, explain, plot
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = SVR(C=100).fit(X, y)
    >>> ax = plot.reasons(explain(model, X[:1], background=X[-50:]), top=5)
    >>> plt.show()
    """
    _require(explanation, top)
    values, bases, names = _of_output(explanation, output)
    if len(names) > 1:
        raise ValueError(f"there are several outputs: pass output= one of {listed(names)}")
    if not (isinstance(row, Integral) and -len(values) <= int(row) < len(values)):
        raise ValueError(f"row must be a position among the {len(values):,} rows, not {row!r}")
    effects, base = values[row, :, 0], bases[row, 0]
    order = np.argsort(-np.abs(effects), kind="stable")
    shown, rest = (order, order[:0]) if len(order) == top + 1 else (order[:top], order[top:])
    labels = [_cell(explanation.feature_names[at], explanation.data[row, at]) for at in shown]
    steps = effects[shown]
    if len(rest):
        labels.append(f"{len(rest):,} other columns")
        steps = np.append(steps, effects[rest].sum())
    ends = base + np.append([0], steps.cumsum())

    canvas, places = Canvas(ax, (8.0, 1.4 + 0.32 * len(steps))), np.arange(len(steps))
    colours = [_RAISES if step > 0 else _LOWERS for step in steps]
    canvas.ax.barh(places, steps, 0.66, left=ends[:-1], color=colours, zorder=3)
    canvas.ax.vlines(ends[1:-1], places[:-1], places[1:], color="#999999", linewidth=0.8)
    for place, step in enumerate(steps):
        _label_step(canvas.ax, step, (ends[place : place + 2].max(), place))
    for value, text, style in ((base, "background", DASHED), (ends[-1], "this row", SOLID)):
        canvas.ax.axvline(value, gid=text.replace(" ", "-"), **style)
        canvas.key(f"{text}: {_figure(value)}", **style)
    room = np.ptp(ends) or abs(base) or 1
    canvas.ax.set_yticks(places, labels, **PLAIN)
    canvas.ax.set_xlim(ends.min() - 0.05 * room, ends.max() + 0.2 * room)
    canvas.ax.set_ylim(len(steps) - 0.4, -0.6)
    canvas.name_axes(shortened(names[0]), "")
    return canvas.finish()


def _label_step(ax: Any, step: float, place: tuple[float, int]) -> None:
    ax.annotate(
        ("+" if step > 0 else "") + _figure(step),
        place,
        xytext=(4, 0),
        textcoords="offset points",
        va="center",
        fontsize=9,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
    )


def _require(explanation: Any, top: Any) -> None:
    if not isinstance(explanation, Explanation):
        kind = type(explanation).__name__
        raise TypeError(f"this picture is of what explain(model, X) returns, not of a {kind}")
    require_top(top)


def _of_output(explanation: Explanation, output: Any) -> tuple[Any, Any, list[str]]:
    """Return the values, base values and names of that output or of all, with a last axis."""
    names, values = explanation.output_names, np.atleast_3d(explanation.values)
    bases = explanation.base_values.reshape(len(values), -1)
    if output is None:
        return values, bases, names
    place = names.index(output) if output in names else output
    if not (isinstance(place, Integral) and 0 <= int(place) < len(names)):
        raise ValueError(f"output must be one of {listed(names)}, or its position, not {output!r}")
    return values[..., [int(place)]], bases[:, [int(place)]], [names[int(place)]]


def _cell(name: str, cell: Any) -> str:
    if pd.isna(cell) is True:
        return f"{shortened(name)} (missing)"
    is_number = isinstance(cell, Real) and not isinstance(cell, bool)
    return f"{shortened(name, 24)} = {shortened(f'{cell:.7g}' if is_number else str(cell), 20)}"


def _figure(value: float) -> str:
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return text.replace("-", "−", int(value < 0))
