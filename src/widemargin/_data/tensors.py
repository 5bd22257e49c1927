"""PyTorch tensors among a user's arguments. Whoever has one has imported PyTorch already."""

import sys
from typing import Any


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def on_host(value: Any) -> Any:
    """Return a tensor as a NumPy array, and anything else as it is."""
    if not is_tensor(value):
        return value
    value = value.detach().cpu()
    return (value.double() if value.is_floating_point() else value).numpy()
