"""`TableModel`: what the estimator sees of a table, and what is refused."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from widemargin import SVC, SVR, KernelLogisticRegression, OneClassSVM, TableModel

Y = np.array([0, 0, 1, 1])


@pytest.fixture
def table():
    return pd.DataFrame({"colour": ["red", "blue", " Red ", "blue"], "grams": [10, 10, 30, 30]})


def test_numbers_are_standardised_and_text_is_one_hot(table):
    model = TableModel().fit(table, Y)
    assert_allclose(model.transform(table), [[-1, 0, 1], [-1, 1, 0], [1, 0, 1], [1, 1, 0]])
    assert model.predict(table).tolist() == [0, 0, 1, 1]
    assert model.score(table, Y) == 1
    assert model.certificate_.status == "optimal"
    assert model.feature_names_in_.tolist() == ["colour", "grams"]


def test_scaling_can_be_turned_off(table):
    assert TableModel(scale=False).fit(table, Y).transform(table)[:, 0].tolist() == [10, 10, 30, 30]


def test_columns_are_matched_by_name_or_else_by_position(table):
    model = TableModel().fit(table, Y)
    expected = model.decision_function(table)
    assert_array_equal(model.decision_function(table.assign(note=np.nan).iloc[:, ::-1]), expected)
    assert_array_equal(model.decision_function(table.to_numpy()), expected)
    with pytest.raises(ValueError, match="missing column 'grams'"):
        model.predict(table[["colour"]])
    with pytest.raises(ValueError, match="1 features, but TableModel is expecting 2"):
        model.predict([["red"]])


def test_an_unseen_value_warns_and_matches_no_level(table):
    model = TableModel().fit(table, Y)
    with pytest.warns(UserWarning, match="'colour'.*'green'"):
        rows = model.transform(pd.DataFrame({"colour": ["green"], "grams": [20]}))
    assert_allclose(rows, [[0, 0, 0]], atol=1e-15)


def test_categories_and_booleans_are_levels():
    table = pd.DataFrame({"zone": pd.Categorical([7, 8, 7, 9]), "ok": [True, False, True, True]})
    model = TableModel().fit(table, Y)
    assert model.transform(pd.DataFrame({"zone": [9], "ok": ["TRUE"]})).tolist() == [
        [0, 0, 1, 0, 1]
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3", "oops"], "row 3, column 'x': 'oops' is not a finite number"),
        ([1.0, np.inf, 2.0, 3.0], "row 1, column 'x': 'inf' is not a finite number"),
    ],
)
def test_a_bad_cell_is_reported_with_its_place(cells, message):
    with pytest.raises(ValueError, match=message):
        TableModel().fit(pd.DataFrame({"x": cells}), Y)


def test_many_copies_of_one_word_do_not_turn_numbers_into_levels():
    table = pd.DataFrame({"x": ["1.5", "2.5", "3.5", *["unknown"] * 5]})
    with pytest.raises(ValueError, match="row 3, column 'x': 'unknown'"):
        TableModel().fit(table, [0, 1] * 4)


def test_measurements_with_units_are_not_levels_but_a_few_grades_are():
    y = [0, 1] * 15
    with pytest.raises(ValueError, match="row 29, column 'x': '3 cm' is not a finite number in mm"):
        TableModel().fit(pd.DataFrame({"x": [*(f"{size} mm" for size in range(29)), "3 cm"]}), y)
    assert (
        TableModel().fit(pd.DataFrame({"x": ["1st", "2nd"] * 15}), y).estimator_.n_features_in_ == 2
    )


def test_a_column_of_many_levels_costs_one_entry_a_row():
    table = pd.DataFrame({"id": [f"u{row % 300}" for row in range(1500)], "x": np.arange(1500) / 3})
    rows = TableModel().fit(table, table.x > 200).transform(table)
    assert (rows.shape, rows.nnz) == ((1500, 301), 3000)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_each_kind_of_column_has_its_scaling(container):
    # Filled, mostly zero, an indicator, constant, and too large to square.
    X = np.array(
        [[1, 0, 5, 7, 1e200], [1, -8, 5, 7, 1e200], [5, 0, 5, 7, 3e200], [5, 2, 0, 7, 3e200]]
    )
    model = TableModel().fit(container(X), Y)
    rows = model.transform(container(np.vstack([X, [0, 0, 0, 99, 0]])))
    assert sparse.issparse(rows) == (container is not np.asarray)
    assert_allclose(
        sparse.csr_array(rows).toarray().T,
        [[-1, -1, 1, 1, -1.5], [0, -1, 0, 0.25, 0], [1, 1, 1, 0, 0], [0] * 5, [-1, -1, 1, 1, -2]],
    )


def test_word_weights_are_left_alone_and_only_large_columns_shrink():
    weights = np.diag(np.linspace(0.1, 0.9, 20))
    X = sparse.csr_array(np.column_stack([weights, np.arange(20) * 100]))
    rows = TableModel().fit(X, [0, 1] * 10).transform(X)
    assert_allclose(rows.toarray(), np.column_stack([weights, np.arange(20) / 19]))


@pytest.mark.parametrize("scale", [True, False])
def test_a_billion_columns_cost_no_memory(scale):
    X = sparse.csr_array((np.ones(4), [5, 5, 10**9, 10**9], range(5)), shape=(4, 10**9 + 1))
    tracemalloc.start()
    model = TableModel(scale=scale).fit(X, Y)
    predictions = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predictions.tolist() == [0, 0, 1, 1]
    assert peak < 50e6


def test_weights_count_in_the_scaling_as_repeated_rows_do():
    X, repeats = np.array([[1.0], [2.0], [4.0], [900.0]]), [3, 1, 2, 0]
    weighted = TableModel().fit(X, Y, sample_weight=repeats)
    repeated = TableModel().fit(X.repeat(repeats, axis=0), Y.repeat(repeats))
    assert_allclose(weighted.transform(X), repeated.transform(X))


def test_it_is_the_kind_of_estimator_that_it_holds(table):
    assert is_classifier(TableModel())
    assert is_regressor(TableModel(SVR()))
    assert not hasattr(TableModel(SVR()), "decision_function")
    assert (
        TableModel(OneClassSVM()).fit(table).predict(table.assign(grams=900)).tolist() == [-1] * 4
    )
    with pytest.raises(NotFittedError):
        TableModel().predict(table)
    kernel = np.eye(4) + 3
    assert_array_equal(
        TableModel(SVC(kernel="precomputed")).fit(kernel, Y).transform(kernel), kernel
    )


def test_its_estimator_can_be_tuned(table):
    search = GridSearchCV(TableModel(SVR()), {"estimator__C": [0.01, 10]}, cv=2)
    search.fit(pd.concat([table] * 2), np.tile(Y, 2))
    assert search.best_estimator_.estimator_.C == 10


def test_a_pickle_names_no_private_class(table):
    model = TableModel().fit(table, Y)
    content = pickle.dumps(model)
    assert b"widemargin._" not in content
    assert_array_equal(pickle.loads(content).transform(table), model.transform(table))


@pytest.mark.parametrize("estimator", [None, SVR()], ids=["classes", "regression"])
def test_it_follows_scikit_learn_s_conventions(estimator):
    excused = {"check_classifiers_regression_target": "it fits quantities"} if not estimator else {}
    check_estimator(TableModel(estimator), expected_failed_checks=excused, on_skip=None)


def test_probabilities_are_offered_only_by_estimators_that_have_them():
    table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500]})
    model = TableModel(KernelLogisticRegression()).fit(table, list("aabb"))
    assert model.predict_proba(table).argmax(axis=1).tolist() == [0, 0, 1, 1]
    assert not hasattr(TableModel(), "predict_proba")
