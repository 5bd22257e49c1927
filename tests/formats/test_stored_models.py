"""Models stored by a release must open, whole, in every later one. Never rewrite these files."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NAMES, dataset, make, outputs

from widemargin import SVC, load, save
from widemargin._model.state import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"
RECORDS = sorted(STORED.glob("format-*/*.json"))


def test_every_format_has_stored_models():
    assert {r.parent.name for r in RECORDS} == {f"format-{v + 1}" for v in range(FORMAT_VERSION)}


@pytest.mark.parametrize("suffix", [".wm", ".pickle"])
@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_model_opens(record, suffix):
    path, expected = record.with_suffix(suffix), json.loads(record.read_text())
    if "needs" in expected:
        pytest.importorskip(expected["needs"])
    model = load(path) if suffix == ".wm" else pickle.loads(path.read_bytes())
    rows = expected["rows"]
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    assert type(model).__name__ == expected["class"]
    assert (
        expected["parameters"].items() <= getattr(model, "estimator_", model).get_params().items()
    )
    assert_allclose(outputs(model, rows), expected["outputs"], rtol=1e-10, atol=1e-12)
    if expected["labels"]:
        assert model.predict(rows).tolist() == expected["labels"]
    if "probabilities" in expected:
        assert_allclose(model.predict_proba(rows), expected["probabilities"], rtol=1e-9)
    if expected["dual"]:
        assert model.certificate_.status == "optimal"
        assert model.certificate_.dual == pytest.approx(expected["dual"], rel=1e-12)


@pytest.mark.parametrize("name", ["svc-class-weight", "nu-svc-class-weight"])
def test_old_class_weighted_probabilities_still_choose_the_class_once_stored_again(name, tmp_path):
    record = STORED / "format-2" / f"{name}.json"
    expected = json.loads(record.read_text())
    save(load(record.with_suffix(".wm")), tmp_path / "again.wm")
    model = load(tmp_path / "again.wm")
    assert model.predict(expected["rows"]).tolist() == expected["labels"]
    assert_allclose(model.predict_proba(expected["rows"]), expected["probabilities"], rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_pickles_name_nothing_private(name):
    X, y = dataset(name, classes=3)
    model = make(name).fit(X, y)
    before = outputs(model, X)
    stored = pickle.dumps(model)
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert [word for word in words if "widemargin" in word] == ["widemargin"]
    assert_array_equal(outputs(pickle.loads(stored), X), before)


def test_a_pickle_from_a_newer_release_is_refused():
    state = SVC().fit(*dataset("SVC")).__getstate__() | {"format": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="newer widemargin"):
        SVC().__setstate__(state)
