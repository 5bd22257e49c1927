"""DeepKernelSVC under scikit-learn's conventions, in files, and with bad input."""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_neural import X, Y, jitter, nn, quick, small_network, torch

from benchmarks import neural as benchmark
from widemargin import SVC, TableModel, load, plot, save

pytestmark = pytest.mark.usefixtures("one_torch_thread")

REPEATED_ROWS = "repeating a row changes the minibatches"
WITHOUT_PYTORCH = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, Absent())
import widemargin
from widemargin import *
from widemargin.neural import DeepKernelSVC

save(SVC().fit([[0], [1]], [0, 1]), sys.argv[1])
print(load(sys.argv[1]).predict([[2]]))
for attempt in (lambda: DeepKernelSVC().fit([[0], [1]], [0, 1]), lambda: load(sys.argv[2])):
    try:
        attempt()
    except ImportError as error:
        print(error)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.wm"


@parametrize_with_checks(
    [quick()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATED_ROWS,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_search_clones_the_network_and_passes_on_unlabelled_rows():
    model = quick(small_network(), augment=jitter, pretrain_epochs=1, probability=True)
    assert clone(model).network is not model.network
    search = GridSearchCV(model, {"C": [1e-6, 10]}, cv=2, scoring="neg_log_loss")
    best = search.fit(X, Y, X_unlabelled=X[:50]).best_estimator_
    assert search.best_params_["C"] == best.estimator_.C
    assert_array_equal(best.predict_log_proba(X).argmax(1), best.predict(X))
    assert not hasattr(quick().fit(X, Y).set_params(probability=True), "predict_proba")


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_do_not_trust_what_the_network_has_memorised(classes):
    rows, y = np.random.default_rng(0).normal(size=(460, 40)), np.arange(60) % classes
    model = quick(max_epochs=20, learning_rate=0.02, probability=True)
    assert model.fit(rows[:60], y).predict_proba(rows[60:]).max(axis=1).mean() < 1 / classes + 0.15
    rows[:, :20] += 3 * (np.arange(460) % classes)[:, None]
    chances = model.fit(rows[:60], y).predict_proba(rows[60:])
    assert chances[np.arange(400), np.arange(400) % classes].mean() > 0.8


def test_early_stopping_holds_out_groups_and_copies_whole():
    trained = set()

    def note(batch):
        trained.update(batch[:, 0].tolist())
        return batch

    model = quick(augment=note, pretrain_epochs=0, early_stopping=True, validation_fraction=0.25)
    rows, groups = np.arange(64.0)[:, None], np.arange(64) // 4
    model.fit(rows, groups % 2, groups=groups)
    assert (
        sorted(np.bincount(groups[np.isin(rows[:, 0], list(trained))], minlength=16))
        == [0] * 4 + [4] * 12
    )
    trained.clear()
    model.fit(rows.repeat(3, axis=0), groups.repeat(3) % 2)
    assert len(trained) == 48
    with pytest.raises(ValueError, match="missing value: row 1"):
        model.fit(rows, ["a", np.nan] * 32)


@pytest.mark.parametrize("classes", [2, 3])
def test_pictures_show_the_final_svm(classes):
    figure = pytest.importorskip("matplotlib.figure")
    y = np.where(X[:, 0] > 1.5, classes - 1, Y)
    model = quick(nn.Linear(2, 3)).set_output(transform="pandas").fit(X, y)
    drawn, own, expected = figure.Figure().subplots(3)
    plot.boundary(model, X, y, ax=drawn)
    parts = {part.get_gid(): part for part in drawn.get_children()}
    assert {"boundary", "margin-0"} <= parts.keys()
    assert_array_equal(parts["support-vectors"].get_offsets(), X[np.sort(model.support_)])
    plot.margin_histogram(model, X, y, ax=own)
    plot.margin_histogram(model.estimator_, model.transform(X).to_numpy(), y, ax=expected)
    assert [bar.get_bbox().bounds for bar in own.patches] == [
        bar.get_bbox().bounds for bar in expected.patches
    ]


def test_without_pytorch_the_rest_works_and_the_extra_is_named(path):
    stored = Path(__file__).parents[1] / "stored" / "format-2" / "deep-table.wm"
    command = [sys.executable, "-c", WITHOUT_PYTORCH, path, stored]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[0] == "[1]"
    assert [("DeepKernelSVC needs" in line, "[neural]" in line) for line in lines[1:]] == [
        (True, True)
    ] * 2


@pytest.mark.parametrize("rows", [pd.DataFrame(X, columns=["a", "b"]), X.reshape(-1, 1, 2)])
def test_a_default_network_is_stored_whole(rows, path):
    model = quick(augment=lambda batch: batch, pretrain_epochs=1, device=torch.device("cpu"))
    save(model.fit(rows, np.array(["no", "yes"])[Y]), path)
    before = torch.get_rng_state()
    loaded = load(path)
    assert torch.equal(torch.get_rng_state(), before)
    assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    assert loaded.get_params() == model.get_params() | {"augment": None, "device": "cpu"}
    assert (loaded.history_, loaded.certificate_) == (model.history_, model.certificate_)
    assert vars(loaded).keys() == vars(model).keys()
    with pytest.raises(ValueError, match="takes no network"):
        load(path, network=small_network())


def test_a_custom_network_comes_from_the_caller(path):
    model = quick(small_network()).fit(X, Y)
    save(model, path)
    blank = small_network()
    loaded = load(path, network=blank)
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert torch.equal(blank[0].weight, small_network()[0].weight)
    assert b"torch" not in path.read_bytes()


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (None, r"weights of a 'Sequential' network.*load\(path, network=module\)"),
        (nn.Sequential, "must be an instance of torch.nn.Module"),
        (nn.Linear(2, 4), "not like the one that was saved.*Missing key"),
        (nn.Sequential(nn.Linear(2, 5), nn.Tanh()), "not like the one.*size mismatch"),
        (nn.Sequential(nn.Linear(2, 4), nn.ReLU()), "not like the one.*other features"),
    ],
)
def test_the_wrong_network_is_refused(network, message, path):
    save(quick(nn.Sequential(nn.Linear(2, 4), nn.Tanh())).fit(X, Y), path)
    with pytest.raises(ValueError, match=message) as refusal:
        load(path, network=network)
    assert "malformed" not in str(refusal.value)


