"""Searches and probabilities tell resampled rows from rows that repeat by chance."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVCCV

FORMS = {
    "dense": ("rbf", lambda rows, _: rows),
    "sparse": ("rbf", lambda rows, _: sparse.csr_array(rows)),
    "precomputed": ("precomputed", lambda rows, X: rbf_kernel(rows, X, gamma=1)),
}


def estimates(form, X, y, X_new, y_new):
    """Return a search's score, and the log loss on the new rows."""
    kernel, convert = FORMS[form]
    search = SVCCV(kernel=kernel, Cs=[10], gammas=[1]).fit(convert(X, X), y)
    model = SVC(kernel=kernel, C=10, gamma=1, probability=True, random_state=0)
    chances = model.fit(convert(X, X), y).predict_proba(convert(X_new, X))
    return search.best_score_, log_loss(y_new, chances)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("levels", "columns"), [(2, 30), (5, 10), (40, 4)])
def test_resampled_answers_are_copies(levels, columns, form):
    rng = np.random.default_rng(0)
    X, noise = rng.integers(levels, size=(280, columns)) / levels * 2, rng.integers(2, size=280)
    drawn = rng.integers(80, size=400)
    score, loss = estimates(form, X[drawn], noise[drawn], X[80:], noise[80:])
    assert score < 0.7
    assert loss < 0.8  # a coin's is 0.69


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("levels", "count"), [(3, 80), (5, 700)])
def test_combinations_that_will_come_again_are_learned(levels, count, form):
    rng = np.random.default_rng(0)
    cells = rng.integers(levels, size=(count + 200, 3))
    y = rng.integers(2, size=(levels,) * 3)[tuple(cells.T)]
    X = np.eye(levels)[cells].reshape(len(y), -1)
    score, loss = estimates(form, X[:count], y[:count], X[count:], y[count:])
    assert score > 0.85
    assert loss < 0.25


def test_a_lone_column_is_a_category_only_if_it_has_few_values():
    rng = np.random.default_rng(0)
    for values, is_learned in ((12, True), (80, False)):
        column = np.arange(values).repeat(5)
        y = rng.permutation(values)[column] % 2
        score = SVCCV(Cs=[10], gammas=[5]).fit(column[:, None], y).best_score_
        assert score == 1 if is_learned else score < 0.7
