"""Where a command computes: the ``--device`` and ``--scheduler`` options."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

_CONNECT_SECONDS = 10


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


Where = Annotated[Device, Option(help="cuda is an NVIDIA GPU, and needs the gpu extra.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the Dask cluster there, such as tcp://host:8786."),
]


def require(device: Device) -> None:
    """Fail before any data is read."""
    if device is Device.cpu:
        return
    from widemargin._engines.devices import require_gpu

    try:
        require_gpu()
    except (ModuleNotFoundError, RuntimeError) as error:
        raise ValueError(in_flags(error)) from None


def in_flags(error: Exception) -> str:
    return (
        str(error).replace("device='cuda'", "--device cuda").replace("device='cpu'", "--device cpu")
    )


def place(model: Any, device: Device) -> Any:
    """Make a loaded model predict where the option says, wherever it was trained."""
    from widemargin._model.unwrap import unwrap

    require(device)
    inner = unwrap(model).estimator
    if hasattr(inner, "device"):
        inner.device = device.value
    elif device is Device.cuda:
        raise ValueError(f"--device cuda is for the kernel SVMs, not for {type(inner).__name__}")
    return model


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client that fits and searches will use, or None without an address."""
    if address is None:
        yield None
        return
    from joblib import parallel_config

    from widemargin._data.cluster.client import await_workers, require_dask, require_same_release

    require_dask("--scheduler")
    from distributed import Client

    # The command says what went wrong in one line of its own.
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        try:
            client = Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"--scheduler: no Dask scheduler answers at {address}: {error}"
            ) from None
        with client, parallel_config(backend="dask"):
            await_workers(client)
            require_same_release(client)
            yield client
    finally:
        log.setLevel(level)
