"""`widemargin fit --report`: what a browser makes of the page, and what a failure leaves."""

import os
import re
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS, runner

from widemargin import load
from widemargin._cli import outputs

TABLE = pd.read_csv(PENGUINS)[::4]
SMALL = "x,y\n0,a\n1,a\n8,b\n9,b\n"
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
CLASSES = ["<script>x()</script>", '"><img src=x>', "</svg></table>&amp;"]
COLUMNS = ["<u>sex</u>", "' onload='x()", "<!-- \u00e9\u4e2d"]
TARGET = "</title><i>kind</i>"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


class Page(HTMLParser):
    """Every element, as its tag, its attributes and the text that follows its start."""

    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", **dict(attributes)})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def all(self, tag, key="text"):
        return [each[key] for each in self.elements if each["tag"] == tag and key in each]


def read_page():
    return Page(Path("page").read_text("utf-8"))


def marked_up():
    table = TABLE.assign(
        species=TABLE.species.map(dict(zip(TABLE.species.unique(), CLASSES, strict=True)))
    )
    names = zip(["sex", "island", "year", "species"], [*COLUMNS, TARGET], strict=True)
    return table.rename(columns=dict(names))


def require_text_stayed_text(page):
    assert page.all("h1") == [f"Classifier for {TARGET}"]
    assert page.all("title")[0].startswith(f"Classifier for {TARGET}")
    assert set(CLASSES) <= set(page.all("th")) & set(page.all("th", "title"))
    assert set(COLUMNS) <= set(page.all("td"))
    assert not {"script", "img", "u", "i", "link"} & {each["tag"] for each in page.elements}
    assert not any(re.match("on|src|href", key) for each in page.elements for key in each)


