"""The linear estimators reach the optimum that independent solvers find."""

import numpy as np
import pytest
from liblinear import liblinearutil
from linear_reference import KINDS, clouds, make, optimum
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from widemargin import LinearSVC, certify, l1_min_c
from widemargin._solver.linear import l1
from widemargin._solver.linear.crammer_singer import newton

OWN_SOLVERS = ["l1", "crammer singer"]
INTERCEPTS = [{}, {"intercept_scaling": 7}, {"fit_intercept": False}, {"penalize_intercept": False}]


def test_l1_by_hand():
    # |w| + 2 C (1 - w)² is least at w = 1 - 1 / (4 C), and the weaker column is not worth using.
    model = LinearSVC("l1", C=1).fit([[1, 0.5], [-1, -0.5]], [1, 0])
    assert_allclose(model.coef_, [[0.75, 0]], rtol=1e-12, atol=0)
    assert model.certificate_.primal == pytest.approx(0.875, rel=1e-12)


def test_crammer_singer_by_hand():
    # Each row has a column to itself, where its class must lead the other two by 1.
    model = make("crammer singer", fit_intercept=False).fit(np.eye(3), [0, 1, 2])
    assert_allclose(model.coef_, np.eye(3) - 1 / 3, atol=1e-12)
    assert model.certificate_.dual == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_random_problems_match_clarabel(kind, seed):
    random = np.random.default_rng(seed)
    X, y = clouds(30, random.choice([1, 5, 35]), 2 + seed % 3, random.choice([0, 1, 3]), seed)
    X *= (random.random(X.shape) < 0.8) * 10 ** random.uniform(-1, 1, X.shape[1])
    weights = random.uniform(0.2, 3, len(y))
    model = make(kind, C=10 ** random.uniform(-2, 1.5), **INTERCEPTS[seed % 4])
    if isinstance(model, LinearSVC):
        model.set_params(class_weight={0: 3.0, 1: 0.5})
    given = sparse.csc_array(X) if seed >= 4 else X
    model.fit(given, y, weights)
    least = optimum(model, X, y, weights)
    for certificate in (model.certificate_, certify(model, given, y, weights)):
        assert certificate.status == "optimal"
        assert (certificate.primal, certificate.dual) == pytest.approx((least, least), 1e-7, 1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learn_solves_the_same_problem(kind, classes):
    X, y = clouds(classes=classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    cls, settings = KINDS[kind]
    settings = settings | {"C": 0.1, "intercept_scaling": 2}
    if cls is LinearSVC:
        settings["class_weight"] = "balanced" if classes == 2 else {0: 4, 2: 0.5}
    ours = cls(**settings).fit(X, y, weights)
    theirs = getattr(svm, cls.__name__)(**settings, tol=1e-7, max_iter=10**6, random_state=0)
    theirs.fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3, strict=True)
    assert certify(theirs.set_params(tol=1e-4), X, y, weights).status == "optimal"


@pytest.mark.parametrize(("kind", "solver"), list(zip(KINDS, [1, 3, 5, 4, 13, 12], strict=True)))
def test_liblinear_solves_the_same_problem(kind, solver):
    X, y = clouds()
    theirs = liblinearutil.train(y, sparse.csr_matrix(X), f"-s {solver} -c 0.03 -B 1 -e 1e-7 -q")
    ours = make(kind, C=0.03).fit(X, y)
    places = np.argsort(theirs.get_labels()) if isinstance(ours, LinearSVC) else [0]
    weights, intercepts = zip(*(theirs.get_decfun(int(place)) for place in places), strict=True)
    assert_allclose(np.atleast_2d(ours.coef_), weights, atol=1e-3)
    assert_allclose(ours.intercept_, intercepts, atol=1e-3)


@pytest.mark.parametrize("intercept", INTERCEPTS[1:])
@pytest.mark.parametrize("trouble", ["scales", "offsets", "large C", "separable", "tiny", "copies"])
@pytest.mark.parametrize("kind", OWN_SOLVERS)
def test_awkward_data_converge_at_the_defaults(kind, trouble, intercept):
    X, y = clouds(90, spread=9 if trouble == "separable" else 1)
    X = {
        "scales": X * [1e-3, 1, 1e3, 1e6],
        "offsets": X + np.array([1e7, 0, -3e4, 2e7]),
        "tiny": X * 1e-7,
        "copies": np.column_stack([X, X, np.ones(90), np.zeros(90)]),
    }.get(trouble, X)
    model = make(kind, C=1e6 if trouble in ("large C", "separable") else 1, **intercept).fit(X, y)
    assert certify(model, X, y).status == "optimal"


def text(rows=300, columns=1500):
    random = np.random.default_rng(0)
    y = np.arange(rows) % 3
    words = (random.zipf(1.2, (rows, 20)) + 5 * y[:, None]) % columns
    entries = (random.random(words.size) / 3, (np.arange(rows).repeat(20), words.ravel()))
    return sparse.csr_array(entries, shape=(rows, columns)), y


@pytest.mark.parametrize("intercept", [{}, {"penalize_intercept": False}])
@pytest.mark.parametrize("kind", OWN_SOLVERS)
def test_wide_data_dense_and_sparse(kind, intercept):
    X, y = text()
    models = [make(kind, C=3, **intercept).fit(rows, y) for rows in (X, X.toarray())]
    first, second = (certify(model, X, y) for model in models)
    assert first.status == second.status == "optimal"
    assert max(first.dual, second.dual) <= min(first.primal, second.primal) * (1 + 1e-12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", OWN_SOLVERS)
def test_problems_too_large_for_a_matrix(kind, convert, monkeypatch):
    monkeypatch.setattr(l1, "_MOST_PIVOTED", 0)
    monkeypatch.setattr(newton, "MOST_FACTORED", 0)
    X, y = clouds(80, 8)
    model = make(kind).fit(convert(X), y)
    assert model.certificate_.primal == pytest.approx(optimum(model, X, y), rel=1e-4)


@pytest.mark.parametrize("kind", OWN_SOLVERS)
def test_each_instruction_set(kind, instruction_set):
    for X, y in (text(), clouds(1000, 13)):
        assert certify(make(kind).fit(X, y), X, y).status == "optimal"


def test_l1_separates_text_at_a_large_c():
    X, y = text()
    assert LinearSVC("l1", C=1e5).fit(X, y == 0).certificate_.status == "optimal"


def test_l1_zeros_are_exact_and_are_the_right_ones():
    X, y = clouds(400, 60, classes=2, spread=0.2)
    model = LinearSVC("l1", C=0.02).fit(X, y)
    signs = 2 * y - 1
    pull = 2 * 0.02 * (signs * np.maximum(1 - signs * model.decision_function(X), 0)) @ X
    assert 5 < np.count_nonzero(model.coef_) < 55
    assert_array_equal(model.coef_[0] == 0, np.abs(pull) < 0.999)


@pytest.mark.parametrize("kind", OWN_SOLVERS)
def test_what_float64_cannot_prove_is_called_stalled(kind):
    X, y = clouds()
    with pytest.warns(ConvergenceWarning, match="stalled.*scale the features"):
        model = make(kind, C=1e20).fit(X * 1e20, y)
    assert model.certificate_.status == "stalled"
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [{"intercept_scaling": 30}, {"fit_intercept": False}])
@pytest.mark.parametrize("convert", [np.asarray, sparse.coo_matrix])
def test_l1_min_c_is_where_the_first_weight_appears(convert, intercept, classes):
    X, y = clouds(61, classes=classes)
    least = l1_min_c(convert(X), y, **intercept)
    for factor in (0.999, 1.001):
        model = LinearSVC("l1", C=factor * least, **intercept).fit(X, y)
        assert (model.coef_.any() or np.any(model.intercept_)) == (factor > 1)
    for loss in ("squared_hinge", "log"):
        expected = svm.l1_min_c(X, y, loss=loss, **intercept)
        assert l1_min_c(convert(X), y, loss=loss, **intercept) == pytest.approx(expected)


def test_l1_min_c_refuses_features_that_say_nothing():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c(np.ones((4, 2)), [0, 1, 0, 1])


def test_a_tolerance_beyond_float64_stalls_in_few_steps():
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = make("hinge", tol=1e-30, penalize_intercept=False).fit(*clouds(seed=3))
    assert model.n_iter_ < 250
    assert model.certificate_.kkt_violation < 1e-11


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "scale", "settings"),
    [
        (4000, 800, 3, 1.0, {}),  # conjugate gradients, on one float32 copy for all classes
        (4000, 800, 2, 1e42, {"C": 1e-84, "penalize_intercept": False}),  # beyond float32
        (1600, 900, 2, 1.0, {"loss": "hinge", "fit_intercept": False}),  # and then a factor
        (700, 600, 2, 1.0, {"loss": "hinge"}),  # products of rows that come and go
    ],
)
def test_dense_data_of_many_columns(rows, columns, classes, scale, settings):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 10)) @ random.normal(size=(10, columns))
    X += random.normal(size=X.shape)
    y = np.argmax(X[:, :classes] + 3 * random.normal(size=(rows, classes)), axis=1)
    X *= scale
    one, two = (LinearSVC(**settings, n_jobs=threads).fit(X, y) for threads in (1, 2))
    assert one.certificate_.status == certify(one, X, y).status == "optimal"
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "density", "settings"),
    [
        ("hinge", 1, {"tol": 1e-9}),
        ("absolute", 1, {"penalize_intercept": False}),
        ("squared hinge", 1, {"C": 1e3}),
        ("hinge", 0.2, {"C": 30, "fit_intercept": False}),
    ],
)
def test_many_steps_that_each_change_few_rows(kind, density, settings, instruction_set):
    # The factor is updated between such steps, and most rows are left out of them.
    random = np.random.default_rng(0)
    X, y = clouds(7000, 230, classes=2, spread=0.25)
    X *= (random.random(X.shape) < density) * random.lognormal(0, 0.5, (len(y), 1))
    X[:3] *= 1e4
    weights = random.uniform(0.2, 3, len(y))
    model = make(kind, **settings).fit(X, y, weights)
    assert model.certificate_.status == certify(model, X, y, weights).status == "optimal"
    assert 10 < model.n_iter_ < 200


@pytest.mark.slow
@pytest.mark.parametrize("density", [1, 0.2])
@pytest.mark.parametrize("kind", [*OWN_SOLVERS, "hinge"])
def test_threads_that_share_one_problem_change_nothing(kind, density):
    shape = (1500, 40, 3) if kind == "crammer singer" else (7000, 230, 2)
    X, y = clouds(*shape, spread=0.2)
    X *= np.random.default_rng(0).random(X.shape) < density
    one, three = (make(kind, n_jobs=threads).fit(X, y) for threads in (1, 3))
    assert one.certificate_.status == "optimal"
    assert_array_equal(one.coef_, three.coef_)
