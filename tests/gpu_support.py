"""The GPU tests run on a GPU if there is one, and otherwise under Triton's interpreter."""

import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

HAS_GPU = not os.environ.get("TRITON_INTERPRET")
DEVICE = "cuda" if HAS_GPU else "cpu"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a CUDA GPU")


def sized(interpreted, on_gpu):
    """An SMO step takes the interpreter ten thousand times as long."""
    return on_gpu if HAS_GPU else interpreted


def without_gpu(*arguments):
    """Run Python as on a machine that has neither a GPU nor the interpreter switched on."""
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    environment.pop("TRITON_INTERPRET", None)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
