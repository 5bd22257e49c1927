"""Margins, against hand-worked cases and the optimality conditions."""

import math

import numpy as np
import pandas as pd
import pytest
from problems import KERNELS, dataset, gram
from scipy import sparse

from widemargin import SVC, NuSVC, TableModel
from widemargin.kernels import FeatureMap
from widemargin.theory import margins

XOR, XOR_LABELS = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([1, -1, -1, 1])


def test_each_position_by_hand():
    model = SVC(C=math.inf, kernel="linear").fit([[-2], [2]], ["a", "b"])
    found = margins(model, [[6], [2], [1], [-1], [0], [0]], list("bbbbba"))
    assert (found.margin, found.width) == pytest.approx((2, 4))
    assert " ".join(found.position) == "outside on inside misclassified inside misclassified"
    assert found.slack == pytest.approx([0, 0, 0.5, 1.5, 1, 1])
    assert found.distance == pytest.approx([6, 2, 1, 1, 0, 0])
    assert np.isnan(found.alpha).all()


def test_xor_after_the_lift_has_every_alpha_a_quarter():
    lift = FeatureMap(lambda X: np.column_stack([X, X[:, 0] * X[:, 1]]))
    found = margins(SVC(C=math.inf, kernel=lift).fit(XOR, XOR_LABELS), XOR, XOR_LABELS)
    assert found.alpha == pytest.approx([0.25] * 4)
    assert found.margin == pytest.approx(1)
    assert set(found.position) == {"on"}


def test_a_model_without_a_direction_has_an_infinite_margin():
    found = margins(SVC(kernel="linear").fit(XOR, XOR_LABELS), XOR, XOR_LABELS)
    assert found.margin == math.inf
    assert found.slack.sum() == pytest.approx(4)


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_margins_match_the_formulas_and_the_kkt_conditions(kind, name, form):
    X, y = dataset("SVC")
    K, signs = gram(X, X, **KERNELS[name]), 2 * y - 1
    X = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": K}[form]
    model = kind(**({"kernel": form} if form == "precomputed" else KERNELS[name])).fit(X, y)
    found = margins(model, X, y)

    beta = found.alpha * signs
    norm, f = math.sqrt(beta @ K @ beta), K @ beta + model.intercept_
    assert f == pytest.approx(model.decision_function(X))
    assert (found.margin, found.width) == pytest.approx((1 / norm, 2 / norm))
    assert found.distance == pytest.approx(abs(f) / norm)
    assert found.slack == pytest.approx(np.maximum(1 - signs * f, 0), abs=1.5e-3)
    assert ((found.position == "misclassified") == (model.predict(X) != y)).all()
    at_bound = np.isclose(found.alpha, found.alpha.max())
    assert (found.alpha[found.position == "outside"] == 0).all()
    assert at_bound[found.slack > 0].all()
    assert set(found.position[(found.alpha > 0) & ~at_bound]) == {"on"}


def test_the_solvers_tolerance_is_not_counted_as_slack():
    X, y = dataset("SVC", rows=1500)
    model = SVC(C=10).fit(X, y)
    found = margins(model, X, y)
    free = (found.alpha > 0) & (found.alpha < 10)
    assert ((2 * y - 1) * model.decision_function(X) < 1)[free].any()
    assert not found.slack[free].any()


def test_a_hard_margin_has_no_slack_and_a_tight_tolerance():
    X, y = [[-1], [1], [1.0001]], [0, 1, 1]
    found = margins(SVC(C=math.inf, kernel="linear").fit(X, y), X, y)
    assert found.position.tolist() == ["on", "on", "outside"]
    assert found.alpha.sum() == pytest.approx(1 / found.margin**2)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("pair", [("a", "b"), ("d", "b"), ("c", "d")])
def test_a_pair_is_as_if_fitted_alone(kernel, pair):
    X, y = dataset("SVC", classes=4)
    y = np.array(list("abcd"))[y]
    rows = np.flatnonzero(np.isin(y, pair))
    part = X[rows]
    if kernel == "precomputed":
        X, part = gram(X, X), gram(part, part)
    model = SVC(kernel=kernel, gamma=0.3, tol=1e-8)
    found = margins(model.fit(X, y), X, y, pair=pair)
    alone = margins(model.fit(part, y[rows]), part, y[rows])
    assert found.margin == pytest.approx(alone.margin)
    pd.testing.assert_frame_equal(
        found.to_frame(), alone.to_frame().set_axis(pd.Index(rows, name="row")), atol=1e-6
    )


@pytest.mark.parametrize("C", [1e-3, 1, math.inf])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_other_rows_have_the_same_margin_and_no_alpha(kernel, C):
    X, y = dataset("SVC")
    new = X + np.random.default_rng(1).normal(size=X.shape)
    if kernel == "precomputed":
        X, new = gram(X, X), gram(new, X)
    model = SVC(C=C, kernel=kernel).fit(X, y)
    for rows, labels in [(new, y), (X[:50], y[:50]), (X, 1 - y), (X[::-1], y[::-1])]:
        found = margins(model, rows, labels)
        assert np.isnan(found.alpha).all()
        assert found.margin == pytest.approx(margins(model, X, y).margin)


def test_an_unknown_norm_leaves_slack_and_position():
    X, y = dataset("SVC")
    K = gram(X, X)
    model = NuSVC(kernel="precomputed").fit(K, y)
    found = margins(model, K[:9], y[:9])
    assert np.isnan([found.margin, *found.distance]).all()
    assert found.slack == pytest.approx(margins(model, K, y).slack[:9])


def test_a_table_model_is_measured_on_its_encoded_rows():
    X, y = dataset("SVC", columns=2)
    table = pd.DataFrame({"grams": 1000 * X[:, 0], "kind": np.where(X[:, 1] > 0, "p", "q")})
    model = TableModel(SVC()).fit(table, y)
    frame = margins(model, table, y).to_frame()
    assert frame.columns.tolist() == ["alpha", "slack", "distance", "position"]
    assert frame.equals(margins(model.estimator_, model.transform(table), y).to_frame())
    assert frame.alpha.notna().all()


def test_the_result_is_frozen():
    found = margins(SVC().fit(XOR, XOR_LABELS), XOR, XOR_LABELS)
    with pytest.raises(AttributeError):
        found.width = 1
    with pytest.raises(ValueError, match="read-only"):
        found.slack[0] = 1


def test_bad_input():
    X, y = dataset("SVC", classes=3)
    model = SVC().fit(X, y)
    for labels, pair, message in [
        (y, None, r"pair=\(0, 1\)"),
        (y, (1, 1), "two different classes"),
        (y, 1, "two different classes"),
        (y, (0, 7), "pair has the class 7"),
        (y + 1, (0, 1), "y has the class 3"),
        (y[1:], (0, 1), "119 entries"),
        (0 * y, (1, 2), "no row of either class"),
    ]:
        with pytest.raises(ValueError, match=message):
            margins(model, X, labels, pair=pair)
