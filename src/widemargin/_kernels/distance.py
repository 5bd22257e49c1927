"""Kernels that are functions of the difference between two rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy  # its slower modules load on first use
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import DEFINITE, SEMIDEFINITE, Definiteness, is_number, is_whole
from widemargin._kernels.per_feature import stretched, weighted_differences, weighted_squares
from widemargin._kernels.plan import Leaf, Plan, only_leaf
from widemargin._kernels.scales import Sample, Scaled, mean_distance, power_of_two, rounded
from widemargin._support.arrays import Floats, Rows

# Past this value of gamma |x|², expanding |x - z|² into products loses over four digits.
_FAR = 1e4
# From here on exp(-t) is zero in float64, so t is held here to keep its powers finite.
VANISHED = 750.0
# Distances that come from products are not resolved below this.
_LEAST_DISTANCE = 1e-5
# Higher degrees are all but Gaussian, and their formula cancels away its own digits.
_MOST_SPLINE_DEGREE = 15


class OfDistance(Scaled):
    """A kernel that is 1 between equal rows, and falls to 0 as they part."""

    def _scale_at(self, square: float, fineness: float = 1) -> float:
        """Return the scale at which the kernel is about e⁻² at this squared distance."""
        raise NotImplementedError

    def _natural_scale(self, rows: Rows, sample: Sample, fineness: float = 1) -> Any:
        square = sample.usual_square(batches.products, batches.centred(rows)[0])
        return self._scale_at(square, fineness)

    def _search_range(self, rows: Rows, sample: Sample) -> tuple[float, float, float]:
        if isinstance(rows, np.ndarray):
            rows = rows - batches.centre(rows)
        products = batches.products(rows, rows)
        if not np.isfinite(products).all():
            raise ValueError("the distances between the rows of X overflow: scale X")
        usual, close = (self._scale_at(sample.typical_square(products, q)) for q in (0.5, 0.002))
        # Far below the range the kernel is all but linear, and far above it no row sees another.
        first = power_of_two(usual)
        return first / 4096, first, max(power_of_two(32 * close), 64 * first)


class Weighted(OfDistance):
    """A kernel of distances that has one gamma, or one for each feature."""

    _learned = ("gamma",)
    gamma: Any

    @property
    def _power(self) -> int:
        """The power of a feature's gamma that multiplies its term of the sum over features."""
        return 1

    def __repr__(self) -> str:
        # NumPy would shorten the gammas, and the text could not be pasted back.
        if not (isinstance(self.gamma, list) or getattr(self.gamma, "ndim", 0) == 1):
            return super().__repr__()
        gammas = [g.tolist() if hasattr(g, "tolist") else g for g in self.gamma]
        others = [name for name in self._defaults if name != "gamma"]
        rest = "".join(f", {name}={getattr(self, name)!r}" for name in others)
        return f"{type(self).__name__}(gamma={gammas}{rest})"

    def _validate(self) -> None:
        gammas = np.asarray(self.gamma, dtype=object)
        holds = gammas.ndim <= 1 and all(is_number(g) and g >= 0 for g in gammas.flat)
        self._require("gamma", holds, "a finite number, zero or more, or one for each feature")

    def _definiteness(self) -> Definiteness:
        least = self.gamma if isinstance(self.gamma, float) else np.min(self.gamma, initial=1)
        return DEFINITE if least > 0 else SEMIDEFINITE

    def _stretching(self, reference: Rows, by: Floats) -> Callable[[Rows], Rows]:
        """Return what multiplies each feature by its factor, and drops those with none."""
        if len(by) != reference.shape[1]:
            raise ValueError(
                f"{type(self).__name__} has {len(by)} values of gamma, but X has "
                f"{reference.shape[1]} features"
            )
        used = np.flatnonzero(by) if by.any() and not by.all() else None
        # Centred first, because stretching would round away what a large offset leaves.
        centre = None if sparse.issparse(reference) else batches.centre(reference)
        if used is not None:
            by, centre = by[used], None if centre is None else centre[used]
        return partial(stretched, features=used, centre=centre, by=by)

    def _shape_and_rows(self, rows: Rows, power: float) -> tuple[Floats, Rows]:
        """Return the gammas over the greatest, and centred rows stretched by a power of those."""
        gammas = np.atleast_1d(np.asarray(self.gamma, np.float64))
        shape = gammas / gammas.max() if gammas.max() else np.ones_like(gammas)
        rows = batches.centred(rows)[0] * shape**power
        return shape, rows.tocsr() if sparse.issparse(rows) else rows


