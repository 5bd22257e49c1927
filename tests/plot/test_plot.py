"""What the pictures draw, read back from their artists."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, TableModel, plot
from widemargin.kernels import FeatureMap, Laplacian, Spectrum

figure = pytest.importorskip("matplotlib.figure")

X, Y = make_moons(60, noise=0.2, random_state=0)
BLOBS, KINDS = make_blobs(60, centers=[[0, 0], [5, 0], [2, 5]], random_state=0)
TIMES = np.linspace(0, 6, 40)[:, None]
WAVE = np.sin(TIMES[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 40)


@pytest.fixture
def ax():
    return figure.Figure().subplots()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def line(ax, gid):
    """Return the points of the contours with this name."""
    return np.vstack([path.vertices for found in drawn(ax, gid) for path in found.get_paths()])


def marks(ax, gid):
    (found,) = drawn(ax, gid)
    return np.asarray(found.get_offsets())


def caption(ax):
    return " ".join(word for text in drawn(ax, "caption") for word in text.get_text().split())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("model", "core"),
    [
        (SVC(C=10), lambda model: model),
        (NuSVC(nu=0.3), lambda model: model),
        (SVC(kernel=Laplacian(), C=np.inf), lambda model: model),
        (SVC(kernel=FeatureMap(lambda rows: np.hstack([rows, rows**3]))), lambda model: model),
        (svm.SVC(), lambda model: model),
        (TableModel(), lambda model: model.estimator_),
        (make_pipeline(StandardScaler(), "passthrough", SVC()), lambda model: model[-1]),
        (GridSearchCV(SVC(), {"C": [1, 10]}, cv=2), lambda model: model.best_estimator_),
    ],
)
def test_boundary_and_margins_are_where_the_model_puts_them(ax, model, core):
    assert plot.boundary(model.fit(X, Y), X, Y, ax=ax) is ax
    for gid, level in [("margin-0", -1), ("boundary", 0), ("margin-1", 1)]:
        np.testing.assert_allclose(model.decision_function(line(ax, gid)), level, atol=0.05)
    np.testing.assert_array_equal(marks(ax, "support-vectors"), X[np.sort(core(model).support_)])
    np.testing.assert_array_equal(marks(ax, "rows-1"), X[Y == 1])
    assert (model.decision_function(line(ax, "area-1")) > -0.05).all()
    assert caption(ax) == ""


@pytest.mark.parametrize("name", ["ClassMeanClassifier", "KernelLogisticRegression"])
@pytest.mark.parametrize(("rows", "labels"), [(X, Y), (BLOBS, KINDS)])
def test_relatives_have_a_boundary_but_no_margins(ax, name, rows, labels):
    model = getattr(widemargin, name)().fit(rows, labels)
    plot.boundary(model, rows, labels, ax=ax)
    assert legend(ax) == [*map(str, model.classes_), "boundary"]
    scores = model.decision_function(line(ax, "boundary"))
    gaps = scores if scores.ndim == 1 else np.diff(np.sort(scores))[:, -1]
    np.testing.assert_allclose(gaps, 0, atol=0.03)


def test_each_of_several_classes_has_its_own_margin(ax):
    model = SVC(kernel="linear").fit(BLOBS, np.array(["a", "b", "c"])[KINDS])
    plot.boundary(model, BLOBS, model.classes_[KINDS], ax=ax)
    assert model.decision_function_shape == "ovr"
    model.set_params(decision_function_shape="ovo")
    for code, signs in enumerate([[1, 1, np.nan], [-1, np.nan, 1], [np.nan, -1, -1]]):
        duels = model.decision_function(line(ax, f"margin-{code}")) * signs
        np.testing.assert_allclose(np.nanmin(duels, axis=1), 1, atol=0.02)
    assert np.abs(model.decision_function(line(ax, "boundary"))).min(axis=1).max() < 0.05


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_a_slice_is_the_one_that_its_caption_names(ax, kind):
    rows = np.column_stack([X[:, 0], np.arange(60) % 3 + Y, X[:, 1]])
    model = SVC().fit(kind(rows), Y)
    plot.boundary(model, kind(rows), Y, features=(2, 0), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("feature 2", "feature 0")
    assert caption(ax).startswith("Slice at feature 1 = 2. Rows are projected")
    across, up = line(ax, "boundary").T
    on_it = kind(np.column_stack([up, np.full_like(up, 2), across]))
    np.testing.assert_allclose(model.decision_function(on_it), 0, atol=0.01)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_default_axes_are_the_features_related_to_y(kind):
    noise = np.random.default_rng(0).normal(5, 3, 60)
    rows = kind(np.column_stack([np.ones(60), noise, BLOBS]))
    first, second, third = figure.Figure().subplots(3)
    plot.boundary(SVC().fit(rows, KINDS), rows, KINDS, ax=first)
    plot.tube(SVR().fit(rows, -BLOBS[:, 1]), rows, -BLOBS[:, 1], ax=second)
    plot.region(OneClassSVM().fit(rows), rows, ax=third)
    assert (first.get_xlabel(), first.get_ylabel()) == ("feature 2", "feature 3")
    assert (second.get_xlabel(), third.get_xlabel()) == ("feature 3", "feature 1")


def test_a_table_is_sliced_at_its_commonest_text(ax):
    table = pd.DataFrame({"site": ["x", "x", *"y" * 58], "a": X[:, 0], "b": X[:, 1]})
    model = TableModel().fit(table, Y)
    plot.boundary(model, pd.concat([pd.Series(Y, name="target"), table], axis=1), Y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert caption(ax).startswith("Slice at site = y.")
    on_it = pd.DataFrame(line(ax, "boundary"), columns=["a", "b"]).assign(site="y")
    np.testing.assert_allclose(model.decision_function(on_it), 0, atol=0.01)


def test_wide_sparse_rows_are_never_made_dense(ax):
    rows = sparse.hstack([sparse.csr_array(X), sparse.eye_array(60, 200_000)], format="csr")
    plot.boundary(SVC(gamma=1).fit(rows, Y), rows, Y, ax=ax)
    assert "the other 200,000 features at their medians" in caption(ax)


def test_only_true_support_vectors_are_ringed_among_other_rows(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, Y)
    rows, support = np.vstack([X[:29:-1], X[:30] + 0.01]), model[-1].support_
    plot.boundary(model, rows, Y, ax=ax)
    present = np.sort(support[support >= 30])[::-1]
    np.testing.assert_array_equal(marks(ax, "support-vectors"), X[present])
    assert caption(ax).startswith(f"{len(present)} of the {len(support)} support vectors")


@pytest.mark.parametrize("model", [SVR(epsilon=0.25), NuSVR(nu=0.4, tol=1e-6)])
def test_the_tube_has_the_free_support_vectors_on_its_edge(ax, model):
    plot.tube(model.fit(TIMES, WAVE), TIMES, pd.Series(WAVE, name="height"), ax=ax)
    (curve,), (low,), (high,) = (drawn(ax, gid) for gid in ("prediction", "tube-low", "tube-high"))
    np.testing.assert_allclose(curve.get_ydata(), model.predict(curve.get_xdata()[:, None]))
    free = model.support_[np.abs(model.dual_coef_[0]) < 0.999]
    epsilon = np.abs(WAVE - model.predict(TIMES))[free].mean()
    np.testing.assert_allclose(high.get_ydata() - curve.get_ydata(), epsilon, atol=2e-3)
    np.testing.assert_allclose(curve.get_ydata() - low.get_ydata(), epsilon, atol=2e-3)
    np.testing.assert_array_equal(marks(ax, "support-vectors")[:, 1], WAVE[model.support_])
    assert (ax.get_ylabel(), caption(ax)) == ("height", "")


def test_ridge_has_a_curve_and_no_tube(ax):
    plot.tube(widemargin.KernelRidge().fit(X, Y), X, Y, features=1, ax=ax)
    assert legend(ax) == ["row", "prediction"]
    assert caption(ax).startswith("Slice at feature 0 = ")


def test_the_region_leaves_out_the_outliers(ax):
    model = OneClassSVM(nu=0.3).fit(X)
    plot.region(model, X, ax=ax)
    outliers = X[model.predict(X) < 0]
    np.testing.assert_allclose(model.decision_function(line(ax, "boundary")), 0, atol=0.01)
    np.testing.assert_array_equal(marks(ax, "rows-1"), outliers)
    assert f"outlier ({len(outliers)})" in legend(ax)


def test_each_cell_of_the_panel_shows_its_own_model(ax):
    assert plot.c_gamma_panel(X, Y, Cs=[1, 50], gammas=[0.5, 4], ax=ax) is ax
    assert [cell.get_title() for cell in ax.child_axes] == ["gamma = 0.5", "gamma = 4", "", ""]
    assert [cell.get_ylabel() for cell in ax.child_axes] == ["C = 1", "", "C = 50", ""]
    for cell, (C, gamma) in zip(ax.child_axes, [(1, 0.5), (1, 4), (50, 0.5), (50, 4)], strict=True):
        model = SVC(C=C, gamma=gamma).fit(X, Y)
        np.testing.assert_allclose(model.decision_function(line(cell, "boundary")), 0, atol=0.02)
        assert cell.get_xlabel().startswith(f"{len(model.support_)} SVs")
        assert ax.bbox.contains(*cell.bbox.min)
        assert ax.bbox.contains(*cell.bbox.max)


def test_the_histogram_has_the_errors_left_of_zero(ax):
    model = SVC(kernel="linear").fit(X, Y)
    plot.margin_histogram(model, X, Y, ax=ax)
    wrong = (model.predict(X) != Y).sum()
    assert sum(bar.get_height() for bar in ax.patches) == 60
    assert sum(bar.get_height() for bar in ax.patches if bar.get_center()[0] < 0) == wrong > 0
    assert caption(ax) == f"Below 0: {wrong} of 60 rows."


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [(Spectrum(1), ["aa", "ab", "cc", "cd", "ee", "ef"]), ("precomputed", np.eye(6))],
)
def test_the_histogram_needs_no_features(ax, kernel, rows):
    labels = list("xxyyzz")
    plot.margin_histogram(SVC(kernel=kernel, C=np.inf).fit(rows, labels), rows, labels, ax=ax)
    lowest = min(bar.get_center()[0] for bar in ax.patches if bar.get_height())
    assert lowest == pytest.approx(1)


def test_the_lift_puts_the_classes_on_either_side_of_the_plane():
    flat, solid = figure.Figure().subplots(), figure.Figure().add_subplot(projection="3d")
    assert "w = (0, 0, 1) and every α is 0.25" in caption(plot.xor_lift(ax=flat))
    plot.xor_lift(ax=solid)
    for code, label in enumerate([-1, 1]):
        x1, x2, height = drawn(solid, f"lifted-{code}")[0].get_data_3d()
        assert (x1 * x2).tolist() == height.tolist() == [label, label]
