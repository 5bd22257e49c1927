"""Awkward arrays, weights and numbers, put to every estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    ESTIMATORS,
    KERNEL_ESTIMATORS,
    dataset,
    dense,
    make,
    make_with,
    outputs,
    word_counts,
)
from scipy import sparse

from widemargin import ClassMeanClassifier

each_estimator = pytest.mark.parametrize("name", ESTIMATORS)
dense_and_sparse = pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
WITHOUT_INTERCEPT = ("OneClassSVM", "KernelRidge")


def mapped(X, folder):
    np.save(folder / "X.npy", np.asfortranarray(X))
    return np.load(folder / "X.npy", mmap_mode="r")


def untidy(X, container, dtype):
    """Return X with each entry in two parts, zeros stored, and strided, read-only arrays."""
    S = container(X + 1)
    parts = np.column_stack([S.data + 1, np.full(S.nnz, -2)]).ravel().astype(dtype)
    S = container((parts, S.indices.repeat(2), 2 * S.indptr), shape=X.shape)
    for name, kind in [("data", dtype), ("indices", np.int64), ("indptr", np.int32)]:
        array = getattr(S, name).astype(kind).repeat(2)[::2]
        array.flags.writeable = False
        setattr(S, name, array)
    return S


def contents(rows):
    parts = [rows.data, rows.indices, rows.indptr] if hasattr(rows, "indptr") else [dense(rows)]
    return [part.tolist() for part in parts]


@each_estimator
def test_every_form_of_array_gives_one_model(name, tmp_path):
    X, y = dataset(name, 45, classes=3)
    X = (2 * X).round().clip(0)
    expected = outputs(make(name).fit(X, y), X)
    for rows in [
        mapped(X, tmp_path),
        X[::-1].copy()[::-1],
        X.astype(np.float16),
        X.astype(np.uint8),
        X.astype(object),
        pd.DataFrame(X).astype("Int64"),
        *(kind(X) for kind in (sparse.bsr_array, sparse.dok_array, sparse.lil_matrix)),
        untidy(X, sparse.csr_array, np.float64),
        untidy(X, sparse.csr_matrix, np.float32),
        untidy(X, sparse.csc_array, np.int16),
    ]:
        before = contents(rows)
        assert_allclose(outputs(make(name).fit(rows, y), rows), expected, atol=1e-6)
        assert contents(rows) == before


@each_estimator
@dense_and_sparse
def test_a_model_keeps_no_view_of_its_data(name, convert):
    X, y = dataset(name, 30)
    rows = convert(X.copy())
    expected = outputs(make(name).fit(rows, y), X)
    model = make(name).fit(rows, y)
    rows *= 0
    y *= 0
    assert_array_equal(outputs(model, X), expected)


@each_estimator
def test_a_column_number_beyond_the_matrix_is_refused(name):
    X, y = dataset(name, 30)
    S = sparse.csr_array(X)
    S.indices[3] = 10**6
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        make(name).fit(S, y)
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        make(name).fit(X, y).predict(S)


def test_rows_that_point_beyond_an_empty_matrix_are_refused():
    X, y = dataset("SVC", 30)
    S = sparse.csr_array(X.shape)
    S.indptr[3] = 10**6
    with pytest.raises(ValueError, match="malformed sparse matrix: indptr"):
        make("SVC").fit(S, y)


@each_estimator
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_rows_without_weight_have_no_say_however_wild(name, convert, kernel):
    X, y = dataset(name, 61, classes=4)
    counts = np.random.default_rng(1).integers(0, 4, 61) * (y != 2)
    copies = np.arange(61).repeat(counts)
    X[counts == 0] *= 1e200
    weighted, repeated = (
        make_with(name, kernel=kernel, nu=0.41, class_weight="balanced") for _ in range(2)
    )
    weighted.fit(convert(X), y, sample_weight=counts)
    repeated.fit(convert(X[copies]), y[copies])
    assert_allclose(outputs(weighted, X[copies]), outputs(repeated, X[copies]), atol=1e-5)


@each_estimator
def test_weights_that_overflow_are_refused(name):
    with pytest.raises(ValueError, match="sum of sample_weight overflows"):
        make(name).fit(*dataset(name, 20), sample_weight=1e308)


@each_estimator
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_columns_with_offsets_of_their_own(name, convert, kernel):
    X, y = dataset(name, 63, classes=3)
    offsets = np.array([1.7e9, 0, -3e8, 0])
    far = X + offsets
    if kernel == "linear" and name in WITHOUT_INTERCEPT:
        kernel = "rbf"
    near_model, far_model = (
        make_with(
            name, kernel=kernel, gamma=0.3, penalize_intercept=False, decision_function_shape="ovo"
        ).fit(rows, y)
        for rows in (far - offsets, convert(far))
    )
    assert_allclose(outputs(far_model, convert(far)), outputs(near_model, far - offsets), atol=1e-3)


@pytest.mark.parametrize(
    "name", ["SVC", "NuSVR", "ClassMeanClassifier", "KernelLogisticRegression"]
)
def test_a_timestamp_beside_sparse_text(name):
    words, y = word_counts(80, 10**7)
    times = np.arange(80.0)[:, None] % 7
    near, far = (sparse.hstack([words, times + start], format="csr") for start in (0, 1.7e9))
    near_model, far_model = (make(name, kernel="linear").fit(X, y) for X in (near, far))
    far_model = pickle.loads(pickle.dumps(far_model))
    assert_allclose(outputs(far_model, far), outputs(near_model, near), atol=1e-3)


def test_class_means_of_format_1_keep_their_origin():
    X = sparse.csr_array([[1000.0], [1001.0], [1002.0]])
    state = ClassMeanClassifier(kernel="linear").fit(X, [0, 1, 2]).__getstate__()
    del state["fit"]["centred"]
    state["format"], state["fit"]["intercepts"] = 1, -(X.data**2) / 2
    model = ClassMeanClassifier.__new__(ClassMeanClassifier)
    model.__setstate__(state)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), [0, 1, 2])


@pytest.mark.parametrize("name", KERNEL_ESTIMATORS)
@dense_and_sparse
def test_gamma_scale_follows_the_units_or_says_that_it_cannot(name, convert):
    X, y = dataset(name, 41)
    expected = outputs(make(name).fit(X, y), X)
    for unit in (1e-120, 1e120):
        rows = convert(X * unit)
        assert_allclose(outputs(make(name).fit(rows, y), rows), expected, atol=1e-6)
    for unit, fault in [(1e-200, "underflows"), (1e200, "overflows")]:
        with pytest.raises(ValueError, match=f"variance of X {fault}"):
            make(name).fit(convert(X * unit), y)


@dense_and_sparse
def test_offsets_with_more_pairs_than_rows(convert):
    X, y = dataset("SVC", 40, classes=20)
    far = X + 1e9
    near_model, far_model = (
        make("SVC", kernel="linear", decision_function_shape="ovo").fit(rows, y)
        for rows in (far - 1e9, convert(far))
    )
    assert_allclose(outputs(far_model, far), outputs(near_model, far - 1e9), atol=1e-4)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "LinearSVR"])
def test_the_model_follows_the_targets_units_or_says_that_it_cannot(name):
    X, y = dataset(name, 41)
    expected = make_with(name, epsilon=0.1).fit(X, y).predict(X)
    tiny = make_with(name, C=1e-100, epsilon=1e-101).fit(X, y * 1e-100)
    assert_allclose(tiny.predict(X) * 1e100, expected, atol=1e-6)
    for unit in (1e-300, 1e200):
        with pytest.raises(ValueError, match="the largest target is"):
            make(name).fit(X, y * unit)
