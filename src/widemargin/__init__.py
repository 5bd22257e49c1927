"""Support vector machines: exact, fast and certified."""

import lazy_loader

from widemargin._formats.onnx.registration import register_with_skl2onnx as _register_with_skl2onnx
from widemargin._support import forks as _forks  # noqa: F401  (it registers a hook)

__version__ = "0.1.0"

# The names of __init__.pyi are imported on first use, so that the command line starts at once.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import must not need the extras that some of these do.
_OPTIONAL = ("io", "kernels", "neural", "plot", "theory", "DeepKernelSVC")
__all__ = [name for name in _names if name not in _OPTIONAL]

_register_with_skl2onnx()
