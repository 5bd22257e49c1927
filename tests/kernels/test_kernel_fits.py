"""Kernel objects and callables in the engines and the estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    NAMES,
    PAIRWISE,
    class_name,
    dataset,
    gram,
    make,
    outputs,
    pairwise_matrix,
    signed_rows,
    word_counts,
)
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF as ProcessRBF
from sklearn.model_selection import GridSearchCV, cross_val_score

from widemargin import SVC, SVR, certify, load, save
from widemargin._engines.sums import KernelSums
from widemargin.kernels import (
    RBF,
    BSpline,
    FeatureMap,
    Kernel,
    Laplacian,
    Sigmoid,
    Spectrum,
    Tanimoto,
)

each_kernel = pytest.mark.parametrize(("kernel", "formula"), PAIRWISE, ids=class_name)


class Cauchy(Kernel):
    def __init__(self, scale=1.0):
        self.scale = scale

    def __call__(self, X, Z):
        return 1 / (1 + ((X[:, None] - Z) ** 2).sum(axis=2) / self.scale**2)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@each_kernel
def test_native_sums_and_their_error_bounds(kernel, formula, convert, instruction_set):
    Z, X = signed_rows(530), signed_rows(150, seed=1)
    X[1:9] = Z[1:9] + 1e-9
    weights = np.random.default_rng(0).normal(size=(530, 2))
    weights[:, 1] = np.abs(weights[:, 1])
    expansion = KernelSums(kernel, convert(Z), sparse.csr_array(weights))
    assert expansion.plan is not None
    truth = (pairwise_matrix(formula, X, Z) @ weights).T

    exact, _ = expansion(convert(X), threads=2)
    assert_allclose(exact, truth, rtol=1e-12, atol=1e-11)
    assert_array_equal(expansion(convert(X[133:134]), threads=1)[0][:, 0], exact[:, 133])
    rough, bound = expansion(convert(X), threads=2, single=True)
    assert (np.abs(rough - truth) <= bound + 1e-12).all()
    assert np.median(bound) < 1


@pytest.mark.parametrize(
    "kernel",
    [Laplacian(), Laplacian(0.3, 1), BSpline(), BSpline(5), Tanimoto(), RBF(1e7)],
    ids=repr,
)
def test_wide_sparse_rows_equal_their_dense_core(kernel, instruction_set):
    X, y = word_counts(90, 10**9, per_row=8)
    core = sparse.csr_array((X.data, np.unique(X.indices, return_inverse=True)[1], X.indptr))
    wide, narrow = SVC(kernel=kernel).fit(X, y), SVC(kernel=kernel).fit(core.toarray(), y)
    assert_allclose(outputs(wide, X), outputs(narrow, core.toarray()), atol=1e-8)
    assert outputs(wide, X[[5]])[0] == outputs(wide, X)[5]
    assert certify(wide, X, y).status == "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@each_kernel
def test_every_estimator_reaches_scikit_learns_optimum(name, kernel, formula):
    X, y = dataset(name, 600, 5, classes=2 if name == "NuSVC" else 3)
    K = pairwise_matrix(formula, X, X)
    nu = {"nu": 0.85} if name == "NuSVC" else {}  # a smaller one leaves poor kernels no margin
    model = make(name, kernel=kernel, **nu).fit(X, y)
    reference = getattr(svm, name)(kernel="precomputed", tol=1e-5, **nu).fit(K, y)
    found = certify(model, X, y)
    assert found.status == "optimal"
    assert found.dual == pytest.approx(certify(reference, K, y).dual, rel=1e-4, abs=1e-2)


@pytest.mark.parametrize("kernel", [Laplacian(), BSpline(), Tanimoto() + RBF()], ids=repr)
def test_any_thread_count_gives_the_same_model(kernel):
    X, y = dataset("SVC", 2500)
    one, many = (SVC(kernel=kernel, n_jobs=n).fit(X, y) for n in (1, 5))
    assert_array_equal(one.dual_coef_, many.dual_coef_)


def test_xor_after_the_lift():
    X = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    lift = FeatureMap(lambda X: np.column_stack([X, X[:, 0] * X[:, 1]]))
    model = SVC(kernel=lift, C=np.inf).fit(X, X[:, 0] * X[:, 1])
    assert_allclose(model.coef_, [[0, 0, 1]], atol=1e-12)
    assert_allclose(np.abs(model.dual_coef_), [[0.25] * 4])
    assert_array_equal(model.support_vectors_, X[model.support_])


def sequences(count, seed=0):
    rng = np.random.default_rng(seed)
    texts = ["".join(rng.choice(list("acgt"), rng.integers(5, 30))) for _ in range(count)]
    y = np.arange(count) % 2
    return [text + "tatata" * label for text, label in zip(texts, y, strict=True)], y


@pytest.mark.parametrize("convert", [list, np.array, pd.Series])
@pytest.mark.parametrize("kernel", [Spectrum(), 0.1 * Spectrum(2) + Spectrum(4)], ids=repr)
def test_strings(kernel, convert, tmp_path):
    (texts, y), (fresh, fresh_y) = sequences(600), sequences(50, seed=1)
    model = SVC(kernel=kernel, tol=1e-8).fit(convert(texts), y)
    reference = svm.SVC(kernel="precomputed", tol=1e-8).fit(kernel(texts), y)
    assert_allclose(outputs(model, fresh), outputs(reference, kernel(fresh, texts)), atol=1e-3)
    assert model.score(convert(fresh), fresh_y) > 0.95
    assert certify(model, convert(texts), y).status == "optimal"
    save(model, tmp_path / "strings.wm")
    assert_array_equal(outputs(load(tmp_path / "strings.wm"), fresh), outputs(model, fresh))


def test_a_callable_on_any_objects():
    rng = np.random.default_rng(0)
    baskets = [set(rng.choice(12, 4).tolist()) for _ in range(90)]
    y = np.array([3 in basket for basket in baskets])
    overlap = lambda A, B: [[len(a & b) for b in B] for a in A]  # noqa: E731
    assert cross_val_score(SVC(kernel=overlap), baskets, y).min() == 1
    model = SVC(kernel=overlap).fit(baskets, y)
    assert model.support_vectors_ == [baskets[i] for i in model.support_]
    assert certify(model, baskets, y).status == "optimal"


@pytest.mark.parametrize("cache_size", [0.01, 2, 200])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 4), ("NuSVR", 1)])
def test_callables_are_cached_and_called_in_blocks(name, classes, cache_size):
    rows = 300 if cache_size < 1 else 1800
    X, y = dataset(name, rows, classes=classes)
    cells = []

    def counted(A, B):
        cells.append(len(A) * len(B))
        return gram(A, B, gamma=0.3)

    model = make(name, kernel=counted, cache_size=cache_size).fit(X, y)
    assert max(cells) <= 512**2
    assert cache_size < 200 or sum(cells) <= rows**2
    built_in = make(name, gamma=0.3).fit(X, y)
    assert model.certificate_.dual == pytest.approx(built_in.certificate_.dual, rel=1e-5)
    cells.clear()
    assert_allclose(outputs(model, X[:3]), outputs(built_in, X[:3]), atol=1e-2)
    assert sum(cells) == 3 * len(model.support_)


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda A, B: A[0] @ B[0], ValueError, "must return shape"),
        (lambda A, B: A @ B.T * np.nan, ValueError, "returned NaN"),
        (lambda A, B: A @ B.T + A[:, :1], ValueError, "not symmetric"),
        (lambda A, B: {}["own error"], KeyError, "own error"),
    ],
)
def test_a_faulty_callable_is_reported(kernel, error, message):
    with pytest.raises(error, match=message):
        SVC(kernel=kernel).fit(*dataset("SVC"))


@pytest.mark.parametrize(
    ("kernel", "parameter"),
    [(RBF(), "gamma"), (Cauchy(), "scale"), (2 * Cauchy() + 1e-3 * RBF(), "k1__k2__scale")],
)
def test_grid_search_reaches_a_kernels_parameters(kernel, parameter):
    X, y = dataset("SVC", 150)
    y = np.hypot(X[:, 2] - 0.5, X[:, 3] - 0.5) > 1.2
    search = GridSearchCV(SVC(kernel=kernel), {f"kernel__{parameter}": [1e-3, 1, 1e3]}).fit(X, y)
    assert search.best_params_ == {f"kernel__{parameter}": 1}


def test_a_fitted_model_keeps_its_own_copy_of_the_kernel():
    X, y = dataset("SVR")
    for kernel, parameter in [
        (RBF(np.ones(4)), "gamma"),
        (Cauchy(), "scale"),
        (ProcessRBF(), "length_scale"),
    ]:
        model = SVR(kernel=kernel).fit(X, y)
        before = SVR(kernel=kernel).fit(X, y).predict(X)
        model.set_params(**{f"kernel__{parameter}": 50})
        assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "kernel", [k for k, _ in PAIRWISE if not isinstance(k, FeatureMap)], ids=repr
)
def test_kernels_are_saved(kernel, tmp_path):
    X, y = dataset("SVC", 60, 5)
    model = SVC(kernel=kernel).fit(X, y)
    save(model, tmp_path / "model.wm")
    loaded = load(tmp_path / "model.wm")
    assert loaded.kernel == kernel
    assert_array_equal(outputs(loaded, X), outputs(model, X))


class Narrower(RBF):
    def __call__(self, X, Z):
        return super().__call__(X, Z) ** 2


@pytest.mark.parametrize(
    "kernel", [gram, FeatureMap(np.tanh), Cauchy(), RBF() + Cauchy(), Narrower()]
)
def test_code_is_pickled_but_never_saved(kernel, tmp_path):
    X, y = dataset("SVC", 60)
    model = SVC(kernel=kernel).fit(X, y)
    expected = kernel(X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(outputs(pickle.loads(pickle.dumps(model)), X), expected)
    with pytest.raises(ValueError, match=r"'kernel' holds the callable.*never code"):
        save(model, tmp_path / "model.wm")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rows", [80, 1800])
@pytest.mark.parametrize("form", ["object", "callable", "precomputed"])
def test_an_indefinite_kernel_finishes_and_claims_no_global_optimum(form, rows):
    X, y = dataset("SVC", rows)
    kernel = Sigmoid(2, -1)
    forms = {"object": kernel, "callable": kernel.__call__, "precomputed": "precomputed"}
    X = kernel(X) if form == "precomputed" else X
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        model = SVC(kernel=forms[form], C=10).fit(X, y)
    for certificate in (model.certificate_, certify(model, X, y)):
        assert (certificate.status, certificate.convex) == ("stalled", False)
        assert certificate.kkt_violation <= 1.5e-3


def test_convex_is_claimed_only_with_reason():
    X, y = dataset("SVC")
    assert SVC().fit(X, y).certificate_.convex
    assert SVC(kernel="precomputed").fit(gram(X, X).astype(np.float32), y).certificate_.convex
    mild = SVC(kernel="sigmoid", gamma=1e-3).fit(X, y).certificate_
    assert (mild.status, mild.convex) == ("optimal", False)


def test_float32_never_earns_a_false_certificate():
    X, y = dataset("SVC", 400, 30)
    X = (X * 30 + 90).astype(np.float32)
    model = SVC(kernel=lambda A, B: A @ B.T, C=0.1).fit(X, y)
    assert model.certificate_.status == certify(model, X, y).status == "optimal"
    with pytest.warns(ConvergenceWarning, match="compute the kernel in float64"):
        SVC(kernel=lambda A, B: np.float32(A) @ np.float32(B).T, C=0.1).fit(X, y)


def test_a_callable_takes_tensors_whose_size_is_a_method():
    torch = pytest.importorskip("torch")
    X, y = dataset("SVC")
    model = SVC(kernel=lambda A, B: np.asarray(A @ B.T)).fit(torch.tensor(X), y)
    expected = SVC(kernel="linear").fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(torch.tensor(X)), expected, atol=1e-6)


def test_lists_of_any_length_stay_lists():
    rows = [[1, 2], [1, 3], [1, 2, 2, 2, 2], [3, 3, 3, 3, 1]]
    model = pickle.loads(pickle.dumps(SVC(kernel=shared_items, C=100).fit(rows, [0, 1, 0, 1])))
    assert [model.predict([row])[0] for row in rows] == [0, 1, 0, 1]


def shared_items(A, B):
    return [[sum(a.count(item) for item in b) for b in B] for a in A]


@pytest.mark.parametrize("gamma", [pd.Series([1.0, 2, 3, 4]), range(1, 5)])
def test_any_sequence_of_gammas_can_be_saved(gamma, tmp_path):
    X, y = dataset("SVC", 40)
    save(SVC(kernel=RBF(gamma)).fit(X, y), tmp_path / "model.wm")
    assert load(tmp_path / "model.wm").kernel == RBF([1, 2, 3, 4])
