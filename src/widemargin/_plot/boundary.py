"""A classifier's boundary, margins and support vectors, and a one-class model's region."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter

from widemargin._data.cluster.alignment import aligned
from widemargin._plot.canvas import DASHED, MOST_CLASSES, SOLID, Axes, Canvas, colour, mark_area
from widemargin._plot.subject import Subject, over_the_rest
from widemargin._plot.view import View, one_per_row
from widemargin._support.arrays import Flags, Floats, Integers

WRONG_SIDE = "they can seem to be on the wrong side"


def boundary(
    model: Any, X: Any, y: Any, *, features: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier's decision boundary, and an SVM's margins and support vectors.

    With several classes, a dashed line encloses the area where its class beats every other class by
    the full margin.

    Parameters
    ----------
    model : estimator
        A fitted classifier. It may be inside a `~widemargin.TableModel`, a ``Pipeline`` or a search
        such as ``GridSearchCV``.
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        The rows to draw. Those that are support vectors get a ring.
    y : array-like of shape (n_samples,)
        Their labels.
    features : pair of column names or positions, default=None
        The two features to put on the axes. None means the two numeric features that differ most
        between the classes. Any others are held at their medians in X, or their commonest values,
        and a caption says so.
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
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> ax = plot.boundary(SVC(C=10).fit(X, y), X, y)
    >>> plt.show()
    """
    X, y = aligned(X, y=y)
    subject = Subject(model, "classifier")
    view = subject.view(X, y, features, 2)
    picture = Boundary.of(subject, view, X, y, steps=250)
    canvas = Canvas(ax)
    picture.draw(canvas, mark_area(len(view.points)))
    canvas.name_axes(*view.names)
    canvas.notes = view.notes(WRONG_SIDE) + canvas.notes
    return canvas.finish()


@dataclass(frozen=True)
class Boundary:
    """Computed in full before any drawing, so that an error leaves no half-made figure."""

    view: View
    names: list[str]
    codes: Integers
    is_support: Flags
    notes: list[str]
    grid: list[Floats]
    areas: Floats  # on the grid, for each class: positive where it is predicted
    leads: Floats | None  # likewise: 1 on its margin

    @classmethod
    def of(cls, subject: Subject, view: View, X: Any, y: Any, steps: int) -> Self:
        names = subject.class_names()
        if len(names) > MOST_CLASSES:
            raise ValueError(
                f"a picture can tell {MOST_CLASSES} classes apart, not {len(names):,}: "
                "use margin_histogram"
            )
        codes = subject.codes(one_per_row(y, len(view.points)))
        grid = view.grid(steps)
        has_margins = subject.is_svm and (len(names) == 2 or subject.has_pairs)
        leads = view.evaluate(subject.leads, grid) if has_margins else None
        if (subject.has_pairs and len(names) > 2) or not hasattr(
            subject.model, "decision_function"
        ):
            winners = view.evaluate(lambda rows: subject.codes(subject.model.predict(rows)), grid)
            # Votes change in steps. Smoothed over one cell, they give lines without stairs.
            shares = gaussian_filter(np.eye(len(names))[winners], (1, 1, 0), mode="nearest")
            areas = over_the_rest(shares)
        else:
            areas = view.evaluate(subject.leads, grid) if leads is None else leads
        return cls(view, names, codes, *subject.support(X), grid, areas, leads)

    def draw(self, canvas: Canvas, area: float) -> None:
        classes = range(len(self.names))
        canvas.rows(self.view.points, self.codes, self.names, area)
        canvas.rings(self.view.points, self.is_support, area)
        for code in classes:
            canvas.shade(self.grid, self.areas[..., code], code)
        # The first class's edges all belong to some other class too.
        edges = [
            canvas.contour(self.grid, self.areas[..., code], 0, "boundary", **SOLID)
            for code in classes[1:]
        ]
        if any(edges):
            canvas.key("boundary", **SOLID)
        else:
            canvas.notes.append("The boundary does not cross this picture.")
        if self.leads is not None:
            self._draw_margins(canvas, self.leads)
        canvas.notes += self.notes
        canvas.ax.set(xlim=self.view.limits[0], ylim=self.view.limits[1])

    def _draw_margins(self, canvas: Canvas, leads: Floats) -> None:
        drawn = False
        for code in range(len(self.names)):
            style = DASHED if len(self.names) == 2 else {**DASHED, "color": colour(code)}
            drawn |= canvas.contour(self.grid, leads[..., code], 1, f"margin-{code}", **style)
        if drawn:
            canvas.key("margin", **DASHED)


def region(model: Any, X: Any, *, features: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a one-class model's region, with its inliers, outliers and support vectors.

    Parameters
    ----------
    model : OneClassSVM
        A fitted model. It may be inside a `~widemargin.TableModel` or a ``Pipeline``.
    X : {array-like, DataFrame, sparse matrix} of shape (n_samples, n_features)
        The rows to draw. Each is marked as the model predicts it, from all of its features.
    features : pair of column names or positions, default=None
        The two features to put on the axes. None means the first two numeric features that vary.
        Any others are held fixed, as in `boundary`.
    ax : matplotlib Axes, default=None
        The axes to draw on. None opens a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import make_blobs
    >>> from widemargin import OneClassSVM, plot
    >>> X, _ = make_blobs(100, centers=[[0, 0], [5, 3]], random_state=0)
    >>> ax = plot.region(OneClassSVM(nu=0.1).fit(X), X)
    >>> plt.show()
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
