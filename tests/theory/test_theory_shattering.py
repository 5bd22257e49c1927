"""Shattering, against Cover's count, known figures, and an independent solver."""

import math
from itertools import product

import clarabel
import numpy as np
import pytest
from problems import gram
from scipy import sparse
from scipy.optimize import linprog

from widemargin.kernels import RBF, FeatureMap, Laplacian, Linear, Polynomial, Sigmoid, Spectrum
from widemargin.theory import count_dichotomies, shatters

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, math.sqrt(0.75)]])
SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
GRID = np.array(list(product(range(3), repeat=2)), dtype=float)
TURN = np.array([[math.cos(1), math.sin(1)], [-math.sin(1), math.cos(1)]])


def cover(points, dimensions):
    """The count for points in general position."""
    return 2 * sum(math.comb(points - 1, k) for k in range(dimensions + 1))


def constraints_of_each_labelling(X):
    for rest in product([-1, 1], repeat=len(X) - 1):
        if -1 in rest:
            yield -np.array([1, *rest])[:, None] * np.column_stack([X, np.ones(len(X))])


def widest_margins(X):
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    P = sparse.csc_matrix(np.diag([1.0] * X.shape[1] + [0]))
    for A in constraints_of_each_labelling(X):
        cone = [clarabel.NonnegativeConeT(len(X))]
        q, b = np.zeros(A.shape[1]), -np.ones(len(X))
        found = clarabel.DefaultSolver(P, q, sparse.csc_matrix(A), b, cone, settings).solve()
        yield 1 / np.linalg.norm(found.x[:-1]) if str(found.status) == "Solved" else 0


def test_lines_realise_8_of_8_on_a_triangle_and_14_of_16_on_a_square():
    assert (count_dichotomies(TRIANGLE), count_dichotomies(SQUARE)) == (8, 14)
    assert shatters(TRIANGLE) is True
    assert shatters(SQUARE) is False


@pytest.mark.parametrize("d", [1, 2, 5, 14])
def test_hyperplanes_have_vc_dimension_d_plus_1(d):
    X = np.random.default_rng(d).normal(size=(d + 2, d))
    assert shatters(X[:-1])
    assert not shatters(X)


@pytest.mark.parametrize(("n", "d"), [(1, 2), (2, 1), (16, 1), (16, 2), (14, 3), (10, 6)])
def test_general_position_gives_covers_count(n, d):
    assert count_dichotomies(np.random.default_rng(0).normal(size=(n, d))) == cover(n, d)


@pytest.mark.parametrize(("bits", "count"), [(2, 14), (3, 104), (4, 1882)])
def test_corners_of_a_cube_give_the_number_of_threshold_functions(bits, count):
    assert count_dichotomies(list(product([0, 1], repeat=bits))) == count


@pytest.mark.parametrize("seed", range(3))
def test_degenerate_points_match_linear_programming(seed):
    X = np.random.default_rng(seed).integers(0, 3, size=(7, 2 + seed % 2))
    feasible = sum(
        linprog(np.zeros(A.shape[1]), A, -np.ones(len(X)), bounds=(None, None)).success
        for A in constraints_of_each_labelling(X)
    )
    assert count_dichotomies(X) == 2 + 2 * feasible


@pytest.mark.parametrize(
    "X",
    [
        GRID,
        0.1 * GRID @ TURN + 7.3,
        GRID + 1e8,
        GRID * [1e-150, 1e150],
        sparse.csr_array(GRID),
        np.vstack([GRID, GRID[:4]]),
    ],
)
def test_a_grids_count_survives_rounding_units_and_copies(X):
    assert count_dichotomies(X) == 58


def test_collinear_points():
    line = np.linspace(0, 1, 7)[:, None] * [0.3, 0.7] + 0.1
    assert count_dichotomies(line) == count_dichotomies(line.astype(np.float32)) == 14
    assert shatters(np.array([[0, 0], [1, 1e-8], [2, 0]]) @ TURN)


@pytest.mark.parametrize("kernel", ["linear", "rbf", Laplacian(), lambda X, Z: gram(X, Z)])
def test_copies_must_share_a_label(kernel):
    X = [[0.0, 1], [2, 3], [-0.0, 1]]
    assert count_dichotomies(X, kernel=kernel) == 4
    assert not shatters(X, kernel=kernel)
    assert count_dichotomies([[1, 1]] * 3, kernel=kernel) == 2
    assert count_dichotomies([[1, 1]] * 3, margin=0.1, kernel=kernel) == 2


