"""`explain` against an enumeration of all coalitions, by the model's own predictions."""

import pickle
import sys
from itertools import product
from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS
from numpy.testing import assert_allclose, assert_array_equal
from problems import class_name, dataset, dense, make, outputs, signed_rows, word_counts
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin import SVC, SVR, LinearSVC, TableModel, explain
from widemargin.io import load_libsvm_model, save_libsvm_model
from widemargin.kernels import RBF, BSpline, Laplacian, Linear, Matern, Polynomial

KERNELS = [
    Linear(),
    RBF(0.4),
    RBF(30),
    RBF([1, 0.1, 0, 2, 0.5]),
    Laplacian(0.3, norm=1),
    Laplacian(0.7),
    Laplacian(1e-3),
    Matern(0.7),
    Matern([1, 0, 0, 2, 0.5]) * RBF([0, 0.3, 0.1, 0, 0.2]) * Laplacian([0, 1, 0, 0, 0], 1),
    Matern(0.9, nu=2.5),
    BSpline(1, 2),
    BSpline(7, 0.8),
    *(Polynomial(degree, 0.5, 0.1) for degree in (1, 2, 3, 6, 16)),
    2 * (RBF(0.1) + 1) * Laplacian(0.2, 1) * BSpline(3, 2) + 0.5 * Linear() + Matern(0.3) + 3,
]
EVERY_KIND = RBF(0.2) + Laplacian(0.1, 1) + Matern(0.3) + BSpline(3, 3) + Polynomial(2, 1, 0.1)


def enumerated(output, row, background):
    """Return the Shapley values of one row, which is an array or a data frame's."""
    width, count = len(row), len(background)
    members = (np.arange(2**width)[:, None] >> np.arange(width)) & 1 == 1
    cells = np.where(members[:, None], np.asarray(row), np.asarray(background)).reshape(-1, width)
    if isinstance(background, pd.DataFrame):
        cells = pd.DataFrame(cells, columns=background.columns).astype(background.dtypes)
    found = output(cells)
    worth = found.reshape(2**width, count, *found.shape[1:]).mean(axis=1)
    chance = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
    values = []
    for player in range(width):
        without = np.flatnonzero(~members[:, player])
        gains = worth[without + 2**player] - worth[without]
        values.append(chance[members[without].sum(axis=1)] @ gains)
    return np.array(values)


def assert_exact(model, X, background, output=None):
    output = output or (lambda rows: outputs(model, rows))
    found = explain(model, X, background)
    if isinstance(X, pd.DataFrame):
        rows = [row for _, row in X.iterrows()]
    else:
        rows, background = dense(X), dense(background)
    assert_allclose(found.values, [enumerated(output, row, background) for row in rows], 0, 1e-7)
    assert_allclose(found.base_values + found.values.sum(axis=1), output(X), 0, 1e-7)
    assert np.abs(found.values).max() > 1e-4
    return found


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=class_name)
def test_every_kernel(kernel, form):
    X = signed_rows(37)
    model = SVR(kernel=kernel, C=5).fit(form(X), X[:, 0] * X[:, 1] + X[:, 3])
    # Training rows, a row of the background, and one that all but equals a support vector.
    rows = np.vstack([X[:2], X[7], X[3] + 1e-5, X[4] + 0.5])
    assert_exact(model, form(rows), form(X[5:9]))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_more_columns_than_nodes_on_every_instruction_set(kernel, instruction_set):
    X, y = dataset("SVC", 21, columns=13)
    model = SVC(kernel=kernel, C=100).fit(X, y)
    assert_exact(model, np.vstack([X[0], X[1] + 0.3]), X[2:4] - 0.1)


