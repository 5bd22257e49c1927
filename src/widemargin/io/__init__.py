"""Reading and writing other programs' data and model files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin._libsvm.data_file import read_libsvm, write_libsvm
    from widemargin._libsvm.loading import load_libsvm_model
    from widemargin._onnx.export import to_onnx
    from widemargin._tables.libsvm_saving import save_libsvm_model
    from widemargin._tables.read_table import read_table

__all__ = [
    "load_libsvm_model",
    "read_libsvm",
    "read_table",
    "save_libsvm_model",
    "to_onnx",
    "write_libsvm",
]

# Imported on first use, so that one format does not load the libraries of the others.
_HOMES = {
    "load_libsvm_model": "_libsvm.loading",
    "read_libsvm": "_libsvm.data_file",
    "read_table": "_tables.read_table",
    "save_libsvm_model": "_tables.libsvm_saving",
    "to_onnx": "_onnx.export",
    "write_libsvm": "_libsvm.data_file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin.io' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
