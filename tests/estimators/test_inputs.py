"""Arrays in every form, and input that must be refused."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NAMES, dataset, make, outputs, word_counts
from scipy import sparse

import widemargin
from widemargin import SVC, SVR


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def long_indices(X):
    S = sparse.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        unaligned,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        sparse.coo_array,
        sparse.csc_matrix,
        long_indices,
    ],
)
def test_array_forms(convert):
    X, y = dataset("SVC")
    X = X.round().clip(0)
    model = SVC().fit(convert(X), y)
    assert_allclose(outputs(model, convert(X)), outputs(SVC().fit(X, y), X), atol=1e-8)


def test_unsorted_and_repeated_sparse_entries_are_summed_and_left_alone():
    X, y = word_counts(100, 3000)
    order = np.concatenate(
        [np.arange(a, b)[::-1] for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
    )
    parts = (X.data[order].repeat(2) / 2, X.indices[order].repeat(2), X.indptr * 2)
    messy = sparse.csr_array(parts, shape=X.shape, copy=True)
    assert_allclose(outputs(SVC().fit(messy, y), messy), outputs(SVC().fit(X, y), X), atol=1e-12)
    assert_array_equal(messy.indices, parts[1])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_sparse_equals_dense(kernel):
    X, y = word_counts(600, 3000)
    wide, full = (SVC(kernel=kernel, tol=1e-8).fit(Z, y) for Z in (X, X.toarray()))
    Z, _ = word_counts(50, 3000, seed=1)
    for rows in (Z, Z.toarray()):
        assert_allclose(outputs(wide, rows), outputs(full, rows), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [20, 70])
def test_wide_sparse_rows_stay_sparse_against_full_vectors(rows):
    full = sparse.csr_array(np.random.default_rng(0).normal(size=(rows, 20_000)))
    queries, _ = word_counts(2000, 20_000)
    for kernel in ("linear", "rbf"):
        model = SVC(kernel=kernel).fit(full, np.arange(rows) % 2)
        last = model.decision_function(queries[-5:].toarray())
        tracemalloc.start()
        values = model.decision_function(queries)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 0.25 * 8 * 2000 * 20_000
        assert_allclose(values[-5:], last)


def test_a_billion_columns_are_never_expanded():
    X, y = word_counts(300, 10**9)
    model = SVC(kernel="linear", C=100).fit(X, y)
    assert model.coef_.shape == (1, 10**9)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "wrong",
    [{"kernel": "rfb"}, {"gamma": -1}, {"tol": 0}, {"n_jobs": 0}, {"cache_size": np.nan}],
)
def test_wrong_parameters_are_named(name, wrong):
    with pytest.raises(ValueError, match=f"'{next(iter(wrong))}' parameter of {name}"):
        make(name, **wrong).fit(*dataset(name))


X, Y = dataset("SVC", 20)


@pytest.mark.parametrize(
    ("model", "rows", "targets", "weights", "message"),
    [
        (SVC(), np.where(X > 2, np.nan, X), Y, None, "X contains NaN"),
        (SVR(), X, np.where(Y, np.inf, 0), None, "y contains inf"),
        (SVC(), X, Y * 0, None, "got 1 class"),
        (SVC(), X, Y, Y, "1 class with positive weight"),
        (SVC(), X, X[:, 0], None, "continuous"),
        (SVC(), X, Y, np.ones(3), r"sample_weight has shape \(3,\)"),
        (SVC(), X, Y, np.full(20, np.nan), "sample_weight contains NaN"),
        (SVR(), X, Y, -np.ones(20), "zero or negative"),
        (SVC(class_weight={"0": 2}), X, Y, None, "class_weight has the keys"),
        (SVC(kernel="precomputed"), X, Y, None, "square"),
        (SVC(kernel="precomputed"), np.tri(20), Y, None, r"not symmetric: X\[0, 1\]"),
        (SVC(kernel="poly", degree=400, gamma=9), X, Y, None, "overflows.*lower gamma or degree"),
        (SVC(), X * 1e200, Y, None, "overflows"),
    ],
)
def test_bad_data_is_refused(model, rows, targets, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, targets, sample_weight=weights)


def test_overflow_in_prediction_is_an_error():
    with pytest.raises(ValueError, match="overflows on X"):
        SVC(kernel="poly").fit(X, Y).predict(X * 1e150)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = SVC(kernel="poly").fit(X, Y)
    before = outputs(model, X)
    with pytest.raises(ValueError, match="overflows"):
        model.set_params(gamma=1e100).fit(X[:, :2], Y + 5)
    assert_array_equal(model.classes_, [0, 1])
    assert_array_equal(outputs(model, X), before)


def test_many_small_classes():
    rows = np.random.default_rng(0).normal(size=(150, 8)).repeat(2, axis=0)
    labels = np.arange(150).repeat(2)
    model = SVC(C=10).fit(rows, labels)
    assert model.dual_coef_.shape[0] == 149
    assert_array_equal(model.predict(rows), labels)


@pytest.mark.parametrize(
    "name", ["SVC", "LinearSVC", "SVCCV", "LearnedKernelSVC", "ClassMeanClassifier"]
)
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_text_label_is_named(name, missing):
    labels, rows = ["p", "q", "p", missing, "q", "p"], np.eye(6)
    series = (pd.Series(labels, dtype=dtype) for dtype in (object, "string", "category"))
    arrow = pd.Series(labels, dtype="string").astype(pd.ArrowDtype(pa.string()))
    for y in (labels, np.array(labels, object), pd.DataFrame({"y": labels}), arrow, *series):
        with pytest.raises(ValueError, match="missing value: row 3"):
            getattr(widemargin, name)().fit(rows, y)


def test_a_missing_text_label_is_not_scored():
    model = widemargin.SVC().fit(np.eye(2), ["p", "q"])
    with pytest.raises(ValueError, match="missing value: row 1"):
        model.score(np.eye(2), ["p", np.nan])