class RBF(Weighted, public=True):
    """The Gaussian or radial basis function (RBF) kernel, which is the usual first choice.

    k(x, z) = exp(-Σⱼ gammaⱼ (xⱼ - zⱼ)²).

    Parameters
    ----------
    gamma : float or sequence of floats, default=1
        One value for all features, or one for each. A larger gamma gives a finer boundary, and zero
        switches a feature off. "scale" and "auto" let an estimator choose it, as in
        `~widemargin.SVC`.

    Examples
    --------
    >>> from widemargin.kernels import RBF
    >>> RBF(gamma=0.5)([[0, 0]], [[0, 0], [1, 0], [0, 2]]).round(3).tolist()
    [[1.0, 0.607, 0.135]]
    >>> RBF(gamma=[0.5, 0])([[0, 0]], [[0, 0], [1, 0], [0, 2]]).round(3).tolist()
    [[1.0, 0.607, 1.0]]
    """

    _names = ("rbf",)
    _defaults: ClassVar = {"gamma": "scale"}

    def __init__(self, gamma: float | Sequence[float] | Floats = 1) -> None:
        self.gamma = gamma

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        leaf = only_leaf(self._plan(Z))
        return np.exp(-leaf.gamma * squared_distances(leaf.embed(X), leaf.embed(Z), leaf.gamma))

    def _plan(self, reference: Rows) -> Plan:
        gammas = np.asarray(self.gamma, dtype=np.float64)
        if gammas.ndim == 0:
            return [Leaf("gaussian", float(gammas))]
        return [Leaf("gaussian", embed=self._stretching(reference, np.sqrt(gammas)))]

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        if np.ndim(self.gamma):
            return -weighted_squares(X, Z, W * K)
        return _exponential_gradient(self.gamma, K, W)

    def _scale_at(self, square: float, fineness: float = 1) -> float:
        return 2 * fineness / square

    def _natural_scale(self, rows: Rows, sample: Sample, fineness: float = 1) -> Any:
        # Gammas for each feature keep their ratios.
        shape, rows = self._shape_and_rows(rows, 0.5)
        return shape * self._scale_at(sample.usual_square(batches.products, rows), fineness)


