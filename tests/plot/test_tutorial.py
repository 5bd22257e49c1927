"""The tutorial quotes its scripts, and shows what they print and draw."""

import re
import runpy
import sys
from pathlib import Path

import pytest

matplotlib = pytest.importorskip("matplotlib")

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "examples" / "tutorial"
SECTIONS = {
    re.search(r"tutorial/(\w+\.py)", section)[1]: section
    for section in (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8").split("\n## ")[1:]
}


def blocks(section, language):
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def test_every_script_has_a_section():
    assert {path.name for path in SCRIPTS.glob("*.py")} == {*SECTIONS, "common.py"}


@pytest.mark.parametrize("name", SECTIONS)
def test_a_section_agrees_with_its_script(name, tmp_path, monkeypatch, capsys):
    section, script = SECTIONS[name], SCRIPTS / name
    matplotlib.use("Agg")
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")

    assert capsys.readouterr().out == "".join(blocks(section, "text"))
    source = script.read_text(encoding="utf-8")
    for line in "".join(blocks(section, "python")).splitlines():
        assert line.strip() in source
    pictures = set(re.findall(r"\(images/(.+?)\)", section))
    assert pictures == {path.name for path in tmp_path.iterdir()}
    for picture in pictures:
        assert (ROOT / "docs" / "images" / picture).stat().st_size < 80_000
