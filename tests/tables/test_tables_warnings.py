"""Which line a warning points at, and which new values get one."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from widemargin import SVC, TableModel, TableWarning, validate
from widemargin.io import read_table

X = pd.DataFrame({"x": np.arange(20.0) ** 2, "notes": None})
Y = np.arange(20) % 2
CALLS = {
    "read_table": lambda: read_table(io.StringIO("item,price\n,(EUR)\ntea,2\nrice,1\nTotal,3\n")),
    "fit": lambda: TableModel().fit(X, Y),
    "transform": lambda: TableModel().fit(X[["x"]], Y).transform(X[["x"]] + 1e6),
    "a pipeline": lambda: make_pipeline(TableModel()).fit(X, Y),
    "validate": lambda: validate(TableModel(), X, Y, cv=2),
    "the inner estimator": lambda: TableModel(SVC(max_iter=1)).fit(X[["x"]], Y),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns((TableWarning, ConvergenceWarning)) as caught:
        call()
    assert {(one.filename, one.lineno) for one in caught} == {
        (__file__, call.__code__.co_firstlineno)
    }


@pytest.mark.parametrize(
    ("low", "high", "new", "is_far"),
    [
        (2700, 6300, 3.65, True),  # kilograms for grams
        (20_000, 500_000, 45, True),  # thousands
        (2700, 6300, 2000, False),
        (20_000, 500_000, 1500, False),
        (0.01, 1, 0.0005, False),  # the column comes near zero
        (0, 1, 1e-9, False),
        (-5, 5, 1e-9, False),
        (1, 5, 0, False),
    ],
)
def test_a_value_in_larger_units_is_far_from_the_training_range(low, high, new, is_far):
    model = TableModel().fit(pd.DataFrame({"x": np.linspace(low, high, 20)}), Y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(pd.DataFrame({"x": [high, new]}))
    assert ["far outside the training range" in str(one.message) for one in caught] == (
        [True] * is_far
    )
