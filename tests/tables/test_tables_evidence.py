"""A cell or a column is left out, merged or taken as missing only on decisive evidence."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
from commands import runner
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import SVC, SVR, TableModel, load, save
from widemargin.io import read_table

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
RANDOM = np.random.default_rng(0)
NOISE, COIN = RANDOM.normal(size=60), RANDOM.integers(0, 2, 60)
COUNT = np.arange(1, 61)
TREND = COUNT / 20 + RANDOM.normal(0, 0.05, 60)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def fitted(name, cells, y=None, **options):
    table = pd.DataFrame({name: cells, "other": np.resize(NOISE, len(cells))})
    y = np.resize(COIN, len(cells)) if y is None else y
    return TableModel(SVR(gamma=1), scale=False, **options).fit(table, y)


def column(name, cells, y=None, **options):
    return next(one for one in fitted(name, cells, y, **options).columns_ if one["name"] == name)


def seen(model, cells):
    table = pd.DataFrame({model.feature_names_in_[0]: cells, "other": 0.0})
    return model.transform(table)[:, 0].tolist()


@pytest.mark.parametrize("name", ["day", "Week No", "t", "dose", "drift (µV)", "Woche", "ageYears"])
def test_a_count_of_something_is_a_feature(name):
    assert column(name, COUNT, TREND)["kind"] == "number"


@pytest.mark.parametrize("name", ["id", "PassengerId", "#", "Sr. No.", "sample", "column1"])
def test_row_numbers_are_left_out_of_a_sorted_table(name):
    assert column(name, COUNT, COUNT > 30)["kind"] == "dropped"


@pytest.mark.parametrize(
    ("name", "cells", "y"),
    [
        ("flower", COUNT, COUNT > 30),
        ("flower", COUNT + 100, COUNT > 30),
        ("Tag", COUNT, COUNT > 30),
        ("n", COUNT, TREND),
        ("x", COUNT, np.sin(COUNT / 3)),
        ("reynolds_number", (COUNT * 37 % 61) ** 2, (COUNT * 37 % 61) > 30),
        ("NO", COUNT * 37 % 61, (COUNT * 37 % 61) / 7),
        ("bp", [f"{100 + at}/{at % 7 + 70}" for at in COUNT], TREND),
    ],
)
def test_what_may_be_an_id_is_asked_about_if_the_target_follows_it(name, cells, y):
    with pytest.raises(ValueError, match=rf"row 0, column '{name}'.*drop=\['{name}'\]"):
        fitted(name, cells, y)
    assert column(name, cells, y, drop=[name])["kind"] == "dropped"
    assert column(name, cells, COIN)["kind"] == "dropped"


def test_common_values_among_single_ones_are_kept():
    cells = ["none" if at % 5 < 2 else f"F{at}" for at in COUNT]
    assert column("fault", cells)["levels"] == ["none"]
    assert column("Unnamed: 0", ["p", "q"] * 30)["kind"] == "category"


DAYS = pd.date_range("2023-12-02", periods=60)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d %H:%M"),
        *("%a %b %d %H:%M:%S %Y", "%d%b%Y:%H:%M:%S", "%Y年%m月%d日"),
    ],
)
def test_dates_without_the_usual_separators_are_a_day_apart(form):
    cells = pd.Series([day.strftime(form) for day in DAYS])
    expected = (DAYS - pd.Timestamp(0)).days.tolist()
    assert seen(fitted("sold", cells), cells) == expected
    if cells.str.isdecimal().all():
        assert seen(fitted("sold", cells.astype(int)), cells.astype(float)) == expected


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("202403", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("2024Q2", "2024-04-01"),
        ("Q4 2024", "2024-10-01"),
        ("2024-W05", "2024-01-29"),
        ("31. März 2024", "2024-03-31"),
        ("1 août 2024", "2024-08-01"),
        ("5 de enero de 2024", "2024-01-05"),
    ],
)
def test_periods_and_other_languages(cell, day):
    assert read_table(io.StringIO(f"date,y\n{cell},a\n{cell},b\n"))["date"][0] == pd.Timestamp(day)


def test_large_numbers_are_no_dates():
    assert column("paid", 20_230_101 + COUNT * 1013)["kind"] == "number"
    assert column("sold", DAYS.strftime("%Y%m%d"), numeric=["sold"])["kind"] == "number"


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("x", range(1940, 2000)),
        ("x", range(1955, 2012)),
        ("x", range(1995, 2025)),
        ("x", range(2020, 2056)),
        ("born", range(date.today().year - 95, date.today().year - 70)),
    ],
)
def test_years_of_two_digits_stay_together(name, years, tmp_path):
    cells = [f"1/31/{year % 100:02}" for year in years]
    save(fitted(name, cells[2:]), tmp_path / "model")
    expected = [(date(year, 1, 31) - date(1970, 1, 1)).days for year in years]
    assert seen(load(tmp_path / "model"), cells) == expected


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["09:30", "37:15", "-0:30"], [34_200, 134_100, -1800]),
        (["59:30", "1:02:03", "12:00.5"], [3570, 3723, 720.5]),
        (["1 day, 2:00:00", "0 days 00:00:05"], [93_600, 5]),
        (["1h 30m", "45m", "2h", "PT1M", "0"], [5400, 2700, 7200, 60, 0]),
    ],
)
def test_durations_are_seconds(cells, seconds):
    model = fitted("time", cells * 3)
    assert seen(model, cells) == seconds == seen(model, pd.to_timedelta(seconds, "s"))
    with pytest.raises(ValueError, match="'soon' is not a duration"):
        seen(model, ["soon"])


def test_a_duration_may_pass_a_day_only_after_training():
    assert seen(fitted("took", ["06:00", "18:00"] * 2), ["12:00", "36:00"]) == [0.5, 1.5]
    assert seen(fitted("took", pd.to_timedelta([1, 2, 3], "h")), ["30:00:00"]) == [108_000]
    assert column("mix", ["50:50", "60:40"] * 5)["kind"] == "category"


@pytest.mark.parametrize(
    ("rows", "n_levels"),
    [
        ({"AA": 20, "Aa": 20, "aa": 20}, 3),
        ({"AA": 400, "Aa": 90, "aa": 5}, 3),
        ({"AABB": 9, "AaBb": 9, "aabb": 9}, 3),
        ({"Co": 9, "CO": 9}, 2),
        ({"a": 9, "A": 9, "b": 9, "B": 9}, 4),
        ({"Yes": 9, "YES": 9, "no": 9, "No": 9}, 2),
        ({"M": 9, "m": 9, "F": 9, "f": 9}, 2),
        ({"NY": 30, "ny": 2, "CA": 30}, 2),
        ({"NY": 9, "ny": 9, "Texas": 9, "texas": 9}, 2),
    ],
    ids=str,
)
def test_case_counts_in_codes_but_not_in_words(rows, n_levels, run):
    cells = np.repeat(list(rows), list(rows.values()))
    assert len(column("x", cells)["levels"]) == n_levels
    data = pd.DataFrame({"x": np.resize(NOISE, len(cells)), "y": cells})
    assert len(run("fit data -o model --json", data=data).json["classes"]) == n_levels


def test_a_level_is_known_with_or_without_a_full_stop_or_a_midnight():
    cells = ["Oslo", "etc.", "2024-01-31 00:00:00"]
    model = fitted("x", cells * 5)
    rows = model.transform(pd.DataFrame({"x": [*cells, "oslo.", "etc", "2024-01-31"], "other": 0}))
    assert_array_equal(rows[:3], rows[3:])


def test_new_cells_may_have_the_unit_that_the_name_has():
    model = fitted("length (mm)", AGES)
    assert seen(model, ["39.1 mm"]) == [39.1]
    with pytest.raises(ValueError, match="'3 cm' is not a finite number"):
        seen(model, ["3 cm"])


def test_dates_that_have_lost_their_format_are_known_by_the_name():
    serials = 45_292 + COUNT * 7 % 61
    assert seen(fitted("sale_date", serials), ["2024-01-01", "45293"]) == [19_723, 19_724]
    assert column("sales_to_date", serials)["kind"] == "number"


def test_words_can_be_told_apart_by_case():
    assert len(column("x", ["Polish", "polish"] * 5, match_case=["x"])["levels"]) == 2


def test_na_among_codes_is_a_level():
    cells = ["EU"] * 30 + ["APAC"] * 25 + ["NA"] * 5
    assert column("region", cells)["levels"] == ["apac", "eu", "na"]
    assert column("region", cells, na=["NA"])["levels"] == ["apac", "eu"]
    assert column("sex", ["M"] * 30 + ["F"] * 25 + ["NA"] * 5)["levels"] == ["f", "m"]
    assert read_table(io.StringIO("r,y\nEU,1\nNA,2\nAS,3\n"))["r"].tolist() == ["EU", "NA", "AS"]


def test_a_common_gap_is_not_merged_with_a_level():
    assert column("alley", ["paved"] * 30 + ["gravel"] * 15 + ["NA"] * 15)["levels"][0] == ""


def test_the_class_na_is_asked_about(run):
    def classes(flags):
        return run(f"fit data -o model --json {flags}").json["classes"]

    data = pd.DataFrame({"x": NOISE, "y": ["EU", "AS", "NA"] * 20})
    error = run("fit data -o model", 1, data=data).err
    assert all(part in error for part in ("line 4, column 'y'", "--categorical y", "--na NA"))
    assert (classes("--categorical y"), classes("--na NA")) == (["AS", "EU", "NA"], ["AS", "EU"])
    data.loc[0, "y"] = ""
    assert run("fit data -o model --json", data=data).json["classes"] == ["AS", "EU", "NA"]


AGES, INCOMES = 18 + COUNT * 7 % 61, (np.exp(NOISE) * 30_000).round()


@pytest.mark.parametrize(
    ("values", "code", "rows"),
    [
        (NOISE, -9999, 1),
        (NOISE, -200, 9),
        (NOISE, 9.96921e36, 2),
        (AGES, 999, 3),
        (AGES, -1, 5),
        (AGES, -99.9, 2),
        (AGES, -32768, 1),
        (INCOMES, -999, 4),
        (COUNT % 5 + 1, 99, 4),
        (COUNT % 5 + 1, 88, 4),
        (COUNT * 6, 999, 4),
        (NOISE * 8, -99, 1),
        (COUNT / 6, -200, 1),
    ],
)
def test_a_code_is_asked_about_and_then_missing(values, code, rows):
    cells = np.r_[values, [code] * rows]
    with pytest.raises(ValueError, match=r"row 60, column 'x'.*Pass na=\["):
        fitted("x", cells)
    for na in ([code], {"x": code}):
        assert seen(fitted("x", cells, na=na), [code, values[0]]) == [np.median(values), values[0]]
    assert seen(fitted("x", cells, na=[]), [code]) == [code]


@pytest.mark.parametrize(
    "values",
    [
        np.r_[AGES, 99, 99],
        np.r_[COUNT, -1, -1, -1],
        np.r_[[0] * 50, 2174, 5178, 15024, 99999, 99999],
        [-1, 0.5, 1] * 9,
        [0.99, 1.99, 9.99] * 9,
        [199, 299, 399, 999] * 9,
        [0, 1, 10, 100, 1000] * 9,
        np.r_[AGES - 40, -50, -50],
    ],
)
def test_ordinary_extremes_are_no_codes(values):
    assert column("x", values)["high"] == max(values)


def test_a_date_for_no_end_is_asked_about():
    cells = [*DAYS.strftime("%Y-%m-%d"), "9999-12-31"]
    with pytest.raises(ValueError, match=r"na=\['9999-12-31'\]"):
        fitted("end", cells)
    assert column("end", cells, na=["9999-12-31"])["n_missing"] == 1


def test_a_code_that_first_comes_in_new_rows_is_asked_about():
    model = fitted("x", AGES)
    with pytest.raises(ValueError, match=r"row 1, column 'x': '-9999'.*na="):
        seen(model, [30, -9999])
    assert seen(model.set_params(na=[-9999]), [-9999]) == [np.median(AGES)]


def test_codes_on_the_command_line(run):
    clean = pd.DataFrame({"x": AGES, "z": NOISE, "y": AGES / 10 + NOISE})
    gaps = np.c_[COUNT % 7 == 0, COUNT % 11 == 0, COUNT % 5 == 0]
    error = run("fit data -o model", 1, data=clean.mask(gaps, -200), gaps=clean.mask(gaps)).err
    assert all(part in error for part in ("line 8, column 'x'", "--na -200", "--na none", "'z'"))
    assert "column 'y'" in run("fit data -o model --na x=-200 --na 2=-200", 1).err
    assert "no column 'w'" in run("fit data -o model --na w=-200", 1).err
    run("fit data -o model --na -200")
    run("fit gaps -o expected")
    for command in ("predict", "evaluate"):
        assert run(f"{command} model data").out == run(f"{command} expected gaps").out
    assert "--na -9999" in run("predict model new", 1, new="x,z\n-9999,0\n").err
    assert run("predict model new --na -9999").out == run("predict model gap", gap="x,z\n,0\n").out
    assert "far outside" in run("predict model new --na none").err


def test_a_target_of_durations_is_scored_in_seconds(run):
    data = pd.DataFrame({"x": COUNT / 7, "y": [f"{at}:30" for at in COUNT]})
    run("fit data -o model", data=data)
    assert run("evaluate model data --json").json["metrics"]["r2"] > 0.95
    assert load("model").predict(data)[29] == pytest.approx(30.5 * 3600, rel=0.1)


def test_the_summary_says_how_durations_are_read(run):
    data = pd.DataFrame({"took": [f"{at}:30" for at in COUNT], "y": COUNT // 30})
    summary = " ".join(run("fit data -o model", data=data).out.split())
    assert "'took' (durations in h:mm, converted to seconds)" in summary


def test_a_third_spelling_is_neither_of_two_classes(run):
    run("fit data -o model", data=pd.DataFrame({"x": NOISE, "y": ["Aa", "aa"] * 30}))
    found = run("evaluate model new --json", new="x,y\n0,AA\n1,aa\n2,Aa.\n").json
    assert found["rows_of_unknown_classes"] == 1
    assert "two values" in run("fit data -o model --fill x=1 --fill x=2", 2).err


def test_a_code_in_y_is_no_quantity():
    table, y = pd.DataFrame({"x": NOISE}), np.r_[TREND[2:], -9999, -9999]
    with pytest.raises(ValueError, match="'-9999' looks like a code"):
        TableModel(SVR()).fit(table, y)
    with pytest.raises(ValueError, match=r"row 58.*Leave such rows out"):
        TableModel(na=[-9999]).fit(table, y)


FILLER = [
    "the",
    "visit",
    "was",
    "at",
    "noon",
    "and",
    "we",
    "had",
    "tea",
    "with",
    "cake",
    "near",
    "river",
]


def reviews(count, seed):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, count)
    tones = random.choice([["poor", "cold", "rude"], ["fine", "warm", "kind"]], count, axis=1).T
    text = [" ".join([*random.choice(FILLER, 7), tones[at, one]]) for at, one in enumerate(y)]
    numbers = pd.DataFrame(random.normal(size=(count, 6)), columns=list("abcdef"))
    return numbers.assign(review=text), y


def test_free_text_is_learned_from_beside_other_columns(tmp_path):
    save(TableModel().fit(*reviews(200, 0)), tmp_path / "model")
    model, (table, y) = load(tmp_path / "model"), reviews(200, 1)
    assert model.score(table, y) > 0.95
    assert_array_equal(
        model.predict(table.assign(review=table.review.str.upper())), model.predict(table)
    )


def test_free_text_is_scikit_learn_s_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    table, y = reviews(40, 0)
    table, weights = table[["review"]], 1 + np.arange(40) % 3
    table.loc[0, "review"] += " Quillfeather"
    model = TableModel(SVC()).fit(table, y, sample_weight=weights)
    reference = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(table.review.repeat(weights))
    assert_allclose(model.transform(table), reference.transform(table.review).toarray())
    assert "quillfeather" not in model.columns_[0]["vocabulary"]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [f"第{at}次的服务很{'好差'[at % 2]}" for at in COUNT], "words"),
        ("x", [f"{['red', 'blue', 'tan'][at % 3]} hat {at}" for at in COUNT], "words"),
        ("name", [f"a {['cosy', 'big'][at % 2]} room for {at} in town" for at in COUNT], "words"),
        ("host_name", [f"{['Ann', 'Bo'][at % 2]} Fam{at}" for at in COUNT], "dropped"),
        (
            "x",
            ["none"] * 200 + [f"room {at} was {['hot', 'cold'][at % 2]} today" for at in COUNT],
            "words",
        ),
        ("x", [f"Customer {at}" for at in COUNT], "dropped"),
        ("Name", [f"Fam{'xyzw'[at % 4]}, Mr. A{at} van der B" for at in COUNT], "dropped"),
        ("x", ["neither agree nor disagree", "I do not agree at all"] * 30, "category"),
    ],
)
def test_only_varied_text_whose_words_recur_is_free_text(name, cells, kind):
    assert column(name, cells)["kind"] == kind
    assert column(name, cells, text=[name])["kind"] == "words"


def test_free_text_on_the_command_line(run):
    table, y = reviews(100, 0)
    table.loc[3, "review"] = None
    fit = run("fit data -o model --cv 3 --json", data=table.assign(y=y)).json
    assert fit["validation"]["score"] > 0.9
    assert fit["decisions"]["Free text"] == [f"'review' (tf-idf of {len(FILLER) + 6} words)"]
    assert run("predict model data").out.split()[1:] == list(map(str, load("model").predict(table)))
    assert "free text" in run("export model --to onnx -o out", 1).err


def test_a_price_that_ends_in_nines_is_no_code():
    assert column("fee", [5, 10, 20, 99] * 9)["high"] == 99


def test_subjects_may_be_numbered_from_anywhere():
    assert column("Subject", COUNT + 36, COUNT > 30)["kind"] == "dropped"


def test_an_index_of_something_is_a_feature():
    assert column("uv_index", COUNT * 37 % 61)["kind"] == "number"


@pytest.mark.parametrize(
    "levels",
    [
        ["2", "4", "more"],
        ["1", "2", "2a", "3"],
        ["1m", "3m", "6m", "1y"],
        [f"{year}-{year % 100 + 1:02}" for year in range(2000, 2016)],
    ],
    ids=str,
)
def test_labels_that_look_like_quantities_are_levels(levels):
    assert column("period", levels * 5)["levels"] == sorted(levels)


@pytest.mark.parametrize(
    ("form", "factor"), [("USD {}", 1), ("Rs. {}", 1), ("{} sq ft", 1), ("0 hrs {} mins", 60)]
)
def test_a_spelled_unit_does_not_lose_the_column(form, factor):
    cells = [form.format(at) for at in AGES]
    assert seen(fitted("x", cells), cells) == (AGES * factor).tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y%m%d%H",
        "%d/%m/%Y %H.%M.%S",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y-%m-%d_%H-%M-%S",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y:%m:%d %H:%M:%S",
        "%Y-%b-%d at %I:%M %p",
    ],
)
def test_the_timestamps_of_logs(form):
    moments = pd.date_range("1970-01-02 06:00", periods=40).strftime(form)
    assert seen(fitted("x", moments), moments) == (np.arange(40) + 1.25).tolist()


def test_a_short_year_that_comes_first_is_not_taken_for_the_day():
    days = pd.date_range("2024-01-01", periods=60)
    with pytest.raises(ValueError, match="'24/01/01' seems to have the year first"):
        fitted("x", days.strftime("%y/%m/%d"))
    assert np.ptp(seen(fitted("x", days.strftime("%d/%m/%y")), days)) == 59


def test_finishing_times_are_a_quantity(run):
    data = pd.DataFrame({"x": TREND, "finish": [f"3:{at - 1:02}:07" for at in COUNT]})
    run("fit data -o model", data=data)
    assert load("model").score(data, 3 * 3600 + 60 * (COUNT - 1) + 7) > 0.9


@pytest.mark.parametrize(
    ("name", "folds"), [("YearsExperience", "shuffled"), ("sale_year", "ordered")]
)
def test_a_length_of_time_is_no_order_in_time(name, folds, run):
    data = pd.DataFrame({name: COUNT / 4, "y": TREND})
    assert f" {folds}" in run("fit data -o model --cv 3", data=data).out.split("Folds")[1][:20]


def test_text_without_words_is_refused():
    with pytest.raises(ValueError, match="'x' has no word"):
        TableModel(text=["x"]).fit(pd.DataFrame({"x": list("ab") * 30}), COIN)
