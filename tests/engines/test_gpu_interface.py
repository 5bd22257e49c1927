"""What a user of device="cuda" meets: tensors, stored models, errors and the command line."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from commands import runner
from gpu_support import DEVICE, needs_gpu, torch, without_gpu
from problems import dataset, gram
from sklearn.model_selection import GroupKFold

from widemargin import SVC, SVCCV, SVR, certify, load, save, theory
from widemargin._engines.devices import GpuRows
from widemargin._engines.gpu import engine, runtime, working_sets
from widemargin._solver.loop import ConvergenceMonitor
from widemargin.kernels import Cosine, FeatureMap

X, y = dataset("SVC", 12)


@pytest.fixture(autouse=True)
def tensors_stay_tensors(monkeypatch):
    """The interpreter's tensors would turn into arrays where those on a GPU raise."""

    def refuse(*_, **__):
        raise TypeError("can't convert a tensor on the GPU to NumPy")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_a_tensor_gives_the_model_that_its_values_would(dtype):
    rows = torch.tensor(X, device=DEVICE, requires_grad=True).to(dtype)
    labels, weights = (torch.tensor(each, device=DEVICE) for each in (y, 1.0 + y))
    model = SVC(device="cuda").fit(rows, labels, weights)
    values = rows.detach().double().cpu().numpy()
    expected = SVC(tol=1e-7).fit(values, y, 1.0 + y)
    assert model._gamma == pytest.approx(expected._gamma, rel=1e-12)
    assert model.decision_function(rows) == pytest.approx(
        expected.decision_function(values), abs=5e-3
    )
    assert model.support_vectors_.dtype == np.float64
    assert certify(model, rows, labels, weights).status == "optimal"
    assert model.score(rows, labels, weights) == expected.score(values, y, 1.0 + y)
    assert theory.empirical_risk(model, rows, labels) == pytest.approx(1 - model.score(rows, y))


def test_only_samples_and_support_vectors_of_a_tensor_reach_the_host(monkeypatch):
    rows, labels = dataset("SVC", 3000)
    rows, copied, index = (
        torch.tensor(rows + 9 * labels[:, None], device=DEVICE),
        [],
        GpuRows.__getitem__,
    )

    def noting(self, chosen):
        copied.append(len(part := index(self, chosen)))
        return part

    monkeypatch.setattr(GpuRows, "__getitem__", noting)
    monkeypatch.setattr(working_sets, "WARPS", {64: 1})
    model = SVC(gamma=0.01, tol=0.3, device="cuda").fit(rows, labels)
    assert (model.predict(rows) == labels).all()
    assert 0 < sum(copied) < 200


def test_tensors_suit_other_kernels_and_searches():
    for model, rows in [
        (SVC(kernel="precomputed"), gram(X, X)),
        (SVC(kernel=Cosine()), X),
        (SVC(kernel="linear", C=0.1), X),
        (SVC(kernel=FeatureMap(np.tanh), C=0.1), X),
        (SVCCV(Cs=[1], gammas=[0.3], cv=2, scoring="roc_auc"), X),
    ]:
        expected = model.fit(rows, y).decision_function(rows)
        tensor = torch.tensor(rows, device=DEVICE)
        found = model.set_params(device="cuda").fit(tensor, y).decision_function(tensor)
        assert found == pytest.approx(expected, abs=0.01)


def test_a_search_takes_tensors_throughout():
    rows, labels, groups = (torch.tensor(each, device=DEVICE) for each in (X, y, np.arange(12) % 2))
    search = SVCCV(Cs=[0.1], gammas=[0.3], cv=GroupKFold(2), device="cuda")
    search.set_params(scoring=lambda _, held, __: float(held.sum())).fit(
        rows, labels, groups=groups
    )
    assert search.best_score_ == pytest.approx(X.sum() / 2)
    expected = search.best_estimator_.score(X, y)
    assert search.set_params(scoring="accuracy").score(rows, labels) == expected


def test_a_reversed_view_of_one_row():
    model = SVC().fit(X, y)
    expected = model.decision_function(X[-1:])
    assert model.set_params(device="cuda").decision_function(X[::-1][:1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.where(np.arange(12)[:, None] == 7, np.nan, X), y, "NaN or infinity, first in row 7"),
        (X[:, 0], y, r"rows and columns, but its shape is \(12,\)"),
        (X, y[:5], "inconsistent numbers of samples"),
        (X, None, "requires y"),
        (X * 1j, y, "dense and real"),
    ],
)
def test_bad_tensors_are_refused(rows, labels, message):
    with pytest.raises(ValueError, match=message):
        SVC(device="cuda").fit(torch.tensor(rows, device=DEVICE), labels)


