"""The recipes of docs/deploying.md, with the real skops and MLflow, in local folders."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from packaging.requirements import Requirement
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skops.io.exceptions import UntrustedTypesFoundException

import widemargin as wm
from widemargin.kernels import RBF, Linear

ROOT = Path(__file__).parents[2]
PENGUINS = pd.read_csv(ROOT / "examples" / "penguins.csv").dropna()[::4]
TABLE, SPECIES = PENGUINS[["island", "bill_length_mm", "bill_depth_mm"]], PENGUINS.species
X, MASS = StandardScaler().fit_transform(TABLE.iloc[:, 1:]), PENGUINS.body_mass_g / 1000
REQUIREMENTS = [
    f"widemargin @ {ROOT.as_uri()}",
    *mlflow.sklearn.get_default_pip_requirements(include_skops=True),
]
METHODS = ("predict", "predict_proba", "decision_function")
SCALED = make_column_transformer((StandardScaler(), ["bill_length_mm", "bill_depth_mm"]))

# Each with the names under `widemargin.` that the page says to trust.
CASES = [
    (wm.SVC(probability=True), X, SPECIES, "SVC"),
    (wm.SVR(kernel=RBF() + Linear()), X, MASS, "SVR kernels.RBF kernels.Linear kernels.Sum"),
    (wm.OneClassSVM(), X, None, "OneClassSVM"),
    (wm.LinearSVC(), X, SPECIES, "LinearSVC"),
    (wm.NystroemSVC(n_components=10), X, SPECIES, "NystroemSVC"),
    (wm.KernelRidge(), X, MASS, "KernelRidge"),
    (wm.SVCCV(Cs=[1, 3], gammas=[0.5], cv=2), X, SPECIES, "SVCCV SVC"),
    (wm.SVRCV(Cs=[1, 3], gammas=[0.5], cv=2), X, MASS, "SVRCV SVR"),
    (wm.LearnedKernelSVC(), X, SPECIES, "LearnedKernelSVC SVC kernels.RBF"),
    (make_pipeline(SCALED, wm.NuSVC(nu=0.2)), TABLE, SPECIES, "NuSVC"),
    (wm.TableModel(), TABLE, SPECIES, "TableModel SVC"),
    (wm.AutoKernelClassifier(), TABLE, SPECIES, "AutoKernelClassifier"),
    (wm.AutoKernelRegressor(), TABLE, MASS, "AutoKernelRegressor"),
]


def assert_alike(loaded, model, rows):
    assert type(loaded) is type(model)
    for method in METHODS:
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))


@pytest.mark.parametrize(("model", "rows", "y", "names"), CASES, ids=[one[-1] for one in CASES])
def test_a_model_needs_only_its_public_classes_trusted(model, rows, y, names, tmp_path):
    trusted, folder = sorted(f"widemargin.{name}" for name in names.split()), tmp_path / "model"
    mlflow.sklearn.save_model(
        model.fit(rows, y), folder, skops_trusted_types=trusted, pip_requirements=REQUIREMENTS
    )
    assert_array_equal(mlflow.pyfunc.load_model(str(folder)).predict(rows), model.predict(rows))
    assert skops.io.get_untrusted_types(file=folder / "model.skops") == trusted
    assert_alike(skops.io.load(folder / "model.skops", trusted=trusted), model, rows)


def test_a_grid_search_adds_only_scikit_learns_own_types():
    search = GridSearchCV(wm.SVC(), {"C": [1, 3]}, cv=2).fit(X, SPECIES)
    trusted = skops.io.get_untrusted_types(data=(content := skops.io.dumps(search)))
    assert [name for name in trusted if not name.startswith("sklearn.")] == ["widemargin.SVC"]
    assert_alike(skops.io.loads(content, trusted=trusted), search, X)


def test_trusting_our_class_does_not_trust_code_inside_it():
    content = skops.io.dumps(wm.SVC(kernel=np.inner).fit(X, SPECIES))
    with pytest.raises(UntrustedTypesFoundException, match="inner"):
        skops.io.loads(content, trusted=["widemargin.SVC"])


def test_an_inconsistent_state_is_refused(monkeypatch):
    model = wm.SVC().fit(X, SPECIES)
    monkeypatch.setattr(model, "classes_", model.classes_[:2])
    with pytest.raises(ValueError, match="inconsistent"):
        skops.io.loads(skops.io.dumps(model), trusted=["widemargin.SVC"])


def test_a_logged_model_serves_records_and_never_asks_pypi_for_us(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'runs.db'}")
    model = wm.TableModel(wm.SVC(probability=True)).fit(TABLE, SPECIES)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model,
            name="penguins",
            skops_trusted_types=["widemargin.TableModel", "widemargin.SVC"],
            pip_requirements=REQUIREMENTS,
        )
    assert_alike(mlflow.sklearn.load_model(logged.model_uri), model, TABLE)
    records = json.loads(TABLE.to_json(orient="records"))
    served = mlflow.pyfunc.load_model(logged.model_uri)
    assert_array_equal(served.predict(records), model.predict(TABLE))
    (listing,) = tmp_path.rglob("requirements.txt")
    needed = map(Requirement, listing.read_text().splitlines())
    assert [one.url for one in needed if one.name == "widemargin"] == [ROOT.as_uri()]
