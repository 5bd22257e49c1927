"""Fits on a cluster reach the optimum that one machine does, and NumPy certifies them."""

import numpy as np
import pandas as pd
import pytest
from dask_support import problem, sharded, use_workers
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError, NuSVC, NuSVR, OneClassSVM, QuantileSVR, certify
from widemargin._data.cluster.hosts import Hosts
from widemargin._data.cluster.partitions import deal
from widemargin._engines.dask import coordinator
from widemargin._engines.dask.selection import Selector
from widemargin._engines.dask.state import ProblemState
from widemargin._engines.dask.sums import PrunedSums, sums_for
from widemargin.kernels import RBF, Laplacian, Matern, Spectrum

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Small data then takes many rounds, with shrinking and rechecks, as large data does."""
    monkeypatch.setattr(coordinator, "_BLOCK_SIZE", 384)


@pytest.fixture
def two_workers(client, monkeypatch):
    use_workers(client, monkeypatch, 2)


def assert_same_optimum(model, X, y, collection=None, weights=None):
    local = clone(model).fit(X, y, weights)
    fitted = clone(model).fit(sharded(X) if collection is None else collection, y, weights)
    assert fitted.certificate_.status == certify(fitted, X, y, weights).status == "optimal"
    assert fitted.certificate_.dual == pytest.approx(local.certificate_.dual, rel=10 * model.tol)
    return fitted, local


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_any_number_of_workers_reaches_libsvms_optimum(client, monkeypatch, workers):
    use_workers(client, monkeypatch, workers)
    X, y, _ = problem()
    fitted, _ = assert_same_optimum(SVC(C=3, tol=1e-6), X, y)
    reference = svm.SVC(C=3, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(fitted.decision_function(X), reference.decision_function(X), 0, 1e-4)
    np.testing.assert_array_equal(fitted.support_vectors_, X[fitted.support_])


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.4), SVR(), NuSVR(C=0.3), OneClassSVM(nu=0.2)])
def test_every_estimator(two_workers, model, tol):
    X, y, quantity = problem(900, classes=3)
    target = quantity if isinstance(model, SVR | NuSVR) else y
    assert_same_optimum(clone(model).set_params(tol=tol), X, target)


def test_a_quantile(two_workers):
    X, _, quantity = problem(600, classes=3)
    assert_same_optimum(QuantileSVR(quantile=0.8), X, quantity)


@pytest.mark.parametrize(
    "kernel",
    [
        "linear",
        "poly",
        0.5 * RBF(0.2) + Laplacian(0.3) + Matern("scale", 2.5),
        lambda X, Z: (X @ Z.T / 6 + 1) ** 2,
    ],
    ids=["linear", "poly", "sum", "callable"],
)
def test_kernels(two_workers, kernel):
    X, y, _ = problem(700)
    X = X + 1e6 * (kernel == "linear")
    fitted, local = assert_same_optimum(SVC(C=0.3, kernel=kernel, tol=1e-6), X, y)
    np.testing.assert_allclose(fitted.decision_function(X), local.decision_function(X), 0, 1e-4)


def test_sparse_chunks_and_strings(two_workers):
    X, y, _ = problem(600)
    fitted, local = assert_same_optimum(SVC(), sparse.csr_matrix(np.where(X > 0.5, X, 0)), y)
    assert sparse.issparse(fitted.support_vectors_)
    assert fitted._gamma == pytest.approx(local._gamma, rel=1e-12)
    texts = ["".join("abc"[int(2 * cell) % 3] for cell in row) for row in X]
    assert_same_optimum(SVC(kernel=Spectrum(2)), texts, y, dd.from_pandas(pd.Series(texts), 3))


def test_float32_is_not_trusted_on_tight_clusters_far_apart(two_workers):
    X, y, _ = problem(1000)
    X[::2] += 25
    assert_same_optimum(SVC(C=3, gamma=0.3, tol=1e-4), X, y)


def test_a_fit_that_gives_up_float32_on_the_way_goes_on(two_workers, monkeypatch):
    roundings = []

    def giving_up(self):
        if len(roundings) >= 3:
            self.rule.give_up()
        roundings.append(self.summary.rounding)

    monkeypatch.setattr(ProblemState, "note_round", giving_up)
    X, y, _ = problem()
    assert_same_optimum(SVC(C=30), X, y)
    assert roundings[2] > 1e-4
    assert max(roundings[4:]) < 1e-9


def clusters(count):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 3)) + 9 * random.integers(3, size=(count, 3))
    return X, np.sin(3 * X).sum(axis=1) > 0


def test_a_narrow_kernel_is_solved_by_neighbourhoods(two_workers, monkeypatch):
    select, were_local = Selector.select, []

    def noted(self, summary):
        select(self, summary)
        were_local.append(self.is_local)

    monkeypatch.setattr(Selector, "select", noted)
    assert_same_optimum(SVC(C=10, gamma=1), *clusters(4200))
    assert np.mean(were_local) > 0.5


@pytest.mark.parametrize("single", [True, False])
def test_pruned_sums_stay_within_their_errors(single):
    X, _ = clusters(5000)
    kernel, weights = RBF([1, 2, 0.5]), np.random.default_rng(1).normal(size=300)
    sums = sums_for(kernel, X, np.arange(5000), far=1e7, threads=1)
    assert isinstance(sums, PrunedSums)
    visitors = X[X[:, 0] < 4][:300]
    values, errors = sums.evaluate(sums.panel(X), sums.terms(visitors, weights, single=single))
    truth = kernel(X, visitors) @ weights
    assert (np.abs(values - truth) <= errors + 1e-12).all()
    assert errors.max() < (1e-2 if single else 1e-11)
    assert ((values == 0) & (truth != 0)).mean() > 0.2


def test_empty_uneven_and_one_class_partitions(client):
    X, y, _ = problem(900, classes=3)
    X, y = X[y.argsort()], np.sort(y)
    chunks = (0, int((y == 0).sum()), 1, 0, int((y > 0).sum()) - 1, 0)
    assert_same_optimum(SVC(), X, y, da.from_array(X, (chunks, (2, 4))))
    assert_same_optimum(SVC(tol=1e-6), X[[0, 1, -1]], y[[0, 1, -1]])


def test_a_filtered_frame_with_named_classes_and_weights(two_workers):
    X, y, _ = problem(900, classes=3)
    table = pd.DataFrame(X, columns=list("abcdef"))
    table = table.assign(kind=np.array(["oak", "ash", "elm"])[y], weight=np.arange(900) % 4)
    table.loc[:449, "weight"] *= table["a"][:450] > 5  # a shard with hardly any weight
    frame, table = dd.from_pandas(table, 4).query("b > -1"), table.query("b > -1")
    model, names = SVC(class_weight="balanced", tol=1e-6), list("abcdef")
    local = clone(model).fit(table[names], table["kind"], table["weight"])
    model.fit(frame[names], frame["kind"], frame["weight"])
    assert model._gamma == pytest.approx(local._gamma, rel=1e-12)
    assert model.certificate_.dual == pytest.approx(local.certificate_.dual, rel=1e-8)
    assert model.feature_names_in_.tolist() == names
    assert model.predict(table[names]).tolist() == local.predict(table[names]).tolist()
    assert certify(model, frame[names], frame["kind"], frame["weight"]).status == "optimal"


def test_probabilities(two_workers):
    X, y, _ = problem(400)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)  # copies, which lie on different workers
    fitted, local = assert_same_optimum(SVC(probability=True, random_state=0, tol=1e-6), X, y)
    np.testing.assert_allclose(fitted.predict_proba(X), local.predict_proba(X), atol=0.02)


def test_hard_margins_and_their_refusal(two_workers):
    X, y, _ = problem(500)
    assert_same_optimum(SVC(C=np.inf, gamma=2), X, y)
    with pytest.raises(NotSeparableError) as refusal:
        SVC(C=np.inf, kernel="linear").fit(sharded(X), y)
    np.testing.assert_allclose(*(refusal.value.weights @ X), atol=1e-9)
    X[-1], y[-1] = X[0], 1 - y[0]
    with pytest.raises(NotSeparableError, match=r"row (0|499) .* row (0|499) "):
        SVC(C=np.inf).fit(sharded(X), y)


def test_limits_stop_a_fit_and_a_warm_start_finishes_it(two_workers):
    X, y, _ = problem()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert SVC(max_time=1e-9).fit(sharded(X), y).certificate_.status == "max_time"
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(max_iter=300, warm_start=True).fit(sharded(X), y)
    assert model.n_iter_.tolist() == [300]
    assert model.set_params(max_iter=-1).fit(sharded(X), y).certificate_.status == "optimal"
    assert model.fit(sharded(X), y).n_iter_.tolist() == [0]


def test_traffic_in_a_round_does_not_grow_with_the_rows(two_workers, monkeypatch):
    import cloudpickle

    ask, sizes = Hosts.ask, []

    def counted(self, function, requests):
        replies = ask(self, function, requests)
        sizes.append(sum(len(cloudpickle.dumps(each)) for each in (*requests, *replies)))
        return replies

    monkeypatch.setattr(Hosts, "ask", counted)
    for rows in (1000, 6000):
        X, y, _ = problem(rows, features=40)
        sizes.clear()
        SVC().fit(sharded(X), y)
        # A block's rows go to both workers. Only the problem and the model travel whole, once.
        assert 0.5 < sorted(sizes)[-3] / (2 * X[:384].nbytes) < 1.4


def test_rows_are_dealt_by_threads_and_stay_with_their_holders():
    hands = deal([10, 0, 50, 30], ["b", "a", "a", None], {"a": 1, "b": 2})
    assert hands == {"a": [(2, 0, 30)], "b": [(0, 0, 10), (2, 30, 50), (3, 0, 30)]}
