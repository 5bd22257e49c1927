"""Every code block of the manual runs as pasted, and prints what the page shows."""

import re
import shutil
from pathlib import Path

import joblib
import pytest
from code_blocks import blocks_of, run, shows

from widemargin._meta.auto.training import Training

pyplot = pytest.importorskip("matplotlib.pyplot")

ROOT = Path(__file__).parents[2]
PAGES = [
    page for folder in (".", "docs", "examples") for page in sorted((ROOT / folder).glob("*.md"))
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def quick_pictures(monkeypatch):
    """Nobody looks at them, so they are drawn once and small. tests/plot checks the layout."""
    savefig = pyplot.Figure.savefig

    def save_roughly(figure, path):
        figure.set_layout_engine("none")
        savefig(figure, path, dpi=20)

    monkeypatch.setattr(pyplot.Figure, "savefig", save_roughly)
    monkeypatch.setattr(pyplot, "savefig", lambda path: save_roughly(pyplot.gcf(), path))


@pytest.fixture
def each_automatic_fit_once(monkeypatch):
    """Getting started makes the same six fits at the shell and in Python, at over a second each."""
    train, done = Training.run, {}

    def train_once(training):
        key = joblib.hash((training.folds, training.features, training.seed))
        if key not in done:
            done[key] = train(training)
        return done[key]

    monkeypatch.setattr(Training, "run", train_once)


@each_page
@pytest.mark.usefixtures("quick_pictures", "each_automatic_fit_once")
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    pyplot.switch_backend("Agg")
    blocks = [block for block in blocks_of(page) if block.is_runnable]
    for block in blocks:
        if block.missing_modules:
            continue
        printed = run(block)
        pyplot.close("all")
        is_shown = block.output is None or shows(block.output, printed)
        assert is_shown, f"The block at {page.name}:{block.line} printed:\n{printed}"
    if missing := {name for block in blocks for name in block.missing_modules}:
        pytest.skip(f"some blocks need {', '.join(sorted(missing))}")


@each_page
def test_no_block_escapes_by_its_language_or_its_indent(page):
    blocks = blocks_of(page)
    for block in blocks:
        assert re.fullmatch(r"python|sh|text|json|\{[\w-]+\}", block.language), block.line
        if block.language == "python":
            compile(block.code, f"{page.name}:{block.line}", "exec")
    assert not re.search(r"^[ >]+```", page.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("accuracy  0.982", "accuracy 0.983\n\n", True),
        ("accuracy 0.982", "accuracy 0.95", False),
        ("accuracy 0.982", "recall 0.982", False),
        ("14 of 16", "15 of 16", False),
        ("gap 1e-09 in 0.1 s", "gap 3.5e-12 in 2 s", True),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\n...\nd", "a\nb\nc", False),
        ("a", "a\nb", False),
    ],
)
def test_shown_output_may_differ_only_by_rounding(shown, printed, expected):
    assert shows(shown, printed) == expected