def test_the_page_has_the_fit_s_own_figures_and_needs_nothing_else(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    command = f"fit data -o model --target '{TARGET}' --tune --cv 2 --report page --json"
    found = run(command, data=marked_up()).json
    text = Path("page").read_text("utf-8")
    page = Page(text)
    require_text_stayed_text(page)
    assert not re.search(r"url\(|@import|http:|https:", text)
    sections = [
        "Data",
        "Validation",
        "Confusion matrix",
        "ROC and precision-recall",
        "Columns that matter",
        "Margins",
        "Tuning",
        "Model",
        "Certificate",
    ]
    assert page.all("h2") == sections
    assert page.all("b")[0].startswith(f"{found['validation']['score']:.2%}")
    cells = [
        e["text"]
        for e in page.elements
        if e["tag"] == "td" and ("style" in e or e.get("class") == "zero")
    ]
    assert list(map(int, cells)) == np.ravel(found["validation"]["confusion"]).tolist()
    assert page.all("rect", "class").count("cell") == len(found["tuning"]["tried"])
    bars = [re.match(r"(\d+) rows?, ", title) for title in page.all("title")]
    assert sum(int(bar[1]) for bar in bars if bar) == len(TABLE)


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_a_browser_shows_markup_in_names_as_text(run, tmp_path):
    run(
        f"fit '<b>.csv' -o model --target '{TARGET}' --report page.html", **{"<b>.csv": marked_up()}
    )
    # The page forbids scripts, so another page measures it, from outside a frame.
    Path("probe.html").write_text(
        """<iframe src="page.html" width="390" height="800" onload="
        const page = this.contentDocument, root = page.documentElement;
        const drawn = [...page.querySelectorAll('svg rect, .confusion td')]
            .filter(each => each.getBoundingClientRect().height > 0).length;
        document.title = `${drawn > 10} ${root.scrollWidth <= root.clientWidth}`;
        document.body.innerHTML = '<pre></pre>';
        document.querySelector('pre').textContent = root.outerHTML;"></iframe>"""
    )
    flags = ["--headless", "--allow-file-access-from-files", "--disable-background-networking"]
    # Chromium's sandbox cannot start as root or in most containers.
    flags += ["--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [BROWSER, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    probe = Page(
        subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    )
    assert probe.all("title") == ["true true"]  # it is drawn, and it fits a phone
    page = Page(probe.all("pre")[0])
    require_text_stayed_text(page)
    assert any(text.endswith("of <b>.csv") for text in page.all("p"))


def test_a_regressor_s_page_draws_each_held_out_row(run):
    run("fit data -o model --target body_mass_g --report page", data=TABLE)
    page = read_page()
    assert page.all("h2")[1:5] == ["Validation", "Residuals", "Columns that matter", "Margins"]
    assert len(page.all("circle", "cx")) == 2 * len(TABLE)
    model = load("model")
    outside = (
        abs(model.predict(TABLE) - TABLE.body_mass_g) > 1.01 * model.estimator_.epsilon
    ).sum()
    assert f"Outside that tube: {outside}." in page.all("figcaption")[2]


@pytest.mark.parametrize(
    ("flags", "data", "shown"),
    [
        ("--formulation one-class", SMALL, "Outliers, which are below 0"),
        ("--formulation linear", "1 1:1\n1 1:2\n2 2:1\n2 2:2\n3 3:1\n3 3:2\n", "Non-zero weights"),
        ("--kernel spectrum", "t,y\naaaa,p\naaab,p\nbbbb,q\nbbba,q\n", "spectrum(length=3)"),
        ("--task regression", "x,y\n1,5\n2,5\n3,5\n", "undefined"),
        ("--nu 0.5", "x,y\n1,1e-9\n2,2e-9\n3,4e-9\n", "e-09"),
        ("", "x,y\n0,a\n9,b\n", "no validation"),
        ("", "x,y\n" + "".join(f"{k // 2}.5,c{k // 2}\n" for k in range(70)), "weakest classes"),
    ],
    ids=["one-class", "linear", "strings", "constant", "tiny", "two rows", "many classes"],
)
def test_every_kind_of_fit_gets_a_page(flags, data, shown, run):
    run(f"fit data -o model --report page {flags}", data=data)
    text = Path("page").read_text("utf-8")
    assert shown in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_the_page_repeats_nothing_that_only_one_row_has(run):
    table = pd.DataFrame(
        {
            "pay": [*map(str, range(21_345, 80_345, 1000)), "987654"],
            "born": pd.date_range("1961-03-17", periods=60, freq="211D").strftime("%F")[::-1],
            "age": ["Stray's note", *(str(20 + at % 7) for at in range(59))],
            "doctor": [*(f"Quill{at}" for at in range(10)), "", *["duty"] * 49],
            "y": [*["ill", "well"] * 29, "Well", 'O\'Lone "x"'],
        }
    )
    command = "fit data -o model --stray missing --keep pay --cv 2 --report page"
    result = run(command, data="Title of Zed,,,,\n" + table.to_csv(index=False))
    page = " ".join(each["text"] + each.get("title", "") for each in read_page().elements)
    assert all(word in result.err for word in ("Stray", "Lone"))
    for private in ("Stray'", "Lone", "Quill", "Zed", "Well", "21345", "987654", "1961-03-17"):
        assert private not in page
    for shared in ("10 rare levels", "'duty'", "'well'", "column 'age'", "21000 to 990000"):
        assert shared in page
    assert "(rare class 1)" in read_page().all("th")


@pytest.mark.parametrize("report", ["absent/page", "data", "./model", "."])
def test_the_report_s_path_is_checked_before_training(report, run, monkeypatch):
    monkeypatch.delattr("widemargin.TableModel.fit")
    assert "unexpected" not in run(f"fit data -o model --report {report}", 1, data=SMALL).err


@pytest.mark.parametrize(
    ("place", "error", "status"),
    [
        ("widemargin._workflow.report.page.margins_figure", KeyboardInterrupt(), 130),
        ("widemargin._cli.outputs.save", OSError(28, "No space left on device"), 1),
        ("os.fsync", OSError(28, "No space left on device"), 1),
    ],
)
def test_a_failure_leaves_both_old_files(place, error, status, run, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(place, fail)
    run("fit data -o model --report page", status, data=SMALL, model="old", page="old")
    assert Path("model").read_text() == Path("page").read_text() == "old"
    assert sorted(os.listdir()) == ["data", "model", "page", "penguins.csv"]


def test_ctrl_c_between_the_two_files_comes_too_late(run, monkeypatch):
    save = outputs.save
    monkeypatch.setattr(outputs, "save", lambda *a: (save(*a), signal.raise_signal(signal.SIGINT)))
    handler = signal.getsignal(signal.SIGINT)
    run("fit data -o model --report page", data=SMALL, model="old", page="old")
    assert load("model").classes_.tolist() == ["a", "b"]
    assert Path("page").read_text("utf-8").startswith("<!DOCTYPE html>")
    assert signal.getsignal(signal.SIGINT) is handler
