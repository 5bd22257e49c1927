"""Changes to a problem that must leave its answer as it is, or change it in a known way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NAMES, dataset, gram, make, outputs
from scipy import sparse
from sklearn import svm

from widemargin import SVC, SVR, NuSVC, OneClassSVM, certify


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", NAMES)
def test_a_weight_is_that_many_copies(name, convert):
    X, y = dataset(name, 70, classes=3)
    counts = np.random.default_rng(0).integers(-1, 4, 70)
    X[counts <= 0] *= 1e6
    copies = np.maximum(counts, 0)
    weighted = make(name).fit(convert(X), y, sample_weight=counts)
    repeated = make(name).fit(convert(X.repeat(copies, axis=0)), y.repeat(copies))
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-7)
    assert (counts[weighted.support_] > 0).all()


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_class_weights_multiply_sample_weights(name):
    X, y = dataset(name, classes=3)
    by_class = make(name, gamma=0.3, class_weight={0: 2, 2: 1.5}).fit(X, y)
    by_row = make(name, gamma=0.3).fit(X, y, sample_weight=np.array([2, 1, 1.5])[y])
    assert_array_equal(by_class.dual_coef_, by_row.dual_coef_)
    assert certify(by_class, X, y).status == "optimal"


def test_balanced_classes():
    X, y = dataset("SVC")
    y[:40] = 0
    ours = SVC(class_weight="balanced").fit(X, y)
    theirs = svm.SVC(class_weight="balanced", tol=1e-8).fit(X, y)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    weighted = SVC(class_weight="balanced").fit(X, y, sample_weight=np.where(y, 1, 5))
    assert_allclose(
        weighted.class_weight_[1] * (y == 1).sum(), 5 * weighted.class_weight_[0] * (y == 0).sum()
    )


def test_a_class_without_weight_is_removed():
    X, y = dataset("SVC", classes=3)
    removed = SVC().fit(X[y != 1], y[y != 1])
    for settings, weights in [({}, y != 1), ({"class_weight": {1: 0}}, None)]:
        model = SVC(**settings).fit(X, y, sample_weight=weights)
        assert_array_equal(model.classes_, [0, 2])
        assert_allclose(model.decision_function(X), removed.decision_function(X), atol=1e-9)
        assert certify(model, X, y, weights).status == "optimal"


def test_support_counts_the_callers_rows_with_a_precomputed_kernel():
    X, y = dataset("SVC")
    weights = np.arange(120) >= 30
    model = SVC(kernel="precomputed").fit(gram(X, X), y, sample_weight=weights)
    assert_array_equal(model.support_, SVC(gamma=1).fit(X[30:], y[30:]).support_ + 30)


@pytest.mark.parametrize("rows", [100, 2500])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_columns_offset_by_a_billion(kernel, rows):
    X, y = dataset("SVC", rows, classes=3)
    far = X + 1e9
    near_model, far_model = (
        SVC(kernel=kernel, decision_function_shape="ovo").fit(Z, y) for Z in (far - 1e9, far)
    )
    assert_allclose(outputs(far_model, far), outputs(near_model, far - 1e9), atol=5e-3)
    assert certify(far_model, far, y).status == "optimal"


def test_an_outlier_does_not_spoil_the_linear_weights():
    X, y = dataset("SVR", 1200, 2)
    X[0] *= 1e5
    model = make("NuSVR", kernel="linear", C=100).fit(X, y)
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize("rows", [100, 1500])
def test_tiny_targets_tighten_the_tolerance(rows):
    X, y = dataset("SVR", rows)
    tiny = SVR(C=1e-7, epsilon=1e-8).fit(X, y * 1e-7)
    assert_allclose(tiny.predict(X) * 1e7, SVR().fit(X, y).predict(X), atol=0.02)


def test_constant_targets_need_no_support_vectors():
    X, _ = dataset("SVR")
    y = np.full(120, 7.0)
    for rows in (X, sparse.csr_array(X)):
        for kernel in ("rbf", "linear"):
            model = SVR(kernel=kernel).fit(rows, y)
            assert model.dual_coef_.shape == (1, 0)
            assert_allclose(model.predict(rows), 7)
            assert certify(model, rows, y).status == "optimal"


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("nu", [1e-6, 1e-3, 0.1, 0.9])
def test_nu_bounds_the_outliers(nu, rows):
    X, _ = dataset("OneClassSVM", rows)
    model = OneClassSVM(nu=nu).fit(X)
    assert (model.predict(X) == -1).mean() <= nu <= len(model.support_) / rows


def test_one_class_offset_is_within_tol_where_kernel_values_are_huge():
    X, _ = dataset("OneClassSVM", 300)
    model = OneClassSVM(kernel="linear", nu=0.1).fit(X + 5e3)
    assert certify(model, X + 5e3).status == "optimal"


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_constant_rows_have_no_scale(convert):
    assert OneClassSVM().fit(convert(np.full((60, 7), 0.3)))._gamma == 1


def test_infeasible_nu_names_the_largest_that_works():
    X, _ = dataset("SVC", 70)
    y = np.where(np.arange(70) < 10, "rare", "common")
    with pytest.raises(ValueError, match=r"class 'rare'.*at most 0\.285714,"):
        NuSVC().fit(X, y)
    assert NuSVC(nu=0.285714).fit(X, y).certificate_.status == "optimal"
