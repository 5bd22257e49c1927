"""Which features a learned kernel relies on."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin._model.unwrap import unwrap
from widemargin._plot.canvas import PLAIN, Axes, Canvas, colour
from widemargin._tables.read.cells import counted

_LONGEST_NAME = 36


def relevances(
    model: Any, *, names: Sequence[str] | None = None, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """Draw a model's ``feature_relevances_`` as bars, with the most important feature first.

    Parameters
    ----------
    model : estimator
        A fitted learned-kernel or automatic estimator, such as `~widemargin.LearnedKernelSVC` or
        `~widemargin.AutoKernelRegressor`. It may be inside a `~widemargin.TableModel`, a
        ``Pipeline`` or a search such as ``GridSearchCV``.
    names : sequence of str, default=None
        A name for each feature. None takes the names that the model was fitted with, if any.
    top : int, default=20
        The most features to show.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import make_friedman1
    >>> from widemargin import AutoKernelRegressor, plot
    >>> X, y = make_friedman1(100, n_features=7, random_state=0)  # the last two are noise
    >>> ax = plot.relevances(AutoKernelRegressor().fit(X, y))
    >>> plt.show()
    """
    require_top(top)
    check_is_fitted(model)
    shares, known = _shares_and_names(model)
    labels = known if names is None else list(names)
    if labels is not None and len(labels) != len(shares):
        raise ValueError(f"names has {len(labels)} entries, but there are {len(shares)} features")
    shown = np.argsort(-shares, kind="stable")[:top]

    canvas = Canvas(ax, (7.0, 1.4 + 0.26 * len(shown)))
    bars = canvas.ax.barh(range(len(shown)), shares[shown], color=colour(0))
    canvas.ax.bar_label(bars, [f"{share:.1%}" for share in shares[shown]], padding=3, fontsize=9)
    texts = (f"feature {place}" if labels is None else str(labels[place]) for place in shown)
    canvas.ax.set_yticks(range(len(shown)), [shortened(text) for text in texts], **PLAIN)
    canvas.ax.set(xlim=(0, 1.14 * (shares.max() or 1)), ylim=(len(shown) - 0.4, -0.6))
    canvas.ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    canvas.name_axes("share of the change in decision values", "")
    if rest := len(shares) - len(shown):
        held = max(shares.sum() - shares[shown].sum(), 0)
        canvas.notes = [f"Not shown: {counted(rest, 'feature')}, with {held:.1%} in all."]
    return canvas.finish()


def _shares_and_names(model: Any) -> tuple[Any, Any]:
    inside = unwrap(model, pipelines=True)
    layers = [*inside.wrappers, inside.estimator]
    learners = [
        each
        for each in layers
        if (inside.ensemble or each is not inside.table)
        and hasattr(type(each), "feature_relevances_")
    ]
    if not learners:
        raise TypeError(
            "this picture is of an automatic estimator, a LearnedKernelSVC or LearnedKernelSVR, "
            f"not {type(inside.estimator).__name__}"
        )
    # A TableModel sums the shares for its own columns.
    owner = inside.having("feature_relevances_") or learners[0]
    names = getattr(owner, "feature_names_in_", None)
    for outer in reversed(layers[: layers.index(owner)]):
        if names is None and isinstance(outer, Pipeline) and hasattr(outer, "feature_names_in_"):
            steps = [step for _, step in outer.steps[:-1] if hasattr(step, "transform")]
            if all(hasattr(step, "get_feature_names_out") for step in steps):
                names = outer[:-1].get_feature_names_out()
    return owner.feature_relevances_, names


def require_top(top: Any) -> None:
    if not (isinstance(top, Integral) and int(top) > 0):
        raise ValueError(f"top must be a whole number above 0, not {top!r}")


def shortened(text: str, longest: int = _LONGEST_NAME) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1] + "…"