def test_a_wide_kernel_on_columns_that_move_together():
    """Here the errors of too few nodes would all have one sign."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 1)) + 0.1 * rng.normal(size=(8, 14))
    model = SVR(kernel=Matern(0.023, 2.5), C=1000, epsilon=0).fit(X, rng.normal(size=8))
    row, background = X[:1] + 1, 0 * X[:1]
    expected = enumerated(model.predict, row[0], background)
    assert_allclose(explain(model, row, background).values[0], expected, 0, 1e-6)


def test_large_coefficients_that_cancel():
    X, y = dataset("SVR", 40, columns=12)
    assert_exact(wm.KernelRidge(1e-6, kernel="rbf", gamma=0.002).fit(X, y), X[:1] + 1, X[1:3])


@pytest.mark.parametrize("kernel", [RBF(1 / 300), RBF(0.05), Laplacian(0.1)], ids=class_name)
def test_hundreds_of_columns_that_are_alike(kernel):
    """Where all are alike, each has the same value, and there is no need to enumerate."""
    X = np.arange(4.0)[:, None].repeat(300, axis=1)
    model = wm.KernelRidge(0.1, kernel=kernel).fit(X, [0, 3, 1, 2])
    change = model.predict(X[1:2]) - model.predict(X[2:3] + 0.2)
    assert_allclose(explain(model, X[1:2], X[2:3] + 0.2).values, change[0] / 300, 1e-7)


@pytest.mark.parametrize(
    ("name", "classes", "names"),
    [
        ("SVC", 2, ["1 vs 0"]),
        ("NuSVC", 3, ["0 vs 1", "0 vs 2", "1 vs 2"]),
        ("OneClassSVM", 2, ["inlier vs outlier"]),
        ("QuantileSVR", 2, ["prediction"]),
        ("KernelRidge", 2, ["prediction"]),
        ("KernelLogisticRegression", 3, ["0", "1", "2"]),
        ("ClassMeanClassifier", 2, ["1 vs 0"]),
        ("ClassMeanClassifier", 3, ["0", "1", "2"]),
        ("LinearSVC", 3, ["0", "1", "2"]),
        ("LinearSVR", 2, ["prediction"]),
        ("LearnedKernelSVC", 2, ["1 vs 0"]),
        ("NystroemSVR", 2, ["prediction"]),
        ("SVCCV", 2, ["1 vs 0"]),
    ],
)
def test_every_estimator(name, classes, names):
    X, y = dataset(name, 45, classes=classes)
    model = make(name).fit(X, y)
    if name == "NuSVC":
        model.set_params(decision_function_shape="ovo")
    assert assert_exact(model, X[:2], X[2:5]).output_names == names


def test_centres_that_all_pairs_share():
    X, y = dataset("SVC", 60, classes=3)
    small = wm.compress(SVC(decision_function_shape="ovo").fit(X, y), 8)
    assert assert_exact(small, X[:2], X[2:4]).output_names[2] == "1 vs 2"


def test_several_targets_and_no_support_vectors():
    X, y = dataset("SVR", 30)
    assert_exact(wm.KernelRidge(kernel="rbf").fit(X, np.c_[y, y**2]), X[:2], X[2:4])
    flat = SVR(epsilon=100).fit(X, y)
    found = explain(flat, X[:2])
    assert not found.values.any()
    assert_allclose(found.base_values, flat.predict(X[:2]))


def reviews(count, vocabulary):
    rng = np.random.default_rng(0)
    words = ["w" + "".join(letters) for letters in product("abcdefghijkl", repeat=3)][:vocabulary]
    table = pd.DataFrame(
        {
            "id": [f"row-{number}" for number in range(count)],
            "colour": rng.choice(["red", "green", "blue"], count),
            "text": [" ".join(rng.choice(words, 9 + vocabulary // 20)) for _ in range(count)],
            "size": np.where(np.arange(count) % 9 == 1, np.nan, rng.normal(size=count)),
        }
    )
    y = (table.colour == "red") * table["size"].fillna(0) + table.text.str.count("waaa") / 3
    return table, y


@pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
@pytest.mark.parametrize("vocabulary", [40, 400, 1600], ids=["dense", "sparse", "wide"])
@pytest.mark.parametrize("estimator", [SVR(kernel=EVERY_KIND), wm.LinearSVR()], ids=class_name)
def test_a_category_or_a_text_is_one_player(estimator, vocabulary):
    table, y = reviews(60, vocabulary)
    model = TableModel(estimator, text=["text"], drop=["id"]).fit(table, y)
    assert sparse.issparse(model.transform(table)) == (vocabulary > 40)
    found = assert_exact(model, table[:2], table[2:4])
    assert found.feature_names == list(table)
    assert not found.values[:, 0].any()
    # Columns are matched by name, and one that the model does not read may be absent.
    again = explain(model, table[:2][["size", "text", "colour"]], table[2:4])
    assert_array_equal(again.values, found.values)
    assert again.data[0, 1:].tolist() == table.iloc[0, 1:].tolist()


@pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
@pytest.mark.parametrize(("classes", "vocabulary"), [(0, 400), (2, 40), (3, 20)])
def test_the_automatic_estimators(classes, vocabulary):
    """A number's value, its rank and its indicator of a gap are one player."""
    table, y = reviews(60, vocabulary)
    kind = wm.AutoKernelClassifier if classes else wm.AutoKernelRegressor
    y = pd.qcut(y.rank(method="first"), classes, labels=False) if classes else y
    model = kind(text=["text"], drop=["id"], cv=2).fit(table, y)
    assert assert_exact(model, table[:2], table[2:4]).feature_names == list(table)
    found = explain(model, table[:2])
    assert_allclose(found.base_values + found.values.sum(1), outputs(model, table[:2]), 0, 1e-7)


def test_wide_sparse_rows():
    X, y = word_counts(40, 5000, per_row=4)
    model = SVC(gamma=1).fit(X, y)
    used = np.union1d(X[[0]].indices, X[[1]].indices)

    def output(cells):
        rows = np.zeros((len(cells), X.shape[1]))
        rows[:, used] = cells
        return model.decision_function(rows)

    expected = np.zeros(X.shape[1])
    expected[used] = enumerated(output, dense(X[[0]])[0, used], dense(X[[1]])[:, used])
    assert_allclose(explain(model, X[:10], X[[1]]).values[0], expected, 0, 1e-8)
    found = explain(model, X[:10])
    assert_allclose(
        found.base_values + found.values.sum(1), model.decision_function(X[:10]), 0, 1e-7
    )


