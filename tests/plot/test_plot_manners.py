"""The pictures leave text and settings alone, and explain what they cannot draw."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVR, NuSVR, OneClassSVM, TableModel, plot
from widemargin.kernels import Spectrum

matplotlib = pytest.importorskip("matplotlib")
plt = pytest.importorskip("matplotlib.pyplot")

X, Y = make_moons(30, noise=0.2, random_state=0)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "site": list("xy") * 15})
WORDS = ["aa", "ab", "cc", "cd"]


def test_names_are_not_markup_and_settings_stay():
    before = dict(matplotlib.rcParams)
    # Each of these fails to parse as mathtext.
    table = pd.DataFrame({r"$\x$": X[:, 0], "$^^$": X[:, 1], "$_$": X.sum(axis=1)})
    labels, target = np.array([r"$\y$", "_rest"])[Y], pd.Series(X[:, 0], name=r"$\z$")
    model = SVC().fit(table, labels)
    classes = [
        plot.boundary(model, table, labels),
        plot.margin_histogram(model, table, labels),
        plot.c_gamma_panel(table, labels, Cs=[1], gammas=[1]),
    ]
    others = [
        plot.tube(SVR().fit(table, target), table, target),
        plot.region(OneClassSVM().fit(table), table),
    ]
    for ax in classes + others:
        ax.figure.draw_without_rendering()
    for ax in classes:
        assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == [r"$\y$", "_rest"]
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_legend_and_caption_are_whole_and_apart(layout):
    figure, ax = plt.subplots(layout=layout)
    plot.boundary(TableModel().fit(TABLE, Y), TABLE, Y, ax=ax).set_title("Mine")
    figure.draw_without_rendering()
    legend, caption = ax.get_legend().get_window_extent(), ax.texts[0].get_window_extent()
    assert not legend.overlaps(caption)
    assert all(figure.bbox.contains(*at) for box in (legend, caption) for at in box.corners())


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.boundary(SVC(), X, Y), NotFittedError, "not fitted"),
        (lambda: plot.boundary(SVR().fit(X, Y), X, Y), TypeError, "a regressor: use tube"),
        (lambda: plot.region(SVC().fit(X, Y), X), TypeError, "a classifier: use boundary"),
        (lambda: plot.xor_lift(ax=[None]), TypeError, "one Matplotlib Axes"),
    ],
)
def test_the_wrong_kind_of_argument(draw, error, message):
    with pytest.raises(error, match=message):
        draw()


@pytest.mark.parametrize(
    ("model", "rows", "labels", "features", "message"),
    [
        (SVC(kernel="precomputed"), X @ X.T, Y, None, "precomputed kernel has no features"),
        (SVC(kernel=Spectrum(1)), WORDS, [0, 0, 1, 1], None, "strings and other objects"),
        (SVC(), X[:, :1], Y, None, "needs two numeric features"),
        (SVC(), X, Y, (0, 0), "two different features"),
        (SVC(), X, Y, (0, 2), "no feature 2"),
        (TableModel(), TABLE, Y, ("a", "c"), "no feature 'c'"),
        (TableModel(), TABLE, Y, ("a", "site"), "'site' is not numeric"),
    ],
)
def test_what_has_no_plane_to_draw(model, rows, labels, features, message):
    with pytest.raises(ValueError, match=message):
        plot.boundary(model.fit(rows, labels), rows, labels, features=features)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.boundary(SVC().fit(X, Y), X, Y + 1), "the label 2"),
        (lambda: plot.margin_histogram(SVC().fit(X, Y), X, Y[1:]), "each of 30 rows"),
        (lambda: plot.tube(NuSVR().fit(X, Y), X[1:], Y[1:]), "its training rows"),
        (lambda: plot.c_gamma_panel(X, Y, Cs=[]), "Cs must be"),
        (lambda: plot.c_gamma_panel(TABLE, Y), "every column must be numeric"),
    ],
)
def test_arguments_that_do_not_fit(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()


def test_without_matplotlib_the_import_works_and_drawing_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import widemargin.plot as p; p.xor_lift()"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "the 'plot' extra" in errors
    assert errors.rstrip().endswith('[plot]"')
    assert 'install "widemargin[' not in errors
