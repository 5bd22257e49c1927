"""Declaring an estimator's parameters, and those that several share with their defaults."""

from dataclasses import field, make_dataclass
from inspect import get_annotations
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type[Any])


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(cls: _Class) -> _Class:
    """Make an ``__init__`` of the public annotated attributes, and those of such base classes.

    They are written as a dataclass's. The class does not become one, because Dask would then take
    its parameters for its whole state, and two different fits for the same object.
    """
    hints = {name: hint for name, hint in get_annotations(cls).items() if name[0] != "_"}
    cls._declared = [(name, hint, vars(cls)[name]) for name, hint in hints.items()]
    for name in hints:
        delattr(cls, name)
    declared = [each for base in cls.__mro__ for each in vars(base).get("_declared", ())]
    made = make_dataclass(cls.__name__, declared, kw_only=True, eq=False, repr=False)
    cls.__init__ = vars(made)["__init__"]
    return cls


@parameters
class SolverParameters:
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool = False
    max_iter: int = -1
    max_time: float | None = None
    device: str = "cpu"


@parameters
class ClassifierParameters:
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    probability: bool = False
    random_state: Any = None
