"""wm-svm-train, wm-svm-predict and wm-svm-scale, against LIBSVM's own programs and library."""

import io
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm_reference import labelled, real_predict, real_train, write_pair
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import SVC, TableModel
from widemargin._cli.programs import predict, scale, train
from widemargin._data.libsvm_blocks import blocks_of
from widemargin._formats.libsvm.ranges import parse_ranges
from widemargin.io import save_libsvm_model, write_libsvm

PROGRAMS = {"train": train, "predict": predict, "scale": scale}
NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"

needs_programs = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")


@pytest.fixture
def ours(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        name, *words = command.split()
        with pytest.raises(SystemExit) as stop:
            PROGRAMS[name].main(words)
        out, run.errors = capsys.readouterr()
        assert stop.value.code == status, run.errors
        return out

    return run


def theirs(command):
    return subprocess.run(
        f"svm-{command}".split(), capture_output=True, text=True, check=True
    ).stdout


def assert_same_text(found, expected, tolerance):
    assert re.sub(NUMBER, "#", found) == re.sub(NUMBER, "#", expected)
    numbers = (np.array(re.findall(NUMBER, text), float) for text in (found, expected))
    assert_allclose(*numbers, rtol=tolerance, atol=tolerance)


def without_steps(progress):
    if note := re.search(r"Prob\. model.*\n.*", progress):
        return note[0]  # whether the folds come before the fit depends on the version
    return re.sub(r"(?m)^[.*]+\n|^\n?WARNING: using -h.*\n|#iter = \d+", "", progress)


@needs_programs
@pytest.mark.parametrize(
    ("svm", "kernel", "classes", "options"),
    [
        *[(svm, kernel, 4, "") for svm in range(5) for kernel in (2, 4)],
        (0, 0, 2, "-c 0.1 -w7 3 -w-2 0.5 -w7 2"),
        (0, 1, 4, "-d 2 -g 0.3 -r 1 -w30 4 -h 0 -m 5"),
        (1, 3, 2, "-n 0.61 -g 0.01"),
        (3, 2, 1, "-p 0.3 -c 4 -b 1"),
        (4, 0, 1, "-n 0.2 -b 1"),
    ],
)
def test_training_prints_and_writes_what_libsvm_does(svm, kernel, classes, options, ours, tmp_path):
    write_pair(tmp_path, svm, kernel, classes)
    command = f"train -s {svm} -t {kernel} -e 1e-7 {options}"
    found, expected = ours(f"{command} {tmp_path}/train"), theirs(f"{command} train theirs")
    assert_same_text(without_steps(found), without_steps(expected), 2e-4)
    assert_same_text(Path("train.model").read_text(), Path("theirs").read_text(), 5e-3)
    command += " -q -v 4 train"
    assert_same_text(ours(command), theirs(command), 1e-4)


@needs_programs
@pytest.mark.parametrize("trainer", ["ours", "theirs"])
@pytest.mark.parametrize("kernel", [2, 4])
@pytest.mark.parametrize(("svm", "classes"), [(0, 2), (0, 4), (1, 3), (2, 1), (3, 1), (4, 1)])
def test_either_program_predicts_alike_from_either_model(
    svm, classes, kernel, trainer, ours, tmp_path
):
    write_pair(tmp_path, svm, kernel, classes)
    wanted = int(svm != 2)  # which older programs refuse; the library stands in below
    (ours if trainer == "ours" else theirs)(f"train -s {svm} -t {kernel} -b {wanted} train model")
    for probabilities in {0, wanted}:
        command = f"predict -b {probabilities} test model"
        assert_same_text(ours(f"{command} ours"), theirs(f"{command} theirs"), 1e-5)
        assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), 2e-6)


def test_one_class_probabilities_both_ways(ours, tmp_path):
    write_pair(tmp_path, 2, 2)
    ours("train -s 2 -b 1 -n 0.3 -e 1e-7 train ours")
    real_train("theirs", *labelled(2), "-s 2 -b 1 -n 0.3 -e 1e-7")
    marks = []
    for model in ("ours", "theirs"):
        ours(f"predict -b 1 test {model} out")
        predicted, probabilities, _ = real_predict(model, labelled(2, seed=1)[0], "-b 1")
        assert Path("out").read_text().startswith("label normal outlier\n")
        assert_allclose(np.loadtxt("out", skiprows=1), np.column_stack([predicted, probabilities]))
        marks.append(np.array(re.search("marks (.*)", Path(model).read_text())[1].split(), float))
    # Rows on the boundary may count on either side, which moves the marks a few rows along.
    assert np.abs(marks[0] - marks[1]).max() < 0.1 * np.ptp(marks[1])


