"""The score map shows each of a search's scores in its own cell."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVR, TableModel, plot
from widemargin.kernels import Laplacian

plt = pytest.importorskip("matplotlib.pyplot")

X, Y = make_moons(40, noise=0.25, random_state=0)


def drawn(search):
    """Return the scores by their ticks' texts, the ringed cell's, and the caption."""
    ax = plot.score_map(search)
    ax.figure.draw_without_rendering()
    across = [tick.get_text() for tick in ax.get_xticklabels()]
    up = [tick.get_text() for tick in ax.get_yticklabels()] or [None]
    parts = {child.get_gid(): child for child in ax.get_children()}
    scores = {(across[j], up[i]): s for (i, j), s in np.ma.ndenumerate(parts["scores"].get_array())}
    column, line = map(round, parts["chosen"].get_center())
    return scores, (across[column], up[line]), " ".join(parts["caption"].get_text().split())


def score(model):
    return cross_val_score(model, X, Y, cv=2).mean()


def test_cells_hold_their_own_scores_and_unvisited_ones_are_empty():
    grid = [{"C": [10, 0.1], "gamma": [2, 0.01]}, {"C": [1], "gamma": [2]}]
    search = GridSearchCV(SVC(), grid, cv=2).fit(X, Y)
    scores, ringed, caption = drawn(search)
    cells = [("10", "2"), ("10", "0.01"), ("0.1", "2"), ("0.1", "0.01"), ("1", "2")]
    assert scores == {(C, g): score(SVC(C=float(C), gamma=float(g))) for C, g in cells}
    assert ringed == tuple(str(search.best_params_[name]) for name in ("C", "gamma"))
    assert "Empty cells" in caption


def test_other_axes_give_their_best_and_other_kernels_are_left_out():
    grid = {"C": [1], "gamma": [1], "epsilon": [0.6, 0.1, 0.4], "kernel": ["linear", "rbf"]}
    scores, _, caption = drawn(TableModel(GridSearchCV(SVR(), grid, cv=2), scale=False).fit(X, Y))
    assert scores == {("1", "1"): max(score(SVR(gamma=1, epsilon=e)) for e in grid["epsilon"])}
    assert "chosen kernel, rbf" in caption
    assert "best epsilon" in caption


def test_our_search_s_kernel_is_one_kernel_at_every_gamma():
    search = SVCCV(Cs=[3], gammas=[0.5, 2], kernel=Laplacian(), cv=StratifiedKFold(2)).fit(X, Y)
    expected = {("3", f"{g:g}"): score(SVC(C=3, kernel=Laplacian(gamma=g))) for g in (0.5, 2)}
    assert drawn(search)[0] == pytest.approx(expected)


def test_a_pipeline_s_search_without_gamma_is_one_line():
    steps = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    scores, ringed, _ = drawn(GridSearchCV(steps, {"svc__C": [0.001, 1]}, cv=2).fit(X, Y))
    assert (list(scores), ringed) == ([("0.001", None), ("1", None)], ("1", None))


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        (lambda: SVC().fit(X, Y), TypeError, "picture is of a search"),
        (lambda: GridSearchCV(SVC(), {"C": [1]}), NotFittedError, "not fitted"),
        (lambda: GridSearchCV(SVC(), {"gamma": [1]}, cv=2).fit(X, Y), ValueError, "not over C"),
    ],
)
def test_what_has_no_map(search, error, message):
    with pytest.raises(error, match=message):
        plot.score_map(search())
    assert not plt.get_fignums()
