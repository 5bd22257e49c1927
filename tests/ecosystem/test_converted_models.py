"""Tools that know only scikit-learn's classes take what `to_sklearn` makes."""

import ctypes
import subprocess

import eli5
import m2cgen
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, compress
from widemargin.io import to_sklearn

X, y = load_iris(return_X_y=True)
X = scale(X)
NEW = np.random.default_rng(0).normal(size=(20, 4))


def compiled_scores(code, outputs, folder):
    (folder / "model.c").write_text(code)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True
    )
    score, found = ctypes.CDLL(str(folder / "model.so")).score, np.empty((len(NEW), outputs))
    score.restype = ctypes.c_double
    for row, line in zip(NEW, found, strict=True):
        if outputs == 1:
            line[0] = score(row.ctypes)
        else:
            score(row.ctypes, line.ctypes)
    return found


@pytest.mark.parametrize(
    "make",
    [
        lambda: SVC(decision_function_shape="ovo").fit(X, y),
        lambda: NuSVC(kernel="poly", coef0=1, nu=0.2).fit(X, y == 1),
        lambda: SVR(epsilon=0.3).fit(X, y),
        lambda: NuSVR(kernel="linear", nu=0.1).fit(X, y),
        lambda: LinearSVC().fit(X, y),
        lambda: LinearSVR().fit(X, y),
        lambda: compress(SVC().fit(X, y == 1), 5),
    ],
)
def test_m2cgens_c_gives_our_values(make, tmp_path):
    model = make()
    expected = getattr(model, "decision_function", model.predict)(NEW).reshape(len(NEW), -1)
    found = compiled_scores(m2cgen.export_to_c(to_sklearn(model)), expected.shape[1], tmp_path)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("estimator", [LinearSVC(), SVC(kernel="linear")])
def test_eli5_explains_our_weights_and_values(estimator):
    model = estimator.fit(X, y == 2)
    converted, names = to_sklearn(model), list("abcd")
    shown = eli5.explain_weights_df(converted, feature_names=names).set_index("feature")["weight"]
    np.testing.assert_allclose(shown[names], model.coef_[0])
    assert shown["<BIAS>"] == pytest.approx(model.intercept_[0])
    parts = eli5.explain_prediction_df(converted, X[-1], feature_names=names)
    assert parts["weight"].sum() == pytest.approx(model.decision_function(X[-1:])[0])
