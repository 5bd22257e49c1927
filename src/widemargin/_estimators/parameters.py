"""Declaring an estimator's parameters, and the defaults and constraints that several share."""

from collections import ChainMap
from dataclasses import field, make_dataclass
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from widemargin._engines import devices
from widemargin._kernels.description import NAMED

POSITIVE = Interval(Real, 0, None, closed="neither")
POSITIVE_OR_INF = Interval(Real, 0, None, closed="right")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")

# What a parameter of each name may be, unless its class's `_constraints` say otherwise.
CONSTRAINTS: dict[str, Any] = {
    "C": [POSITIVE],
    "nu": [Interval(Real, 0, 1, closed="right")],
    "epsilon": [NOT_NEGATIVE],
    "kernel": [StrOptions({*NAMED, "precomputed"}), callable],
    "degree": [Interval(Integral, 0, 2**31, closed="left")],
    "gamma": [StrOptions({"scale", "auto"}), NOT_NEGATIVE],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "n_jobs": [
        None,
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
    ],
    "tol": [POSITIVE],
    "shrinking": ["boolean"],
    "cache_size": [POSITIVE],
    "verbose": ["verbose"],
    "max_iter": [Interval(Integral, -1, None, closed="left")],
    "max_time": [None, POSITIVE_OR_INF],
    "warm_start": ["boolean"],
    "device": [StrOptions({devices.CPU, devices.CUDA})],
    "class_weight": [StrOptions({"balanced"}), dict, None],
    "decision_function_shape": [StrOptions({"ovr", "ovo"})],
    "break_ties": ["boolean"],
    # "deprecated" is scikit-learn's default, which copied parameters bring along.
    "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
    "random_state": ["random_state"],
}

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
    rules = ChainMap(*(vars(base).get("_constraints", {}) for base in cls.__mro__), CONSTRAINTS)
    cls._parameter_constraints = {name: rules[name] for name, *_ in declared if name in rules}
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
