"""Wide, precomputed, many-class and tiny work each take a way of their own to the same answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVR, NuSVC, certify


def blobs(rows, columns, classes, apart=1.0, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(rows) % classes
    return apart * rng.normal(size=(classes, columns))[y] + rng.normal(size=(rows, columns)), y


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize(("rows", "columns"), [(7, 193), (70, 1100), (341, 530), (650, 257)])
def test_wide_rows_give_libsvms_model(rows, columns, kernel, instruction_set):
    X, y = blobs(rows, columns, 2, apart=0.05)
    X += 0.5
    ours, three = (SVC(kernel=kernel, tol=1e-7, n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    K = {"rbf": rbf_kernel(X, gamma=ours._gamma), "poly": (ours._gamma * X @ X.T) ** 3}
    K = K.get(kernel, X @ X.T)
    theirs = svm.SVC(kernel="precomputed", tol=1e-7).fit(K, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(K), atol=1e-3)
    assert_array_equal(ours.dual_coef_, three.dual_coef_)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [SVC(), SVC(C=300), NuSVC(nu=0.3), SVR()], ids=repr)
@pytest.mark.parametrize("skew", [0, 1e-16, 2e-5])
@pytest.mark.parametrize("cache_size", [1, 200])
def test_a_precomputed_matrix_is_certified_as_it_was_given(estimator, skew, cache_size):
    X, y = blobs(700, 5, 2, apart=0.3)
    K = rbf_kernel(X) + skew * np.tri(len(X), k=-1)
    settings = {"kernel": "precomputed", "cache_size": cache_size}
    model = estimator.set_params(**settings, n_jobs=1).fit(K, y)
    assert certify(model, K, y).status == model.certificate_.status == "optimal"
    alone = model.dual_coef_
    assert_array_equal(model.set_params(n_jobs=3).fit(K, y).dual_coef_, alone)


@pytest.mark.parametrize("factor", [1e-60, 1e-9, 1e9, 1e60])
def test_the_scale_of_a_precomputed_matrix_trades_with_C(factor):
    X, y = blobs(600, 5, 2, apart=0.3)
    K = rbf_kernel(X)
    plain = SVC(kernel="precomputed", C=30).fit(K, y).decision_function(K)
    scaled = SVC(kernel="precomputed", C=30 / factor).fit(K * factor, y)
    assert scaled.certificate_.convex
    assert_allclose(scaled.decision_function(K * factor), plain, atol=0.02)


@pytest.mark.parametrize("place", [(0, 1), (399, 0), (191, 192), (398, 397), (7, 390)])
def test_one_cell_out_of_symmetry_or_not_finite_is_found(place, instruction_set):
    X, y = blobs(400, 3, 2)
    K = rbf_kernel(X)
    K[place] += 0.01
    with pytest.raises(ValueError, match=rf"not symmetric: X\[{min(place)}, {max(place)}\]"):
        SVC(kernel="precomputed").fit(K, y)
    K[place] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        SVC(kernel="precomputed").fit(K, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("on_a_grid", [False, True])
def test_among_many_classes_the_prediction_is_the_vote_of_all_pairs(kernel, on_a_grid):
    """Rows on a grid lie exactly on boundaries, and tie."""
    X, y = blobs(240, 3, 40)
    new = np.random.default_rng(1).normal(size=(300, 3))
    X, new = (np.round(X), np.round(2 * new) / 2) if on_a_grid else (X, new)
    X, new = (rbf_kernel(X), rbf_kernel(new, X)) if kernel == "precomputed" else (X, new)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    first, second = np.triu_indices(40, 1)
    winners = np.where(model.decision_function(new) > 0, first, second)
    expected = [np.bincount(votes).argmax() for votes in winners]
    assert_array_equal(model.predict(new), expected)
    assert [model.predict(row[None])[0] for row in new[:20]] == expected[:20]
    assert certify(model, X, y).status == "optimal"


def test_small_pairs_that_need_more_than_one_round_are_finished():
    X, y = blobs(450, 2, 3, apart=0.2)
    X[y == 2] += 50
    model = SVC(kernel="poly", C=1e6, gamma=1e-3, coef0=1).fit(X, y)
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize("dtype", [np.float32, np.int16, bool, ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_any_array_of_numbers_gives_the_model_of_its_float64_copy(dtype, order):
    X, y = blobs(60, 20, 2)
    X = np.round(X).astype(dtype, order=order)
    plain = np.ascontiguousarray(X, np.float64)
    model = SVC().fit(X, np.array(["no", "yes"])[y])
    assert model._gamma == pytest.approx(1 / (20 * plain.var()), rel=1e-13)
    assert_array_equal(model.decision_function(X), SVC().fit(plain, y).decision_function(plain))


def test_copies_are_known_whatever_the_sign_or_storage_of_their_zeros():
    X, y = blobs(80, 3, 2)
    X[:, 0] = 0
    twice = np.vstack([X, X * [-1, 1, 1]])
    stored = sparse.csr_array(twice + np.arange(160)[:, None] // 80 * [99, 0, 0])
    stored.data[stored.data == 99] = 0
    model = SVC(probability=True, random_state=0, gamma=1)
    expected = model.fit(X, y, np.full(80, 2)).probA_
    assert_allclose(model.fit(twice, np.tile(y, 2)).probA_, expected, rtol=0.02)
    assert_allclose(model.fit(stored, np.tile(y, 2)).probA_, expected, rtol=0.02)
