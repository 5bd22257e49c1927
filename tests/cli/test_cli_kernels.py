"""Kernels by name and by expression, and the hard margin, in `widemargin fit`."""

import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from widemargin import SVC, TableModel, load, save
from widemargin._cli.app import main
from widemargin.kernels import (
    RBF,
    BSpline,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
)

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
XOR = "u,v,y\n0,0,a\n\n1,1,a\n0,1,b\n1,0,b\n"
TEXTS = ["NA", "007", " ab", "AB, ", "ab\nab", "", "na", "7"]
LABELS = list("ppppqqqq")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a fresh folder, where the file `data` holds the given text."""
    monkeypatch.chdir(tmp_path)

    def run(command, data=XOR, status=0):
        Path("data").write_text(data)
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.mark.parametrize(
    "name",
    ["linear", "Polynomial", "RBF", "sigmoid", "Laplacian", "BSpline", "cosine", "TANIMOTO"],
)
def test_a_bare_name_gives_a_good_model(name, run):
    table = pd.read_csv(PENGUINS)
    fit = run(f"fit data --target species -o model --kernel {name}", table[::2].to_csv(index=False))
    assert f"Kernel       {name.lower()[:4]}" in fit.out
    assert ("not convex" in fit.out) == (name == "sigmoid")
    assert load("model").score(table[1::2], table.species[1::2]) > 0.95


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ("laplacian --gamma 2", Laplacian(2)),
        ("'laplacian(norm=1)' --gamma auto", Laplacian(0.5, 1)),
        ("'matern(nu=2.5)' --gamma 2", Matern(2, 2.5)),
        ("'bspline(width=2.5)' --degree 5", BSpline(5, 2.5)),
        ("'rbf(gamma=[1,4])'", RBF([1, 4])),
        ("'1 + 2*(Linear() + tanimoto)'", 1 + 2 * (Linear() + Tanimoto())),
        ("'rbf + rbf(gamma=3)' --gamma 1e-1", RBF(0.1) + RBF(3)),
        ("'2*poly(coef0=-1)'", 2 * Polynomial(3, -1, gamma=2)),
        (
            "'0.5*rbf(gamma=2) + laplacian(norm=1)*poly(degree=2)' --gamma 3",
            0.5 * RBF(2) + Laplacian(3, 1) * Polynomial(2, 0, 3),
        ),
    ],
)
def test_an_expression_and_its_summary_give_the_same_kernel(options, kernel, run):
    summary = run(f"fit data -o model --kernel {options}").out
    assert load("model").estimator_.kernel == kernel
    shown = summary.partition("Kernel")[2].splitlines()[0]
    run(f"fit data -o model --kernel '{shown}'")
    assert load("model").estimator_.kernel == kernel


@pytest.mark.parametrize(
    "name",
    ["laplacian", "laplacian(norm=1)", "matern", "matern(nu=2.5)", "bspline", "bspline(degree=1)"],
)
@pytest.mark.parametrize("as_libsvm", [False, True])
def test_defaults_follow_the_spread_of_the_data(name, as_libsvm, run):
    X = 1000 * np.random.default_rng(0).normal(size=(60, 12))
    if as_libsvm:
        rows = (" ".join(f"{j}:{value}" for j, value in enumerate(x, 1)) for x in X)
        data = "".join(f"{i % 2} {row}\n" for i, row in enumerate(rows))
    else:
        data = pd.DataFrame(X).add_prefix("x").assign(y=[0, 1] * 30).to_csv(index=False)
    run(f"fit data -o model --no-scale --kernel '{name}'", data)
    kernel = load("model").estimator_.kernel
    assert np.exp(-3) < np.median(kernel(X)) < np.exp(-1.5)
    if name == "laplacian":
        assert kernel.gamma == pytest.approx(2 / pdist(X).mean(), rel=0.02)


def test_fingerprints_reach_tanimoto_as_zeros_and_ones(run):
    bits = pd.DataFrame([[1, 1, 0], [1, 0, 0], [0, 1, 1], [1, 1, 1]], columns=list("abc"))
    run("fit data -o model --kernel tanimoto", bits.assign(y=list("ppqq")).to_csv(index=False))
    assert load("model").transform(bits).tolist() == bits.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "character", "message"),
    [
        ("", 1, "expected a kernel"),
        ("2*3", 1, "expected a kernel"),
        ("rbf + laplace", 7, "Did you mean laplacian?"),
        ("rbf(gama=1)", 5, "Did you mean gamma?"),
        ("rbf(2)", 5, "expected gamma= or ')'"),
        ("rbf(gamma=1", 12, "expected ',' or ')', found the end"),
        ("rbf(gamma=1, gamma=2)", 14, "given twice"),
        ("rbf(gamma=nan)", 11, "expected a number"),
        ("rbf(gamma=1e999)", 11, "too large"),
        ("rbf - linear", 5, "found '-'"),
        ("-1*rbf", 1, "a positive number"),
        ("0*rbf", 1, "a positive number"),
        ("rbf + bspline(degree=2)", 7, "an odd number"),
        ("poly(gamma=[1,2])", 1, "a finite number"),
        ("spectrum + rbf", 12, "cannot be combined"),
        ("open('made', 'w')", 1, "unknown kernel 'open'"),
        pytest.param("(" * 5000, 65, "over 64", id="deep"),
        pytest.param("rbf+" * 5000, 257, "over 64", id="long"),
    ],
)
def test_a_wrong_expression_is_pointed_at_before_any_reading(text, character, message, run):
    error = run(f"fit absent -o model --kernel={shlex.quote(text)}", status=2).err
    assert f"'--kernel': at character {character}: " in error
    assert message in error
    assert error.endswith(f"\n  {text}\n  {'^':>{character}}\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--degree 2", "'--degree': the rbf kernel has no degree"),
        ("--kernel linear --gamma scale", "'--gamma': the linear kernel has no gamma"),
        ("--kernel bspline --gamma 1", "bspline(degree=..., width=...)"),
        ("--kernel 'rbf(gamma=1)' --gamma 2", "already sets gamma"),
        ("--kernel 'rbf + cosine' --coef0 2", "no part of --kernel has a coef0"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(options, message, run):
    assert message in run(f"fit absent -o model {options}", status=2).err


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ("--kernel 'rbf(gamma=[1,2,3])'", XOR, "3 values of gamma, but needs 2"),
        ("--kernel spectrum", XOR, "there are 2: 'u', 'v'"),
        ("--kernel spectrum", "1 1:1\n2 1:2\n", "this is a LIBSVM file"),
        ("--kernel spectrum --categorical s", "s,y\nab,p\ncd,q\n", "does not apply"),
        (
            "--C inf --kernel linear",
            XOR,
            "an average of lines 2, 4 (class 'a') and an average of lines 5, 6 (class 'b')",
        ),
        (
            "--C inf",
            "# note\n+1 1:1\n3 1:5\n-1 1:1\n",
            "line 4 (class '-1') and line 2 (class '+1')",
        ),
        (
            "--C inf --kernel linear --epsilon 0.1",
            "x,y\n0,0.5\n1,3.5\n2,1.5\n",
            "lines 2, 4 and line 3 are the same point under this kernel, with targets 2.5 apart",
        ),
    ],
)
def test_data_that_does_not_suit_the_model_gets_one_line(options, data, message, run):
    error = run(f"fit data -o model {options}", data, status=1).err
    assert message in error
    assert error.count("\n") == 1
    assert not Path("model").exists()


def test_the_hard_margin_separates_xor(run):
    assert "C=inf" in run("fit data -o model --C inf --kernel laplacian").out
    assert run("predict model data").out.split() == ["prediction", *"aabb"]


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("spectrum", Spectrum(3)),
        ("spectrum(length=1) + 2*spectrum(length=2)", Spectrum(1) + 2 * Spectrum(2)),
    ],
)
def test_spectrum_takes_the_text_as_written(text, kernel, run):
    data = pd.DataFrame({"y": LABELS, "s": TEXTS}).to_csv(index=False)
    summary = run(f"fit data -o model --target y --kernel '{text}'", data).out
    assert "'s', text as written" in summary
    model, expected = load("model"), SVC(kernel=kernel).fit(TEXTS, LABELS)
    assert model.estimator_.support_vectors_ == expected.support_vectors_
    assert model.decision_function(TEXTS).tolist() == expected.decision_function(TEXTS).tolist()
    result = run("predict model data", data)
    assert result.out.split()[1:] == expected.predict(TEXTS).tolist()
    assert "of 8 rows" in result.err


def test_spectrum_kernels_are_compared_with_each_other_only(run):
    data = "s,y\n" + "aabb,p\nabab,q\nbbaa,p\nbaba,q\n" * 3
    command = "fit data -o model --tune --C 10 --kernel 2*spectrum(length=1) --kernel "
    assert "Kernel       3*spectrum(length=2)" in run(command + "3*spectrum(length=2)", data).out
    assert run("predict model data", "s\nabab\naabb\n").out.split()[1:] == ["q", "p"]
    assert "cannot be compared" in run(command + "rbf", data, status=2).err


def test_strings_of_digits_stay_strings(run):
    run("fit data -o model --kernel spectrum", "bits,y\n0000,p\n0001,p\n0111,q\n1111,q\n")
    assert run("predict model data", "id,bits\n1,000\n2,111\n").out.split()[1:] == ["p", "q"]
    save(SVC(kernel=Spectrum()).fit(["000", "111"], ["p", "q"]), "model")
    assert run("predict model data", "any\n1110\n0001\n").out.split()[1:] == ["q", "p"]


@pytest.mark.parametrize("name", ["laplacian", "bspline"])
def test_weights_count_in_the_scale_as_they_do_in_python(name, run):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)) ** 3, columns=["a", "b"])
    y, weights = (X["a"] > X["b"]).astype(int), np.where(X["a"].abs() < 0.3, 9.0, 1.0)
    command = f"fit data -o model --target y --weights w --kernel {name} --tol 1e-8"
    run(command, data=X.assign(y=y, w=weights).to_csv(index=False))
    expected = TableModel(SVC(kernel=name, tol=1e-8)).fit(X, y, weights)
    found = load("model").decision_function(X)
    assert found == pytest.approx(expected.decision_function(X), abs=1e-6)
