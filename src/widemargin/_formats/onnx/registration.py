"""Having our converters registered whenever skl2onnx is in use, without ever importing it.

skl2onnx has no entry points for plug-ins. It does look for an `onnx_converter` method, but that
fails inside searches and ensembles, which consult only its table of classes. So if it has not been
imported yet, a finder on `sys.meta_path` waits for that one import.
"""

import sys
import warnings
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = "skl2onnx"


def register_with_skl2onnx() -> None:
    """Register now if skl2onnx has been imported, and otherwise as soon as it is."""
    if sys.modules.get(_PACKAGE):
        _register()
    else:
        sys.meta_path.insert(0, _Finder())


def _register() -> None:
    try:
        import_module("widemargin._formats.onnx.converters").register()
    except Exception as error:  # neither package's import may fail for the other's sake
        message = f"widemargin could not register its converters with skl2onnx: {error!r}"
        warnings.warn(message, stacklevel=2)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _PACKAGE:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    """The package's own loader, with one more step at the end."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _register()
