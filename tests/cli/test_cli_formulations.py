"""`widemargin fit`'s flags for each formulation and for weights, and `widemargin inspect`."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS, runner

import widemargin as wm
from widemargin._cli.app import COMMANDS
from widemargin.kernels import RBF, Laplacian

CLASSES = "x,z,y\n0,1,a\n1,0,a\n2,2,a\n3,1,b\n8,0,b\n9,3,b\n"
NUMBERS = "x,z,y\n0,1,0.5\n1,0,1.5\n2,2,2.25\n3,1,3.5\n8,0,7.5\n9,3,9.25\n"
FREE = {"penalize_intercept": False}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize(
    ("flags", "data", "expected"),
    [
        ("--nu 0.3", CLASSES, wm.NuSVC(nu=0.3)),
        ("--formulation nu --kernel linear", CLASSES, wm.NuSVC(kernel="linear")),
        ("--nu 0.3 --C 2", NUMBERS, wm.NuSVR(nu=0.3, C=2)),
        ("--proba --seed 7", CLASSES, wm.SVC(probability=True, random_state=7)),
        ("--class-weight b=3", CLASSES, wm.SVC(class_weight={"a": 1, "b": 3})),
        ("--class-weight balanced", CLASSES, wm.SVC(class_weight="balanced")),
        ("--max-iter 900 --max-time 90", CLASSES, wm.SVC(max_iter=900, max_time=90)),
        ("--formulation one-class --target y --nu 0.4", CLASSES, wm.OneClassSVM(nu=0.4)),
        ("--formulation linear --penalty l1", CLASSES, wm.LinearSVC(penalty="l1", **FREE)),
        ("--formulation linear --loss hinge", CLASSES, wm.LinearSVC(loss="hinge", **FREE)),
        (
            "--formulation linear --loss crammer-singer",
            CLASSES,
            wm.LinearSVC(multi_class="crammer_singer", **FREE),
        ),
        ("--formulation linear --epsilon 0.5", NUMBERS, wm.LinearSVR(epsilon=0.5, **FREE)),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_flags_give_the_estimator_that_python_would(flags, data, expected, run):
    facts = run(f"fit data -o model --no-scale --json {flags}", data=data).json
    model, table = wm.load("model"), pd.read_csv("data")
    assert (type(model.estimator_), facts["estimator"]) == (type(expected), type(expected).__name__)
    assert model.estimator_.get_params() == expected.get_params()
    rows = table[["x", "z"]].to_numpy(float)
    assert model.predict(table).tolist() == pytest.approx(
        expected.fit(rows, table.y).predict(rows).tolist()
    )


@pytest.mark.parametrize(
    "flags",
    ["--nu 0.5", "--formulation linear", "--formulation linear --loss squared_epsilon_insensitive"],
)
def test_regression_does_not_depend_on_the_target_s_unit(flags, run):
    table, predictions = pd.read_csv(PENGUINS)[::4], []
    for unit, zero in ((1, 0), (1e-3, 500)):
        data = table.assign(body_mass_g=table.body_mass_g * unit + zero)
        run(f"fit data -o model --target body_mass_g {flags}", data=data)
        predictions.append((wm.load("model").predict(table) - zero) / unit)
    np.testing.assert_allclose(*predictions, rtol=2e-3)
    assert np.corrcoef(predictions[0], table.body_mass_g)[0, 1] > 0.9


def test_one_class_takes_every_column_as_a_feature(run):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    assert (
        "outliers" in run("fit data -o model --formulation one-class --gamma 0.1", data=table).out
    )
    assert run("predict model data", data="a,b\n0,0\n0,9\n").out.split()[1:] == ["1", "-1"]
    run("fit data -o model --formulation one-class", data=table[["a"]])
    assert wm.load("model").feature_names_in_.tolist() == ["a"]


def test_a_weight_counts_as_copies_and_is_no_feature(run):
    table = pd.read_csv(PENGUINS)[::6][["bill_depth_mm", "bill_length_mm", "body_mass_g"]]
    copies = np.arange(len(table)) % 3
    run("fit data -o weighted --weights n --tol 1e-7", data=table.assign(n=copies))
    run("fit data -o repeated --tol 1e-7", data=table.loc[table.index.repeat(copies)])
    np.testing.assert_allclose(*(wm.load(name).predict(table) for name in ("weighted", "repeated")))


def test_class_weights_take_a_class_as_any_file_spells_it(run):
    run("fit data -o model --class-weight 1=2 --class-weight -1=5", data="+1 1:1\n-1 1:2\n")
    assert wm.load("model").estimator_.class_weight == {-1: 5, 1: 2}
    run("fit data -o model --class-weight '<=50K=4'", data="x,y\n1,<=50K\n2,>50K\n")
    assert wm.load("model").estimator_.class_weight == {"<=50K": 4, ">50K": 1}


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--nu 0", "--nu"),
        ("--formulation c --nu 0.5", "--nu"),
        ("--nu 0.5 --epsilon 1", "--epsilon"),
        ("--nu 0.5 --C inf", "--C"),
        ("--nu 0.5 --tune", "--tune"),
        ("--penalty l1", "--penalty"),
        ("--formulation linear --penalty l1 --loss hinge", "--penalty"),
        ("--formulation linear --kernel rbf", "--kernel"),
        ("--formulation linear --gamma 1", "--gamma"),
        ("--formulation linear --proba", "--proba"),
        ("--formulation one-class --C 1", "--C"),
        ("--formulation one-class --cv 3", "--cv"),
        ("--formulation one-class --task classes", "--task"),
        ("--class-weight a", "--class-weight"),
        ("--class-weight a=-1", "--class-weight"),
        ("--kernel rbf --kernel linear", "--kernel"),
        ("--tune --kernel rbf --kernel linear --degree 2", "--degree"),
        ("--tune --max-time 5", "--max-time"),
        ("--time-budget 5", "--time-budget"),
        ("--scoring r2", "--scoring"),
        ("--groups x", "--groups"),
        ("--report -", "--report"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused_before_any_reading(flags, named, run):
    assert f"'{named}'" in run(f"fit absent -o model {flags}", 2).err


@pytest.mark.parametrize(
    ("flags", "data", "message"),
    [
        ("--proba", NUMBERS, "--proba is for classes"),
        ("--class-weight balanced", NUMBERS, "--class-weight is for classes"),
        ("--formulation linear --loss hinge", NUMBERS, "--loss hinge is for classes"),
        ("--nu 0.5 --C 2", CLASSES, "--C is for regression"),
        ("--cv 2 --scoring rmse", CLASSES, "--scoring rmse is for regression"),
        ("--class-weight c=2", CLASSES, "class 'c', but the classes are 'a', 'b'"),
        ("--nu 0.9", "x,y\n1,a\n2,a\n3,b\n", "at most 0.666666"),
        ("--weights w", "x,w,y\n1,1,a\n2,-1,b\n", "line 3, column 'w'"),
        ("--weights w", "x,w,y\n1,1,a\n2,,b\n", "line 3, column 'w'"),
        ("--weights w", "x,w,y\n1,1,a\n2,0,b\n", "only one class"),
        ("--weights w", "x,w,y\n1,0,a\n2,0,b\n", "every weight"),
        ("--weights w", CLASSES, "no column 'w'"),
    ],
    ids=lambda value: value[:24],
)
def test_a_flag_that_does_not_suit_the_data(flags, data, message, run):
    assert message in run(f"fit data -o model {flags}", 1, data=data).err
    assert not Path("model").exists()


def test_a_fit_that_is_cut_short_is_saved_with_a_warning_about_the_flag(run):
    result = run("fit penguins.csv --target species -o model --max-iter 2 --json")
    assert (
        result.json["certificate"]["status"] == wm.load("model").certificate_.status == "max_iter"
    )
    assert result.err.count("Warning: the solver stopped") == 1
    assert "never predicts the class 'Chinstrap'" in result.err
    assert "Try letting the solver finish" in result.err
    assert "--max-iter" in result.err


def test_the_summary_and_inspect_state_each_decision(run):
    table = pd.read_csv(PENGUINS)[::3]
    table = table.assign(id=[f"P-{row}" for row in table.index], seen="2021-03-04")
    table.loc[0, ["bill_depth_mm", "sex", "seen"]] = None, "MALE", "2021-05-06"
    table.loc[3, "species"] = None
    fit = run("fit data --target species -o model --C 3", data=table)
    inspect = run("inspect model")
    for text in (fit.out, inspect.out):
        for fact in ("like an ID", "imputed as the median", "seen", "spelling", "C=3", "optimal"):
            assert fact in text
    facts, model = run("inspect model --json").json, wm.load("model")
    assert facts["certificate"]["gap"] == model.certificate_.gap
    assert facts["support_vectors"] == len(model.estimator_.support_)
    kinds = {column["name"]: column["kind"] for column in facts["columns"]}
    assert (kinds["id"], kinds["seen"], kinds["sex"]) == ("dropped", "date", "category")
    del facts["importances"]  # which a fit does not wait for
    assert run("fit data --target species -o model --C 3 --json").json.items() >= facts.items()


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        (wm.SVC(C=np.inf, kernel=RBF(gamma=np.array([1.0, 2.0])) + Laplacian()), "gamma=[1, 2]"),
        (wm.NuSVR(kernel="precomputed"), "precomputed"),
        (wm.OneClassSVM(nu=0.25), "nu=0.25"),
        (wm.LinearSVC(penalty="l1", C=9), "non-zero weight"),
        (wm.KernelRidge(alpha=3), "alpha=3"),
        (wm.KernelLogisticRegression(), "2 classes"),
        (wm.ClassMeanClassifier(), "2 numeric"),
        (wm.SVRCV(Cs=[1, 2], gammas=[1], epsilons=[0.1], cv=2), "2 settings"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_inspect_takes_any_saved_model(model, shown, run):
    X = np.array([[0.0, 1], [3, 1], [1, 0], [4, 3]])
    wm.save(model.fit(X @ X.T if shown == "precomputed" else X, [0, 1, 0, 1]), "model")
    assert shown in run("inspect model").out
    assert run("inspect model --json").json["estimator"] in type(model).__name__


def test_inspect_opens_every_stored_format(run):
    paths = sorted(Path(__file__).parents[1].glob("stored/*/*.wm"))
    assert len(paths) > 10
    for path in paths:
        if path.stem.startswith("deep") and not find_spec("torch"):
            error = run(f"inspect '{path}'", status=1).err
            assert error.startswith("Error: DeepKernelSVC needs torch")
            continue
        assert run(f"inspect '{path}' --json").json["estimator"] in run(f"inspect '{path}'").out


def test_names_never_drive_the_terminal(run):
    data = '[bold]x\x1b[2J,[/red]y\n0,[/b]\n1,[/b]\n8,"\x1b]0;t\x07\nz"\n9,"\x1b]0;t\x07\nz"\n'
    commands = ("fit data -o model --cv 2", "evaluate model data", "inspect model")
    for result in [run(command, data=data) for command in commands]:
        assert "[/b]" in result.out
        assert "\\x1b]0;t\\x07\\nz" in result.out
        assert (result.out + result.err).replace("\n", "").isprintable()


def test_no_help_imports_anything_slow():
    names = list(COMMANDS)
    code = f"""
import contextlib, sys
from widemargin._cli.app import main
for words in [[], *([name] for name in {names})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
print(sorted(sys.modules.keys() & {{"numpy", "scipy", "pandas", "sklearn", "rich", "pydantic"}}))
"""
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert out.count("Usage:") == len(names) + 1
    assert out.endswith("[]\n")
