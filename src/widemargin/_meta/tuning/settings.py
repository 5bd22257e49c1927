"""The kernels that a search may use, and one cell of it."""

import threading
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse
from sklearn.base import clone

from widemargin._data import batches
from widemargin._engines.devices import CPU
from widemargin._engines.sums import whole_matrix
from widemargin._estimators.kernel_input import resolve_kernel
from widemargin._kernels.base import BUILT_INS, MAYBE_INDEFINITE, BuiltIn, is_number
from widemargin._kernels.description import NAMED
from widemargin._kernels.distance import RBF, squared_distances
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._kernels.scales import Sample, Scaled
from widemargin._solver.formulations import CClassification, EpsilonRegression
from widemargin._support.arrays import Floats, all_finite
from widemargin._support.blas import one_blas_thread
from widemargin._support.forks import cached_property

Gamma = float | str | None

# From this many features, or half as many that are not zero, a kernel value costs more to compute
# than to read from memory.
_LEAST_STORED_TERMS = 350


@dataclass(frozen=True)
class Setting:
    family: "Family"
    C: float
    gamma: Gamma  # None if the kernel has none
    epsilon: float | None  # None for classes

    @property
    def kernel(self) -> BuiltIn:
        return self.family.at(self.gamma)

    @property
    def formulation(self) -> CClassification | EpsilonRegression:
        if self.epsilon is None:
            return CClassification(self.C)
        return EpsilonRegression(self.C, self.epsilon)

    @property
    def parameters(self) -> dict[str, Any]:
        """What an SVC or SVR must be given to be at this setting."""
        parameters = {"C": self.C, "epsilon": self.epsilon, **self.family.parameters(self.gamma)}
        return {name: value for name, value in sorted(parameters.items()) if value is not None}

    @property
    def complexity(self) -> tuple[float, ...]:
        """Among equal scores, the least of these wins."""
        gamma = getattr(self.kernel, "gamma", 0) if self.gamma is not None else 0
        return (self.family.number, self.C, gamma, -(self.epsilon or 0))


@dataclass(eq=False)
class Family:
    """One of the kernels that the user gave, at any gamma."""

    number: int
    given: Any
    model: Any  # with the other parameters of a named kernel
    X: Any
    weights: Floats
    _kernels: dict[Gamma, BuiltIn] = field(default_factory=dict)
    _distances: Floats | None = None
    _matrices: WeakValueDictionary[Gamma, Floats] = field(default_factory=WeakValueDictionary)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def parameters(self, gamma: Gamma) -> dict[str, Any]:
        if isinstance(self.given, str) or gamma is None:
            return {"kernel": self.given, "gamma": gamma}
        if isinstance(gamma, str):
            raise ValueError(f"gammas must be numbers for the kernel {self.given!r}, not {gamma!r}")
        return {"kernel": clone(self.given).set_params(gamma=gamma), "gamma": gamma}

    def at(self, gamma: Gamma) -> BuiltIn:
        if gamma not in self._kernels:
            model = clone(self.model).set_params(**self.parameters(gamma))
            self._kernels.setdefault(gamma, resolve_kernel(model, self.X, self.weights))
        return self._kernels[gamma]

    def gamma_range(self, sample: Sample) -> tuple[float, float, float]:
        """Return the least gamma worth trying, the first to try, and the greatest."""
        return cast(Scaled, self.at(1.0))._search_range(batches.take(self.X, sample.rows), sample)

    def natural_C(self, gamma: Gamma, sample: Sample) -> float:
        """Return the C at which a typical pair of rows of opposite classes just reaches it."""
        with np.errstate(all="ignore"):
            matrix = np.nan_to_num(matrix_on(self.at(gamma), self.X, sample.rows))
            square = sample.typical_square(matrix)
        # Weights below 1 scale C down, as they do in a fit.
        lightness = min(float(self.weights.sum() / np.count_nonzero(self.weights)), 1)
        return 2 / (float(np.clip(square, 1e-100, 1e100)) * lightness)

    @property
    def is_native(self) -> bool:
        """Whether the kernel is evaluated without running the user's code."""
        if isinstance(self.given, str):
            return True
        parts = [self.given, *getattr(self.given, "get_params", dict)().values()]
        return all(type(part) in BUILT_INS.values() for part in parts if callable(part))

    def matrix(self, gamma: Gamma, threads: int) -> Floats | None:
        """Return the whole kernel matrix, if reading it beats computing it and it fits."""
        kernel = self.at(gamma)
        # A linear kernel has its weights, and an indefinite one must be known for what it is.
        is_special = isinstance(kernel, Explicit | Precomputed) or not self.is_native
        if is_special or kernel._definiteness() == MAYBE_INDEFINITE or not self._repays_storing:
            return None
        with self._lock:
            if (matrix := self._matrices.get(gamma)) is not None:
                return matrix
            if type(kernel) is RBF and gamma is not None:
                matrix = self._gaussian(cast(float, kernel.gamma))
            elif self.weights.all():  # a row without weight must not even overflow
                matrix = whole_matrix(kernel, self.X, threads)
            if matrix is None or not all_finite(matrix):
                return None
            return self._matrices.setdefault(gamma, matrix)

    @cached_property
    def _repays_storing(self) -> bool:
        X = self.X
        if self.model.device != CPU or not (isinstance(X, np.ndarray) or sparse.issparse(X)):
            return False
        # The distances, and two matrices at a time. Threads must not enter into this choice.
        if X.ndim != 2 or 24 * X.shape[0] ** 2 > self.model.cache_size * 2**20:
            return False
        filled = (X.nnz if sparse.issparse(X) else np.count_nonzero(X)) / X.shape[0]
        return min(X.shape[1], 2 * filled) >= _LEAST_STORED_TERMS

    def _gaussian(self, gamma: float) -> Floats:
        """All gammas share the distances."""
        if self._distances is None:
            with one_blas_thread():
                self._distances = squared_distances(self.X, self.X, gamma)
        matrix = self._distances * -gamma
        return np.exp(matrix, out=matrix)


@dataclass(frozen=True)
class Axes:
    """The values that the user fixed. An axis that is None is for the search to choose."""

    Cs: list[float] | None
    gammas: list[Gamma] | None
    epsilons: list[float | None] | None

    def for_family(self, family: Family) -> "Axes":
        return self if has_single_gamma(family.given) else Axes(self.Cs, [None], self.epsilons)


def has_single_gamma(kernel: Any) -> bool:
    if isinstance(kernel, str):
        return kernel in NAMED and "gamma" in NAMED[kernel]._defaults
    gamma = getattr(kernel, "gamma", None)
    return type(kernel) in BUILT_INS.values() and (is_number(gamma) or isinstance(gamma, str))


def checked_axis(name: str, given: Any, *, words: tuple[str, ...] = (), zero: bool = False) -> Any:
    """Return the distinct values of Cs, gammas or epsilons in their order, or None."""
    if given is None:
        return None
    values = given.tolist() if isinstance(given, np.ndarray) and given.ndim == 1 else list(given)
    if not values:
        raise ValueError(f"{name} is empty: give some values, or None to have them chosen")
    for value in values:
        is_word = isinstance(value, str) and value in words
        if not (is_word or (is_number(value) and (value > 0 or (zero and value == 0)))):
            kind = f"finite numbers {'from' if zero else 'above'} zero"
            raise ValueError(f"{name} must hold {kind}, but it holds {value!r}")
    return list(dict.fromkeys(each if isinstance(each, str) else float(each) for each in values))
