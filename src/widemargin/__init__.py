"""Support vector machines: exact, fast and certified."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from widemargin import _forks  # noqa: F401  (it registers a hook)

if TYPE_CHECKING:
    from widemargin._errors import NotSeparableError
    from widemargin._estimators.certify import certify
    from widemargin._estimators.classification import SVC, NuSVC
    from widemargin._estimators.linear.bounds import l1_min_c
    from widemargin._estimators.linear.estimators import LinearSVC, LinearSVR
    from widemargin._estimators.one_class import OneClassSVM
    from widemargin._estimators.regression import SVR, NuSVR
    from widemargin._estimators.relatives.class_means import ClassMeanClassifier
    from widemargin._estimators.relatives.logistic import KernelLogisticRegression
    from widemargin._estimators.relatives.ridge import KernelRidge
    from widemargin._learning.estimators import LearnedKernelSVC, LearnedKernelSVR
    from widemargin._solver.certificate import Certificate
    from widemargin._storage import load, save
    from widemargin._tables.cells import TableWarning
    from widemargin._tables.model import TableModel
    from widemargin._tuning.estimators import SVCCV, SVRCV

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "Certificate",
    "ClassMeanClassifier",
    "KernelLogisticRegression",
    "KernelRidge",
    "LearnedKernelSVC",
    "LearnedKernelSVR",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "TableModel",
    "TableWarning",
    "certify",
    "l1_min_c",
    "load",
    "save",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "SVC": "_estimators.classification",
    "NuSVC": "_estimators.classification",
    "SVR": "_estimators.regression",
    "NuSVR": "_estimators.regression",
    "OneClassSVM": "_estimators.one_class",
    "LinearSVC": "_estimators.linear.estimators",
    "LinearSVR": "_estimators.linear.estimators",
    "l1_min_c": "_estimators.linear.bounds",
    "ClassMeanClassifier": "_estimators.relatives.class_means",
    "KernelLogisticRegression": "_estimators.relatives.logistic",
    "KernelRidge": "_estimators.relatives.ridge",
    "SVCCV": "_tuning.estimators",
    "SVRCV": "_tuning.estimators",
    "DeepKernelSVC": "neural",  # so that every stored class can be found by its name
    "LearnedKernelSVC": "_learning.estimators",
    "LearnedKernelSVR": "_learning.estimators",
    "NotSeparableError": "_errors",
    "Certificate": "_solver.certificate",
    "certify": "_estimators.certify",
    "TableModel": "_tables.model",
    "TableWarning": "_tables.cells",
    "save": "_storage",
    "load": "_storage",
}


def __getattr__(name: str) -> Any:
    if name in ("io", "kernels", "neural", "plot", "theory"):
        return import_module(f"widemargin.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
