"""`validate`, `evaluate` and `report`: the commands' numbers, and what only Python can pass."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import PENGUINS, runner
from scipy import sparse
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import widemargin as wm
from widemargin import TableModel, evaluate, report, validate
from widemargin.kernels import Spectrum

TABLE = pd.read_csv(PENGUINS)[::4].drop(columns="year").reset_index(drop=True)
TABLE = TABLE.assign(w=np.arange(len(TABLE)) % 4, g=np.arange(len(TABLE)) % 12)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = X @ [1, 2, 0] + RANDOM.normal(size=60)
LABELS = np.where(Y > 0, "high", "low")
DAYS = pd.date_range("2024-01-01", periods=60)
SERIES = pd.DataFrame(X.round(3), columns=list("abc")).assign(day=DAYS.astype(str), y=Y.round(3))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def plain(result):
    """Return a result as ``--json`` prints it."""
    return json.loads(json.dumps(result, default=np.ndarray.tolist).replace("NaN", "null"))


def split(table, target):
    return table.drop(columns=[target, "w", "g"], errors="ignore"), table[target]


@pytest.mark.parametrize(
    ("flags", "estimator", "options"),
    [
        ("", None, {}),
        ("--weights w --groups g", wm.SVC(), {"sample_weight": TABLE.w, "groups": TABLE.g}),
        ("--class-weight balanced --seed 4", wm.SVC(class_weight="balanced"), {"random_state": 4}),
        (
            "--scoring f1_macro --tune --kernel linear",
            wm.SVCCV(kernel="linear", scoring="f1_macro"),
            {},
        ),
    ],
)
def test_validate_gives_what_fit_prints(flags, estimator, options, run):
    table = TABLE if "groups" in options else TABLE.drop(columns=["w", "g"])
    printed = run(f"fit data --target island -o model --cv 3 --json {flags}", data=table).json
    result = validate(TableModel(estimator), *split(table, "island"), cv=3, **options)
    assert plain(result) == printed["validation"]
    assert (result.method == "nested") == ("--tune" in flags)


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [("", wm.SVR()), ("--tune --C 1 --epsilon 0.1", wm.SVRCV(Cs=[1.0], epsilons=[0.1]))],
)
def test_a_table_in_date_order_goes_forward_in_both(flags, estimator, run):
    printed = run(f"fit data -o model --cv 2 --json {flags}", data=SERIES).json["validation"]
    result = validate(TableModel(estimator), *split(SERIES, "y"), cv=2)
    assert (plain(result), result.folds) == (printed, "ordered")


def test_an_index_of_dates_or_a_splitter_orders_the_folds_too():
    by_index = validate(wm.SVR(), pd.DataFrame(X, DAYS), Y)
    assert by_index.folds == "ordered"
    for options in ({"folds": "ordered"}, {"cv": model_selection.TimeSeriesSplit(5)}):
        assert plain(validate(wm.SVR(), X, Y, **options)) == plain(by_index)
    assert validate(wm.SVR(), pd.DataFrame(X, DAYS), Y, folds="shuffled").rows == len(X)


def test_any_estimator_is_scored_as_scikit_learn_would():
    cv, weights = model_selection.KFold(3, shuffle=True, random_state=0), np.arange(1, 61)
    for model in (Ridge(), wm.SVR()):
        fit = {"sample_weight": weights}
        predicted = model_selection.cross_val_predict(model, X, Y, cv=cv, params=fit)
        for folds in (3, cv):
            result = validate(model, X, Y, cv=folds, **fit)
            assert result.score == pytest.approx(r2_score(Y, predicted, **fit))
        assert not hasattr(model, "n_features_in_")


def test_every_form_of_the_rows_gives_one_estimate():
    frame, model = pd.DataFrame(X, columns=list("abc")), wm.SVC(kernel="linear")
    usual = validate(model, X, LABELS, cv=3).fold_scores.tolist()
    for rows in (X.tolist(), sparse.coo_array(X), frame.set_axis([7] * 60), pa.table(frame)):
        assert validate(model, rows, pa.array(LABELS), cv=3).fold_scores.tolist() == usual
    by_kernel = validate(wm.SVC(kernel="precomputed"), X @ X.T, LABELS, cv=3)
    assert by_kernel.fold_scores.tolist() == usual
    words = [label * 2 for label in LABELS]
    assert validate(wm.SVC(kernel=Spectrum()), words, LABELS, cv=2).score == 1


def test_repeated_splits_do_not_narrow_the_interval():
    once = list(model_selection.KFold(3).split(X))
    single, repeated = (validate(wm.SVC(), X, LABELS, cv=cv) for cv in (once, once * 6))
    assert np.ptp(repeated.interval) > 0.8 * np.ptp(single.interval)


def test_splits_number_the_rows_that_are_left_out_too():
    y, cv = np.r_[np.nan, Y[1:]], [(np.arange(30), np.arange(30, 60))]
    with pytest.warns(wm.TableWarning, match="1 row .* with no target"):
        result = validate(Ridge(), X, y, cv=cv)
    assert result.score == pytest.approx(Ridge().fit(X[1:30], Y[1:30]).score(X[30:], Y[30:]))


def test_unfinished_folds_are_told():
    with pytest.warns(ConvergenceWarning, match="2 of the 2 fits"):
        validate(wm.SVC(max_iter=1), X, LABELS, cv=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": wm.OneClassSVM()}, "a classifier or a regressor"),
        ({"estimator": wm.SVC}, "a classifier or a regressor"),
        ({"estimator": wm.SVC(kernel="precomputed")}, "must be square"),
        ({"X": SERIES}, r"TableModel\(estimator\) encodes"),
        ({"X": []}, "at least one row"),
        ({"y": LABELS[1:]}, "each of the 60 rows"),
        ({"y": "species"}, "not a name"),
        ({"y": Y}, "continuous"),
        ({"y": ["a"] * 60}, "only one class"),
        ({"y": ["a"] * 59 + ["b"]}, "3 with a search"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 2.5}, "cv"),
        ({"cv": 61}, "only 60"),
        ({"cv": [(range(40), range(30, 60))]}, "trains on rows that it scores"),
        ({"cv": [(range(40), [99])]}, "does not index the rows"),
        ({"cv": [(range(30), range(30, 60))], "groups": [0, 1] * 30}, "groups that it scores"),
        ({"groups": [None] + [1] * 59}, "no group"),
        ({"folds": "forward"}, "'shuffled', 'ordered' or None"),
        ({"scoring": "auc"}, "one of accuracy"),
        ({"scoring": "r2"}, "scoring='r2' is for regression"),
        ({"sample_weight": np.zeros(60)}, "zero"),
    ],
)
def test_bad_arguments_are_named_without_flags(options, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        validate(**{"estimator": wm.SVC(), "X": X, "y": LABELS} | options)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize("target", ["sex --proba", "body_mass_g"])
@pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
def test_evaluate_gives_what_the_command_prints(target, run):
    run(f"fit data --target {target} --drop w --drop g -o model", data=TABLE[::2])
    name, new = target.split()[0], TABLE.copy()
    new.loc[3, name] = None
    printed = run("evaluate model new --weights w --json", new=new).json
    result = evaluate(wm.load("model"), new, new[name], sample_weight=new.w)
    assert plain(result) == printed
    assert result.rows_without_target > 0


def test_evaluate_takes_labels_by_their_values():
    for classes in ([" a", "a"], [False, True], [1.0, 2.0], ["NA", "None"]):
        y = np.array(classes)[(Y > 0) * 1]
        model = wm.SVC().fit(X, y)
        assert evaluate(model, X, y).metrics["accuracy"] == accuracy_score(y, model.predict(X))
    with pytest.warns(wm.TableWarning, match="lacks .*'z'.* counted as wrong"):
        assert evaluate(model, X, ["z", *y[1:]]).rows_of_unknown_classes == 1
    with pytest.raises(NotFittedError):
        evaluate(wm.SVC(), X, y)
    with pytest.raises(ValueError, match="needs y"):
        evaluate(model, X)


def test_outliers_are_counted_or_scored():
    model = wm.OneClassSVM().fit(X)
    assert evaluate(model, X).outliers == (model.predict(X) < 0).sum()
    assert evaluate(model, X, model.predict(X)).intervals["accuracy"][1] == 1
    with pytest.raises(ValueError, match="y must be 1, or -1"):
        evaluate(model, X, Y)


def sections(path):
    return dict(re.findall(r'<section id="(.*?)">(.*?)</section>', Path(path).read_text(), re.S))


def test_report_writes_the_command_s_page(run):
    table = TABLE.drop(columns="w").assign(y=TABLE.species == "Adelie").drop(columns="species")
    printed = run("fit data --categorical g -o model --report theirs --json", data=table).json
    result = report(wm.load("model"), table, table.y, "ours")
    assert plain(result) == printed["validation"]
    ours, theirs = sections("ours"), sections("theirs")
    assert "folds='ordered' overrides" in ours.pop("data")
    assert ours == {name: text for name, text in theirs.items() if name != "data"}


@pytest.mark.parametrize(
    ("model", "y", "section"),
    [
        (wm.LinearSVR(), Y, "residuals"),
        (wm.SVCCV(Cs=[1, 10], gammas=[0.3]), LABELS, "tuning"),
        (wm.KernelRidge(), Y, "residuals"),
        (wm.ClassMeanClassifier(), LABELS, "confusion-matrix"),
        (wm.OneClassSVM(), None, "margins"),
    ],
)
def test_report_takes_any_of_our_models(model, y, section, tmp_path):
    result = report(model.fit(X, y), X.tolist(), y, tmp_path / "page", cv=2)
    assert section in sections(tmp_path / "page")
    assert (result is None) == (y is None)


def test_report_singles_out_no_row(tmp_path):
    rows, y = split(TABLE.assign(species=["Secret", *TABLE.species[1:]]), "species")
    with pytest.warns(UserWarning, match="never predicts the class 'Secret'"):
        report(TableModel().fit(rows, y), rows, y, tmp_path / "page")
    assert "never predicts" in sections(tmp_path / "page")["warnings"]
    assert "Secret" not in (tmp_path / "page").read_text()


def test_report_names_the_weights_and_the_groups(tmp_path):
    weights, groups = np.arange(60) % 4, np.arange(60) % 5
    model = wm.SVR().fit(X, Y, weights)
    report(model, X, Y, tmp_path / "page", cv=2, sample_weight=weights, groups=groups)
    assert re.search("45 rows.*'sample_weight'.*'groups'", sections(tmp_path / "page")["data"])


def test_a_refused_report_leaves_the_old_page(tmp_path):
    (page := tmp_path / "page").write_text("old")
    model = wm.SVC().fit(X, LABELS)
    with pytest.raises(ValueError, match="rows that it was fitted on"):
        report(model, X, np.char.add(LABELS, "er"), page)
    with pytest.raises(TypeError, match="not Ridge"):
        report(TableModel(Ridge()).fit(X, Y), X, Y, page)
    with pytest.raises(FileNotFoundError):
        report(model, X, LABELS, tmp_path / "absent" / "page")
    assert page.read_text() == "old"


def test_a_report_refuses_other_rows_than_those_of_the_fit(tmp_path):
    with pytest.raises(ValueError, match="20 rows, and the model was fitted on 40"):
        report(wm.SVC().fit(X[:40], LABELS[:40]), X[40:], LABELS[40:], tmp_path / "page")


def test_copies_of_a_row_do_not_flatter_the_estimate(run):
    rows, noise = np.tile(X, (3, 1)), np.tile(np.random.default_rng(0).permutation(60) % 2, 3)
    table = pd.DataFrame(rows, columns=list("abc")).assign(d=np.where(rows[:, 0] > 0, "p", "q"))
    # With its copies to train on, this model would get nearly every row right.
    model, kernel = wm.SVC(C=100, gamma=20), rbf_kernel(rows, gamma=20)
    for estimator, given in (
        (model, rows),
        (model, sparse.csr_array(rows)),
        (TableModel(model), table),
        (wm.SVC(C=100, kernel="precomputed"), kernel),
    ):
        result = validate(estimator, given, noise)
        assert (result.rows, result.score < 0.7) == (180, True)
    printed = run("fit data -o model --tune --C 100 --cv 2 --json", data=table.assign(y=noise)).json
    assert max(printed["validation"]["score"], printed["tuning"]["selection_score"]) < 0.7


def test_rows_of_a_few_categories_are_not_copies():
    table = pd.DataFrame(RANDOM.choice(list("pqrs"), (160, 2)), columns=["a", "b"])
    assert validate(TableModel(wm.SVC(C=100)), table, table.a == table.b).score == 1


def test_weights_and_groups_reach_the_end_of_a_pipeline():
    search = model_selection.GridSearchCV(wm.SVR(), {"C": [1, 9]}, cv=model_selection.GroupKFold(2))
    given = {"cv": 2, "sample_weight": np.arange(1, 61), "groups": np.arange(60) % 6}
    piped = validate(make_pipeline("passthrough", search), X, Y, **given)
    assert plain(piped) == plain(validate(search, X, Y, **given))


def test_probabilities_alone_give_a_roc_auc():
    model = GaussianNB().fit(X, LABELS)
    area = roc_auc_score(LABELS, model.predict_proba(X)[:, 1])
    assert evaluate(model, X, LABELS).metrics["roc_auc"] == pytest.approx(area)
