"""Problems solved by hand, by LIBSVM and by Clarabel."""

import clarabel
import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, NAMES, dataset, gram, make
from scipy import sparse

from widemargin import SVC, SVR, NuSVC, OneClassSVM


def test_two_points():
    # w = 1 and b = -1 put both on the margin, with α = ½ each.
    model = SVC(kernel="linear", C=10).fit([[0.0], [2.0]], ["no", "yes"])
    assert_allclose(model.dual_coef_, [[-0.5, 0.5]])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1, -1])
    assert_allclose([model.certificate_.primal, model.certificate_.dual], 0.5)


def test_intercept_is_the_midpoint_when_no_coefficient_is_free():
    # Both α are C = 0.1, so w = 0.2, and b may lie anywhere in [-1, 0.6].
    model = SVC(kernel="linear", C=0.1).fit([[0.0], [2.0]], [0, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [0.2, -0.2])
    assert_allclose(model.certificate_.primal, 0.02 + 0.1 * 1.6)


@pytest.mark.parametrize("rows", [300, 400, 500])
def test_rounding_does_not_move_the_intercept_from_the_midpoint(rows):
    y = np.arange(rows) % 2
    for seed in range(15):
        X = np.random.default_rng(seed).normal(size=(rows, 10)) + 0.5 * y[:, None]
        model = SVC(C=0.01, gamma=0.1).fit(X, y)
        # With equal classes and so small a C, every α is C.
        values = gram(X, X, gamma=0.1) @ (0.01 * (2 * y - 1))
        middle = -(values[y == 1].max() + values[y == 0].min()) / 2
        assert model.intercept_[0] == pytest.approx(middle, abs=1e-9), seed


def test_xor_with_a_quadratic_kernel():
    X = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1).fit(X, X[:, 0] * X[:, 1])
    assert_allclose(np.abs(model.dual_coef_), 1 / 8)
    assert_allclose(model.decision_function([[2, 3], [-0.5, 4]]), [6, -2])


def test_flattest_line_in_a_tube():
    model = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0.0], [1], [2]], [0, 2, 4])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1.5, 0.5])
    assert_array_equal(model.support_, [0, 2])


def test_nu_classifier_is_rescaled_to_a_unit_margin():
    model = NuSVC(kernel="linear", nu=0.4).fit([[-3.0], [-1], [1], [3]], [0, 0, 1, 1])
    assert_allclose(model.decision_function([[-1], [1], [3]]), [-1, 1, 3])


def test_one_class_on_two_points():
    model = OneClassSVM(gamma=1, nu=0.5).fit([[0.0], [1.0]])
    assert_allclose(model.dual_coef_, [[0.5, 0.5]])
    assert_allclose(model.offset_, (1 + np.exp(-1)) / 2)


def libsvm_dual(name, X, y, kernel):
    """Return LIBSVM's dual objective, worked out from its coefficients, in our convention."""
    kind = {"SVC": 0, "NuSVC": 1, "OneClassSVM": 2, "SVR": 3, "NuSVR": 4}[name]
    options = (
        f"-q -s {kind} -t {list(KERNELS).index(kernel['kernel'])} -g {kernel.get('gamma', 1)} "
        f"-r {kernel.get('coef0', 0)} -c 1 -n 0.5 -p 0.1 -e 1e-6"
    )
    model = svmutil.svm_train(y.astype(float), X, options)
    support = np.array(model.get_sv_indices()) - 1
    beta = np.ravel(model.get_sv_coef())
    if name == "NuSVC":
        beta *= 0.5 * len(y) / np.abs(beta).sum()
    linear = {
        "SVC": np.abs(beta).sum(),
        "SVR": y[support] @ beta - 0.1 * np.abs(beta).sum(),
        "NuSVR": y[support] @ beta,
    }
    return linear.get(name, 0) - beta @ gram(X[support], X[support], **kernel) @ beta / 2


@pytest.mark.slow
@pytest.mark.parametrize("rows", [150, 1700])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("name", NAMES)
def test_dual_objective_is_libsvms(name, kernel, rows):
    X, y = dataset(name, rows)
    X += name == "OneClassSVM"  # around the origin, the linear problem's optimum would be zero
    model = make(name, tol=1e-6, **KERNELS[kernel]).fit(X, y)
    expected = libsvm_dual(name, X, y, KERNELS[kernel])
    assert model.certificate_.dual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_soft_margin_is_clarabels(seed, instruction_set):
    X, y = dataset("SVC", 60, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 60)
    sign, eye = 2.0 * y - 1, np.eye(60)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    reference = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(gram(X, X, gamma=0.3) * np.outer(sign, sign))),
        -np.ones(60),
        sparse.csc_matrix(np.vstack([sign, -eye, eye])),
        np.r_[np.zeros(61), 5 * weights],
        [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(120)],
        settings,
    ).solve()

    model = SVC(C=5, gamma=0.3).fit(X, y, sample_weight=weights)
    alpha = np.zeros(60)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    assert model.certificate_.dual == pytest.approx(-reference.obj_val, rel=1e-7)
    assert_allclose(alpha, reference.x, atol=2e-3)
