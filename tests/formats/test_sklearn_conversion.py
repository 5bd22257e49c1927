"""`from_sklearn` and `to_sklearn`, judged on rows that their own check has not seen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from commands import runner
from scipy import sparse
from sklearn import kernel_ridge, svm
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from widemargin.io import from_sklearn, load_libsvm_model, to_sklearn
from widemargin.kernels import RBF, Matern

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")

rng = np.random.default_rng(0)
X, NEW = (rng.normal(size=(count, 4)) * (rng.random((count, 4)) < 0.8) for count in (60, 200))
QUANTITY = X[:, 0] - X[:, 1] ** 2 + rng.normal(0, 0.3, len(X))
LABELS = np.array(["low", "mid", "high"])[np.argsort(np.argsort(QUANTITY)) // 20]
WEIGHTS = rng.integers(0, 3, len(X)).astype(float)

CASES = [
    ("SVC", {"class_weight": {"low": 3}}, LABELS),
    ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1}, LABELS == "mid"),
    ("SVC", {"kernel": "linear", "decision_function_shape": "ovo"}, LABELS),
    ("NuSVC", {"gamma": 0.3, "break_ties": True}, LABELS),
    ("SVR", {"kernel": "sigmoid", "gamma": 0.01, "C": 3}, QUANTITY),
    ("SVR", {"epsilon": 100}, QUANTITY),  # no support vectors
    ("NuSVR", {"gamma": "auto"}, QUANTITY),
    ("OneClassSVM", {"nu": 0.2}, None),
    ("LinearSVC", {"class_weight": "balanced", "tol": 1e-6}, LABELS),
    ("LinearSVC", {"fit_intercept": False, "tol": 1e-6}, LABELS == "low"),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "tol": 1e-6}, QUANTITY),
    ("KernelRidge", {"kernel": "rbf", "gamma": 0.2}, QUANTITY),
    ("KernelRidge", {"kernel": "laplacian", "alpha": [1, 2]}, np.c_[QUANTITY, -X[:, 2]]),
]
each_case = pytest.mark.parametrize(("name", "parameters", "y"), CASES)
each_layout = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])


def theirs(name):
    return getattr(kernel_ridge if name == "KernelRidge" else svm, name)


def assert_same_answers(first, second, rows=NEW):
    if is_regressor(first):
        np.testing.assert_allclose(
            second.predict(rows), first.predict(rows), atol=1e-9, strict=True
        )
        return
    np.testing.assert_array_equal(second.predict(rows), first.predict(rows))
    expected = first.decision_function(rows)
    np.testing.assert_allclose(second.decision_function(rows), expected, atol=1e-9, strict=True)


def assert_same_attributes(first, second):
    for name in ("support_", "n_support_", "dual_coef_", "coef_", "intercept_", "offset_"):
        if hasattr(first, name) and hasattr(second, name):
            own, other = (getattr(model, name) for model in (first, second))
            own, other = (
                each.toarray() if sparse.issparse(each) else each for each in (own, other)
            )
            np.testing.assert_allclose(np.ravel(other), np.ravel(own), atol=1e-9, err_msg=name)


@each_layout
@each_case
def test_from_sklearn_keeps_the_answers_through_a_file(name, parameters, y, layout, tmp_path):
    original = theirs(name)(**parameters).fit(layout(X), y)
    wm.save(from_sklearn(original), tmp_path / "model.wm")
    model = wm.load(tmp_path / "model.wm")
    assert type(model) is getattr(wm, name)
    assert parameters.items() <= model.get_params().items()
    assert_same_answers(original, model, layout(NEW))
    if parameters.get("epsilon") != 100:
        assert_same_attributes(original, model)
    if name != "KernelRidge":
        assert model.certificate_.status == "unchecked"
        assert np.isnan(model.certificate_.gap)
        found, expected = (wm.certify(each, layout(X), y) for each in (model, original))
        assert (found.status, found.primal) == (expected.status, pytest.approx(expected.primal))


@each_layout
@each_case
def test_to_sklearn_keeps_the_answers_through_a_pickle(name, parameters, y, layout):
    model = getattr(wm, name)(**parameters).fit(layout(X), y)
    stored = pickle.dumps(to_sklearn(model))
    assert b"widemargin" not in stored
    converted = pickle.loads(stored)
    assert type(converted) is theirs(name)
    assert_same_answers(model, converted, layout(NEW))
    assert_same_attributes(model, converted)
    refitted = clone(converted).fit(layout(X), y)
    assert vars(refitted).keys() <= vars(converted).keys()
    if name != "OneClassSVM":
        assert refitted.score(layout(X), y) == pytest.approx(model.score(X, y), abs=0.02)


@pytest.mark.parametrize("y", [LABELS, LABELS == "high"])
def test_probabilities_convert_and_scikit_learns_vote_stays(y):
    original = svm.SVC(probability=True, random_state=0).fit(X, y)
    most_probable = original.classes_[original.predict_proba(NEW).argmax(axis=1)]
    assert (most_probable != original.predict(NEW)).any()
    model = pickle.loads(pickle.dumps(from_sklearn(original)))
    assert_same_answers(original, model)
    np.testing.assert_allclose(model.predict_proba(NEW), original.predict_proba(NEW), atol=0.006)
    np.testing.assert_array_equal(to_sklearn(model).predict_proba(NEW), original.predict_proba(NEW))

    model = wm.SVC(probability=True, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="most probable class"):
        converted = to_sklearn(model)
    np.testing.assert_allclose(converted.predict_proba(NEW), model.predict_proba(NEW), atol=0.006)


@pytest.mark.parametrize(("name", "y"), [("SVC", LABELS), ("SVR", QUANTITY), ("KernelRidge", X)])
def test_precomputed_kernels_convert(name, y):
    K, rows = rbf_kernel(X), rbf_kernel(NEW, X)
    original = theirs(name)(kernel="precomputed").fit(K, y)
    assert_same_answers(original, from_sklearn(original), rows)
    model = getattr(wm, name)(kernel="precomputed").fit(K, y, WEIGHTS)
    assert_same_answers(model, to_sklearn(model), rows)


def shared_letters(first, second):
    return np.array([[len(set(a) & set(b)) for b in second] for a in first], float)


def test_callable_kernels_convert():
    original = svm.SVC(kernel=laplacian_kernel).fit(X, LABELS)
    assert_same_answers(original, model := from_sklearn(original))
    assert wm.certify(model, X, LABELS).status == "optimal"
    for kernel in (laplacian_kernel, Matern(0.5), "laplacian"):
        model = wm.SVC(kernel=kernel).fit(X, LABELS)
        assert_same_answers(model, pickle.loads(pickle.dumps(to_sklearn(model))))

    words, y, new = ["cat", "cart", "dog", "god", "tact"], [0, 0, 1, 1, 0], ["act", "good"]
    original = svm.SVC(kernel=shared_letters).fit(words, y)
    assert_same_answers(original, from_sklearn(original), new)
    model = wm.SVC(kernel=shared_letters).fit(words, y)
    assert_same_answers(model, to_sklearn(model), new)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"kernel": "poly"},
        {"kernel": "poly", "degree": 1.5},
        {"kernel": "cosine"},
        {"kernel": "chi2", "gamma": 0.5},
        {"kernel": lambda x, z, power: (x @ z) ** power, "kernel_params": {"power": 2}},
    ],
)
def test_every_kernel_of_scikit_learns_ridge_converts(parameters):
    original = kernel_ridge.KernelRidge(**parameters).fit(abs(X[:12]), QUANTITY[:12])
    assert_same_answers(original, from_sklearn(original), abs(NEW[:12]))


def test_feature_names_are_kept():
    frame, new = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, NEW))
    for name in ("SVR", "LinearSVR", "KernelRidge"):
        converted = to_sklearn(model := getattr(wm, name)().fit(frame, QUANTITY))
        for each in (converted, from_sklearn(converted)):
            assert_same_answers(model, each, new)
            with pytest.raises(ValueError, match="feature names should match"):
                each.predict(new[list("badc")])


def test_searches_and_pipelines_convert_and_the_original_stays():
    model = make_pipeline(StandardScaler(), wm.SVCCV(Cs=[1, 10], gammas=[0.2], cv=2)).fit(X, LABELS)
    converted = to_sklearn(model)
    assert type(converted[-1]) is svm.SVC
    assert_same_answers(model, converted)
    before = model.decision_function(NEW)
    converted.fit(X[::2], LABELS[::2])
    np.testing.assert_array_equal(model.decision_function(NEW), before)

    search = GridSearchCV(converted, {"svccv__C": [1, 10]}, cv=2).fit(X, LABELS)
    back = from_sklearn(search)
    assert type(back[-1]) is wm.SVC
    assert_same_answers(search, back)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: wm.NystroemSVC(n_components=10, random_state=0).fit(X, LABELS), "SVC"),
        (lambda: wm.NystroemSVC(n_components=9, kernel="matern").fit(X, LABELS), "SVC"),
        (lambda: wm.compress(wm.SVR().fit(X, QUANTITY), 8), "SVR"),
        (lambda: wm.compress(wm.KernelRidge().fit(X, QUANTITY), 8), "KernelRidge"),
        (lambda: wm.QuantileSVR(quantile=0.9).fit(X, QUANTITY), "SVR"),
        (lambda: wm.SVC(kernel="poly").fit(X, LABELS).set_params(kernel="rbf", degree=1), "SVC"),
        (lambda: wm.LinearSVC(penalty="l1").fit(X, LABELS).sparsify(), "LinearSVC"),
    ],
)
def test_models_that_scikit_learn_could_not_fit_convert(make, name):
    converted = to_sklearn(model := make())
    assert type(converted) is theirs(name)
    assert_same_answers(model, converted)


def test_a_multiple_of_a_kernel_moves_into_c():
    converted = to_sklearn(model := wm.SVC(kernel=3 * RBF(0.5) + 1, C=2).fit(X, LABELS))
    assert (converted.kernel, converted.gamma, converted.C) == ("rbf", 0.5, 6)
    assert_same_answers(model, converted)
    assert wm.certify(converted, X, LABELS).status == "optimal"


def test_a_libsvm_file_that_breaks_ties_its_own_way_warns(tmp_path):
    (path := tmp_path / "model").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho 0 0.1 0.2\nlabel 3 1 2\n"
        "nr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 2:1\n-1 -1 3:1 4:1\n"
    )
    with pytest.warns(UserWarning, match="tied vote"):
        converted = to_sklearn(model := load_libsvm_model(path))
    np.testing.assert_allclose(converted.decision_function(NEW), model.decision_function(NEW))


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_certify_finds_the_support_vectors_among_rows_without_weight(kernel):
    rows = rbf_kernel(X) if kernel == "precomputed" else X
    converted = to_sklearn(wm.SVR(kernel=kernel).fit(rows, QUANTITY, WEIGHTS))
    assert wm.certify(converted, rows, QUANTITY, WEIGHTS).status == "optimal"
    model = from_sklearn(svm.SVC().fit(X, LABELS, WEIGHTS))
    assert wm.certify(model, X, LABELS, WEIGHTS).status == "optimal"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_certify_exposes_a_converted_model_that_stopped_early(name):
    model = from_sklearn(theirs(name)(C=100, max_iter=1).fit(X, LABELS))
    assert wm.certify(model, X, LABELS).status == "stalled"


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_the_commands_take_a_converted_model(name, tmp_path, monkeypatch, capsys):
    run = runner(tmp_path, monkeypatch, capsys)
    wm.save(from_sklearn(theirs(name)().fit(X, LABELS)), "model.wm")
    assert "unchecked" in run("inspect model.wm").out


class Shifted(svm.SVR):
    def predict(self, X):
        return super().predict(X) + 1e-3


class Contrary(svm.SVC):
    def predict(self, X):
        return ~super().predict(X)


class Flattened(svm.SVC):
    def predict_proba(self, X):
        return 0.99 * super().predict_proba(X) + 0.005


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Shifted(), QUANTITY),
        (Contrary(), QUANTITY > 0),
        (Flattened(probability=True), QUANTITY > 0),
    ],
)
def test_a_model_that_would_answer_otherwise_is_refused(model, y):
    with pytest.raises(ValueError, match="answers would differ"):
        from_sklearn(model.fit(X, y))


def test_refusals_name_their_cause():
    with pytest.raises(NotFittedError):
        from_sklearn(make_pipeline(StandardScaler(), svm.SVC()))
    with pytest.raises(NotFittedError):
        to_sklearn(wm.SVCCV())
    with pytest.raises(TypeError, match="only a fitted estimator"):
        to_sklearn("model.wm")
    with pytest.raises(TypeError, match=r"not widemargin\.SVC"):
        from_sklearn(wm.SVC().fit(X, LABELS))
    with pytest.raises(TypeError, match=r"not widemargin\.ClassMeanClassifier"):
        to_sklearn(wm.ClassMeanClassifier().fit(X, LABELS))
    with pytest.raises(ValueError, match="TableModel encodes its input"):
        to_sklearn(wm.TableModel(wm.SVC()).fit(X, LABELS))
    with pytest.raises(ValueError, match="its kernel is Matern"):
        to_sklearn(wm.KernelRidge(kernel="matern").fit(X, QUANTITY))
    for original in (svm.SVC(), svm.LinearSVC()):
        with pytest.raises(ValueError, match="had no weight"):
            from_sklearn(original.fit(X, LABELS, 1.0 * (LABELS != "high")))
    with pytest.raises(ValueError, match="no support vector"):
        to_sklearn(wm.SVR(kernel=rbf_kernel, epsilon=100).fit(X, QUANTITY))
