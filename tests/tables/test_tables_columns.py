"""What `TableModel` decides about each column, and how it reads later rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

import widemargin
from widemargin import SVC, TableModel, load, save

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fitted(cells, **options):
    table = cells if isinstance(cells, pd.DataFrame) else pd.DataFrame({"x": cells})
    return TableModel(scale=False, **options).fit(table, np.arange(len(table)) % 2)


def seen(model, cells):
    return model.transform(pd.DataFrame({"x": cells}))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.250", "-2"], [1.5, 1250, -2]),
        (["1,250", "1.5", "12,34,567"], [1250, 1.5, 1234567]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["1 250,5", "−3", "4-", "(5)", "６"], [1250.5, -3, -4, -5, 6]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["12%", "7.1 %", "0"], [0.12, 0.071, 0]),
        (["39.1 mm", "40mm", "41"], [39.1, 40, 41]),
        ([1.234, "2,5", 3], [1.234, 2.5, 3]),
        ([1, "", "NA", " ? ", "n/a", "-", None, 2, 90], [1, 2, 2, 2, 2, 2, 2, 2, 90]),
        (pd.array([1, None, 4], "Int64"), [1, 2.5, 4]),
        (pd.to_timedelta([1, 2], "min"), [60, 120]),
        (["1970-01-03", "02/01/1970", "13.01.1970", "?", "Feb 1, 1970"], None),
        (["1970-01-02T12:00:00+06:00", "2 Jan 1970 6:00 PM", "1970/1/1"], [1.25, 1.75, 0]),
        (["01/13/70", "02/01/70", "?"], [12, 31, 21.5]),
        (["06:00", "18:00:00"], [0.25, 0.75]),
        (pd.to_datetime(["1970-01-02 01:00", None]).tz_localize("Etc/GMT-1"), [1, 1]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_cells_get_the_values_that_people_mean(cells, values):
    if values is None:  # points say nothing of the order of a date with slashes
        with pytest.raises(ValueError, match="date_order='dmy'"):
            fitted(cells)
    else:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*every feature empty")
            assert seen(fitted(cells), cells).ravel().tolist() == values


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["0", "1", "2", "3+"] * 5, "category"),
        (["1.2.10", "1.3.11"] * 2, "category"),
        (["2B", "3A", "4C"] * 2, "category"),
        (["none", "some", "lots"] * 2, "category"),
        ([f"PC {row % 30}" if row % 90 < 30 else str(row % 90) for row in range(900)], "category"),
        ([f"user{row}" for row in range(30)], "dropped"),
        ([*range(10001, 10015), *range(10017, 10040)], "dropped"),
        (range(1, 31), "dropped"),
        ([None, "NA"] * 2, "dropped"),
        (range(1990, 2020), "number"),
        ([row * row for row in range(30)], "number"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_kind_is_inferred(cells, kind):
    table = pd.DataFrame({"x": cells}).assign(other=0.5)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = fitted(table)
    assert {column["name"]: column["kind"] for column in model.columns_}["x"] == kind
    assert any("'x' is left out" in str(one.message) for one in caught) == (kind == "dropped")


def test_a_name_can_mark_numbers_as_ids_and_keep_overrides_it():
    table = pd.DataFrame({"PassengerId": [71, 15, 32, 90], "paid": [71, 15, 32, 90]})
    with pytest.warns(UserWarning, match=r"keep=\['PassengerId'\]"):
        model = fitted(table)
    for rows in (table, table[["paid"]], table.to_numpy()):
        assert model.transform(rows).tolist() == [[71], [15], [32], [90]]
    assert fitted(table, keep=["PassengerId"]).transform(table).shape == (4, 2)
    assert fitted(table, drop="paid", categorical=["PassengerId"]).transform(table).shape == (4, 4)


def test_levels_are_merged_pooled_and_imputed():
    cells = ["Red"] * 50 + [" RED", "red.", "ｒｅｄ", None] + ["blue"] * 44 + ["teal", "pink"]
    model = fitted(cells)
    (column,) = model.columns_
    assert (column["levels"], column["pooled"]) == (["blue", "red"], ["pink", "teal"])
    assert (column["fill"], column["n_missing"]) == ("red", 1)
    assert seen(model, ["BLUE ", "red.", "teal"]).tolist() == np.eye(3).tolist()
    with pytest.warns(UserWarning, match="row 0: 'grey'.*one of the rare ones"):
        assert seen(model, ["grey"]).tolist() == [[0, 0, 1]]
    with pytest.warns(UserWarning, match="every feature empty"):
        assert seen(model, ["?"]).tolist() == [[0, 1, 0]]


def test_pooling_and_imputing_can_be_overridden():
    cells = ["a"] * 90 + ["b"] * 7 + ["c", "d", None]
    pooled = [fitted(cells, rare=rare).columns_[0]["pooled"] for rare in (1, None, 8)]
    assert pooled == [[], ["c", "d"], ["b", "c", "d"]]
    assert fitted(cells, fill={"x": "Unknown"}).columns_[0]["levels"] == ["a", "b", "unknown"]
    table = pd.DataFrame({"x": [4, None, 6], "on": ["1970-01-09", "1970-01-05", None]})
    model = fitted(table, fill={"x": 0, "on": "1970-01-03"}, missing="error")
    assert model.transform(table).tolist() == [[4, 8], [0, 4], [6, 2]]
    with pytest.raises(ValueError, match="row 99, column 'x': the value is missing"):
        fitted(cells, missing="error")
    with pytest.raises(ValueError, match="row 0, column 'x': the value is missing"):
        seen(fitted([1, 5], missing="error"), ["?"])


def test_a_column_of_ticks_keeps_its_meaning():
    model = fitted(["x", None, "", None])
    assert seen(model, [None, "X", "NA"]).tolist() == [[1, 0], [0, 1], [1, 0]]


def test_codes_match_however_pandas_or_a_spreadsheet_changed_them():
    model = fitted(["007", "12", "007", "12"], categorical=["x"])
    assert seen(model, [7.0, 12.0]).tolist() == [[1, 0], [0, 1]]


def test_stray_text_can_be_taken_as_missing_but_is_still_reported():
    with pytest.warns(UserWarning, match="row 1, column 'x': 'oops'.*as are 1 other"):
        model = fitted(["1", "oops", "3", "8", "#DIV/0!"], stray="missing")
    (column,) = model.columns_
    assert (column["kind"], column["fill"], column["n_stray"]) == ("number", 3, 2)


def test_later_rows_are_read_as_training_was_unless_they_prove_otherwise():
    numbers, dates = fitted(["0,5", "9000"]), fitted(["13/01/1970", "28/03/1970"])
    assert seen(numbers, ["1.250"]).tolist() == [[1250]]
    assert seen(dates, ["02/01/1970"]).tolist() == [[1]]
    assert seen(dates, ["1970-02-01", "25571"]).tolist() == [[31], [2]]
    with pytest.warns(UserWarning, match="though training had a decimal comma"):
        assert seen(numbers, ["1.250", "0.5"]).tolist() == [[1.25], [0.5]]
    with pytest.raises(ValueError, match="row 30, column 'x': '01/13/1970' is not a date with"):
        seen(dates, ["02/01/1970"] * 30 + ["01/13/1970"])


def test_only_values_far_outside_the_training_range_warn():
    model = fitted([10.0, 20.0])
    seen(model, [1, 29])
    with pytest.warns(UserWarning, match=r"2 rows \(first at row 1.*range, 10 to 20"):
        seen(model, [15, 31, -5])


def test_weights_count_in_the_imputed_values():
    table = pd.DataFrame({"x": [1, 2, 9, None, 50], "c": ["a", "a", "b", None, "z"]})
    model = TableModel().fit(table, [0, 0, 1, 1, 1], sample_weight=[1, 1, 3, 1, 0])
    assert [column["fill"] for column in model.columns_] == [9, "b"]
    assert model.columns_[1]["levels"] == ["a", "b"]


@pytest.fixture(scope="module")
def messy():
    size = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame(
        {
            "size": np.where(np.arange(40) % 9, size, np.nan),
            "seen": pd.date_range("2024-01-01", periods=40),
            "site": pd.Categorical(["a", "b", None, "a"] * 10),
        }
    )
    return table, (size > 0).astype(int)


@pytest.mark.parametrize(
    "name", ["NuSVC", "SVR", "OneClassSVM", "LinearSVC", "LinearSVR", "KernelRidge"]
)
def test_any_estimator_gets_the_encoded_rows_and_survives_storage(name, messy, tmp_path):
    table, y = messy
    estimator = getattr(widemargin, name)()
    y = None if name == "OneClassSVM" else y
    model = clone(TableModel(estimator, adapt_defaults=False)).fit(table, y)
    rows = model.transform(table)
    assert_allclose(rows[:, :2].std(axis=0), 1)
    save(model, tmp_path / "model")
    stored = load(tmp_path / "model")
    assert_array_equal(stored.predict(table), estimator.fit(rows, y).predict(rows))
    assert stored.columns_ == model.columns_


def test_groups_reach_a_search(messy):
    table, y = messy
    search = widemargin.SVCCV(Cs=[1], gammas=[0.5], cv=GroupKFold(2))
    groups = np.arange(40) // 20
    model = TableModel(search).fit(table, y, groups=groups)
    expected = clone(search).fit(model.transform(table), y, groups=groups)
    assert model.estimator_.best_score_ == expected.best_score_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decimal": "x"}, "decimal must be"),
        ({"drop": ["z"]}, "no column 'z'"),
        ({"drop": ["x"]}, "no column is left"),
        ({"numeric": ["x"], "categorical": ["x"]}, "named by both"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        TableModel(SVC(), **options).fit(pd.DataFrame({"x": [1, 5]}), [0, 1])
