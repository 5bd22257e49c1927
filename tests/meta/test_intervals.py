"""`predict_interval`, against scikit-learn's out-of-fold predictions and against new rows."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_predict

from widemargin import SVC, SVR, SVRCV, AutoKernelRegressor, TableModel, compress, load, save

X, Y = dataset("SVR", 99)
GRID = {"Cs": [0.1, 3], "gammas": [0.1, 2], "tol": 1e-7}


def half_width(model, level):
    low, high = model.predict_interval(X[:2], confidence_level=level).T
    assert_allclose((low + high) / 2, model.predict(X[:2]))
    return (high - low)[0] / 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_width_is_the_conformal_quantile_of_the_best_settings_errors(n_jobs):
    model = SVRCV(**GRID, cv=KFold(3), n_jobs=n_jobs).fit(X, Y)
    predicted = cross_val_predict(SVR(**model.best_params_, tol=1e-7), X, Y, cv=KFold(3))
    errors = np.sort(np.abs(Y - predicted))
    for level, rank in [(0.9, 90), (0.905, 91), (0.55, 55), (0.99, 99), (0.001, 1)]:
        assert half_width(model, level) == pytest.approx(errors[rank - 1], abs=1e-5)
    with pytest.raises(ValueError, match=r"99 held-out errors.*at most 0\.99, not 0\.995"):
        model.predict_interval(X, 0.995)


def test_new_rows_are_covered_whatever_the_noise():
    rows, y = dataset("SVR", 4500)
    y = 1000 * (y + np.random.default_rng(1).standard_t(2, len(y)) * np.abs(rows[:, 2]) / 4)
    low, high = TableModel(SVRCV()).fit(rows[:500], y[:500]).predict_interval(rows[500:]).T
    assert 0.87 < np.mean((low <= y[500:]) & (y[500:] <= high)) < 0.94


def test_an_automatic_regressor_covers_new_rows_too():
    rows, y = dataset("SVR", 1120)
    model = pickle.loads(pickle.dumps(AutoKernelRegressor(cv=3).fit(rows[:120], y[:120])))
    low, high = model.predict_interval(rows[120:], 0.7).T
    assert 0.6 < np.mean((low <= y[120:]) & (y[120:] <= high)) < 0.85
    assert half_width(model, 0.68) == pytest.approx(model.out_of_fold_.loss, rel=0.25)


def test_rows_without_weight_do_not_count():
    is_kept = np.arange(len(Y)) % 4 > 0
    model = SVRCV(**GRID).fit(X, np.where(is_kept, Y, 1e6), sample_weight=is_kept * 1.0)
    assert half_width(model, 0.98) < 3


def test_files_and_pickles_keep_the_errors(tmp_path):
    model = TableModel(SVRCV(**GRID)).fit(X, Y)
    save(model, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_interval(X), model.predict_interval(X))


def test_refusals():
    model = SVRCV(**GRID).fit(X, Y)
    for level in (0, 1, 90, math.nan, "0.9", None):
        with pytest.raises(ValueError, match="between 0 and 1"):
            model.predict_interval(X, level)
    with pytest.raises(NotFittedError):
        SVRCV().predict_interval(X)
    with pytest.raises(ValueError, match="this model has none"):
        TableModel(SVR()).fit(X, Y).predict_interval(X)
    with pytest.raises(ValueError, match="compressed model"):
        compress(model, 5).predict_interval(X)
    assert not hasattr(TableModel(SVC()), "predict_interval")
