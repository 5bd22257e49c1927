"""Every layout, kernel and precision of the native tiles against plain float64 formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, dataset, dense, gram, make, outputs, word_counts
from scipy import sparse

from widemargin import SVC, SVR, _native
from widemargin._engines.layout import lay_out
from widemargin._engines.sums import KernelSums
from widemargin._kernels.plan import Leaf
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid

CLASSES = {"linear": Linear, "poly": Polynomial, "rbf": RBF, "sigmoid": Sigmoid}


def rows_of(kind, count):
    rng = np.random.default_rng(count)
    if kind == "wide":
        return word_counts(count, 5000, seed=count)[0]
    X = rng.normal(size=(count, 300 if kind == "many columns" else 11))
    if kind == "mostly zero":
        X[:, 2:] *= rng.random((count, 9)) < 0.15
        X[:, 0] += 3
    if kind == "partly one-hot":
        X = np.hstack([np.eye(20)[rng.integers(20, size=count)], rng.normal(size=(count, 44))])
    if kind == "far apart":
        X[:, 0] += 1e7 * rng.integers(3, size=count)
    return X / np.sqrt(X.shape[1] / 10)


@pytest.mark.parametrize(
    ("kind", "has_head", "shifts"),
    [("dense", False, 11), ("mostly zero", True, 2), ("wide", True, None), ("far apart", False, 0)],
)
def test_layout_follows_the_data(kind, has_head, shifts):
    core = _native.core()
    X = rows_of(kind, 200)
    layout, _ = lay_out(core, core.ThreadPool(1), X, np.arange(200), Leaf("gaussian"), far=1e5)
    assert (layout.head is not None) == has_head
    assert len(layout.shifts) == shifts if shifts is not None else len(layout.head) < 500


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", ["dense", "many columns", "partly one-hot", "mostly zero", "wide"])
def test_sums_and_their_error_bounds(kind, kernel, columns, instruction_set):
    Z, X = rows_of(kind, 1301), rows_of(kind, 77)
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(1301, columns)) * (rng.random((1301, columns)) < 0.97)
    settings = KERNELS[kernel]
    parameters = {key: value for key, value in settings.items() if key != "kernel"}
    expansion = KernelSums(CLASSES[kernel](**parameters), Z, sparse.csr_array(weights))
    K = gram(X, Z, **settings)
    truth, size = (K @ weights).T, (np.abs(K) @ np.abs(weights)).T

    exact, _ = expansion(X, threads=2)
    assert (np.abs(exact - truth) <= 1e-14 * size).all()
    rough, bound = expansion(X, threads=2, single=True)
    assert (np.abs(rough - truth) <= bound).all()
    assert np.abs(rough - truth).max() > 0
    assert np.median(bound / size) < 0.01


@pytest.mark.parametrize("gamma", [1e-4, 1, 30, 1e3, 1e4])
def test_float32_bound_holds_where_errors_all_lean_one_way(gamma, instruction_set):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(6, 5)) * [1, 1, 1, 0.01, 2]
    Z = centres.repeat(200, axis=0)
    X = np.vstack([centres + rng.normal(size=(6, 5)) * scale for scale in np.logspace(-5, 2, 30)])
    expansion = KernelSums(RBF(gamma), Z, sparse.csr_array(np.full((1200, 1), 0.7)))
    rough, bound = expansion(X, threads=1, single=True)
    assert (np.abs(rough[0] - 0.7 * gram(X, Z, gamma=gamma).sum(axis=1)) <= bound[0]).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_gaussian_is_exact_on_clusters_that_lie_far_apart(convert, instruction_set):
    X = rows_of("far apart", 150)
    model = SVR(gamma=0.3).fit(convert(X), X[:, 1])
    expected = gram(X, model.support_vectors_, gamma=0.3) @ dense(model.dual_coef_)[0]
    assert_allclose(model.predict(convert(X)), expected + model.intercept_, atol=1e-12)


@pytest.mark.parametrize("degree", [0, 1, 2, 4, 7])
def test_polynomial_degrees(degree, instruction_set):
    X = rows_of("dense", 40)
    expansion = KernelSums(Polynomial(degree, -0.3, 0.1), X, sparse.eye_array(40, format="csr"))
    assert_allclose(expansion(X, 1)[0], gram(X, X, "poly", 0.1, degree, -0.3), atol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 12), ("SVR", 1)])
def test_a_row_gets_the_same_value_alone_as_among_others(name, classes, kernel, instruction_set):
    X, y = dataset(name, 700, 9, classes=classes)
    model = make(name, **KERNELS[kernel]).fit(X, y)
    together = outputs(model, X)
    for row in (0, 63, 64, 699):
        assert_array_equal(outputs(model, X[[row]])[0], together[row])
    assert_allclose(outputs(model, sparse.csr_array(X)), together, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_predict_agrees_with_float64_even_on_the_boundary(classes, instruction_set):
    X, y = dataset("SVC", 2000, classes=classes)
    model = SVC(C=100, decision_function_shape="ovo").fit(X, y)
    first = lambda Z: model.decision_function(Z).reshape(len(Z), -1)[:, 0] > 0  # noqa: E731
    inside, outside = X[y < 2][first(X[y < 2])][:300], X[y < 2][~first(X[y < 2])][:300]
    for _ in range(30):
        middle = (inside + outside) / 2
        side = first(middle)[:, None]
        inside, outside = np.where(side, middle, inside), np.where(side, outside, middle)
    Z = np.vstack([inside, outside, [[1e30] * 4, [-1e200] * 4]])
    alone = [model.predict(row[None])[0] for row in Z]
    assert (np.array(alone[:300]) != alone[300:600]).mean() > 0.5
    assert_array_equal(model.predict(Z), alone)


def test_forcing_an_instruction_set(instruction_set):
    assert (
        _native.core().vector_bytes == {"baseline": 16, "avx2": 32, "avx512": 64}[instruction_set]
    )


def test_forcing_an_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("WIDEMARGIN_ISA", "mmx")
    with pytest.raises(ValueError, match=r"WIDEMARGIN_ISA is 'mmx'.*(baseline|avx)"):
        SVC().fit(*dataset("SVC"))


def test_each_gaussian_value_is_within_a_few_roundings(instruction_set):
    """With the vector at zero, and gamma at log 2, a row's value is 2 to minus its square."""
    X = np.arange(2**11 + 100)[:, None] / 2**8
    sums = KernelSums(RBF(np.log(2)), np.zeros((1, 1)), sparse.csr_array([[1.0]]))
    truth = np.exp2(-np.square(X[:, 0]))
    for single, unit in ((False, 2.0**-53), (True, 2.0**-24)):
        values = sums(X, threads=1, single=single)[0][0]
        assert values[0] == 1
        assert (np.abs(values / truth - 1) <= 6 * unit + 2.0**-52 * np.square(X[:, 0])).all()


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_far_vectors_are_skipped_within_the_error(convert, outputs, instruction_set):
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(5000, 3)), rng.normal(size=(600, 3))
    Z[:, 2] += 30 * rng.integers(12, size=5000)
    X[:, 2] = np.linspace(-20, 350, 600)
    X[0] = 1e30
    weights = rng.normal(size=(5000, outputs))
    sums = KernelSums(RBF(0.5), convert(Z), sparse.csr_array(weights))
    K = gram(X, Z, gamma=0.5)
    truth, size = (K @ weights).T, (K @ np.abs(weights)).T

    exact, _ = sums(convert(X), threads=2)
    assert (np.abs(exact - truth) <= 1e-10 * size + 2.0**-64 * np.abs(weights).sum()).all()
    assert ((exact == 0) & (size > 0)).any()
    for row in (1, 33, 300, 599):
        assert_array_equal(sums(convert(X[[row]]), threads=1)[0][:, 0], exact[:, row])
    rough, bound = sums(convert(X), threads=2, single=True)
    assert (np.abs(rough - truth) <= bound).all()
