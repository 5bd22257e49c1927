"""The pages that teach by pictures show those that their code saves, and pictures stay small."""

import re

import pytest
from code_blocks import blocks_of

pytest.importorskip("matplotlib")

from redraw import IMAGES, pictures_shown


@pytest.mark.parametrize("name", ["tutorial.md", "plots.md", "learned-kernels.md"])
def test_a_page_shows_the_pictures_that_its_blocks_save(name):
    page = IMAGES.parent / name
    code = "".join(block.code for block in blocks_of(page) if block.is_runnable)
    saved = re.findall(r'savefig\("(.+?)"', code)
    assert saved
    assert saved == pictures_shown(page)
    assert set(saved) <= {path.name for path in IMAGES.iterdir()}


def test_committed_pictures_are_small():
    sizes = {path.name: path.stat().st_size for path in IMAGES.iterdir()}
    assert max(sizes.values()) < 80_000, sizes
