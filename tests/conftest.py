import pytest

from widemargin._native import FORCING_VARIABLE, instruction_sets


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
