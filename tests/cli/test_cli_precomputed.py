"""Precomputed kernels on the command line, against LIBSVM and scikit-learn."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner
from libsvm import svm as bindings
from libsvm import svmutil
from libsvm_reference import one_thread
from sklearn import svm
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit, cross_val_score

import widemargin as wm
from widemargin._cli.programs.predict import main as wm_svm_predict
from widemargin.io import write_libsvm

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(65, 3))
CLASSES = np.digitize(POINTS[:, 0] + RANDOM.normal(0, 0.4, 65), [-0.5, 0.5])
VALUES = (POINTS[:, 0] * POINTS[:, 1] + POINTS[:, 2]).round(3)
# The first 45 points are for training.
K, K_TEST = np.split((POINTS @ POINTS[:45].T / 3 + 1) ** 2, [45])
SHUFFLED = RANDOM.permutation(45)
ORDERS = {"shuffled": SHUFFLED, "some": SHUFFLED[:30], "repeated": RANDOM.integers(45, size=60)}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def text(matrix, labels, serials, *, zeros=True):
    return "".join(
        f"{label} 0:{serial} "
        + " ".join(f"{j}:{value!r}" for j, value in enumerate(row.tolist(), 1) if zeros or value)
        + "\n"
        for label, serial, row in zip(labels, serials, matrix, strict=False)
    )


def training(y=CLASSES, rows=SHUFFLED):
    return text(K[rows], y[rows], rows + 1)


def new_rows(y=CLASSES, matrix=K_TEST):
    return text(matrix, y[45:], ["?", "0", "", "row-4", "7"] * 4)


def predictions(run, model="model", data="test"):
    return pd.read_csv(io.StringIO(run(f"predict {model} {data}").out))["prediction"].to_numpy()


@one_thread
def by_libsvm(path):
    model = svmutil.svm_load_model(path)
    rows = (bindings.gen_svm_nodearray([0, *row], isKernel=True)[0] for row in K_TEST.tolist())
    # svmutil.svm_predict overruns a buffer for a nu-SVC of three classes.
    return [bindings.libsvm.svm_predict(model, row) for row in rows]


@one_thread
def train_with_libsvm(path, y, rows, kind):
    lines = [dict(enumerate([int(row) + 1, *K[row].tolist()])) for row in rows]
    problem = svmutil.svm_problem(y[rows].tolist(), lines, isKernel=True)
    svmutil.svm_save_model(path, svmutil.svm_train(problem, f"-q -t 4 -s {kind} -e 1e-7 -n 0.3"))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        (0, ""),
        (1, "--nu 0.3 --kernel precomputed"),
        (2, "--formulation one-class --nu 0.3"),
        (3, "--no-scale"),
        (4, "--nu 0.3 --C 1"),
    ],
)
def test_fits_predictions_and_exports_agree_with_libsvm(kind, flags, order, run):
    y, rows = CLASSES if kind < 3 else VALUES, ORDERS[order]
    train_with_libsvm("theirs", y, rows, kind)
    expected = pytest.approx(by_libsvm("theirs"), abs=1e-3)

    files = {"train": training(y, rows), "test": new_rows(y)}
    facts = run(f"fit train -o model --tol 1e-7 --json {flags}", **files).json
    assert (facts["kernel"], facts["scaled"]) == ("precomputed", False)
    for model in ("model", "theirs"):
        assert predictions(run, model) == expected
        run(f"export {model} --to libsvm -o exported --check test")
        assert by_libsvm("exported") == expected
    assert wm.load("model").predict(K_TEST) == expected


@pytest.mark.parametrize("folds", ["shuffled", "ordered"])
def test_folds_cut_rows_and_columns(folds, run):
    rows = SHUFFLED if folds == "ordered" else np.arange(45)
    command = f"fit train -o model --cv 4 --folds {folds} --tol 1e-7 --json"
    found = run(command, train=training(rows=rows)).json["validation"]["fold_scores"]
    splitter = StratifiedKFold(4, shuffle=True, random_state=0)
    splitter = TimeSeriesSplit(4) if folds == "ordered" else splitter
    reference = svm.SVC(kernel="precomputed", tol=1e-7)
    expected = cross_val_score(reference, K[np.ix_(rows, rows)], CLASSES[rows], cv=splitter)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("y", "flags"), [(CLASSES, "--proba"), (VALUES, "")])
def test_tuning_with_a_report(y, flags, run):
    command = f"fit train -o model --tune --cv 2 --report page.html --json {flags}"
    facts = run(command, train=training(y), test=new_rows(y)).json
    assert "gamma" not in facts["tuning"]["chosen"]
    assert facts["validation"]["score"] > 0.5
    assert "precomputed" in Path("page.html").read_text("utf-8")
    score = next(iter(run("evaluate model test --json").json["metrics"].values()))
    assert score == pytest.approx(wm.load("model").score(K_TEST, y[45:]))
    assert score > 0.5
    run("export model --to libsvm -o exported --check test")
    assert ("proba_2" in run(f"predict model test {flags}").out) == bool(flags)


def test_a_regression_has_defaults_in_the_units_of_its_target(run):
    prices = 50_000 * VALUES + 300_000.5
    run("fit train -o model", train=training(prices), test=new_rows(prices))
    assert run("evaluate model test --json").json["metrics"]["r2"] > 0.9


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(kernel="precomputed"),
        wm.SVCCV(kernel="precomputed", Cs=[1, 10], cv=2),
        wm.KernelRidge(kernel="precomputed"),
        wm.TableModel(wm.SVR(kernel="precomputed"), scale=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_from_python_take_kernel_files_and_tables(model, run):
    wm.save(model.fit(K, CLASSES[:45]), "model")
    run("export model --to libsvm -o exported --check test", test=new_rows())
    run(
        "export model --to libsvm -o exported --check csv", csv=pd.DataFrame(K_TEST).add_prefix("k")
    )
    for data in ("test", "csv"):
        assert predictions(run, data=data) == pytest.approx(model.predict(K_TEST))


def test_zeros_may_be_left_out(run):
    banded = np.maximum(3.0 - abs(np.arange(45)[:, None] - np.arange(45)), 0)
    y = np.arange(45) // 15
    facts = run("fit train -o model --json", train=text(banded, y, range(1, 46), zeros=False)).json
    assert facts["kernel"] == "precomputed"
    assert (predictions(run, data="train") == y).all()
    narrow = text(banded[:, :40], y, range(45), zeros=False)
    assert "indices 1 to 45" in run("predict model test", 1, test=narrow).err


def test_wm_svm_predict_takes_anything_at_index_0(run):
    run("fit train -o model", train=training(), test=new_rows())
    run("export model --to libsvm -o exported")
    with pytest.raises(SystemExit, match="0"):
        wm_svm_predict(["-q", "test", "exported", "out"])
    assert np.loadtxt("out").tolist() == by_libsvm("exported")


@pytest.mark.parametrize(
    "flags", ["--kernel rbf", "--gamma 2", "--formulation linear", "--learn-kernel"]
)
def test_flags_that_need_features_are_refused(flags, run):
    said = run(f"fit train -o model {flags}", 1, train=training()).err
    assert f"precomputed kernel, and {flags.split()[0]}" in said
    run(f"fit train -o model --kernel precomputed {flags}", 2)
    assert not Path("model").exists()


def test_the_flag_needs_a_kernel_file(run):
    assert "is a table" in run("fit penguins.csv -o model --kernel precomputed", 1).err
    said = run("fit data -o model --kernel precomputed", 1, data="1 1:2\n0 1:3\n").err
    assert "line 1: first column must be 0:" in said
    assert "stand alone" in run("fit data -o model --kernel 'precomputed + rbf'", 2).err


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (text(K + np.eye(45, k=44), CLASSES, range(1, 46)), "symmetric: line 1 has 45:"),
        (text(K, CLASSES, range(45)), "line 1: sample_serial_number out of range"),
        (text(K, CLASSES, [*range(1, 45), 99]), "line 45: sample_serial_number out of range"),
        (text(K, CLASSES, [1] * 45), "lines 1 and 2 of the precomputed kernel differ"),
    ],
    ids=["asymmetric", "from 0", "too high", "all 1"],
)
def test_a_damaged_kernel_is_not_taken_for_features(content, problem, run):
    assert problem in run("fit train -o model", 1, train=content).err


@pytest.mark.parametrize("shape", [(45, 45), (45, 3), (30, 200)])
@pytest.mark.parametrize("density", [1, 0.02])
@pytest.mark.parametrize("has_ids", [True, False])
def test_features_from_index_0_stay_features(shape, density, has_ids, run):
    random = np.random.default_rng(1)
    X = random.integers(1, 4, shape) * (random.random(shape) < density)
    X[0, -1] = 1
    first = np.arange(shape[0]) + 1 if has_ids else np.ones(shape[0])
    write_libsvm("train", np.column_stack([first, X]), CLASSES[: shape[0]], zero_based=True)
    facts = run("fit train -o model --json").json
    assert (facts["kernel"][:3], facts["features"]) == ("rbf", shape[1] + 1)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (new_rows(matrix=K_TEST[:, :20]), "line 1 ends at index 20"),
        (new_rows(matrix=np.hstack([K_TEST, K_TEST])), "line 1 ends at index 90"),
        (new_rows() + "1 0:? 1:2 2:3\n", "line 21 ends at index 2"),
        ("1 1:0.5 3:2 45:1\n", "line 1 has no item 0"),
    ],
    ids=["narrow", "wide", "cut short", "features"],
)
def test_a_test_file_of_the_wrong_width_is_refused(content, problem, run):
    run("fit train -o model", train=training(), test=content)
    for command in ("predict model", "evaluate model", "export model --to libsvm -o out --check"):
        result = run(f"{command} test", 1)
        assert problem in result.err
        assert not result.out
