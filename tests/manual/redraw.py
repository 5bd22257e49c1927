"""Run the code of some pages, and replace the pictures in docs/images that it draws for them."""

import argparse
import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from code_blocks import blocks_of, run
from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
IMAGES = ROOT / "docs" / "images"


def pictures_shown(page):
    return re.findall(r"\]\((?:docs/)?images/(.+?)\)", page.read_text(encoding="utf-8"))


def redraw(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        for block in blocks_of(page):
            if block.is_runnable and not block.missing_modules:
                run(block)
                pyplot.close("all")
        for name in pictures_shown(page):
            if Path(name).exists():
                # A palette makes the file a third of the size.
                small = Image.open(name).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
                small.save(IMAGES / name, optimize=True)
                print(IMAGES / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    pyplot.switch_backend("Agg")
    for page in [page.resolve() for page in parser.parse_args().pages]:
        redraw(page)
