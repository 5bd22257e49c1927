"""XOR, made separable by a third feature."""

from typing import TYPE_CHECKING, Any

import numpy as np

from widemargin._estimators.classification import SVC
from widemargin._plot.canvas import INK, PLAIN, Canvas, colour, marker
from widemargin._support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CORNERS = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
# An oblique view, chosen so that no point hides another.
_PROJECTION = np.array([[1.0, 0.0], [0.42, 0.27], [0.0, 1.0]])


def xor_lift(*, ax: "Axes | None" = None) -> "Axes":
    """Draw the four XOR points, their lift to (x₁, x₂, x₁x₂), and the plane that separates them.

    Parameters
    ----------
    ax : matplotlib Axes, default=None
        Ordinary axes get a fixed oblique view, and 3D axes one that can be turned. None opens a
        new figure.

    Returns
    -------
    ax : matplotlib Axes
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
