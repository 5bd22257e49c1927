"""C = inf: the exact solution, a proof that there is none, or an error that says why not."""

import pickle
import warnings

import clarabel
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import class_name, dataset, dense, gram
from scipy import sparse
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError, certify
from widemargin.kernels import RBF, BSpline, Laplacian, Linear, Polynomial, Spectrum, Tanimoto

XOR = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([1, 1, -1, -1])


def separable(rows, columns=3, gap=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X, normal = rng.normal(size=(rows, columns)), rng.normal(size=columns)
    distance = X @ normal / np.linalg.norm(normal) - 0.3
    return X[np.abs(distance) > gap], np.sign(distance[np.abs(distance) > gap])


def least_norm(constraints, bounds):
    """Clarabel's (w, b) of least |w| with constraints @ (w, b) <= bounds."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    size = constraints.shape[1]
    P = sparse.diags(np.r_[np.ones(size - 1), 0], format="csc")
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    A = sparse.csc_matrix(constraints)
    return np.array(clarabel.DefaultSolver(P, np.zeros(size), A, bounds, cones, settings).solve().x)


@pytest.mark.parametrize("rows", [40, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_hard_margin_is_clarabels(seed, rows, instruction_set):
    X, y = separable(rows, 2 + 3 * seed, seed=seed)
    model = SVC(C=np.inf, kernel="linear").fit(X, y)
    expected = least_norm(-y[:, None] * np.c_[X, np.ones(len(X))], -np.ones(len(X)))
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, rtol=1e-4, atol=1e-4)
    assert (y * model.decision_function(X)).min() >= 1 - 1e-6
    half_square = (model.coef_**2).sum() / 2
    for certificate in (model.certificate_, certify(model, X, y)):
        assert certificate.status == "optimal"
        assert_allclose([certificate.primal, certificate.dual], half_square, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_hard_tube_is_clarabels(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 3))
    y = X @ [1, -2, 0.5] + rng.uniform(-0.2, 0.2, 400)
    model = SVR(C=np.inf, kernel="linear", epsilon=0.25).fit(X, y)
    A = np.c_[X, np.ones(400)]
    expected = least_norm(np.vstack([A, -A]), np.r_[y + 0.25, 0.25 - y])
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, atol=1e-5)
    assert np.abs(model.predict(X) - y).max() <= 0.25 + 1e-6


@pytest.mark.parametrize(
    "kernel", [RBF(2), Laplacian(), BSpline(), Tanimoto(), gram], ids=class_name
)
def test_rich_kernels_meet_every_constraint_on_overlapping_classes(kernel):
    X, y = dataset("SVC", 600)
    model = SVC(C=np.inf, kernel=kernel).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1 - 1e-6
    tube = SVR(C=np.inf, kernel=kernel).fit(X[:200], X[:200, 0] + y[:200])
    assert np.abs(tube.predict(X[:200]) - X[:200, 0] - y[:200]).max() <= 0.1 + 1e-6


def test_a_thin_margin_is_not_imitated_by_a_large_c():
    X = np.array([[-1, 0], [-2e-3, 1], [2e-3, 1], [1, 0]])
    model = SVC(C=np.inf, kernel="linear").fit(X, [0, 0, 1, 1])
    assert_allclose(model.coef_, [[500, 0]], atol=1e-5)


def proof_of(model, X, y):
    with pytest.raises(NotSeparableError) as caught:
        model.fit(X, y)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ValueError)
    assert (error.weights >= 0).all()
    assert_allclose(error.weights.sum(axis=1), 1)
    if error.classes:
        for line, label in zip(error.weights, error.classes, strict=True):
            assert (np.asarray(y)[line > 0] == label).all()
    return error


def test_xor():
    error = proof_of(SVC(C=np.inf, kernel="linear"), *XOR)
    assert_allclose(error.weights, [[0, 0, 0.5, 0.5], [0.5, 0.5, 0, 0]])
    assert "classes -1 and 1 are not separable" in str(error)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "columns"), [(40, 2), (400, 30), (20_000, 8)])
def test_overlapping_classes_come_with_a_proof(rows, columns, convert):
    X, y = dataset("SVC", rows, columns)
    y[:8] = 1 - y[:8]
    X = X * np.logspace(0, 2, columns)
    first, second = proof_of(SVC(C=np.inf, kernel="linear"), convert(X), y).weights
    assert_allclose(first @ X, second @ X, atol=1e-9)


def test_a_proof_that_needs_more_rows_than_a_block_holds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 80)), rng.integers(2, size=1500)
    model = SVC(C=np.inf, kernel="linear", cache_size=0.01, max_iter=10**6)
    first, second = proof_of(model, X, y).weights
    assert_allclose(first @ X, second @ X, atol=1e-11)


@pytest.mark.parametrize("form", ["object", "sum", "callable", "precomputed"])
def test_proofs_in_a_feature_space(form):
    X, y = dataset("SVC", 300, 2)
    kernel = Polynomial(2)
    forms = {"object": kernel, "sum": kernel + Linear(), "callable": kernel.__call__}
    model = SVC(C=np.inf, kernel=forms.get(form, "precomputed"))
    first, second = proof_of(model, X if form in forms else kernel(X), y).weights
    assert_allclose((first - second) @ kernel.feature_map(X), 0, atol=1e-7)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_conflicting_copies_defeat_even_the_gaussian(convert):
    X, y = dataset("SVC", 5000, classes=3)
    X[4000], y[[7, 4000]] = X[7], [2, 1]
    error = proof_of(SVC(C=np.inf), convert(X), np.array(list("abc"))[y])
    assert error.classes == ("b", "c")
    assert error.weights.argmax(axis=1).tolist() == [4000, 7]


def test_strings_with_equal_spectra():
    error = proof_of(SVC(C=np.inf, kernel=Spectrum(1)), ["ab", "cc", "ba", "d"], [0, 0, 1, 1])
    assert_allclose(error.weights, [[1, 0, 0, 0], [0, 0, 1, 0]], atol=1e-9)


def test_the_pair_that_overlaps_is_named():
    X = np.array([[0.0], [1], [10], [12], [11], [13]])
    assert proof_of(SVC(C=np.inf, kernel="linear"), X, [0, 0, 1, 1, 2, 2]).classes == (1, 2)


def test_a_tube_that_is_too_narrow():
    X, y = dataset("SVR", 500)
    error = proof_of(SVR(C=np.inf, kernel="linear", epsilon=0.3), X, y)
    low, high = error.weights
    assert_allclose(low @ X, high @ X, atol=1e-10)
    assert (high - low) @ y > 0.6


@pytest.mark.parametrize("seed", range(60))
def test_the_verdict_is_linear_programmings(seed):
    rng = np.random.default_rng(seed)
    columns = int(rng.integers(1, 8))
    X = rng.normal(size=(2 * columns + 2, columns))
    X = X.round() if seed % 2 else X
    y = rng.permutation(len(X)) % 2 * 2 - 1
    A = -y[:, None] * np.c_[X, np.ones(len(X))]
    feasible = linprog(np.zeros(columns + 1), A, -np.ones(len(X)), bounds=(None, None)).success
    model = SVC(C=np.inf, kernel="linear")
    if feasible:
        assert (y * model.fit(X, y).decision_function(X)).min() >= 1 - 1e-6
    else:
        first, second = proof_of(model, X, y).weights
        assert_allclose(first @ dense(X), second @ dense(X), atol=1e-11)


@pytest.mark.parametrize(
    ("kernel", "X"),
    [(Linear(), [[0, 0], [1, 0], [0.5, 1e-10], [0.5, 1]]), (RBF(1e-9), [[0], [2], [1], [3]])],
)
def test_what_is_separable_beyond_float64_is_refused_but_not_refuted(kernel, X):
    with pytest.raises(ValueError, match=r"too thin.*finite C") as caught:
        SVC(C=np.inf, kernel=kernel).fit(X, [0, 0, 1, 1])
    assert not isinstance(caught.value, NotSeparableError)


@pytest.mark.parametrize(
    ("model", "classes", "cause"),
    [
        (SVC(), 2, "too thin"),
        (SVC(probability=True), 3, "too thin for float64 for 3 of 3 class pairs"),
        (SVR(), 2, "too thin"),
        (SVC(kernel="sigmoid", gamma=5), 2, "not positive semidefinite"),
        (SVC(gamma=1e4, max_iter=20), 2, "stopped at max_iter=20"),
        (SVR(gamma=1e4, max_time=1e-9), 2, "stopped at max_time"),
    ],
)
def test_a_fit_that_breaks_its_constraints_raises_and_keeps_the_earlier_model(
    model, classes, cause
):
    rng = np.random.default_rng(0)
    rows = 1500 if "max_time" in cause else 200
    X, y = rng.uniform(size=(rows, 1)), rng.integers(classes, size=rows)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=f"C=inf allows no errors.*{cause}"):
        model.set_params(C=np.inf).fit(X, y)
    assert (model.predict(X) == before).all()


def test_a_limit_that_is_not_reached_does_no_harm():
    X, y = separable(200)
    model = SVC(C=np.inf, kernel="linear", max_iter=10**6, max_time=600).fit(X, y)
    assert (y * model.decision_function(X)).min() >= 1 - 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [Linear(), Linear().__call__], ids=class_name)
@pytest.mark.parametrize(("rows", "columns"), [(10, 1), (50, 2), (200, 3), (700, 3)])
def test_the_tubes_verdict_is_linear_programmings(rows, columns, kernel):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, columns))
        y = X[:, 0] + (rng.normal(size=rows) if seed % 2 else rng.choice([-0.5, 0.5], rows))
        A, ones = np.c_[X, np.ones(rows)], np.ones((rows, 1))
        cost = np.r_[np.zeros(columns + 1), 1]
        least = linprog(
            cost, np.block([[A, -ones], [-A, -ones]]), np.r_[y, -y], bounds=(None, None)
        ).fun
        for share in (0.1, 0.999):
            low, high = proof_of(SVR(C=np.inf, kernel=kernel, epsilon=share * least), X, y).weights
            assert (high - low) @ y > 2 * share * least
            assert_allclose(low @ X, high @ X, atol=1e-7)
        model = SVR(C=np.inf, kernel=kernel, epsilon=1.001 * least).fit(X, y)
        assert np.abs(model.predict(X) - y).max() <= 1.001 * least + 1e-6
