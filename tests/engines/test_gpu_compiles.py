"""Every program compiles for real GPUs, with the arguments that fits give it."""

import json
import pickle
import re
from pathlib import Path

import pytest
from gpu_support import HAS_GPU, torch, without_gpu
from problems import dataset, word_counts

from widemargin import SVC, NuSVC
from widemargin._engines.gpu import programs, working_sets
from widemargin._engines.gpu.programs.arrays import Form
from widemargin.kernels import BSpline, Laplacian, Tanimoto

# The least that a block may use on any GPU of capability 8.0 or later.
_SHARED_BYTES = 99 * 1024
_HELPERS = {"tile", "from_products", "keyed"}


def _kind(value):
    if isinstance(value, tuple) and not isinstance(value, Form):
        return tuple(map(_kind, value))
    return value.dtype if isinstance(value, torch.Tensor) else type(value) is int or value


@pytest.fixture
def launches(monkeypatch):
    from triton.runtime.interpreter import InterpretedFunction

    seen, run = {}, InterpretedFunction.run

    def noting(self, *args, grid, warmup, **options):
        launch = (self.fn.__module__, self.fn.__name__, args, options)
        seen.setdefault((launch[1], _kind(args), *options.items()), launch)
        return run(self, *args, grid=grid, warmup=warmup, **options)

    monkeypatch.setattr(InterpretedFunction, "run", noting)
    brief = {"device": "cuda", "max_iter": 1}
    X, y = dataset("SVC", max(working_sets.WARPS) + 1, 54)
    SVC(**brief).fit(X, y).predict(X[:3])
    NuSVC(kernel="poly", tol=1e-6, **brief).fit(*dataset("SVC", 9, 100))
    SVC(kernel=BSpline() + Laplacian() * Tanimoto(), **brief).fit(*dataset("SVC", 9))
    SVC(kernel="sigmoid", **brief).fit(*word_counts(9, 5000))
    return list(seen.values())


@pytest.mark.skipif(HAS_GPU, reason="launches are recorded from the interpreter")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("capability", [80, 90])
def test_every_program_compiles(capability, launches, tmp_path):
    (tmp_path / "launches").write_bytes(pickle.dumps(launches))
    result = without_gpu(
        Path(__file__).parents[1] / "gpu_compile.py", tmp_path / "launches", capability
    )
    assert result.returncode == 0, result.stderr
    built = [json.loads(line) for line in result.stdout.splitlines()]

    source = "".join(path.read_text() for path in Path(programs.__file__).parent.glob("*.py"))
    written = set(re.findall(r"@triton\.jit.*\ndef ([a-z]\w+)", source)) - _HELPERS
    assert {each["name"] for each in built} == written
    for each in built:
        assert each["target"].startswith(f"sm_{capability}")
        assert each["bytes"] > 0
        assert each["shared"] <= _SHARED_BYTES
    products = " ".join(product for each in built for product in each["products"])
    assert "f64.f64" in products
    assert "tf32" not in products
