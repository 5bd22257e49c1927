"""Every estimator under scikit-learn's checks, and inside its meta-estimators."""

import inspect

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems import ESTIMATORS, dataset, make, outputs
from sklearn import svm
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

CLASSIFIERS = [name for name in ESTIMATORS if is_classifier(make(name))]
SUPERVISED = CLASSIFIERS + [name for name in ESTIMATORS if is_regressor(make(name))]
VARIANTS = [
    make("QuantileSVR"),
    make("KernelRidge", budget=50, kernel="linear"),
    make("LinearSVC", penalty="l1"),
    make("LinearSVC", multi_class="crammer_singer"),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([*map(make, ESTIMATORS), *VARIANTS])
def test_estimator_checks(estimator, check):
    try:
        check(estimator)
    except (ValueError, AssertionError) as error:
        infeasible = "nu is infeasible" in f"{error} {error.__cause__}"
        if type(estimator).__name__ == "NuSVC" and infeasible:
            pytest.skip("the check's data make nu infeasible")
        raise


def calls_of(value):
    if not inspect.isclass(value):
        return {"call": value}
    model = value()
    names = [name for name in dir(model) if "_" not in (name[0], name[-1])]
    members = {name: getattr(model, name, None) for name in names}
    return {"call": value} | {name: member for name, member in members.items() if callable(member)}


@pytest.mark.parametrize("name", svm.__all__)
def test_every_call_to_sklearn_svm_is_a_call_to_us(name):
    everything = {}
    exec("from widemargin import *", everything)
    ours = calls_of(everything[name])
    for method, function in calls_of(getattr(svm, name)).items():
        mine, theirs = (inspect.signature(f).parameters for f in (ours[method], function))
        positional = [key for key, one in theirs.items() if one.kind is one.POSITIONAL_OR_KEYWORD]
        assert list(mine)[: len(positional)] == positional, method
        for key, parameter in theirs.items():
            assert mine[key].kind is parameter.kind, (method, key)
            assert parameter.default in (mine[key].default, "deprecated"), (method, key)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_parallel_search_over_a_pipeline(name):
    X, y = dataset(name, classes=3)
    model = make(name)
    knob = next(key for key in ("gamma", "C") if key in model.get_params())
    grid = {f"{name.lower()}__{knob}": [1e-3, 0.3]}
    scoring = None if name in SUPERVISED else "adjusted_rand_score"
    alone, shared = (
        GridSearchCV(
            make_pipeline(StandardScaler(), model),
            grid,
            scoring=scoring,
            cv=3,
            n_jobs=n_jobs,
            error_score="raise",
        ).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (alone, shared)))
    Z = StandardScaler().fit_transform(X)
    best = make(name, **{knob: [1e-3, 0.3][shared.best_index_]}).fit(Z, y)
    assert_allclose(outputs(shared, X), outputs(best, Z), atol=1e-9)


@pytest.mark.parametrize("name", SUPERVISED)
def test_bagging_by_weights_equals_bagging_by_rows(name):
    X, y = dataset(name, 123)
    bagging = BaggingClassifier if name in CLASSIFIERS else BaggingRegressor
    bag = bagging(make(name), n_estimators=3, random_state=0).fit(X, y)
    for member, rows in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        assert_allclose(outputs(member, X), outputs(make(name).fit(X[rows], y[rows]), X), atol=1e-5)
    assert bag.score(X, y) > 0.6


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_bagging_averages_our_probabilities(name):
    X, y = dataset(name, classes=3)
    bag = BaggingClassifier(make(name, probability=True), n_estimators=3, random_state=0).fit(X, y)
    each = [member.predict_proba(X) for member in bag.estimators_]
    assert_allclose(bag.predict_proba(X), np.mean(each, axis=0))


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_calibration(name, ensemble):
    X, y = dataset(name, classes=3)
    model = CalibratedClassifierCV(make(name), cv=3, ensemble=ensemble).fit(X, y)
    assert model.predict_proba(X)[np.arange(len(y)), y].mean() > 0.55


@pytest.mark.parametrize("name", ESTIMATORS)
def test_metadata_routing_delivers_the_weights(name):
    X, y = dataset(name, classes=3)
    weights, folds = 1 + np.arange(len(y)) % 3, KFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(name).set_fit_request(sample_weight="importance")
        fitted = cross_validate(
            make_pipeline(model),
            X,
            y,
            cv=folds,
            scoring=lambda *_: 0,
            params={"importance": weights},
            return_estimator=True,
        )["estimator"]
    for pipeline, (rows, _) in zip(fitted, folds.split(X), strict=True):
        direct = make(name).fit(X[rows], y[rows], sample_weight=weights[rows])
        assert_array_equal(outputs(pipeline, X), outputs(direct, X))
