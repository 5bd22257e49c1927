"""Reading and writing other programs' data, model files and fitted models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin._formats.libsvm.data_file import read_libsvm as read_libsvm
    from widemargin._formats.libsvm.data_file import write_libsvm as write_libsvm
    from widemargin._formats.libsvm.loading import load_libsvm_model as load_libsvm_model
    from widemargin._formats.libsvm.saving import save_libsvm_model as save_libsvm_model
    from widemargin._formats.onnx.export import to_onnx as to_onnx
    from widemargin._formats.scikit_learn.exporting import to_sklearn as to_sklearn
    from widemargin._formats.scikit_learn.importing import from_sklearn as from_sklearn
    from widemargin._tables.read.read_table import read_table as read_table

# Imported on first use, so that one format does not load the libraries of the others.
_HOMES = {
    "from_sklearn": "_formats.scikit_learn.importing",
    "load_libsvm_model": "_formats.libsvm.loading",
    "read_libsvm": "_formats.libsvm.data_file",
    "read_table": "_tables.read.read_table",
    "save_libsvm_model": "_formats.libsvm.saving",
    "to_onnx": "_formats.onnx.export",
    "to_sklearn": "_formats.scikit_learn.exporting",
    "write_libsvm": "_formats.libsvm.data_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin.io' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
