"""The GPU tests run on a card if there is one, and otherwise under Triton's interpreter."""

import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

HAS_CARD = not os.environ.get("TRITON_INTERPRET")
DEVICE = "cuda" if HAS_CARD else "cpu"
needs_card = pytest.mark.skipif(not HAS_CARD, reason="needs a CUDA card")


def sized(interpreted, on_card):
    """An SMO step takes the interpreter ten thousand times as long."""
    return on_card if HAS_CARD else interpreted


def without_card(*arguments):
    """Run Python as on a machine that has neither a card nor the interpreter switched on."""
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    environment.pop("TRITON_INTERPRET", None)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
