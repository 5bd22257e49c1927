"""What every client of the solver gets from it, whether it is a fit or a search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_score

from widemargin import SVR, SVRCV, _native

HALVES = KFold(2)


@pytest.mark.parametrize("shortcut", ["pruned_gram", "distinct_gram"])
def test_a_search_takes_the_shortcuts_of_a_fit_at_any_thread_count(shortcut, monkeypatch):
    X, y = dataset("SVR", 2100, 3)
    if shortcut == "pruned_gram":
        X[:, 2] += 20 * (np.arange(len(X)) % 16)
    else:
        X = np.round(X)
    core, taken = _native.core(), []
    make = getattr(core, shortcut)
    monkeypatch.setattr(core, shortcut, lambda *given: taken.append(make(*given)) or taken[-1])
    one, three = (
        SVRCV(Cs=[0.3, 1], gammas=[1], epsilons=[0.3], cv=HALVES, n_jobs=jobs).fit(X, y)
        for jobs in (1, 3)
    )
    assert len(taken) > 2, "the two refits alone take it twice"
    assert None not in taken
    scores = one.cv_results_["mean_test_score"]
    assert_array_equal(three.cv_results_["mean_test_score"], scores)
    # Half of the rows are too few for a shortcut.
    plain = cross_val_score(SVR(gamma=1, epsilon=0.3), X, y, cv=HALVES)
    assert scores[1] == pytest.approx(plain.mean(), abs=1e-3)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error"])
@pytest.mark.parametrize("empty_columns", [0, 1000])
def test_a_search_centres_sparse_rows_as_a_fit_does(empty_columns, scoring):
    X, y = dataset("SVR", 80)
    X = sparse.hstack([X + 1e4, sparse.csr_array((80, empty_columns))], format="csr")
    search = SVRCV(Cs=[1], epsilons=[0.1], kernel="linear", cv=HALVES, scoring=scoring).fit(X, y)
    plain = cross_val_score(SVR(kernel="linear"), X, y, cv=HALVES, scoring=scoring)
    assert_allclose(search.best_score_, plain.mean(), atol=1e-3)
