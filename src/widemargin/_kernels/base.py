"""The base class of kernels, and their sums, products and multiples."""

import inspect
import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np

from widemargin._data import batches
from widemargin._kernels.plan import Plan
from widemargin._support.arrays import Floats, Rows
from widemargin._support.limits import require_room


class Kernel:
    """The base class of kernels. Derive from it to write a kernel of your own.

    A subclass stores each argument of ``__init__`` under its own name, and defines
    ``__call__(X, Z)``. It inherits ``+``, ``*``, ``get_params`` and ``set_params``, so it can be
    combined with other kernels and tuned by a grid search.

    Examples
    --------
    >>> from scipy.spatial.distance import cdist
    >>> from widemargin import SVC
    >>> from widemargin.kernels import Kernel
    >>> class Cauchy(Kernel):
    ...     def __init__(self, scale=1.0):
    ...         self.scale = scale
    ...
    ...     def __call__(self, X, Z):
    ...         return 1 / (1 + cdist(X, Z, "sqeuclidean") / self.scale**2)
    >>> model = SVC(kernel=Cauchy(scale=2)).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> model.predict([[0.5], [4.5]]).tolist()
    [0, 1]
    """

    __module__ = "widemargin.kernels"
    # Makes NumPy scalars leave `np.float64(2) * kernel` to `__rmul__`.
    __array_ufunc__ = None

    def __call__(self, X: Any, Z: Any) -> Floats:
        """Return the kernel matrix, which has k(x, z) for each row x of X and each row z of Z."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, X, Z)")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name, and if `deep`, those of its parts as ``k1__gamma``."""
        found: dict[str, Any] = {}
        for name in _signature(type(self).__init__):
            value = getattr(self, name)
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                found |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
            found[name] = value
        return found

    def set_params(self, **params: Any) -> Self:
        """Set parameters by the names that `get_params` gives them."""
        known = self.get_params(deep=False)
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for the kernel {self!r}. "
                    f"Valid parameters are: {list(known)!r}."
                )
            if inner:
                nested.setdefault(name, {})[inner] = value
            else:
                setattr(self, name, value)
        for name, own in nested.items():
            getattr(self, name).set_params(**own)
        return self

    def __repr__(self) -> str:
        defaults = _signature(type(self).__init__)
        changed = (
            f"{name}={_shortened(repr(value))}"
            for name, value in sorted(self.get_params(deep=False).items())
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __add__(self, other: "Operand") -> "Kernel":
        return Sum(self, _operand(other))

    def __radd__(self, other: "Operand") -> "Kernel":
        # `sum` starts from zero.
        return self if isinstance(other, int) and other == 0 else Sum(_operand(other), self)

    def __mul__(self, other: "Operand") -> "Kernel":
        return Product(self, _operand(other))

    def __rmul__(self, other: "Operand") -> "Kernel":
        return Product(_operand(other), self)


Operand = float | Callable[[Any, Any], Any]


@lru_cache
def _signature(init: Callable[..., None]) -> dict[str, Any]:
    """Return the default of each argument of ``__init__``, in alphabetical order."""
    _, *arguments = inspect.signature(init).parameters.values()
    if init is not object.__init__ and any(a.kind == a.VAR_POSITIONAL for a in arguments):
        # `clone` would silently make a kernel without them.
        raise RuntimeError(f"{init.__qualname__} must name each parameter, and cannot take *args")
    named = (a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD))
    return {a.name: a.default for a in sorted(named, key=lambda a: a.name)}


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}..."


