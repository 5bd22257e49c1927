"""The linear estimators as scikit-learn's users handle them."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from linear_reference import KINDS, clouds, make, optimum
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import LinearSVC, LinearSVR, TableModel, certify, load, save

STORED = Path(__file__).parents[1] / "stored" / "format-2"
EACH_SOLVER = ["squared hinge", "l1", "crammer singer", "absolute"]


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_parameters_are_scikit_learns(cls):
    added = {"penalize_intercept": True, "n_jobs": None, "max_time": None}
    assert cls().get_params() == getattr(svm, cls.__name__)().get_params() | added


@pytest.mark.parametrize("dual", ["auto", True, False])
@pytest.mark.parametrize(
    "settings", [*KINDS.values(), (LinearSVC, {"penalty": "l1", "loss": "hinge"})]
)
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_the_same_combinations_are_refused(settings, dual):
    def is_refused(cls):
        try:
            cls(**settings[1], dual=dual).fit(*clouds(9))
        except ValueError as error:
            return "Unsupported set of arguments" in str(error)
        return None

    assert is_refused(settings[0]) == is_refused(getattr(svm, settings[0].__name__))


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_copies_for_whole_and_balanced_classes(kind):
    X, y = clouds(classes=4)
    counts = np.random.default_rng(0).integers(0, 4, len(y)) * (y != 1)
    X[counts == 0] = 1e200
    settings = {"class_weight": "balanced"} if KINDS[kind][0] is LinearSVC else {}
    weighted = make(kind, **settings).fit(X, y, counts)
    repeated = make(kind, **settings).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-8, strict=True)
    assert_allclose(weighted.predict(X[counts > 0]), repeated.predict(X[counts > 0]), atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_free_intercept_absorbs_offsets(kind):
    X, y = clouds()
    moved = X + np.array([1e9, 0, -1e4, 0])
    expected = values(make(kind, penalize_intercept=False).fit(X, y), X)
    for rows in (moved, sparse.csr_array(moved)):
        model = make(kind, penalize_intercept=False).fit(rows, y)
        assert_allclose(values(model, rows), expected, atol=1e-4)
        assert certify(model, rows, y).status == "optimal"


@pytest.mark.parametrize("kind", EACH_SOLVER)
def test_untidy_sparse_input_is_read_and_left_alone(kind):
    X, y = clouds()
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    untidy = sparse.csr_array((halves, np.tile([3, 2, 1, 0], 120), 8 * np.arange(61)), (60, 10**6))
    untidy.indices, untidy.indptr = untidy.indices.astype(np.int64), untidy.indptr.astype(np.int64)
    for part in (untidy.data, untidy.indices, untidy.indptr):
        part.flags.writeable = False
    model = make(kind).fit(untidy, y)
    assert_allclose(values(model, untidy), values(make(kind).fit(X, y), X), atol=1e-8)
    assert untidy.nnz == 480


@pytest.mark.parametrize("kind", EACH_SOLVER)
def test_fits_do_not_depend_on_threads_or_random_state(kind):
    X, y = clouds(600, 20)
    generator, blas = pickle.dumps(np.random.get_state()), threadpool_info()  # noqa: NPY002
    with threadpool_limits(1):
        alone = make(kind, n_jobs=1).fit(X, y)
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda n: make(kind, n_jobs=n, random_state=n).fit(X, y), [1, 2, 3]):
            assert_array_equal(model.coef_, alone.coef_)
    assert (pickle.dumps(np.random.get_state()), threadpool_info()) == (generator, blas)  # noqa: NPY002


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 2}, {"max_time": 1e-9}])
@pytest.mark.parametrize("kind", EACH_SOLVER)
def test_a_fit_cut_short_says_so_and_brackets_the_optimum(kind, limit):
    X, y = clouds(spread=2)
    (name,) = limit
    with pytest.warns(ConvergenceWarning, match=f"Raise {name}"):
        model = make(kind, C=10, **limit).fit(X, y)
    assert model.n_iter_ <= model.max_iter
    claimed, found = model.certificate_, certify(model, X, y)
    assert claimed.status == found.status == name
    assert claimed.primal == pytest.approx(found.primal)
    assert claimed.dual <= optimum(model, X, y) < claimed.primal
    assert claimed.kkt_violation > model.tol


@pytest.mark.parametrize("kind", EACH_SOLVER)
def test_certify_judges_the_public_coefficients(kind):
    X, y = clouds()
    model = make(kind).fit(X, y).set_params(C=50)
    assert certify(model, X, y).status == "optimal"
    assert certify(model, X, y[::-1]).status == "stalled"
    model.coef_ *= 1.3
    assert certify(model, X, y).status == "stalled"
    with pytest.raises(ValueError, match="coef_ has shape"):
        certify(model, X[:, 1:], y)


def test_one_vs_rest_has_a_certificate_for_each_class():
    X, y = clouds()
    found = [each.primal for each in LinearSVC().fit(X, y).certificate_.pairs]
    assert found == pytest.approx(
        [LinearSVC().fit(X, y == k).certificate_.primal for k in range(3)]
    )


def test_predictions_follow_the_attributes():
    X, y = clouds()
    model = make("l1", C=0.05).fit(X, y)
    before = model.decision_function(X)
    assert model.sparsify().coef_.nnz < 12
    assert_allclose(model.decision_function(sparse.csr_array(X)), before)
    assert_allclose(model.densify().decision_function(X), before)

    built = LinearSVC()
    built.coef_, built.intercept_ = np.eye(4)[:1], np.array([-0.5])
    built.classes_ = np.array(["low", "high"])
    for copy in (built, pickle.loads(pickle.dumps(built))):
        assert_array_equal(copy.predict(X) == "high", X[:, 0] > 0.5)


def test_feature_selection():
    X = np.random.default_rng(0).normal(size=(200, 6))
    y = X[:, 1] > X[:, 4]
    for selector in (SelectFromModel(make("l1", C=0.02)), RFE(LinearSVR(), n_features_to_select=2)):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]


def test_limits_are_refused_before_any_work_and_keep_the_old_fit():
    X, y = clouds()
    model = LinearSVC().fit(X, y)
    before, labels = model.decision_function(X), np.arange(20_000) // 4
    with pytest.raises(ValueError, match=r"5,000 × 1,000,000,000 coefficients.*GiB"):
        model.fit(sparse.eye_array(20_000, 10**9, format="csr"), labels)
    with pytest.raises(ValueError, match="overflow float64"):
        model.fit(X[:, :2] * 1e200, y)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("kind", EACH_SOLVER)
def test_files_and_pickles_keep_everything(kind, tmp_path):
    X, y = clouds()
    X = pd.DataFrame(X, columns=list("abcd"))
    model = make(kind, penalize_intercept=False).fit(X, y)
    if kind == "l1":
        model.sparsify()
    save(model, tmp_path / "model.wm")
    assert b"widemargin._" not in pickle.dumps(model)
    for back in (load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert vars(back).keys() == vars(model).keys()
        assert type(back.coef_) is type(model.coef_)
        assert_array_equal(values(back, X), values(model, X))
        assert back.certificate_ == model.certificate_
        assert certify(back, X, y).status == "optimal"


def test_a_stored_model_remembers_its_objective():
    record = json.loads((STORED / "linear_svc.json").read_text())
    model = load(STORED / "linear_svc.wm")
    found = certify(model, record["rows"], record["targets"])
    assert found.primal == pytest.approx(record["dual"])


def test_inside_a_table_model(tmp_path):
    X, y = clouds()
    table = pd.DataFrame(X, columns=list("abcd")).assign(e=np.where(y == 0, "x", "z"))
    model = TableModel(LinearSVC()).fit(table, y)
    save(model, tmp_path / "model.wm")
    assert_array_equal(load(tmp_path / "model.wm").predict(table), model.predict(table))
    assert certify(model, table, y).status == "optimal"