class Radial(Weighted):
    """A function of gamma |x - z|, with the distance itself and not its square."""

    _samples_distances = True
    norm = 2

    @property
    def _power(self) -> int:
        return int(self.norm)

    def _leaf(self, reference: Rows, rate: float, **others: Any) -> Leaf:
        """Return the formula whose t is `rate` × gamma × the distance."""
        if not np.ndim(self.gamma):
            return Leaf("laplacian", rate * float(self.gamma), **others)
        embed = self._stretching(reference, np.asarray(self.gamma, np.float64))
        return Leaf("laplacian", rate, embed=embed, **others)

    def _profile(self, t: Any, decay: Any) -> Any:
        """Return the kernel from t and exp(-t), which may be arrays or parts of an ONNX graph."""
        raise NotImplementedError

    def _arguments(self, X: Rows, Z: Rows) -> Floats:
        """Return t, which is the distance times the gamma of the kernel's plan."""
        leaf = only_leaf(self._plan(Z))
        X, Z = leaf.embed(X), leaf.embed(Z)
        if sparse.issparse(X) or sparse.issparse(Z):
            powers = _fold_differences(X, Z, np.add, lambda d: np.abs(d) ** self.norm)
            distances = powers ** (1 / self.norm)
        else:
            metric = "euclidean" if self.norm == 2 else "cityblock"
            distances = scipy.spatial.distance.cdist(X, Z, metric)
        distances *= leaf.gamma
        return np.minimum(distances, VANISHED, out=distances)

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        t = self._arguments(X, Z)
        return self._profile(t, np.exp(-t))

    def _fall(self, t: Floats) -> Floats:
        """Return -(dk/dt) / t, which may be anything where t is lost in rounding."""
        raise NotImplementedError

    def _gradient_by_feature(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Floats:
        """A gamma of zero is never moved, so it gets none."""
        gammas, leaf = np.asarray(self.gamma, np.float64), only_leaf(self._plan(Z))
        used, gradient = np.flatnonzero(gammas), np.zeros(len(gammas))
        if not len(used):
            return gradient
        X, Z = leaf.embed(X), leaf.embed(Z)
        if self.norm == 1:
            sums = weighted_differences(X, Z, W * K)
        else:
            t = leaf.gamma * np.sqrt(squared_distances(X, Z, 1.0))
            sums = leaf.gamma**2 * weighted_squares(X, Z, W * self._fall(t))
        gradient[used] = -sums / gammas[used]
        return gradient

    def _natural_scale(self, rows: Rows, sample: Sample, fineness: float = 1) -> Any:
        shape, rows = self._shape_and_rows(rows, 1)
        return shape * self._natural_gamma(rows, sample, fineness)

    def _natural_gamma(self, rows: Rows, sample: Sample, fineness: float) -> float:
        return self._scale_at(sample.usual_square(batches.products, rows), fineness)

    def _scale_at(self, square: float, fineness: float = 1) -> float:
        return float(2 / (square / fineness) ** 0.5)

    def _default_scale(self, X: Any, weights: Floats) -> float:
        return rounded(2 / mean_distance(X, weights, self.norm))


class Laplacian(Radial, public=True):
    """The Laplacian kernel, which allows rougher functions than `RBF` does.

    k(x, z) = exp(-gamma ‖x - z‖).

    Parameters
    ----------
    gamma : float or sequence of floats, default=1
        One value for all features, or one for each, which multiplies that feature's difference.
        "scale" and "auto" let an estimator choose it, as in `~widemargin.SVC`.
    norm : {2, 1}, default=2
        2 is the Euclidean distance. 1 is the Manhattan distance, as in scikit-learn's
        ``laplacian_kernel``.

    Examples
    --------
    >>> from widemargin.kernels import Laplacian
    >>> Laplacian(gamma=0.1)([[0, 0]], [[3, 4]]).round(3).tolist()  # the distance is 5
    [[0.607]]
    >>> Laplacian(gamma=0.1, norm=1)([[0, 0]], [[3, 4]]).round(3).tolist()  # and here 7
    [[0.497]]
    """

    _names = ("laplacian",)
    _defaults: ClassVar = {"gamma": "scale", "norm": 2}

    def __init__(self, gamma: float | Sequence[float] | Floats = 1, norm: int = 2) -> None:
        self.gamma = gamma
        self.norm = norm

    def _validate(self) -> None:
        super()._validate()
        self._require("norm", is_number(self.norm) and self.norm in (1, 2), "1 or 2")

    def _profile(self, t: Any, decay: Any) -> Any:
        return decay

    def _plan(self, reference: Rows) -> Plan:
        return [self._leaf(reference, 1.0, degree=int(self.norm))]

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        if np.ndim(self.gamma):
            return self._gradient_by_feature(X, Z, K, W)
        return _exponential_gradient(self.gamma, K, W)

    def _fall(self, t: Floats) -> Floats:
        return np.divide(np.exp(-t), t, out=np.zeros_like(t), where=t > _LEAST_DISTANCE)

    def _natural_gamma(self, rows: Rows, sample: Sample, fineness: float) -> float:
        # Learning starts wider than a search does, where the kernel is about e⁻¹.
        if self.norm == 2:
            return (fineness / sample.usual_square(batches.products, rows)) ** 0.5
        # At a tiny gamma, the squared distance in its space is 2 gamma |x - z|.
        tiny = 1e-3 / (abs(rows).sum(axis=1).max() or 1)
        return fineness**0.5 * tiny / (sample.usual_square(Laplacian(tiny, 1)._evaluate, rows) / 2)


class Matern(Radial, public=True):
    """The Matérn kernel, which is smoother than `Laplacian` and rougher than `RBF`.

    With t = √(2 nu) gamma ‖x - z‖, k(x, z) is (1 + t) exp(-t) for nu = 1.5, and (1 + t + t²/3)
    exp(-t) for nu = 2.5.

    Parameters
    ----------
    gamma : float or sequence of floats, default=1
        One value for all features, or one for each. It is 1 / the ``length_scale`` of
        scikit-learn's ``Matern``. "scale" and "auto" let an estimator choose it, as in
        `~widemargin.SVC`.
    nu : {1.5, 2.5}, default=1.5
        The smoothness. The kernel's Gaussian process has one derivative for 1.5, and two for 2.5.

    Examples
    --------
    >>> from widemargin.kernels import Matern
    >>> Matern(nu=2.5)([[0]], [[0], [1], [2]]).round(3).tolist()
    [[1.0, 0.524, 0.139]]
    """

    _names = ("matern",)
    _defaults: ClassVar = {"gamma": "scale", "nu": 1.5}

    def __init__(self, gamma: float | Sequence[float] | Floats = 1, nu: float = 1.5) -> None:
        self.gamma = gamma
        self.nu = nu

    def _validate(self) -> None:
        super()._validate()
        self._require("gamma", np.max(self.gamma, initial=0) < 1e307, "below 1e307")
        holds = is_number(self.nu) and self.nu in (1.5, 2.5)
        self._require("nu", holds, "1.5 or 2.5 (Laplacian is 0.5, and RBF the limit)")

    def _profile(self, t: Any, decay: Any) -> Any:
        return decay * (t + 1 if self.nu == 1.5 else t * (t / 3 + 1) + 1)

    def _plan(self, reference: Rows) -> Plan:
        return [self._leaf(reference, math.sqrt(2 * self.nu), coef0=float(self.nu) - 0.5, degree=2)]

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        if np.ndim(self.gamma):
            return self._gradient_by_feature(X, Z, K, W)
        t = self._arguments(X, Z)
        return [-np.vdot(W, t * t * self._fall(t)) / (self.gamma or 1)]

    def _fall(self, t: Floats) -> Floats:
        return np.exp(-t) if self.nu == 1.5 else np.exp(-t) * (1 + t) / 3


class BSpline(OfDistance, public=True):
    """The B-spline kernel, which is exactly zero between rows that are far apart.

    k(x, z) = Πⱼ B((xⱼ - zⱼ) / width) / B(0), where B is the centred B-spline. It is zero once any
    feature differs by ``width * (degree + 1) / 2``.

    Parameters
    ----------
    degree : int, default=3
        The degree of the spline: an odd number from 1 to 15. Even degrees would not be positive
        semidefinite.
    width : float, default=1
        The distance between the spline's knots. "scale" lets an estimator choose it.

    Examples
    --------
    >>> from widemargin.kernels import BSpline
    >>> BSpline(degree=1, width=2)([[0]], [[0], [1], [2], [3]]).tolist()
    [[1.0, 0.5, 0.0, 0.0]]
    """

    _names = ("bspline",)
    _defaults: ClassVar = {"degree": 3, "width": "scale"}
    _learned = ("width",)
    _scale = "width"
    _samples_distances = True

    def __init__(self, degree: int = 3, width: float = 1) -> None:
        self.degree = degree
        self.width = width

    def _validate(self) -> None:
        holds = is_whole(self.degree) and self.degree in range(1, _MOST_SPLINE_DEGREE + 1, 2)
        self._require("degree", holds, f"an odd number from 1 to {_MOST_SPLINE_DEGREE}")
        holds = is_number(self.width) and self.width > 1e-300
        self._require("width", holds, "a finite number above zero")

    def _spline(self) -> tuple[Any, float]:
        """Return B, and the distance from which it is zero."""
        reach = (self.degree + 1) / 2
        return scipy.interpolate.BSpline.basis_element(np.arange(-reach, reach + 1)), reach

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        spline, reach = self._spline()

        def factor(differences: Floats) -> Floats:
            distance = np.abs(differences) / self.width
            return spline(-np.minimum(distance, reach)) / spline(0)

        return _fold_differences(X, Z, np.multiply, factor)

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("spline", 1 / float(self.width), degree=int(self.degree))]

    def _definiteness(self) -> Definiteness:
        return DEFINITE

    def _gradient(self, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
        spline, reach = self._spline()

        def elasticity(differences: Floats) -> Floats:
            at = -np.minimum(np.abs(differences) / self.width, reach)
            height = spline(at)
            return np.divide(-at * spline(at, 1), height, out=np.zeros_like(at), where=height > 0)

        return [np.vdot(W * K, _fold_differences(X, Z, np.add, elasticity)) / self.width]

    def _scale_at(self, square: float, fineness: float = 1) -> float:
        # A spline is close to a Gaussian of variance width² (degree + 1) / 12.
        return float((6 / (2 * fineness / square * (self.degree + 1))) ** 0.5)

    def _default_scale(self, X: Any, weights: Floats) -> float:
        width = mean_distance(X, weights, 2) * self._scale_at(1)
        # A product of many triangles is closer to a Laplacian on the Manhattan distance.
        return rounded(max(width, mean_distance(X, weights, 1) / 2) if self.degree == 1 else width)


def _exponential_gradient(gamma: Any, K: Floats, W: Floats) -> Any:
    # The distance is -log(K) / gamma. A gamma of zero is never moved.
    return [np.vdot(W * K, np.log(np.maximum(K, 1e-300))) / (gamma or 1)]


def squared_distances(X: Rows, Z: Rows, gamma: float) -> Floats:
    if sparse.issparse(X) or sparse.issparse(Z):
        if gamma * batches.squares(Z).max(initial=0) > _FAR:
            return _fold_differences(X, Z, np.add, np.square)
    else:
        centre = batches.centre(Z)
        if gamma * batches.squares(Z - centre).max(initial=0) > _FAR:
            return scipy.spatial.distance.cdist(X, Z, "sqeuclidean")
        X, Z = X - centre, Z - centre
    distances = batches.products(X, -2 * Z)
    distances += batches.squares(X)[:, None]
    distances += batches.squares(Z)
    return np.maximum(distances, 0, out=distances)


def _fold_differences(X: Rows, Z: Rows, fold: Any, term: Callable[[Floats], Floats]) -> Floats:
    """Fold term(xⱼ - zⱼ) over the features j, where term(0) is the fold's identity."""
    result = np.full((X.shape[0], Z.shape[0]), float(fold.identity))
    if not (sparse.issparse(X) or sparse.issparse(Z)):
        for x, z in zip(X.T, Z.T, strict=True):
            fold(result, term(x[:, None] - z), out=result)
        return result
    X, Z = batches.without_empty_columns(sparse.csr_array(X), sparse.csr_array(Z))
    for j in range(Z.shape[0]):
        differences = X - Z[np.full(X.shape[0], j)]
        filled = np.flatnonzero(np.diff(differences.indptr))
        result[filled, j] = fold.reduceat(term(differences.data), differences.indptr[filled])
    return result
