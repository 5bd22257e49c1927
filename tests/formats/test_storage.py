"""`save` and `load` give back the same model, and refuse what they cannot keep."""

import multiprocessing
import os
import signal
import stat

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier

import widemargin
from widemargin import SVC, TableModel, load, save

X = np.random.default_rng(0).normal(size=(40, 3))
SIGNS = (X[:, 0] > 0).astype(int)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.wm"


def reloaded(model, path):
    save(model, path)
    return load(path)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_estimator_predicts_the_same_after_loading(name, container, path):
    model = getattr(widemargin, name)(gamma=0.7).fit(container(X), np.arange(40) % 3)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.certificate_.dual == model.certificate_.dual
    assert_array_equal(loaded.predict(container(X)), model.predict(container(X)), strict=True)
    if hasattr(model, "decision_function"):
        assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "sí"]),
        np.array(["no", "yes"], dtype=object),
        np.array([False, True]),
        np.array([-1.0, 1.0], dtype=np.float32),
        np.array([7, 200], dtype=np.uint8),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    model = SVC(class_weight={labels[0]: 2.0}).fit(X, labels[SIGNS])
    loaded = reloaded(model, path)
    assert_array_equal(loaded.classes_, labels, strict=True)
    assert loaded.class_weight == {labels[0]: 2.0}


def test_a_table_model_keeps_its_columns_and_its_estimator(path):
    table = pd.DataFrame({"size": X[:, 0] * 1000, "colour": ["red", "blue"] * 20})
    model = TableModel(SVC(C=3)).fit(table, SIGNS)
    loaded = reloaded(model, path)
    assert (loaded.estimator.C, loaded.estimator_.C) == (3, 3)
    assert not hasattr(loaded.estimator, "classes_")
    swapped = table[["colour", "size"]]
    assert_array_equal(loaded.decision_function(swapped), model.decision_function(table))


def test_saving_a_loaded_model_gives_the_same_bytes(path, tmp_path):
    save(reloaded(SVC().fit(X, SIGNS), path), tmp_path / "again.wm")
    assert (tmp_path / "again.wm").read_bytes() == path.read_bytes()


class Subclass(SVC):
    pass


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (SVC, ValueError, "not fitted"),
        (lambda: Subclass().fit(X, SIGNS), TypeError, "Subclass"),
        (lambda: DummyClassifier().fit(X, SIGNS), TypeError, "DummyClassifier"),
        (lambda: TableModel(DummyClassifier()).fit(X, SIGNS), ValueError, "DummyClassifier"),
        (lambda: SVC().fit(X, SIGNS).set_params(kernel=len), ValueError, "parameter 'kernel'"),
    ],
)
def test_what_is_not_plain_data_is_refused(make, error, message, path):
    with pytest.raises(error, match=message):
        save(make(), path)
    assert not path.exists()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(failure, path, monkeypatch):
    def fail(_):
        raise failure

    model = SVC().fit(X, SIGNS)
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(model, path)
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == {"model.wm": b"old"}


def test_permissions_are_the_usual_ones_or_the_old_file_s(path, tmp_path):
    model = SVC().fit(X, SIGNS)
    (tmp_path / "usual").touch()
    save(model, path)
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o600)
    save(model, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_link_is_written_through(path, tmp_path):
    link = tmp_path / "latest.wm"
    link.symlink_to(path)
    save(SVC(C=2).fit(X, SIGNS), link)
    assert link.is_symlink()
    assert load(path).C == 2


def test_a_missing_folder_is_reported_under_the_name_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.wm"):
        save(SVC().fit(X, SIGNS), tmp_path / "absent" / "model.wm")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("unnamed_files", [True, False])
@pytest.mark.parametrize("moment", ["fsync", "replace"])
def test_a_killed_save_leaves_no_draft(moment, unnamed_files, path, monkeypatch):
    def save_and_die():
        setattr(os, moment, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        save(model, path)

    if not unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    model = SVC().fit(X, SIGNS)
    path.write_bytes(b"old")
    child = multiprocessing.get_context("fork").Process(target=save_and_die)
    child.start()
    child.join()
    assert (child.exitcode, path.read_bytes()) == (-signal.SIGKILL, b"old")
    if moment == "replace" or not hasattr(os, "O_TMPFILE"):
        save(model, path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_a_save_leaves_the_draft_of_a_live_one_alone(unnamed_files, path, monkeypatch):
    def save_another(_):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        save(SVC(C=3).fit(X, SIGNS), path)

    if not unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    monkeypatch.setattr(os, "fsync", save_another)
    save(SVC(C=2).fit(X, SIGNS), path)
    assert (load(path).C, list(path.parent.iterdir())) == (2, [path])
