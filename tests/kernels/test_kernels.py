"""Kernels as values: their formulas, algebra and parameters, and Mercer's condition."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import PAIRWISE, class_name, dense, pairwise_matrix, signed_rows, spline
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel

from widemargin._engines.sums import KernelSums
from widemargin.kernels import (
    RBF,
    BSpline,
    Constant,
    FeatureMap,
    Kernel,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
    Spectrum,
    check_mercer,
)


@pytest.mark.parametrize("second", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("first", [np.asarray, sparse.coo_matrix])
@pytest.mark.parametrize(("kernel", "formula"), PAIRWISE, ids=class_name)
def test_formula(kernel, formula, first, second):
    X, Z = signed_rows(12, seed=0), signed_rows(9, seed=1)
    assert_allclose(kernel(first(X), second(Z)), pairwise_matrix(formula, X, Z), atol=1e-11)


def test_laplacian_is_euclidean_unless_told_otherwise():
    points = [[0, 0], [3, 4]]
    assert Laplacian()(points)[0, 1] == pytest.approx(0.00674, abs=5e-6)
    assert Laplacian(norm=1)(points)[0, 1] == pytest.approx(0.00091, abs=5e-6)
    X = signed_rows(10)
    assert_allclose(Laplacian(0.3, norm=1)(X), laplacian_kernel(X, gamma=0.3))


def test_spline_does_not_shrink_with_the_dimension():
    assert_allclose(BSpline()(np.zeros((1, 500))), 1)
    assert_allclose(BSpline(width=2)([[0.0]], [[2], [4], [9]]), [[0.25, 0, 0]], atol=1e-15)


def test_spectrum_counts_overlapping_substrings():
    texts = ["aaaa", "abab", "ba", "", "añaña"]
    counts = [Counter(text[i : i + 2] for i in range(len(text) - 1)) for text in texts]
    expected = [[sum(a[u] * b[u] for u in a) for b in counts] for a in counts]
    assert expected[0][0] == 9
    assert_allclose(Spectrum(2)(texts), expected)
    assert_allclose(Spectrum(2)(np.array(texts)[:, None], texts[:2]), np.array(expected)[:, :2])


@pytest.mark.parametrize(
    "kernel", [Polynomial(3, 2, 0.5), Polynomial(4, 0), Polynomial(1), Polynomial(0)]
)
def test_polynomial_feature_map(kernel):
    X, Z = signed_rows(6), signed_rows(5, seed=1)
    assert_allclose(kernel.feature_map(X) @ kernel.feature_map(Z).T, kernel(X, Z), atol=1e-10)


def test_the_textbooks_quadratic_map():
    assert_allclose(Polynomial(2, 0).feature_map([[2, 3]]), [[4, 6 * math.sqrt(2), 9]])
    with pytest.raises(ValueError, match="too many"):
        Polynomial(5).feature_map(np.ones((10, 300)))
    with pytest.raises(ValueError, match="coef0"):
        Polynomial(2, -1).feature_map([[1.0]])


def test_parts_nest_as_in_scikit_learn():
    kernel = np.float64(0.5) * RBF(gamma=[1, 4]) + Laplacian() * (Linear() + 1)
    assert repr(kernel) == "0.5 * RBF(gamma=[1, 4]) + Laplacian() * (Linear() + 1.0)"
    changed = clone(kernel).set_params(k1__k2__gamma=3, k1__k1__constant_value=2)
    assert changed == 2 * RBF(3) + Laplacian() * (Linear() + 1) != kernel
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert b"_kernels" not in pickle.dumps(kernel)
    assert sum([RBF(), Linear()]) == RBF() + Linear()


@pytest.mark.parametrize("factor", [0, -1, np.inf, np.nan])
def test_multiples_must_be_positive(factor):
    with pytest.raises(ValueError, match="positive number"):
        factor * RBF()


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1), "RBF's gamma"),
        (RBF("scale"), "RBF's gamma"),
        (RBF([1, 2]), "2 values of gamma, but X has 5"),
        (Laplacian(norm=3), "norm must be 1 or 2"),
        (Linear() + BSpline(degree=2), "odd number from 1 to 15, not 2"),
        (BSpline(width=0), "width"),
        (Polynomial(degree=1.5), "degree"),
        (Constant(-1), "constant_value"),
        (Spectrum(), "one string for each row"),
        (FeatureMap(lambda X: X[0]), r"must return shape \(4, n_features\)"),
    ],
)
def test_wrong_parameters_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(signed_rows(4))


@pytest.mark.parametrize(
    "kernel", [k for k, _ in PAIRWISE if not isinstance(k, Sigmoid)], ids=class_name
)
def test_mercer_kernels_pass(kernel):
    result = check_mercer(kernel, signed_rows(150))
    assert result
    assert result.vector is None


def test_mercer_allows_for_rounding():
    X = np.random.default_rng(0).normal(size=(300, 2))
    result = check_mercer(RBF(0.1), X)
    assert result.ok
    assert -1e-12 < result.min_eigenvalue < 0
    assert check_mercer(lambda A, B: RBF(0.1)(A, B).astype(np.float32), X).ok


def radial_spline(A, B):
    return np.maximum(0, 1 - np.linalg.norm(A[:, None] - B, axis=2))


def even_spline(A, B):
    return (np.abs(A[:, None] - B) < 0.5).all(axis=2)


@pytest.mark.parametrize("kernel", [Sigmoid(), Polynomial(2, -1), radial_spline, even_spline])
def test_the_refuting_vector_refutes(kernel):
    X = np.mgrid[0:7:0.7, 0:7:0.7].reshape(2, -1).T * (0.5 if kernel is even_spline else 1)
    result = check_mercer(kernel, X)
    assert not result.ok
    assert result.symmetric
    assert result.vector @ dense(kernel(X, X)) @ result.vector < -1e-3


def test_mercer_finds_asymmetry():
    result = check_mercer(lambda A, B: RBF()(A, B) + 1e-3 * A[:, :1], signed_rows(20))
    assert (result.ok, result.symmetric) == (False, False)
    assert result.pair is not None


@pytest.mark.parametrize("degree", range(1, 16, 2))
def test_every_spline_degree_in_numpy_and_in_the_core(degree, instruction_set):
    X, kernel = np.linspace(-5, 5, 23)[:, None], BSpline(degree)
    expected = spline(X - X.T, degree) / spline(0, degree)
    assert_allclose(kernel(X), expected, atol=1e-13)
    native = KernelSums(kernel, X, sparse.eye_array(23, format="csr"))
    assert_allclose(native(X, 1)[0], expected, atol=1e-12)


def test_kernels_of_different_shapes_are_unequal():
    assert RBF(1.0) != RBF(np.array([1.0, 2.0])) == RBF([1, 2])


def test_a_kernel_whose_parameters_cannot_be_cloned_is_refused():
    class Mixture(Kernel):
        def __init__(self, *parts):
            self.parts = parts

    with pytest.raises(RuntimeError, match=r"Mixture.*\*args"):
        clone(Mixture(RBF(), Linear()))


def test_a_kernel_without_an_init_is_cloned():
    class Plain(Kernel):
        pass

    assert repr(clone(Plain())) == "Plain()"


def test_a_large_parameter_is_shortened_in_a_repr():
    class Lookup(Kernel):
        def __init__(self, table=None):
            self.table = table

    text = repr(Lookup(list(range(10_000))))
    assert text.startswith("Lookup(table=[0, 1, 2")
    assert len(text) < 300
