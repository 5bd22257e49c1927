"""The promise of "optimal", and whether `certify` can tell when it is broken."""

import copy

import numpy as np
import pandas as pd
import pytest
from problems import KERNELS, NAMES, dataset, gram, make, word_counts
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Perceptron

from widemargin import SVC, NuSVC, NuSVR, TableModel, certify


def assert_certified(model, X, y, weights=None):
    claimed, found = model.certificate_, certify(model, X, y, weights)
    assert claimed.status == found.status == "optimal"
    assert claimed.kkt_violation <= 1.5 * model.tol
    assert found.kkt_violation <= 1.5 * model.tol
    assert claimed.gap >= 0
    assert claimed.primal == pytest.approx(claimed.dual + claimed.gap)
    assert claimed.dual == pytest.approx(found.dual, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed, instruction_set):
    rng = np.random.default_rng(seed)
    name, kernel = NAMES[seed % 5], KERNELS[rng.choice(["rbf", "rbf", "poly", "linear", "sigmoid"])]
    rows = int(rng.choice([9, 200, 700, 2500]))
    X, y = dataset(name, rows, int(rng.integers(2, 20)), int(rng.integers(2, 4)), seed)
    if rng.random() < 0.4:
        X[:, 2:] *= rng.random(X[:, 2:].shape) < 0.2
    if rng.random() < 0.3:
        X[1::7] = X[:-1:7]
    X = sparse.csr_array(X) if rng.random() < 0.3 else X
    weights = rng.choice([0, 0.5, 1, 3], rows) if rng.random() < 0.5 and rows > 9 else None
    model = make(name, **kernel, tol=rng.choice([1e-2, 1e-3, 1e-6]), shrinking=rng.random() < 0.8)
    drawn = {
        "C": 10 ** rng.uniform(-2, 1),
        "epsilon": rng.choice([0, 1e-4, 0.2]),
        "nu": rng.uniform(0.55, 0.8) if name == "NuSVC" else rng.choice([0.05, 0.5, 0.95, 1]),
        "cache_size": rng.choice([1, 200]),
    }
    model.set_params(**{key: drawn[key] for key in drawn.keys() & model.get_params().keys()})
    assert_certified(model.fit(X, y, sample_weight=weights), X, y, weights)


@pytest.mark.parametrize("name", NAMES)
def test_wide_sparse_rows(name, instruction_set):
    X, y = word_counts(1800, 10**9)
    assert_certified(make(name, gamma=1).fit(X, y), X, y)


def test_optimal_holds_where_float32_alone_would_miss(instruction_set):
    # Tight clusters far from the centre: float32 loses four digits of every kernel value.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 6))[rng.integers(8, size=4000)] * 9 + rng.normal(size=(4000, 6)) * 0.6
    y = rng.random(4000) < 0.5 + 0.4 * np.sin(3 * X[:, 0])
    model = SVC(C=10, gamma=1, tol=1e-4).fit(X, y)

    beta, sign = np.zeros(4000), np.where(y, 1, -1)
    beta[model.support_] = model.dual_coef_[0]
    gain = sign - gram(X, X) @ beta
    rising, falling = gain[beta < np.maximum(10 * sign, 0)], gain[beta > np.minimum(10 * sign, 0)]
    assert model.certificate_.status == "optimal"
    assert rising.max() - falling.min() <= 1.5e-4
    assert certify(model, X, y).kkt_violation == pytest.approx(rising.max() - falling.min())


def test_objectives_are_the_textbooks():
    X, y = dataset("SVC", 900)
    model = SVC(kernel="linear", C=2, tol=0.3).fit(X, y)
    w, slack = model.coef_[0], np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    found = certify(model, X, y)
    assert found.gap > 0.01
    assert found.primal == pytest.approx(w @ w / 2 + 2 * slack.sum())
    assert found.dual == pytest.approx(np.abs(model.dual_coef_).sum() - w @ w / 2)
    assert model.certificate_.primal == pytest.approx(found.primal, rel=1e-5)


def test_multiclass_certificate_sums_its_pairs():
    X, y = dataset("SVC", 200, classes=4)
    whole = SVC(gamma=0.3).fit(X, y).certificate_
    assert len(whole.pairs) == 6
    assert whole.dual == pytest.approx(sum(pair.dual for pair in whole.pairs))
    assert whole.kkt_violation == max(pair.kkt_violation for pair in whole.pairs)
    alone = SVC(gamma=0.3).fit(X[y % 2 == 1], y[y % 2 == 1]).certificate_
    assert whole.pairs[4].dual == pytest.approx(alone.dual)
    assert alone.pairs == ()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", ["intercept", "swap", "stretch"])