def test_a_tensor_of_the_wrong_width_or_without_symmetry_is_refused():
    model = SVC().fit(X, y).set_params(device="cuda")
    with pytest.raises(ValueError, match="has 3 features"):
        model.predict(torch.tensor(X[:, :3], device=DEVICE))
    with pytest.raises(ValueError, match="not symmetric"):
        model.set_params(kernel="precomputed").fit(
            torch.tensor(np.triu(gram(X, X)), device=DEVICE), y
        )


def test_a_kernel_that_calls_python_is_refused():
    with pytest.raises(ValueError, match=r"cannot run the kernel .* device='cpu'"):
        SVC(kernel=lambda A, B: A @ B.T, device="cuda").fit(X, y)
    with pytest.raises(ValueError, match="'device' parameter"):
        SVC(device="gpu").fit(X, y)


def test_rows_that_do_not_fit_are_refused(monkeypatch):
    monkeypatch.setattr(runtime, "free_bytes", lambda: 2**20)
    with pytest.raises(MemoryError, match="GPU is out of memory: 9,000 rows of 40 features need"):
        SVC(device="cuda").fit(*dataset("SVC", 9000, 40))


@needs_gpu
def test_exhausted_memory_is_explained_and_a_tight_gpu_still_solves():
    total, model = torch.cuda.mem_get_info()[1], SVR(device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**27) / total)
    try:
        with pytest.raises(MemoryError, match="GPU is out of memory: the solver's working arrays"):
            model.fit(*dataset("SVR", 450_000))
        assert model.fit(*dataset("SVR", 20_000)).certificate_.status == "optimal"
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@needs_gpu
def test_a_round_waits_for_the_gpu_once(monkeypatch):
    rounds, waits = [], []
    record, survey = ConvergenceMonitor.record, engine.GpuDescent.recheck
    rows, labels = dataset("SVC", 30_000, classes=3)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        monkeypatch.setattr(
            ConvergenceMonitor, "record", lambda *a: (record(*a), waits.append(len(seen)))
        )
        monkeypatch.setattr(
            engine.GpuDescent, "recheck", lambda *a: (rounds.append(len(waits)), survey(*a))[1]
        )
        torch.cuda.set_sync_debug_mode("warn")
        try:
            SVC(C=10, device="cuda").fit(rows, labels)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    each = np.delete(np.diff(waits), [at - 1 for at in rounds if at < len(waits)])
    assert len(each) > 10
    assert (each == 1).all()


_ELSEWHERE = """
import pickle, sys, warnings
from pathlib import Path
import numpy as np
import pytest
import widemargin

folder = Path(sys.argv[1])
if sys.argv[2] == "extra":
    sys.modules["triton"] = None
X, y, values = pickle.loads((folder / "rows").read_bytes())
for model in (widemargin.load(folder / "m.wm"), pickle.loads((folder / "m.pickle").read_bytes())):
    with pytest.warns(UserWarning, match="predicts on the CPU"):
        assert np.allclose(model.decision_function(X), values, atol=1e-9)
try:
    model.fit(X, y)
except (RuntimeError, ModuleNotFoundError) as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("lacking", "message"), [("gpu", "needs an NVIDIA GPU"), ("extra", '[gpu]"')]
)
def test_elsewhere_a_model_predicts_with_a_warning_and_will_not_fit(lacking, message, tmp_path):
    model = SVC(device="cuda").fit(X, y)
    save(model, tmp_path / "m.wm")
    (tmp_path / "m.pickle").write_bytes(pickle.dumps(model))
    (tmp_path / "rows").write_bytes(pickle.dumps((X, y, model.decision_function(X))))
    result = without_gpu("-c", _ELSEWHERE, tmp_path, lacking)
    assert message in result.stdout, result.stderr


def test_the_command_line(tmp_path, monkeypatch, capsys):
    run = runner(tmp_path, monkeypatch, capsys)
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["p", "q"])[y])
    assert "optimal" in run("fit t.csv -o m.wm --device cuda", **{"t.csv": table}).out
    assert load("m.wm").estimator_.device == "cuda"
    assert run("predict m.wm t.csv --device cuda").out == run("predict m.wm t.csv").out
    assert run("evaluate m.wm t.csv --device cuda").out == run("evaluate m.wm t.csv").out
    assert "--device" in run("fit t.csv -o m.wm --device cuda --formulation linear", status=2).err
    result = without_gpu("-m", "widemargin", "predict", "m.wm", "t.csv", "--device", "cuda")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: --device cuda needs an NVIDIA GPU")