def test_weights_stay_out_of_the_probabilities_as_in_libsvm(ours):
    X, y = labelled(0, 2, rows=400)
    write_libsvm("train", X[:, 2:], y)  # these columns say nothing, and the classes are even
    ours("train -b 1 -w7 9 train")
    assert real_predict("train.model", X[:, 2:], "-b 1")[1].mean(axis=0) == pytest.approx(0.5, 0.2)


@needs_programs
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("-1 1:1\n1 1:2\n-1 1:0.5\n", ""),
        ("3 1:1\n3 1:2\n", ""),
        ("1.5 0:1 2:3\n2.5 0:2\n1.2 1:1\n", ""),
        ("1 1:1 9:1\n2 1000000:2\n", ""),
        ("1 1:1\n2 1:2\n", "-s 3 -p 9"),
        ("1 0:3 1:0 2:1 3:4\n2 0:1 1:2 2:0 3:0\n", "-t 4"),
    ],
    ids=["plus first", "one label", "index zero", "wide", "no vectors", "some kernel rows"],
)
def test_odd_files_give_libsvms_model_and_predictions(text, options, ours):
    Path("data").write_text(text)
    for name, program in (("ours", ours), ("theirs", theirs)):
        program(f"train -e 1e-7 {options} data {name}")
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), 1e-5)
    found, expected = ours("predict data theirs a"), theirs("predict data ours b")
    assert found.partition("Squared")[0] == expected.partition("Squared")[0]
    assert Path("a").read_text() == Path("b").read_text()
    assert (
        ours(f"train -q -v 9 {options} data")[:45] == theirs(f"train -q -v 9 {options} data")[:45]
    )


@needs_programs
@pytest.mark.parametrize("options", ["", "-l 0", "-l -3 -u 0.5 -y -1 2"])
def test_scaling_is_libsvms_byte_for_byte(options, ours):
    X, y = labelled(3)
    X = np.column_stack([X, np.full(120, 3), np.zeros(120), np.abs(X[:, 0]) + 1, X[:, 1] > 1])
    write_libsvm("train", X, y)
    write_libsvm("test", np.hstack([3 * X[:, ::-1], X]), 2 * y)
    assert ours(f"scale {options} -s ours train") == theirs(f"scale {options} -s theirs train")
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert ours("scale -u 9 -r theirs test") == theirs("scale -u 9 -r ours test")
    assert "feature index 9 appeared in file test was not seen" in ours.errors


@needs_programs
def test_a_table_model_runs_under_libsvm_with_its_range_file(ours):
    (X, y), (test, _) = labelled(0), labelled(0, seed=1)
    X, test = (rows * [1, 1000, 0, 0.01] + [50, 0, 3, 0] for rows in (X, test))
    model = TableModel(SVC()).fit(pd.DataFrame(X, columns=list("abcd")), y)
    save_libsvm_model(model, "model", range_file="range")
    write_libsvm("test", test, y)
    Path("scaled").write_text(theirs("scale -r range test"))
    theirs("predict scaled model out")
    assert_array_equal(np.loadtxt("out"), model.predict(test))


