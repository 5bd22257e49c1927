"""polars and Arrow tables give plain estimators and pictures what pandas' do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from widemargin import SVC, LinearSVC, TableModel, certify, plot
from widemargin.kernels import FeatureMap

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
Y = (X["a"] > 0).to_numpy()


@pytest.fixture(params=["polars", "pyarrow"])
def convert(request):
    library = pytest.importorskip(request.param)
    return library.from_pandas if request.param == "polars" else library.table


def test_a_kernel_of_the_users_takes_them(convert):
    model = SVC(kernel=FeatureMap(np.asarray), probability=True, random_state=0)
    expected = model.fit(X, Y).predict_proba(X)
    assert_allclose(model.fit(convert(X), Y).predict_proba(convert(X)), expected)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()])
def test_certify_refuses_columns_in_another_order(model, convert):
    model.fit(X, Y)
    assert certify(model, convert(X), Y).status == "optimal"
    with pytest.raises(ValueError, match="same order"):
        certify(model, convert(X[["c", "b", "a"]]), Y)


def test_a_picture_reads_them_by_name(convert):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    table = convert(X.assign(target=Y * 1.0)[["target", "c", "b", "a"]])
    plot.boundary(TableModel().fit(X, Y), table, Y, ax=ax)
    assert {ax.get_xlabel(), ax.get_ylabel()} - {"b", "c"} == {"a"}
