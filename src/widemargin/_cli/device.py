"""The ``--device`` option."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


Where = Annotated[Device, Option(help="cuda is an NVIDIA GPU, and needs the gpu extra.")]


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
    require(device)
    inner = getattr(model, "estimator_", model)
    inner = getattr(inner, "best_estimator_", inner)
    if hasattr(inner, "device"):
        inner.device = device.value
    elif device is Device.cuda:
        raise ValueError(f"--device cuda is for the kernel SVMs, not for {type(inner).__name__}")
    return model