@pytest.mark.skipif(not shutil.which("svm-grid"), reason="needs libsvm-tools")
def test_grid_py_runs_unchanged_and_finds_the_same(tmp_path):
    write_pair(tmp_path, 0, 2)
    program = tmp_path / "wm-svm-train"
    program.write_text(f"#!{sys.executable}\nfrom {train.__name__} import main\nmain()\n")
    program.chmod(0o755)
    grid = [sys.executable, shutil.which("svm-grid"), "-log2c", "1,1,1", "-log2g", "-3,-3,1"]
    found, expected = (
        subprocess.check_output(
            [*grid, "-gnuplot", "null", "-svmtrain", each, "-e", "1e-6", "train"], cwd=tmp_path
        )
        for each in (program, shutil.which("svm-train"))
    )
    assert found == expected
    assert found.count(b"[local]") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train -x 1 data out", "Unknown option: -x"),
        ("train -v 1 data out", "n must >= 2"),
        ("train -c 0 data out", "ERROR: C <= 0"),
        ("train -c high data out", "-c needs a finite number, not 'high'"),
        ("train -t 1 -d 3e9 data out", "ERROR: degree of polynomial kernel >= 2^31"),
        ("train -w1 1e200 -w1 1e200 data out", "ERROR: weight is not finite"),
        ("train -s 5 data out", "ERROR: unknown svm type"),
        ("train -s 1 -n 0.9 data out", "ERROR: specified nu is infeasible"),
        ("train -t 4 data out", "line 1: first column must be 0:sample_serial_number"),
        ("train absent out", "can't open input file absent"),
        ("train bad out", "Wrong input format at line 2"),
        ("train huge out", "line 1: the limit for an index"),
        ("train data absent/out", "can't save model to file absent/out"),
        ("train out out", "it is also an input"),
        ("predict bad data.model out", "Wrong input format at line 2"),
        ("predict data absent out", "can't open model file absent"),
        ("predict data data out", "unknown text in model file"),
        ("predict -b 1 data data.model out", "Model does not support probabiliy estimates"),
        ("scale -l 2 data", "inconsistent lower/upper specification"),
        ("scale -s out -r out data", "cannot use -r and -s simultaneously"),
        ("scale -s out bad", "Wrong input format at line 2"),
        ("scale -r data data", "line 1: expected 'x' or 'y'"),
    ],
)
def test_a_failure_has_status_1_and_leaves_the_output_alone(command, message, ours):
    files = {"data": "1 1:1\n1 1:2\n2 1:4\n", "bad": "1 1:1\n2 1:x\n", "huge": "1 4000000000:1"}
    for name, text in (files | {"out": "before"}).items():
        Path(name).write_text(text)
    assert ours("train -q data") == ""
    ours(command, status=1)
    assert message in ours.errors
    assert Path("out").read_text() == "before"


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_arguments_give_the_usage(name, ours):
    assert ours(name, status=1).startswith(f"Usage: wm-svm-{name} ")


def test_scaling_keeps_queries_and_huge_indices_and_starts_light(tmp_path):
    code = (
        f"import sys, atexit; from {scale.__name__} import main\n"
        "atexit.register(lambda: print({'scipy', 'sklearn', 'typer'} & set(sys.modules))); main()"
    )
    found = subprocess.check_output(
        [sys.executable, "-c", code, "-l", "0", "/dev/stdin"],
        input=b"1 qid:3 999999999999:4\n2 5:2 999999999999:1\n3\n",
    )
    assert found == b"1 qid:3 999999999999:1 \n2 5:1 999999999999:0.25 \n3 \nset()\n"


def test_fuzzed_range_files_give_ranges_or_the_bad_line():
    rng, read = random.Random(0), 0
    for _ in range(3000):
        text = bytearray(b"y\n0 1\n-3 4.5\nx\n-1 1\n1 0 10\n3 -2.5 1e3\n12 1 2\n")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 3)] = rng.choices(
                b"0129.e-_ \r\nxy\0\xff", k=rng.randint(0, 2)
            )
        try:
            ranges = parse_ranges(blocks_of(io.BytesIO(text)))
        except ValueError as error:
            assert re.match(r"line \d+: expected", str(error))  # noqa: PT017
            continue
        read += 1
        assert (np.diff(ranges.indices) > 0).all()
        assert (ranges.least < ranges.most).all()
        assert parse_ranges(iter([ranges.text()])).text() == ranges.text()
    assert read > 100


def test_the_programs_import_neither_scikit_learn_nor_pandas(tmp_path):
    write_pair(tmp_path, 0, 2)
    commands = [
        "train -v 3 train",
        "train -s 4 -t 0 -b 1 train",
        "train -s 2 -t 1 -b 1 train",
        "train -b 1 train",
        "predict -b 1 test train.model out",
        "scale train",
    ]
    code = f"""
import sys
from widemargin._cli.programs import predict, scale, train
for name, *words in map(str.split, {commands}):
    try:
        globals()[name].main(words)
    except SystemExit as stop:
        assert stop.code == 0, words
sys.exit(" ".join({{"sklearn", "pandas", "typer"}} & sys.modules.keys()) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
