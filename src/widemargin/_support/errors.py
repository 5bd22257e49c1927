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
    """Raised when a fit with ``C=float("inf")`` has no solution. It is a ``ValueError``.

    It means that no boundary separates two classes without error, or that no tube holds every row.
    Use a finite C, or a more flexible kernel.

    Attributes
    ----------
    weights : ndarray of shape (2, n_samples)
        The proof: two sets of weights on the training rows, each non-negative and summing to 1.
    classes : tuple or None
        The two classes that cannot be separated, or None for regression.

    Notes
    -----
    The two weighted averages of the training rows reach the same point of the kernel's feature
    space, to within float64's rounding, so every model has the same average output over both. For
    classification, the first has only rows of ``classes[0]`` and the second only rows of
    ``classes[1]``. For regression, the second's average target exceeds the first's by more than
    ``2 * epsilon``.

    Examples
    --------
    No line separates XOR, because its two diagonals cross:

    >>> from widemargin import SVC, NotSeparableError
    >>> X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, 0, 0]
    >>> try:
    ...     SVC(C=float("inf"), kernel="linear").fit(X, y)
    ... except NotSeparableError as error:
    ...     print(error.weights.round(2).tolist())
    [[0.0, 0.0, 0.5, 0.5], [0.5, 0.5, 0.0, 0.0]]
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