def test_a_pipeline_in_a_search_keeps_its_names_and_cells():
    X, y = dataset("SVC", 40)
    table = pd.DataFrame(100 * X, columns=list("abcd"))
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 2]}, cv=2)
    found = assert_exact(search.fit(table, y), table[:2], table[2:4])
    assert found.feature_names == list("abcd")
    assert_array_equal(found.data, table[:2])


@pytest.mark.parametrize("width", [3, 4, 5])
def test_a_model_from_libsvms_file_takes_any_width(tmp_path, width):
    X, y = dataset("SVC", 30)
    save_libsvm_model(SVC().fit(X, y), tmp_path / "model")
    model, rows = load_libsvm_model(tmp_path / "model"), np.hstack([X, X])[:4, :width]
    found = explain(model, rows[:2], rows[2:])
    expected = [enumerated(model.decision_function, row, rows[2:]) for row in rows[:2]]
    assert_allclose(found.values[:, :width], expected, 0, 1e-7)


def test_the_usual_background_is_in_the_model_and_other_rows_and_threads_change_nothing():
    X, y = dataset("SVC", 200)
    model = SVC(n_jobs=2).fit(X[:50], y[:50])
    found = explain(pickle.loads(pickle.dumps(model)), X)
    assert_array_equal(found.values, explain(model, X, model.support_vectors_).values)
    assert_array_equal(found.values, explain(model.set_params(n_jobs=1), X).values)
    assert_allclose(explain(model, X[150:151]).values, found.values[150:151], 0, 1e-12)
    # A background of more rows than are taken at a time.
    halves = [explain(model, X[:1], half).values for half in (X[:100], X[100:])]
    assert_allclose(explain(model, X[:1], X).values, np.mean(halves, axis=0), 0, 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_model_keeps_the_mean_row_and_no_other(tmp_path, form):
    X = signed_rows(50)
    wm.save(LinearSVC().fit(form(X), X[:, 0] > 0), tmp_path / "model")
    model = wm.load(tmp_path / "model")
    assert_allclose(explain(model, X[:3]).values, model.coef_ * (X[:3] - X.mean(axis=0)), 0, 1e-12)
    content = (tmp_path / "model").read_bytes()
    assert not any(cell.tobytes() in content for cell in X[X != 0])

    made = LinearSVC()
    made.coef_, made.intercept_, made.classes_ = model.coef_, model.intercept_, model.classes_
    assert_exact(made, X[1:3], X[3:5])
    with pytest.raises(ValueError, match="pass a background"):
        explain(made, X)


@pytest.mark.parametrize(
    "kernel",
    ["cosine", "tanimoto", RBF() * Linear(), RBF() + Laplacian() * Matern(), lambda X, Z: X @ Z.T],
    ids=class_name,
)
def test_a_kernel_without_a_formula_is_refused(kernel):
    X, y = dataset("SVC", 20)
    with pytest.raises(ValueError, match="no formula for the Shapley values of the kernel"):
        explain(SVC(kernel=kernel).fit(X, y), X)


def test_bad_input():
    X, y = dataset("SVC", 20)
    model = SVC().fit(X, y)
    for arguments, error, message in [
        ((SVC(), X), NotFittedError, "not fitted"),
        ((svm.SVC().fit(X, y), X), TypeError, "widemargin's own"),
        ((SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T), ValueError, "precomputed"),
        ((SVC(kernel="spectrum").fit(["aaaa", "cccc"], [0, 1]), ["aaa"]), ValueError, "spectrum"),
        ((model, X[:, :3]), ValueError, "3 features"),
        ((model, X, X[:, :3]), ValueError, "3 features"),
        ((model, X, X[:0]), ValueError, "0 sample"),
        ((model, X * np.nan), ValueError, "NaN"),
        ((model, None, X), ValueError, "needs X"),
    ]:
        with pytest.raises(error, match=message):
            explain(*arguments)


def test_what_shap_is_given(monkeypatch):
    table = pd.read_csv(PENGUINS)[::8]
    X = table[["island", "body_mass_g"]]
    found = explain(TableModel().fit(X, table.species), X)
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        found.to_shap()
    monkeypatch.setitem(sys.modules, "shap", SimpleNamespace(Explanation=lambda *a, **k: (*a, k)))
    values, bases, others = found.to_shap()
    assert (values.shape, bases.shape) == ((len(X), 2, 3), (len(X), 3))
    assert others["output_names"][0] == "Adelie vs Chinstrap"
    assert_array_equal(others["display_data"], X)
    assert_array_equal(others["data"], np.c_[pd.factorize(X.island, sort=True)[0], X.body_mass_g])