def test_inside_a_table_model_and_at_the_command_line(path, monkeypatch, capsys):
    table = pd.DataFrame({"a": X[:, 0], "kind": np.array(["p", "q"])[Y]})
    model = TableModel(quick()).fit(table, Y)
    save(model, path)
    assert_array_equal(load(path).predict(table), Y)
    run = runner(path.parent, monkeypatch, capsys)
    assert "DeepKernelSVC, C=1" in run("inspect model.wm").out
    assert run("predict model.wm rows", rows=table).out.split()[1:] == list(map(str, Y))


@pytest.mark.parametrize("network", [None, small_network()], ids=["default", "custom"])
def test_pickles_name_nothing_private(network):
    model = quick(network).fit(X, Y).set_params(network=None)
    for fitted in (model, SVC(kernel=model.kernel_).fit(X, Y)):
        stored = pickle.dumps(fitted)
        words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
        assert {w for w in words if "widemargin" in w} == {"widemargin", "widemargin.neural"} | (
            set() if fitted is model else {"widemargin.kernels"}
        )
        assert_array_equal(pickle.loads(stored).decision_function(X), fitted.decision_function(X))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"network": nn.Linear}, {}, "instance of torch.nn.Module"),
        ({"network": nn.Linear(3, 2)}, {}, r"cannot take a batch of X, of shape \(3, 2\)"),
        ({"network": nn.LSTM(2, 2)}, {}, "returned a tuple"),
        ({"network": nn.Flatten(0)}, {}, r"returned shape \(6,\) for a batch of 3"),
        ({"network": nn.Softmax(dim=0)}, {}, "change from one batch to another"),
        ({"network": nn.Identity(), "augment": jitter}, {}, "no weights to pre-train"),
        ({"network": nn.Linear(2, 2)}, {"X": X * 1e300}, "loss became nan in epoch 1"),
        ({"augment": lambda batch: batch[0]}, {}, r"augment returned shape \(2,\)"),
        ({"augment": lambda batch: None}, {}, "augment returned a NoneType"),
        ({"device": "gpu"}, {}, "device must be 'cpu', 'cuda'"),
        ({"device": "cuda:99"}, {}, "'cuda:99' is not available"),
        ({"loss": "squared"}, {}, "'loss' parameter"),
        ({"early_stopping": True, "validation_fraction": 1e-3}, {}, "holds out no row"),
        ({}, {"X_unlabelled": X}, "pass augment"),
        ({"augment": jitter}, {"X_unlabelled": X[:, :1]}, r"X_unlabelled has shape \(1,\)"),
        ({"augment": jitter}, {"X_unlabelled": X * np.nan}, "X_unlabelled contains NaN"),
        ({}, {"X": np.zeros((200, 8, 8, 3))}, r"X.transpose\(0, 3, 1, 2\)"),
        ({}, {"X": np.zeros((200, 0, 8))}, "rows are empty"),
        ({}, {"X": X * 1e300}, "variance of X overflows"),
        ({}, {"y": Y[1:]}, "inconsistent numbers of samples"),
        ({}, {"y": 0 * Y}, "1 class"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(settings, arguments, message):
    model = quick(max_epochs=1).fit(X, Y)
    before = model.decision_function(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**settings).fit(**{"X": X, "y": Y, **arguments})
    assert_array_equal(model.decision_function(X), before)


def test_rows_of_another_shape_are_refused():
    model = quick().fit(X.reshape(-1, 1, 2), Y)
    with pytest.raises(ValueError, match=r"shape \(2,\), but the training rows have \(1, 2\)"):
        model.predict(X)


def test_the_benchmark_prints_its_table_and_fails_on_noise(tmp_path, capsys, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(60, 784))
    np.savez(
        tmp_path / "mnist.npz",
        X_train=pixels[:30],
        y_train=Y[:30],
        X_test=pixels[30:],
        y_test=Y[30:60],
    )
    monkeypatch.setattr(benchmark, "FEW_LABELS", 10)
    monkeypatch.setattr(benchmark, "PRETRAIN_EPOCHS", 1)
    for settings in (benchmark.ALL, benchmark.FEW):
        monkeypatch.setitem(settings, "max_epochs", 1)
    assert benchmark.main(["--data", str(tmp_path)]) == 1
    page = capsys.readouterr().out
    assert "| 10 | convolutional, pre-trained |" in page
    assert "FAILED all-labels: the accuracy" in page
    assert benchmark.main(["--data", str(tmp_path), "--device", "gpu"]) == 2


def test_the_benchmark_judges_both_targets():
    def faults(case, *accuracies, status="optimal"):
        outcomes = [benchmark.Outcome(1, "", accuracy, 1, status) for accuracy in accuracies]
        return len(list(benchmark.faults({case: outcomes})))

    assert [faults("all-labels", score) for score in (0.9899, 0.99)] == [1, 0]
    assert [faults("few-labels", 0.92, 1, score) for score in (0.939, 0.941)] == [1, 0]
    assert faults("pixels", 1, status="stalled") == 1
