"""The GPU engine reaches the CPU engine's optimum, as `certify` confirms in NumPy."""

import numpy as np
import pytest
from gpu_support import HAS_GPU, needs_gpu, sized
from problems import (
    KERNELS,
    NAMES,
    PAIRWISE,
    class_name,
    dataset,
    gram,
    make,
    outputs,
    signed_rows,
    word_counts,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVCCV, SVR, SVRCV, NotSeparableError, OneClassSVM, _native, certify
from widemargin._engines.gpu import engine, matrices, runtime, working_sets
from widemargin.kernels import RBF, Laplacian


def assert_optimal(model, X, y, weights=None):
    model.set_params(device="cuda").fit(X, y, sample_weight=weights)
    reference = clone(model).set_params(device="cpu", tol=1e-7).fit(X, y, sample_weight=weights)
    checked = certify(model, X, y, weights)
    assert model.certificate_.status == checked.status == "optimal"
    assert model.certificate_.kkt_violation == pytest.approx(
        checked.kkt_violation, abs=0.12 * model.tol
    )
    assert checked.dual == pytest.approx(reference.certificate_.dual, rel=max(model.tol / 20, 1e-9))
    on_gpu = outputs(model, X)
    assert on_gpu == pytest.approx(outputs(model.set_params(device="cpu"), X), rel=1e-9, abs=1e-8)
    return model


@pytest.fixture
def small_sets(monkeypatch):
    """Problems of a hundred rows then need selection and shrinking."""
    monkeypatch.setattr(working_sets, "WARPS", {64: 1})


@pytest.mark.parametrize("tol", [1e-3, 1e-6], ids=["float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_every_formulation(name, tol):
    X, y = dataset(name, sized(14 if "SVR" in name else 24, 3000))
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], len(y))
    assert_optimal(make(name, gamma=0.3, tol=tol), X, y, weights)


def test_a_quantile():
    X, y = dataset("SVR", sized(10, 3000))
    assert_optimal(make("QuantileSVR", quantile=0.8, gamma=0.3), X, y)


@pytest.mark.parametrize("name", sized(["SVC", "NuSVR"], NAMES))
def test_problems_larger_than_a_block(name, small_sets):
    X, y = dataset(name, sized(40 if "SVR" in name else 150, 700), columns=2)
    assert_optimal(make(name, gamma=0.1, tol=sized(5e-3, 1e-3)), X, y)


@pytest.mark.parametrize("name", sized(["SVC"], NAMES))
def test_a_set_solved_as_several_blocks_at_once(name, small_sets, monkeypatch):
    X, y = dataset(name, sized(270, 5000), columns=2)
    X[:, 0] += sized(3, 0) * (1 - 2 * y)  # few support vectors, for the interpreter's sake
    splits, split = [], working_sets.Splitter.split
    monkeypatch.setattr(working_sets.Splitter, "split", lambda *a: splits.append(split(*a)))
    monkeypatch.setattr(working_sets, "_PAUSE", 0)
    monkeypatch.setattr(working_sets, "_WINDOW", 1)
    assert_optimal(make(name, gamma=sized(0.1, 3), tol=sized(5e-3, 1e-3), shrinking=HAS_GPU), X, y)
    assert splits


@pytest.mark.parametrize("columns", [20, 50, 130])
@pytest.mark.parametrize("kernel", sized(["poly"], ["linear", "poly", "rbf"]))
def test_tiles_of_every_width(kernel, columns):
    X, y = dataset("SVC", sized(12, 2500), columns)
    assert_optimal(SVC(**KERNELS[kernel]), X / columns**0.5, y)


@pytest.mark.parametrize(("kernel", "formula"), PAIRWISE, ids=class_name)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_built_in_kernel(kernel, formula):
    X, new = signed_rows(sized(8, 300)), signed_rows(70, seed=1)
    y = np.arange(len(X)) % 2
    model = SVC(kernel=kernel, C=0.5, device="cuda").fit(X, y)
    assert certify(model, X, y).kkt_violation <= 1e-3
    values = formula(new[:, None], model.support_vectors_[None])
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert model.decision_function(new) == pytest.approx(expected, abs=1e-9)


def test_pairs_of_classes_advance_together():
    X, y = dataset("SVC", sized(20, 6000), classes=4)
    model = assert_optimal(SVC(class_weight={1: 2}, decision_function_shape="ovo"), X, y)
    assert (model.predict(X) == model.set_params(device="cuda").predict(X)).all()


def test_a_precomputed_matrix():
    X, y = dataset("SVC", sized(20, 2500), classes=3)
    assert_optimal(SVC(kernel="precomputed"), gram(X, X, gamma=0.3), y)


@pytest.mark.parametrize("columns", [30, 50_000])
def test_sparse_rows(columns):
    X, y = word_counts(sized(16, 2500), columns, per_row=8)
    model = assert_optimal(SVC(gamma=1), X, y)
    new = word_counts(9, columns, seed=1)[0]
    on_cpu = model.decision_function(new)
    for rows in (new, new.toarray()):
        assert model.set_params(device="cuda").decision_function(rows) == pytest.approx(on_cpu)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_matrix_that_does_not_fit_is_never_stored(is_sparse, monkeypatch):
    X, y = word_counts(rows := sized(100, 1500), 50_000 if is_sparse else 5, per_row=2)
    X = X if is_sparse else X.toarray()
    monkeypatch.setattr(runtime, "slab_cells", lambda: 80 * (rows + 600))
    monkeypatch.setattr(runtime, "free_bytes", lambda: 15 * rows**2)
    kernel = RBF(0.5) if is_sparse else RBF(0.5) + 0.1 * Laplacian()
    built = engine.GpuEngine(X, np.arange(rows), kernel, sums_to_zero=True, tol=1e-3)
    assert isinstance(built._matrix, matrices.Streamed)
    weights = (np.arange(rows) < sized(14, rows)).astype(float)
    model = SVC(kernel=kernel, device="cuda").fit(X, y, weights)
    assert certify(model, X, y, weights).status == "optimal"


def test_float32_alone_would_not_do():
    """Tight clusters far from the centre make the Gaussian's products cancel."""
    X, y = dataset("SVC", sized(24, 4000), columns=2)
    X[::3] += 90
    model = SVC(C=3, gamma=0.5, tol=1e-4)
    built = engine.GpuEngine(X, np.arange(len(X)), RBF(0.5), sums_to_zero=True, tol=1e-4)
    rule = _native.core().PrecisionRule()
    rule.note_problem(1e-4, 3.0, built._matrix.single_error)
    assert rule.is_float32
    assert_optimal(model, X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_rows_far_from_the_origin_and_from_one_another(kernel):
    X, y = dataset("SVC", sized(12, 600))
    X += 1e6
    X[0] += 1e8 * (kernel == "rbf")
    model = SVC(kernel=kernel, gamma=0.3, C=0.1, device="cuda").fit(X, y)
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize(("kernel", "far"), [("linear", 1e8), ("poly", 1e3)])
def test_one_far_row_does_not_slow_the_others(kernel, far):
    X, y = dataset("SVC", 10, columns=3)
    X[y.argmin()] = [far, 0, 0]
    model = SVC(kernel=kernel, gamma=0.3, coef0=1, C=0.3, max_iter=200, device="cuda").fit(X, y)
    assert certify(model, X, y).status == "optimal"


def test_a_matrix_that_is_not_quite_symmetric_is_read_as_predictions_read_it():
    X, y = dataset("SVC", 6)
    K = gram(X, X, gamma=0.01) + 9e-5 * np.triu(np.ones((6, 6)), 1)
    model = SVC(kernel="precomputed", C=100, device="cuda").fit(K, y)
    assert certify(model, K, y).status == "optimal"


def test_rows_on_the_one_class_boundary_are_inliers():
    X, _ = dataset("SVC", sized(24, 3000))
    model = OneClassSVM(nu=0.5, device="cuda").fit(X)
    assert 0 < np.mean(model.predict(X) < 0) <= 0.5


def test_the_hard_margin_and_its_refusal():
    X, y = np.array([[0.0, 0], [2, 2], [2, 0], [3, 0]]), [0, 0, 1, 1]
    model = SVC(C=np.inf, kernel="linear", device="cuda").fit(X, y)
    assert [*model.coef_[0], *model.intercept_] == pytest.approx([1, -1, -1], abs=1e-5)
    with pytest.raises(NotSeparableError):
        model.fit([[0.0], [1], [2]], [0, 1, 0])


@needs_gpu
@pytest.mark.parametrize("rows", [50, 3000])
def test_overlapping_classes_have_no_hard_margin(rows):
    with pytest.raises(NotSeparableError):
        SVC(C=np.inf, kernel="linear", device="cuda").fit(*dataset("SVC", rows))


def test_limits_and_warm_starts():
    X, y = dataset("SVR", sized(12, 3000))
    model = SVR(max_iter=7, warm_start=True, device="cuda")
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    assert (model.n_iter_, model.certificate_.status) == (7, "max_iter")
    assert model.certificate_.dual == pytest.approx(certify(model, X, y).dual, rel=1e-10)
    steps = assert_optimal(model.set_params(max_iter=-1), X, y).n_iter_
    assert model.set_params(device="cuda").fit(X, y).n_iter_ < steps / 5


def test_probabilities_agree_with_the_cpu():
    X, y = dataset("SVC", sized(20, 4000), classes=sized(2, 3))
    model = SVC(probability=True, random_state=0, C=0.3)
    expected = clone(model).fit(X, y).predict_proba(X)
    found = model.set_params(device="cuda").fit(X, y).predict_proba(X)
    assert found == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("search", "classes"), [(SVCCV, 2), (SVCCV, 3), (SVRCV, 2)])
def test_a_grid_scores_as_on_the_cpu(search, classes):
    X, y = dataset(search.__name__[:3], sized(12, 2400), classes=classes)
    model = search(Cs=[0.3, 1], gammas=sized([0.3], [0.1, 1]), cv=sized(2, 4))
    expected = clone(model).fit(X, y).cv_results_["mean_test_score"]
    model.set_params(device="cuda").fit(X, y)
    assert model.cv_results_["mean_test_score"] == pytest.approx(expected, abs=3e-3)
    assert model.best_estimator_.device == "cuda"


@needs_gpu
def test_an_adaptive_search_scores_as_on_the_cpu():
    X, y = dataset("SVC", 1500, classes=3)
    found = SVCCV(device="cuda", scoring="f1_macro").fit(X, y)
    assert found.best_score_ == pytest.approx(
        SVCCV(scoring="f1_macro").fit(X, y).best_score_, abs=0.01
    )


@pytest.mark.skipif(not HAS_GPU, reason="the interpreter has no races")
def test_a_fit_is_repeatable_to_the_last_bit():
    X, y = dataset("SVC", 20_000, columns=10, classes=3)
    X = sparse.csr_array(X)
    first, second = (SVC(C=5, device="cuda").fit(X, y) for _ in range(2))
    assert (first.dual_coef_ != second.dual_coef_).nnz == 0
    assert (first.decision_function(X[:1]) == first.decision_function(X)[:1]).all()