def test_a_definite_kernel_shatters_any_distinct_points():
    X = np.arange(16)[:, None] * 1e-12
    assert shatters(X, kernel=RBF(1e-3))
    assert count_dichotomies(X, kernel=RBF() + Linear()) == 2**16
    assert count_dichotomies(SQUARE, kernel=RBF([1, 0])) == 4


def test_feature_maps_and_polynomials():
    lift = FeatureMap(lambda X: np.column_stack([X, X[:, 0] * X[:, 1]]))
    assert shatters(SQUARE, kernel=lift)
    assert shatters(SQUARE, kernel=Polynomial(2))
    # Without a constant, opposite points have one image.
    assert count_dichotomies(2 * SQUARE - 1, kernel=Polynomial(2, coef0=0)) == 4
    for offset in (0, 1e6):
        X = offset + np.arange(9.0)[:, None]
        assert count_dichotomies(X, kernel=Polynomial(3)) == cover(9, 3)
    # On a circle, the monomials obey one equation.
    angles = np.arange(8) * np.pi / 4
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    assert count_dichotomies(circle, kernel=Polynomial(2)) == cover(8, 4)


def test_kernels_known_only_by_their_values():
    assert count_dichotomies(GRID @ GRID.T, kernel="precomputed") == 58
    assert count_dichotomies(GRID @ TURN, kernel=lambda X, Z: X @ Z.T) == 58
    assert count_dichotomies(["a", "aa", "aaa"], kernel=Spectrum(1)) == 6
    assert count_dichotomies(["aa", "aa"], kernel=Spectrum(1)) == 2
    assert count_dichotomies(np.ones((3, 3)), kernel="precomputed") == 2


@pytest.mark.parametrize(
    ("margin", "count"),
    [(0.35, 14), (math.sqrt(2) / 4, 14), (0.354, 6), (0.5, 6), (0.5 + 1e-8, 2), (1e300, 2)],
)
def test_a_fatter_margin_leaves_fewer_and_one_exactly_attained_counts(margin, count):
    for X in (SQUARE, SQUARE @ TURN + 100):
        assert count_dichotomies(X, margin) == count
    assert count_dichotomies(SQUARE @ SQUARE.T, margin, "precomputed") == count


def test_shattering_with_a_margin():
    assert shatters(TRIANGLE, margin=math.sqrt(3) / 4)
    assert not shatters(TRIANGLE, margin=0.44)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Polynomial(2)])
def test_counts_with_a_margin_match_clarabel(kernel):
    X = np.random.default_rng(3).normal(size=(7, 2))
    values, vectors = np.linalg.eigh(kernel(X))
    widest = np.array(list(widest_margins((vectors * np.sqrt(abs(values)))[:, values > 1e-10])))
    for margin in (0.02, 0.1, 0.2, 0.4):
        assert count_dichotomies(X, margin, kernel) == 2 + 2 * (widest >= margin).sum()


def test_what_float64_cannot_decide_is_an_error():
    X = np.linspace(0, 1, 8)[:, None]
    with pytest.raises(ValueError, match="float64 cannot decide the count, from"):
        count_dichotomies(gram(X, X, gamma=0.1), kernel="precomputed")
    with pytest.raises(ValueError, match="float64 cannot decide whether"):
        shatters(gram(X, X, gamma=0.1), kernel="precomputed")
    with pytest.raises(ValueError, match="float64 cannot decide"):
        count_dichotomies([[0], [1e-9]], margin=1e-10, kernel=RBF())


@pytest.mark.parametrize(
    ("points", "kernel"),
    [
        (TRIANGLE + 4e15, "linear"),
        (TRIANGLE + 4e15, Polynomial(2)),
        (TRIANGLE + 1e9, 2 * Linear()),
        (TRIANGLE * 1e-9, lambda X, Z: gram(X, Z)),
    ],
)
def test_a_figure_that_is_lost_in_rounding_does_not_pass_for_one_point(points, kernel):
    with pytest.raises(ValueError, match="float64 cannot decide"):
        shatters(points, kernel)


@pytest.mark.parametrize("function", [shatters, count_dichotomies])
@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.eye(17), {}, "1 to 16 points"),
        ([], {}, "1 to 16 points"),
        ([[0, np.nan]], {}, "NaN"),
        (SQUARE, {"margin": -1}, "margin must be"),
        (SQUARE, {"kernel": "cubic"}, "kernel"),
        (SQUARE, {"kernel": "precomputed"}, "square"),
        (GRID, {"kernel": Sigmoid()}, "positive semidefinite"),
        (GRID * 1e200, {"kernel": Polynomial(2, coef0=0)}, "overflows"),
    ],
)
def test_bad_input(function, points, options, message):
    with pytest.raises(ValueError, match=message):
        function(points, **options)
