"""`widemargin fit --learn-kernel`, and the other commands on what it writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner

from widemargin import LearnedKernelSVC, load

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(60, 2)).round(3), columns=["idle", "<b>x</b>"])
TABLE["site"] = list("abc") * 20
TABLE["y"] = 1e4 * RANDOM.normal(np.sin(2 * TABLE["<b>x</b>"]) + (TABLE["site"] == "a"), 0.1)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def test_a_sum_is_learned_shown_and_can_be_given_back(run):
    fit = "fit data.csv --task regression --json -o"
    kernel = "rbf(gamma=[0,1,1,1,1]) + rbf(gamma=[1,0,0,0,0])"
    command = f"{fit} model --learn-kernel --kernel '{kernel}' --groups g"
    found = run(command, **{"data.csv": TABLE.assign(g=np.arange(60) % 3 + np.arange(60) // 30)})
    learning, learner = found.json["learning"], load("model").estimator_
    assert type(learner.cv).__name__ == "GroupKFold"
    assert found.json["tuning"] is None
    (off,) = learning["switched_off"]
    assert off.endswith(", 0, 0, 0, 0])")
    assert [each["name"] for each in learning["relevances"][:2]] == ["<b>x</b>", "site"]
    assert run("inspect model --json").json["learning"] == learning
    assert f"switched off: {off}" in run("inspect model").out

    given = f"--kernel '{found.json['kernel']}' --C {learner.C_} --epsilon {learner.epsilon_}"
    run(f"{fit} plain {given} --tol {learner.tol}", **{"data.csv": TABLE})
    assert np.abs(load("plain").predict(TABLE) - load("model").predict(TABLE)).max() < 20


@pytest.mark.parametrize(("flags", "gammas"), [("", (5,)), ("--gamma scale", ())])
def test_given_values_and_limits(run, flags, gammas):
    command = f"fit d.csv --task regression --learn-kernel --C 3 --max-iter 2 {flags} -o model"
    assert "stopped at --max-iter" in run(command, **{"d.csv": TABLE}).err
    learner = load("model").estimator_
    assert (learner.C_, np.shape(learner.kernel_.gamma)) == (3, gammas)


def test_the_report_and_the_exports(run):
    table = TABLE.assign(y=np.where(TABLE["<b>x</b>"] > 0, "up", "down"))
    command = "fit d.csv --learn-kernel --max-iter 14 --proba --cv 2 --report r.html -o model"
    assert "Estimate" in run(command, **{"d.csv": table}).out
    page = Path("r.html").read_text("utf-8").partition('id="learned-kernel"')[2]
    assert "<title>&lt;b&gt;x&lt;/b&gt;</title>" in page
    assert isinstance(load("model").estimator_, LearnedKernelSVC)
    assert "LIBSVM's format" in run("export model --to libsvm -o out", status=1).err
    pytest.importorskip("onnxruntime")
    assert "agrees" in run("export model --to onnx -o out --check d.csv").out


def test_a_libsvm_file_keeps_its_feature_numbers(run):
    lines = (f"{int(b > 0)} 3:{a} 2000000000:{b}\n" for a, b in TABLE.iloc[:, :2].to_numpy())
    found = run("fit d.txt --learn-kernel --max-iter 8 --json -o m", **{"d.txt": "".join(lines)})
    assert found.json["learning"]["relevances"][0]["name"] == "feature 2000000000"


@pytest.mark.parametrize(
    "flags",
    ["--tune", "--nu 0.5", "--C inf", "--kernel rbf --kernel poly", "--device cuda"],
)
def test_flags_that_do_not_go_with_it(run, flags):
    assert "--learn-kernel" in run(f"fit penguins.csv --learn-kernel {flags} -o m", status=2).err
