import os
import shutil

import pytest

from widemargin._native import FORCING_VARIABLE, instruction_sets

# Triton reads this once, as it is imported. Asking PyTorch for a GPU would slow every start.
if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
    os.environ.setdefault("TRITON_INTERPRET", "1")
# MLflow and ONNX Runtime would report their use to their makers.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1", ORT_DISABLE_TELEMETRY="1")


@pytest.fixture(params=instruction_sets())
def instruction_set(request, monkeypatch):
    """Run the test once on each build of the core that this processor supports."""
    monkeypatch.setenv(FORCING_VARIABLE, request.param)
    return request.param


@pytest.fixture(scope="module")
def one_torch_thread():
    """There is a process for each core already, and tiny networks gain nothing from more."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def scheduler_address():
    """A scheduler and four worker processes on loopback. They are slow to start, so all share."""
    pytest.importorskip("distributed")
    from dask_support import running_cluster

    with running_cluster() as address:
        yield address


@pytest.fixture
def client(scheduler_address):
    from distributed import Client

    with Client(scheduler_address) as client:
        yield client
