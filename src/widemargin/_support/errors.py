"""The package's own exceptions, and the error for an optional library that is missing."""

import json
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np

from widemargin._support.arrays import Floats


class NotSeparableError(ValueError):
    """A fit with ``C=inf`` has no solution, and here is the proof.

    Two weighted averages of training rows reach the same point of the feature space, to within
    float64's rounding, so every model has the same average over both. For classes, one is all
    from ``classes[0]`` and the other from ``classes[1]``, which no hyperplane can then separate.
    For regression, the second's average target exceeds the first's by over ``2 * epsilon``, so no
    tube holds both.

    Attributes
    ----------
    weights : ndarray of shape (2, n_samples)
        The two averages' weights on the training rows. Each line is non-negative and sums to 1.
    classes : tuple or None
        The two classes, or None for regression.
    """

    __module__ = "widemargin"

    def __init__(
        self, message: str, weights: Floats | None = None, classes: tuple[Any, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.weights = np.empty((2, 0)) if weights is None else weights
        self.classes = classes


class NetworkError(ValueError):
    """A sound model file needs a network from the caller, and got none or the wrong one."""


class GpuMemoryError(MemoryError):
    """The GPU has too little free memory. Users catch it as a MemoryError."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            raise ModuleNotFoundError(
                f"{purpose} needs {module}, which comes with the {extra!r} extra. Install it "
                f'from the project\'s folder: python -m pip install "{_project_folder()}[{extra}]"',
                name=module,
            ) from None


def require_matplotlib() -> None:
    require_extra("plot", "widemargin.plot", "matplotlib")


def _project_folder() -> str:
    """The bare name would send pip to PyPI, where the project is not published."""
    folders = [Path(__file__).resolve().parents[3]]
    for distribution in metadata.distributions(name="widemargin"):
        origin = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url"))
        if origin.scheme == "file":
            folders.append(Path(url2pathname(origin.path)))
    checkouts = (folder for folder in folders if (folder / "src" / "widemargin").is_dir())
    return str(next(checkouts, "path/to/widemargin"))
