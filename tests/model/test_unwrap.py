"""One way leads from any wrapper to what a fit learned, and wrappers show what they delegate."""

import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal
from problems import dataset
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, KernelLogisticRegression, LinearSVC, TableModel, certify
from widemargin._model.unwrap import unwrap

X, y = dataset("SVC")


def search():
    return SVCCV(Cs=[1, 10], gammas=[0.1], cv=2)


def test_wrappers_are_opened_in_any_order():
    model = GridSearchCV(TableModel(search()), {"scale": [True]}, cv=2).fit(X, y)
    inside = unwrap(model)
    assert [type(each) for each in inside.wrappers] == [GridSearchCV, TableModel, SVCCV]
    assert inside.table is model.best_estimator_
    assert inside.having("cv_results_") is model
    values = inside.expansion.values(inside.encode(X), 1)[0]
    assert_array_equal(values, model.decision_function(X))
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize(
    ("model", "option"),
    [
        (make_pipeline(StandardScaler(), "passthrough", SVC()), "pipelines"),
        (TableModel(TableModel(SVC())), "deep"),
    ],
)
def test_what_an_export_cannot_follow_is_opened_only_on_request(model, option):
    assert unwrap(model.fit(X, y)).fit is None
    inside = unwrap(model, **{option: True})
    assert_array_equal(inside.estimator.predict(inside.encode(X)), model.predict(X))
    assert inside.fit is not None


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        (SVC, ["fit", "expansion"]),
        (KernelLogisticRegression, ["expansion"]),
        (LinearSVC, ["linear"]),
    ],
)
def test_each_kind_of_estimator_gives_its_model_once_fitted(kind, parts):
    def found(model):
        return [name for name in ("fit", "expansion", "linear") if getattr(unwrap(model), name)]

    assert found(kind()) == found(TableModel(kind())) == []
    assert found(TableModel(kind()).fit(X, y)) == parts


def test_a_search_lists_the_attributes_that_it_delegates():
    model = search()
    assert not hasattr(model, "support_")
    assert_array_equal(model.fit(X, y).support_, model.best_estimator_.support_)
    assert "support_" in dir(model)
    with pytest.raises(AttributeError, match="read-only"):
        model.support_ = []


def test_the_models_need_neither_scikit_learn_nor_pandas():
    code = """
import importlib, pkgutil, sys
from widemargin import _model
for each in pkgutil.iter_modules(_model.__path__, "widemargin._model."):
    importlib.import_module(each.name)
print(sorted({"sklearn", "pandas"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