class BuiltIn(Kernel):
    """A kernel that the package understands. A user's subclass of one is treated as code."""

    # What `kernel="..."` and expressions call it, and the parameters that it has under those names.
    _names: ClassVar[tuple[str, ...]] = ()
    _defaults: ClassVar[dict[str, Any]] = {}
    # The parameters that `_gradient` covers. Stored histories keep this order, so it must stay.
    _learned: ClassVar[tuple[str, ...]] = ()
    # Those that learning may move across zero. The others keep their sign, and a zero stays,
    _signed: ClassVar[tuple[str, ...]] = ()
    # so a named kernel may need other defaults to be learned from.
    _learning_defaults: ClassVar[dict[str, Any]] = {}
    # What may help a fit that stalls on this kernel.
    _remedy: ClassVar[str] = ""

    def __init_subclass__(cls, public: bool = False) -> None:
        super().__init_subclass__()
        if public:
            cls.__module__ = "widemargin.kernels"
            BUILT_INS[cls.__name__] = cls

    def __call__(self, X: Any, Z: Any = None) -> Floats:
        """Return the kernel matrix of two batches of rows.

        Parameters
        ----------
        X : batch of rows
            For most kernels, an array or sparse matrix of shape (n_samples_X, n_features).
        Z : batch of rows, default=None
            The second batch. None means X.

        Returns
        -------
        ndarray of shape (n_samples_X, n_samples_Z)
            k(x, z) for each row x of X and each row z of Z.
        """
        self._validate()
        X = self._check(X)
        Z = X if Z is None else self._check(Z)
        if self._takes() == "numbers" and X.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}")
        shape = (batches.count(X), batches.count(Z))
        require_room("the kernel matrix", shape, "pass fewer rows. Fitting needs no such matrix")
        return self._evaluate(X, Z)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BuiltIn) or type(other) is not type(self):
            return False
        theirs = other.get_params(deep=False)
        return all(
            np.array_equal(value, theirs[name])
            for name, value in self.get_params(deep=False).items()
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def _validate(self) -> None:
        """Raise ValueError for a parameter that is out of range."""

    def _resolve(self, X: Any, weights: Any) -> None:
        """Put a number from the rows in place of each "scale" and "auto", and validate.

        With None for X the number is 1, which lets the rest be checked before there is data.
        """
        self._validate()

    def _scale_word(self) -> str | None:
        """Return "scale" or "auto", if that stands where a number must."""
        return None

    def _takes(self) -> Literal["numbers", "objects"]:
        return "numbers"

    def _check(self, batch: Any) -> Any:
        """Return the batch in the form that `_evaluate` and the plan take."""
        return batches.numbers(batch) if self._takes() == "numbers" else batches.objects(batch)

    def _evaluate(self, X: Any, Z: Any) -> Floats:
        """The plain float64 formula. It shares no code with the engines, so it can judge them."""
        raise NotImplementedError

    def _plan(self, reference: Any) -> Plan | None:
        """Return how an engine can evaluate it against these rows, or None if it must be called."""
        return None

    def _gradient(self, X: Any, Z: Any, K: Floats, W: Floats) -> Any:
        """Return the gradient of Σ W ∘ K in the `_learned` parameters, where K is k(X, Z)."""
        return []

    def _definiteness(self) -> "Definiteness":
        return SEMIDEFINITE

    def _require(self, name: str, holds: object, allowed: str) -> None:
        if not holds:
            value = getattr(self, name)
            raise ValueError(f"{type(self).__name__}'s {name} must be {allowed}, not {value!r}")


BUILT_INS: dict[str, type[BuiltIn]] = {}

# What is known of every Gram matrix on distinct rows, from least to most. ASSUMED is for kernels
# that the user vouches for.
Definiteness = int
MAYBE_INDEFINITE, ASSUMED, SEMIDEFINITE, DEFINITE = range(4)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and 0 <= int(value) < 2**31


def understood(kernel: Any) -> BuiltIn:
    """Return a built-in kernel as it is, and wrap any other callable."""
    if isinstance(kernel, Called) or type(kernel) in BUILT_INS.values():
        return kernel
    if not callable(kernel):
        raise ValueError(f"a kernel must be callable on two batches of rows, but got {kernel!r}")
    return Called(kernel)


class Called(BuiltIn):
    """The user's code, with its results checked."""

    _remedy = "compute the kernel in float64"

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def _takes(self) -> Literal["numbers", "objects"]:
        return "objects"

    def _definiteness(self) -> Definiteness:
        return ASSUMED

    def _evaluate(self, X: Any, Z: Any) -> Floats:
        values = np.asarray(batches.dense(self.function(X, Z)), dtype=np.float64)
        shape = (batches.count(X), batches.count(Z))
        if values.shape != shape:
            raise ValueError(
                f"the kernel {self.function!r} returned shape {values.shape} for batches of "
                f"{shape[0]} and {shape[1]} rows: it must return shape {shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError(f"the kernel {self.function!r} returned NaN or infinity")
        return values


class Constant(BuiltIn, public=True):
    """The constant kernel, which is what a number becomes in a sum or product of kernels.

    k(x, z) = constant_value. For example, ``2 * kernel`` is ``Product(Constant(2), kernel)``.

    Parameters
    ----------
    constant_value : float, default=1.0
        The value, which must be zero or more.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Constant
    >>> Constant(2)([[0], [5]]).tolist()
    [[2.0, 2.0], [2.0, 2.0]]
    >>> 2 * RBF() == Constant(2) * RBF()
    True
    """

    _learned = ("constant_value",)

    def __init__(self, constant_value: float = 1.0) -> None:
        self.constant_value = constant_value

    def _validate(self) -> None:
        holds = is_number(self.constant_value) and self.constant_value >= 0
        self._require("constant_value", holds, "a finite number, zero or more")

    def _takes(self) -> Literal["numbers", "objects"]:
        return "objects"

    def _evaluate(self, X: Any, Z: Any) -> Floats:
        return np.full((batches.count(X), batches.count(Z)), float(self.constant_value))

    def _plan(self, reference: Any) -> Plan:
        return [float(self.constant_value)]

    def _gradient(self, X: Any, Z: Any, K: Floats, W: Floats) -> Any:
        return [W.sum()]


class Combination(BuiltIn):
    _operator: ClassVar[Literal["+", "*"]]

    def __init__(self, k1: Any, k2: Any) -> None:
        self.k1 = k1
        self.k2 = k2

    def _parts(self) -> list[BuiltIn]:
        return [understood(self.k1), understood(self.k2)]

    def _validate(self) -> None:
        for part in self._parts():
            part._validate()

    def _resolve(self, X: Any, weights: Any) -> None:
        for part in self._parts():
            part._resolve(X, weights)

    def _takes(self) -> Literal["numbers", "objects"]:
        return "numbers" if any(p._takes() == "numbers" for p in self._parts()) else "objects"

    def _check(self, batch: Any) -> Any:
        if self._takes() == "numbers":
            return batches.numbers(batch)
        first, second = self._parts()
        return second._check(first._check(batch))

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        first, second = (part._evaluate(X, Z) for part in self._parts())
        return first + second if self._operator == "+" else first * second

    def _plan(self, reference: Any) -> Plan | None:
        first, second = (part._plan(reference) for part in self._parts())
        return None if first is None or second is None else [*first, *second, self._operator]

    def __repr__(self) -> str:
        return f" {self._operator} ".join(
            self._spell(part, is_second) for is_second, part in enumerate((self.k1, self.k2))
        )

    def _spell(self, part: Any, is_second: int) -> str:
        # The operators refuse a bare zero, and two bare numbers would make no kernel.
        is_bare = type(part) is Constant and part.constant_value != 0
        if is_bare and not (is_second and type(self.k1) is Constant):
            return str(part.constant_value)
        is_looser = isinstance(part, Sum) and self._operator == "*"
        return (
            f"({part!r})" if is_looser or (is_second and type(part) is type(self)) else repr(part)
        )


class Sum(Combination, public=True):
    """The sum of two kernels, which is what ``k1 + k2`` gives.

    k(x, z) = k1(x, z) + k2(x, z).

    Parameters
    ----------
    k1, k2 : kernel object or callable
        The two terms. In a grid search, their parameters have names such as ``k1__gamma``.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Linear, Sum
    >>> kernel = RBF() + Linear()
    >>> kernel == Sum(RBF(), Linear())
    True
    >>> kernel([[1]], [[1], [2]]).round(3).tolist()
    [[2.0, 2.368]]
    """

    _operator = "+"

    def _definiteness(self) -> Definiteness:
        least, most = sorted(part._definiteness() for part in self._parts())
        return most if least >= SEMIDEFINITE else least


class Product(Combination, public=True):
    """The product of two kernels, which is what ``k1 * k2`` gives.

    k(x, z) = k1(x, z) k2(x, z).

    Parameters
    ----------
    k1, k2 : kernel object or callable
        The two factors. In a grid search, their parameters have names such as ``k1__gamma``.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Linear, Product
    >>> kernel = RBF() * Linear()
    >>> kernel == Product(RBF(), Linear())
    True
    >>> kernel([[1]], [[1], [2]]).round(3).tolist()
    [[1.0, 0.736]]
    """

    _operator = "*"

    def _definiteness(self) -> Definiteness:
        # A positive factor changes nothing.
        varying = [p for p in self._parts() if not (isinstance(p, Constant) and p.constant_value)]
        return min((part._definiteness() for part in varying), default=SEMIDEFINITE)


def operands(kernel: Any, of: type[Combination] = Combination) -> list[BuiltIn]:
    """Return the terms of a sum, the factors of a product, or all the leaves, left to right."""
    kernel = understood(kernel)
    if not isinstance(kernel, of):
        return [kernel]
    return [*operands(kernel.k1, of), *operands(kernel.k2, of)]


def _operand(other: Any) -> Any:
    if isinstance(other, Real):
        if not (is_number(other) and float(other) > 0):
            raise ValueError(f"a kernel can be combined only with a positive number, not {other!r}")
        return Constant(float(other))
    if not callable(other):
        raise TypeError(f"a kernel cannot be combined with a {type(other).__name__}")
    return other


def as_fitted(kernel: BuiltIn, X: Any, *, has_columns: bool) -> Any:
    """Check X. If the training rows were lists of any length, these stay lists too."""
    checked = kernel._check(X)
    became_array = isinstance(X, list | tuple) and isinstance(checked, np.ndarray)
    return list(X) if became_array and not has_columns else checked
