"""The automatic estimators on rows that are too many for their whole kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, gram
from scipy import special
from sklearn.linear_model import LogisticRegression, Ridge

from widemargin import AutoKernelClassifier, AutoKernelRegressor, compress, explain, load, save
from widemargin._meta.auto import centres
from widemargin.io import to_onnx
from widemargin.kernels import RBF


@pytest.mark.parametrize("logistic", [False, True])
def test_a_member_is_the_optimum_over_its_centres(logistic, monkeypatch):
    monkeypatch.setattr(centres, "CENTRES", 30)
    X, y = dataset("SVC" if logistic else "SVR", 2000)
    costs = 1.0 + np.arange(2000) % 3
    found = centres.over_centres(RBF(0.2), X, np.arange(2000), 1.0 * y[None], costs, logistic, 1)
    across = gram(X, X[found.rows], gamma=0.2)
    features = np.linalg.solve(np.linalg.cholesky(across[found.rows]), across.T).T
    values = across @ found.lines[0] + found.intercepts
    if logistic:  # its classes are even, so the intercept is about zero
        best = LogisticRegression(fit_intercept=False, tol=1e-8).fit(features, y, costs)
        assert_allclose(special.expit(values), best.predict_proba(features)[:, 1], atol=0.03)
    else:
        best = Ridge(fit_intercept=False).fit(features, y - found.intercepts, costs)
        assert_allclose(values, best.predict(features) + found.intercepts, atol=0.03)
    assert found.residual <= 0.01


@pytest.mark.parametrize(("name", "classes"), [("SVR", 2), ("SVC", 2), ("SVC", 3)])
def test_too_many_rows_are_solved_over_centres(name, classes, monkeypatch, tmp_path):
    monkeypatch.setattr(centres, "MOST_WHOLE_ROWS", 100)
    monkeypatch.setattr(centres, "CENTRES", 60)
    monkeypatch.setattr("widemargin._meta.auto.members._MOST_COUPLED_SCORES", 100)
    X, y = dataset(name, 800, 3, classes)
    kind = AutoKernelRegressor if name == "SVR" else AutoKernelClassifier
    model = kind(cv=2).fit(X[:200], y[:200])
    assert [member.rows for member in model.members_] == [60, 60]
    assert model.score(X[200:], y[200:]) > 0.78
    save(model, tmp_path / "model.wm")
    assert_array_equal(load(tmp_path / "model.wm").predict(X), model.predict(X))
    with pytest.raises(TypeError, match="several kernels"):
        compress(model, 10)


def test_reasons_and_onnx_need_only_the_centres(monkeypatch):
    monkeypatch.setattr(centres, "MOST_WHOLE_ROWS", 20)
    monkeypatch.setattr(centres, "CENTRES", 10)
    X, y = dataset("SVR", 100, 3, 2)
    model = AutoKernelRegressor(cv=2).fit(X, y)
    why = explain(model, X[:3])
    assert_allclose(why.base_values + why.values.sum(axis=1), model.predict(X[:3]), atol=1e-6)
    graph = to_onnx(model, X, dtype="float64")  # which checks it against the model
    assert not any(len(X) in array.dims for array in graph.graph.initializer)
