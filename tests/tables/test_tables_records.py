"""Dicts and lists of records, as JSON gives them, against the same rows in a data frame."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widemargin as wm
from widemargin.kernels import Spectrum

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.TableWarning")


def orders(rows=60):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "unit price": random.normal(5, 2, rows).round(3),
            "items": random.integers(1, 9, rows),
            "shop": random.choice(["north", "south", "web"], rows),
            "zone": pd.Categorical(random.choice([7, 12, 2**60 + 1], rows)),
            "is_gift": random.random(rows) < 0.5,
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.random(rows) * 300, "D"),
        }
    ).assign(placed=lambda table: table.placed.dt.floor("s"))
    table.loc[1::7, "unit price"] = table.loc[2::9, "shop"] = table.loc[3::11, "placed"] = None
    y = table["items"] + 3 * table.is_gift + table.zone.cat.codes + random.normal(size=rows)
    return table, y.to_numpy()


TABLE, Y = orders()
RECORDS = json.loads(TABLE.to_json(orient="records", date_format="iso"))
REGRESSOR = wm.TableModel(wm.SVRCV(Cs=[3], gammas=[0.1], cv=2)).fit(TABLE, Y)


@pytest.mark.parametrize(
    ("model", "y", "methods"),
    [
        (REGRESSOR, None, "predict predict_interval"),
        (
            wm.TableModel(wm.SVC(probability=True)),
            np.array(["low", "mid", "high"])[np.digitize(Y, [5, 8])],
            "predict predict_proba predict_log_proba decision_function",
        ),
        (wm.TableModel(wm.OneClassSVM()), Y, "predict score_samples"),
        (wm.AutoKernelClassifier(), Y > 7, "predict predict_proba decision_function"),
    ],
)
def test_every_form_gives_the_data_frames_answers(model, y, methods):
    model = model if y is None else model.fit(TABLE, y)
    columns = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
    for method in (getattr(model, name) for name in methods.split()):
        expected = method(TABLE)
        assert_array_equal(method(RECORDS), expected)
        assert_array_equal(method(columns), expected)
        assert_array_equal(method(RECORDS[1]), method(TABLE[1:2]))
        for nothing in ([], {name: [] for name in columns}):
            assert_array_equal(method(nothing), expected[:0], strict=True)


def test_ragged_records_of_strings_alone_and_together():
    ragged = []
    for row, record in enumerate(RECORDS[:12]):
        record = {key: str(cell) if row % 2 and cell else cell for key, cell in record.items()}
        assert_allclose(REGRESSOR.predict(record), REGRESSOR.predict(TABLE[row : row + 1]))
        keys = [key for key in reversed(record) if record[key] is not None]
        ragged.append({key.upper() if row % 3 else key: record[key] for key in keys})
        ragged[-1] |= {"tags": ["a", "b"], f"trace_{row}": {"id": row}}
    assert_allclose(REGRESSOR.predict(ragged), REGRESSOR.predict(TABLE[:12]))
    assert_allclose(REGRESSOR.predict(ragged[0]), REGRESSOR.predict(TABLE[:1]))


@pytest.mark.parametrize(
    ("column", "written", "meant"),
    [
        ("unit price", ["1.234", "2,5", "3,5", 4, None], [1.234, 2.5, 3.5, 4, np.nan]),
        ("unit price", ["12%", "3"], [0.12, 3]),
        (
            "placed",
            ["13/02/2024", "02/14/2024", "2024-03-01T12:00:00+02:00"],
            pd.to_datetime(["2024-02-13 00:00", "2024-02-14 00:00", "2024-03-01 10:00"]),
        ),
    ],
)
def test_a_record_does_not_change_how_another_is_read(column, written, meant):
    records = [RECORDS[0] | {column: cell} for cell in written]
    expected = REGRESSOR.predict(TABLE.iloc[[0] * len(written)].assign(**{column: meant}))
    assert_allclose(REGRESSOR.predict(records), expected)
    assert_allclose([REGRESSOR.predict(record)[0] for record in records], expected)


def test_true_and_1_are_the_same_flag_however_training_wrote_it():
    as_numbers = wm.TableModel(wm.SVR()).fit(TABLE.astype({"is_gift": int}), Y)
    for model, meant in ((REGRESSOR, [True, False]), (as_numbers, [1, 0])):
        expected = model.predict(TABLE.iloc[[0, 0]].assign(is_gift=meant))
        assert expected[0] > expected[1] + 0.5
        for cells in ([True, False], [1, 0], [1.0, np.False_]):
            assert_allclose(model.predict([ONE | {"is_gift": cell} for cell in cells]), expected)


def test_a_date_that_alone_is_unclear_stays_so_in_a_batch():
    records = [RECORDS[0] | {"placed": cell} for cell in ("13/02/2024", "01/02/2024")]
    with pytest.raises(ValueError, match=r"row 1, column 'placed'.*may have the day first"):
        REGRESSOR.predict(records)


def test_explain_evaluate_score_and_transform():
    explained, expected = (wm.explain(REGRESSOR, X[:3], X[:9]) for X in (RECORDS, TABLE))
    assert_allclose(explained.values, expected.values)
    assert explained.data[0, 2] == RECORDS[0]["shop"]
    assert wm.evaluate(REGRESSOR, RECORDS, Y).metrics == wm.evaluate(REGRESSOR, TABLE, Y).metrics
    assert REGRESSOR.score(RECORDS, Y) == REGRESSOR.score(TABLE, Y)
    assert_array_equal(REGRESSOR.transform(RECORDS), REGRESSOR.transform(TABLE))


def test_a_kernel_on_strings():
    table = pd.DataFrame({"dna": ["acgt", "ggca", "ttac", "acga"]})
    model = wm.TableModel(wm.SVC(kernel=Spectrum(2))).fit(table, [0, 1, 1, 0])
    assert_array_equal(model.predict(table.to_dict("records")), model.predict(table))
    assert model.predict([]).shape == (0,)


def without(record, key, **others):
    return {name: cell for name, cell in record.items() if name != key} | others


ONE = RECORDS[0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({}, "missing columns 'unit price', 'items'"),
        (without(ONE, "shop", shpo="web"), "missing column 'shop'.*'shpo'"),
        ([without(ONE, "shop")] * 2, "no record has the column 'shop'"),
        ([{}], "no record has the columns"),
        ([ONE, without(ONE, "shop", shpo="web")], "row 1 lacks the column 'shop'.*'shpo'"),
        ([ONE, ONE | {"items": "many"}], "row 1, column 'items': 'many' is not a finite number"),
        (ONE | {"items": True}, "row 0, column 'items': 'True' is not a finite number"),
        ([ONE | {"items": 10**400}], "row 0, column 'items'"),
        ([ONE, ONE | {"shop": ["web"]}], r"row 1, column 'shop': \['web'\] is not one value"),
        (TABLE.to_dict(), "is not one value"),
        (ONE | {"items": [1, 2]}, "'unit price' has one value and 'items' has a list of 2"),
        ([ONE, None], "row 1: each record must be a dict"),
    ],
)
def test_mistakes_are_named(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        REGRESSOR.predict(X)


def test_a_key_that_is_seen_beside_a_column_is_no_misspelling_of_it():
    records = [ONE | {"shop_id": 3, "shops": 1}, without(ONE, "shop", shops=2)]
    assert_allclose(REGRESSOR.predict(records), REGRESSOR.predict([ONE, ONE | {"shop": None}]))


def test_a_model_without_names_takes_no_records():
    model = wm.TableModel(wm.SVR()).fit(np.eye(3), [1.0, 2, 3])
    with pytest.raises(TypeError, match="fitted without column names"):
        model.predict({"x0": 1, "x1": 0, "x2": 0})
    assert model.predict([]).shape == (0,)


@pytest.mark.parametrize("estimator", [wm.SVR(), wm.LinearSVR(), wm.KernelRidge()])
def test_a_plain_estimator_says_what_takes_records(estimator):
    model = estimator.fit(np.eye(3), [1.0, 2, 3])
    for X in (ONE, RECORDS):
        with pytest.raises(TypeError, match="A TableModel that was fitted on a DataFrame"):
            model.predict(X)


@pytest.mark.parametrize("estimator", [wm.SVR(), wm.TableModel(), wm.AutoKernelRegressor()])
def test_a_fit_on_records_asks_for_a_data_frame(estimator):
    with pytest.raises(TypeError, match=r"DataFrame\(records\)"):
        estimator.fit(RECORDS, Y)
