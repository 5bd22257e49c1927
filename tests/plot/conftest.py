import pytest


@pytest.fixture(autouse=True)
def _without_windows():
    pytest.importorskip("matplotlib").use("Agg")
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")
