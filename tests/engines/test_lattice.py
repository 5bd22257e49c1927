"""Integer tiles against plain float64 formulas, and the choice of a lattice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dense, gram
from scipy import sparse

from widemargin import SVC, SVR, _native, certify
from widemargin._engines.lattice import find_lattice
from widemargin._engines.sums import KernelSums
from widemargin._kernels.plan import Leaf
from widemargin.kernels import RBF, Polynomial, Sigmoid

pytestmark = pytest.mark.skipif(not _native.core().has_lattice_tiles, reason="needs AVX-512 VNNI")


def pixels(rng, count):
    is_lit = rng.random((count, 34)) < np.linspace(0, 0.9, 34)
    return rng.integers(256, size=(count, 203)) * is_lit.repeat(6, axis=1)[:, :203] / 255


def indicators(rng, count):
    """From rows with no ones to rows with the most that bits allow."""
    ones = np.minimum(rng.geometric(0.08, size=(count, 1)) - 1, 127)
    ones[[1, 2]] = 127
    ranks = rng.random((count, 270)).argsort(axis=1)
    ranks[2] = 269 - ranks[1]
    return (ranks < ones) * 1.0


KINDS = {
    "one-hot": ("bits", lambda rng, n: np.eye(9)[rng.integers(9, size=(n, 7))].reshape(n, -1)),
    "indicators": ("bits", indicators),
    "signs": ("bits", lambda rng, n: rng.choice([-1.0, 1.0], size=(n, 65))),
    "many ones": ("bytes", lambda rng, n: rng.integers(2, size=(n, 301)) * 1.0),
    "pixels": ("bytes", pixels),
    "centred pixels": ("bytes", lambda rng, n: pixels(rng, n) * 2 - 1),
    "float32 pixels": ("bytes", lambda rng, n: pixels(rng, n).astype(np.float32).astype(float)),
    "decimals": ("shorts", lambda rng, n: rng.integers(-1000, 1001, size=(n, 99)) / 1000),
}


def rows_of(kind, count):
    return KINDS[kind][1](np.random.default_rng(count), count)


def lattice_of(X, kind="gaussian", *, exact=False):
    core = _native.core()
    given = core, core.ThreadPool(1), [Leaf(kind, 0.02)], X, np.arange(X.shape[0]), 1e5
    found = find_lattice(*given, others=10**6, exact=exact)
    return found and found[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_narrowest_cells_are_chosen(kind):
    X = rows_of(kind, 200)
    assert lattice_of(X).cells == KINDS[kind][0]
    assert (lattice_of(X, exact=True) is None) == (kind == "float32 pixels")


def test_rows_outside_the_sample_count():
    X = np.rint(rows_of("pixels", 200) * 255) / 256
    X[1, 0] = 300 / 256
    assert lattice_of(X).cells == "shorts"
    X[1, 0] = 1 / 256 + 1e-12
    assert lattice_of(X) is None


def test_no_lattice_where_products_would_overflow_or_cancel():
    X = rows_of("decimals", 200)
    assert lattice_of(X * 1000 + np.arange(99) * 300) is None
    X[1] = 32
    assert lattice_of(X, "polynomial") is None


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        (RBF(0.02), {"gamma": 0.02}),
        (RBF(0.3), {"gamma": 0.3}),
        (Polynomial(3, 1, 0.01), {"kernel": "poly", "gamma": 0.01, "degree": 3, "coef0": 1}),
        (Sigmoid(gamma=0.01, coef0=-1), {"kernel": "sigmoid", "gamma": 0.01, "coef0": -1}),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_sums_and_their_error_bounds(kind, kernel, settings, outputs):
    Z, X = rows_of(kind, 331), rows_of(kind, 139)
    X[:4] = Z[:4]
    X[5] += 1e-9
    X[6, 3], X[7] = -3, 1
    weights = np.random.default_rng(0).normal(size=(331, outputs))
    sums = KernelSums(kernel, Z, sparse.csr_array(weights))
    K = gram(X, Z, **settings)
    truth, size = (K @ weights).T, (np.abs(K) @ np.abs(weights)).T

    exact, _ = sums(X, threads=2)
    largest_argument = settings["gamma"] * np.square(X - Z.min()).sum(axis=1).max()
    assert (np.abs(exact - truth) <= 2e-15 * (5 + largest_argument) * size).all()
    for row in (0, 5, 6, 138):
        assert_array_equal(sums(X[[row]], threads=1)[0][:, 0], exact[:, row])
    assert (np.abs(sums(sparse.csr_array(X), threads=1)[0] - exact) <= 1e-13 * size).all()
    rough, bound = sums(X, threads=2, single=True)
    assert (np.abs(rough - truth) <= bound).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["indicators", "pixels", "float32 pixels", "decimals"])
def test_fits_are_optimal_and_the_same_on_any_threads(kind, convert):
    X = rows_of(kind, 2100)
    score = X @ np.random.default_rng(0).normal(size=X.shape[1])
    y = np.digitize(score, np.quantile(score, [0.3, 0.6]))
    X = convert(X)
    one, two = (SVC(C=3, gamma=0.02, n_jobs=threads).fit(X, y) for threads in (1, 2))
    assert certify(two, X, y).status == "optimal"
    assert_array_equal(dense(one.dual_coef_), dense(two.dual_coef_))


def test_a_row_without_weight_may_be_off_the_lattice():
    X = rows_of("indicators", 600)
    y, weights = X[:, :40].sum(axis=1), np.arange(600) != 7
    on_lattice = SVR(gamma=0.05).fit(X, y, sample_weight=weights)
    X[7] = np.pi
    model = SVR(gamma=0.05).fit(X, y, sample_weight=weights)
    assert_array_equal(model.dual_coef_, on_lattice.dual_coef_)
    expected = gram(X, model.support_vectors_, gamma=0.05) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(X), expected, atol=1e-12)
