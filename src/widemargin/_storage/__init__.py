"""Model files: one versioned, checksummed file of plain data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin._storage.model_file import load, save

__all__ = ["load", "save"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `atomic` can be had without scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.model_file"), name)