def test_certify_catches_a_spoiled_model(name, fault):
    X, y = dataset(name)
    model = make(name).fit(X, y)
    state = copy.deepcopy(model.__getstate__())
    coefficients = state["fit"]["coefficients"]
    if fault == "intercept":
        state["fit"]["intercepts"] += 0.05
    elif fault == "swap":
        coefficients[0, :20] = np.roll(coefficients[0, :20], 1)
    else:
        coefficients *= 1.05
    model.__setstate__(state)
    found = certify(model, X, y)
    assert found.status != "optimal"
    assert found.kkt_violation > 0.01


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_certify_takes_scikit_learns_models(name, convert):
    X, y = dataset(name, classes=3)
    weights = np.arange(120) % 4.0 if name in ("SVC", "SVR") else None
    theirs = getattr(svm, name)(gamma=0.3, tol=1e-4).fit(convert(X), y, sample_weight=weights)
    found = certify(theirs, convert(X), y, weights)
    assert found.kkt_violation <= 1.5e-4
    ours = make(name, gamma=0.3).fit(X, y, sample_weight=weights)
    assert found.dual == pytest.approx(ours.certificate_.dual, rel=1e-6)


def test_certify_takes_a_table_model():
    X, y = dataset("SVC")
    table = pd.DataFrame({"size": X[:, 0] * 1e4, "kind": np.where(X[:, 1] > 0, "a", "b")})
    model = TableModel().fit(table, y)
    assert certify(model, table, y).dual == pytest.approx(model.certificate_.dual)


def test_certify_refuses_other_data():
    X, y = dataset("SVC")
    model = SVC().fit(X, y)
    for rows, labels, message in [
        (X[1:], y[1:], "shape"),
        (X[::-1], y[::-1], "same order"),
        (X, 1 - y, "another class"),
        (X, y + 1, "class 2"),
        (X, None, "needs its training targets"),
    ]:
        with pytest.raises(ValueError, match=message):
            certify(model, rows, labels)
    with pytest.raises(NotFittedError):
        certify(SVC(), X, y)
    with pytest.raises(TypeError, match="not Perceptron"):
        certify(Perceptron().fit(X, y), X, y)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("rows", [200, 3000])
def test_a_fit_cut_short_says_so_truthfully(name, rows):
    X, y = dataset(name, rows)
    with pytest.warns(ConvergenceWarning, match="max_iter=15.*Raise max_iter"):
        model = make(name, max_iter=15).fit(X, y)
    assert np.all(model.n_iter_ == 15)
    assert model.fit_status_ == 1
    found = certify(model, X, y)
    assert model.certificate_.status == found.status == "max_iter"
    assert found.dual == pytest.approx(model.certificate_.dual, rel=1e-5)
    assert min(found.kkt_violation, model.certificate_.kkt_violation) > model.tol
    if name != "NuSVR":  # whose coefficients do not tell which twins cancel
        assert found.kkt_violation == pytest.approx(model.certificate_.kkt_violation)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (SVC(tol=1e-19), "raise tol"),
        (SVC(kernel="linear", C=1e16), "lower C"),
        (SVC(kernel="poly", degree=9, gamma=1e3), "lower gamma or degree"),
        (NuSVC(kernel="linear", nu=0.01), "raise nu"),
    ],
)
@pytest.mark.parametrize("rows", [200, 700])
def test_what_float64_cannot_prove_is_stalled(model, remedy, rows):
    X, y = dataset("SVC", rows, 2)
    with pytest.warns(ConvergenceWarning, match=f"stalled.*{remedy}"):
        model.fit(X, y)
    assert model.certificate_.status == "stalled"
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("rows", [100, 2000])
def test_unscaled_columns_and_large_c_reach_the_optimum(rows):
    X, y = dataset("SVC", rows, 2)
    wide = X * [10, 2e3] + [40, 6e4]
    assert_certified(SVC(kernel="linear").fit(wide, y), wide, y)
    assert_certified(SVC(C=1e6, gamma=0.1).fit(X, y), X, y)


def test_nu_regression_may_have_any_intercept_in_its_range():
    # No negative coefficient is free, so the tube's lower side may lie anywhere between two rows.
    X = np.array([[-0.92], [-0.66], [0.14], [0.24], [0.45], [2.0], [0.68], [-0.35]])
    y = np.array([-1.5, 0.34, -0.58, 0.88, -1.87, 2.77, -0.64, -0.47])
    model = svm.NuSVR(kernel="linear", C=0.9).fit(X, y)
    model.dual_coef_ = model.dual_coef_.round(12)  # LIBSVM leaves one at 1e-16, which is free
    residuals = y - X @ model.coef_[0]
    for side, status in [
        (-1.1, "stalled"),
        (-1.04, "optimal"),
        (-0.96, "optimal"),
        (-0.9, "stalled"),
    ]:
        model.intercept_ = np.array([(residuals[1] + side) / 2])
        assert certify(model, X, y).status == status


def test_nu_regression_with_a_tube_of_no_width():
    X, y = dataset("SVR", 80)
    model = NuSVR(nu=0.9, C=100).fit(X, y)
    assert np.abs(model.dual_coef_).sum() < 0.5 * 100 * 0.9 * 80
    assert_certified(model, X, y)
